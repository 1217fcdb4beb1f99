import type { Context, Interceptor, StepInfo } from "#core";

export interface Replacements {
  /** By executor id: a handler to run in its place. */
  executors?: Record<string, (message: never, ctx: Context<unknown, never>) => unknown>;
  /** By step name, or `executor/step`: a function to run in its place. */
  steps?: Record<string, (step: StepInfo) => unknown>;
}

export function replacing({ executors = {}, steps = {} }: Replacements): Interceptor {
  const [handlers, functions] = [new Map(Object.entries(executors)), new Map(Object.entries(steps))];
  return {
    handler({ executor, message, ctx }, next) {
      const handler = handlers.get(executor);
      return handler ? handler(message as never, ctx as Context<unknown, never>) : next();
    },
    step(call, next) {
      const fn = functions.get(`${call.executor}/${call.step}`) ?? functions.get(call.step);
      return fn ? fn(call) : next();
    },
  };
}
