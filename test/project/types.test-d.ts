// Checked by `npm run typecheck`: each expected error must occur, and no other.
import { type ErrorInfo, executor, open, type RunEvent, type TokenEvent } from "troupe";
import { expectTypeOf } from "vitest";

const troupe = await open();
const run = troupe.run("r");

for await (const event of run.events()) {
  expectTypeOf(event.error).toEqualTypeOf<ErrorInfo | undefined>();
  if (event.type === "step.failed") expectTypeOf([event.error.code, event.step, event.path]).toEqualTypeOf<string[]>();
  if (event.type === "question.asked") await run.answer(event.questionId, true);
  // @ts-expect-error only a question's events are sure to have its id
  if (event.type === "custom") await run.answer(event.questionId, true);
}
expectTypeOf<RunEvent<"executor.retrying">["until"]>().toEqualTypeOf<number>();

// Any field can be taken from any event, and is narrowed all the same.
for (const { type, name, data, node } of await run.history()) {
  if (type === "live" && name === "token") process.stdout.write((data as TokenEvent).delta);
  if (type === "run.claimed") expectTypeOf(node).toEqualTypeOf<string>();
}

const counter = executor({
  id: "counter",
  key: (name: string) => name,
  state: () => ({ total: 0 }),
  execute: (_: string, ctx) => ++ctx.state.total,
});
const link = executor({
  id: "link",
  state: () => new URL("https://example.com"),
  snapshot: (url) => url.href,
  restore: (href) => new URL(href),
  execute: () => undefined,
});
expectTypeOf(await troupe.actor(counter, "a").state()).toEqualTypeOf<{ total: number } | undefined>();
expectTypeOf(await run.state(counter)).toEqualTypeOf<{ total: number } | undefined>();
expectTypeOf(await run.state(link)).toEqualTypeOf<string | undefined>();
expectTypeOf(await run.state<number>("counter")).toEqualTypeOf<number | undefined>();
expectTypeOf(await troupe.actor("counter", "a").state()).toBeUnknown();
