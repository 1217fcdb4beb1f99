import { cron, trigger } from "#actors";
import type { Trigger } from "#core";
import { inputFor, type Target } from "./firing.ts";
import type { Input } from "./input.ts";

/** Throws `INVALID_ARGUMENT` for an expression that cannot be used. */
export function cronTrigger(target: Target, expression: string): Trigger<Input> {
  const clock = cron({ expression });
  return trigger<Input>({
    id: target.id,
    countTicks: clock.countTicks,
    listen: (ctx) =>
      clock.listen({
        ...ctx,
        fire: async ({ scheduledAt }, options) => ctx.fire(inputFor(target, { at: scheduledAt }), options),
      }),
  });
}
