import {
  type Actor,
  atLeast,
  CALL_EACH_OPTIONS,
  checkOptions,
  type Executor,
  executor,
  type ItemResults,
  type OnError,
  type OptionRules,
} from "#core";

export interface ForEachOptions<Item, Result, Mode extends OnError = "fail" | "finish"> {
  id: string;
  /** An executor or a workflow. Its return value, or last output, is the item's result. */
  worker: Actor<Item, Result>;
  /** How many items may be under way at once. Default: all. */
  concurrency?: number;
  /**
   * What a failed item does. `fail`, the default, cancels the others. `finish` does them first, and then fails.
   * `collect` sends results in the form of `Promise.allSettled`.
   */
  onError?: Mode;
}

const OPTIONS: OptionRules<ForEachOptions<never, never>> = {
  id: "string",
  worker: "any",
  concurrency: atLeast(1),
  onError: CALL_EACH_OPTIONS.onError,
};

/** Takes an array, gives each item to `worker`, and sends the results in the order of the items. */
export function forEach<Item, Result, Mode extends OnError = "fail" | "finish">(
  options: ForEachOptions<Item, Result, Mode>,
): Executor<readonly Item[], ItemResults<Result, Mode>> {
  checkOptions("forEach()", options, OPTIONS);
  const { id, worker, concurrency, onError } = options;
  const each = executor({
    id,
    uses: [worker],
    execute: (items: readonly Item[], ctx): Promise<unknown[]> => ctx.callEach(worker, items, { concurrency, onError }),
  });
  return each as Executor<readonly Item[], ItemResults<Result, Mode>>;
}
