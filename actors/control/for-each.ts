import { type Actor, atLeast, checkOptions, type Executor, executor, type OptionRules } from "#core";

export interface ForEachOptions<Item, Result> {
  id: string;
  /** An executor or a workflow. Its return value, or last output, is the item's result. */
  worker: Actor<Item, Result>;
  /** How many items may be under way at once. Default: all. */
  concurrency?: number;
}

const OPTIONS: OptionRules<ForEachOptions<never, never>> = { id: "string", worker: "any", concurrency: atLeast(1) };

/** Takes an array, gives each item to `worker`, and sends the results in the order of the items. */
export function forEach<Item, Result>(options: ForEachOptions<Item, Result>): Executor<readonly Item[], Result[]> {
  checkOptions("forEach()", options, OPTIONS);
  const { id, worker, concurrency } = options;
  return executor({
    id,
    uses: [worker],
    execute: (items: readonly Item[], ctx) => ctx.callEach(worker, items, { concurrency }),
  });
}
