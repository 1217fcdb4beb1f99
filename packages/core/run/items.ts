import { type ErrorInfo, fault } from "../errors.ts";
import { ensure } from "../maps.ts";
import { quote } from "../names.ts";
import { NO_LIMITS, pack, type Packed, PACKED_UNDEFINED } from "../values/codec.ts";
import { logOf } from "./lookups.ts";
import type { CallWait, Completion, ItemCounts, RunState, Task } from "./state.ts";

/** The items of a `callEach`: how many have ended, and what the call gives once all have. */

const LISTED_PROBLEMS = 5;
const LISTED_ITEMS = 10;
const PROBLEM_LENGTH = 200;

const noItems = (): ItemCounts => ({ done: 0, failed: 0, total: 0 });

/** Brings the run's progress up to date with the call. One that is made again replaces what it had counted before. */
export function countItems(state: RunState, task: Task, key: string, call: CallWait): void {
  if (call.gives !== "each") return;
  const counted = ensure((logOf(task).counted ??= new Map<string, ItemCounts>()), key, noItems);
  const sum = ensure((state.progress ??= new Map<string, ItemCounts>()), task.node, noItems);
  const now = { done: call.results.size, failed: call.failures?.size ?? 0, total: call.inputs.length };
  sum.done += now.done - counted.done;
  sum.failed += now.failed - counted.failed;
  sum.total += now.total - counted.total;
  Object.assign(counted, now);
}

/** The error as it was thrown, with the item that it came from, such as `rows[17]` or `rows[17]/cells[3]`. */
export function atItem(error: ErrorInfo, task: Task, index: number): ErrorInfo {
  const inner = error.details?.itemPath;
  const itemPath = `${task.node}[${index}]${typeof inner === "string" ? `/${inner}` : ""}`;
  return { ...error, details: { ...error.details, itemPath } };
}

function withoutStacks({ stack: _, cause, ...error }: ErrorInfo): ErrorInfo {
  return cause ? { ...error, cause: withoutStacks(cause) } : error;
}

/** Stacks are most of an error's size, and the history has them all. Only the cause of `ITEMS_FAILED` keeps its own. */
export function noteFailure(call: CallWait, index: number, error: ErrorInfo): void {
  const isCause = call.onError === "finish" && !call.failures;
  (call.failures ??= new Map()).set(index, isCause ? error : withoutStacks(error));
}

function describeItems(indexes: number[]): string {
  const more = indexes.length > LISTED_ITEMS ? ` and ${indexes.length - LISTED_ITEMS} more` : "";
  return `${indexes.length === 1 ? "Item" : "Items"} ${indexes.slice(0, LISTED_ITEMS).join(", ")}${more}`;
}

const shortened = (text: string) =>
  text.length > PROBLEM_LENGTH ? `${text.slice(0, PROBLEM_LENGTH).toWellFormed()}…` : text;

/** Names the first items of each of the first problems, so that its size does not depend on the batch's. */
function itemsFailed(task: Task, failures: Map<number, ErrorInfo>, total: number): ErrorInfo {
  const byProblem = new Map<string, number[]>();
  for (const [index, { message }] of [...failures].sort(([a], [b]) => a - b))
    ensure(byProblem, message, () => []).push(index);
  const problems = [...byProblem];
  const others = problems.slice(LISTED_PROBLEMS).flatMap(([, indexes]) => indexes);
  const lines = [
    `${failures.size} of the ${total} items of ${quote(task.node)} failed.`,
    ...problems.slice(0, LISTED_PROBLEMS).map(([text, indexes]) => `${describeItems(indexes)}: ${shortened(text)}`),
    ...(others.length > 0 ? [`${describeItems(others.sort((a, b) => a - b))}: see the run's history.`] : []),
  ];
  const errors = [...failures.values()];
  return {
    ...fault("ITEMS_FAILED", lines.join("\n")),
    ...(errors.every(({ retryable }) => retryable === false) && { retryable: false }),
    details: { failed: failures.size, total },
    cause: errors[0],
  };
}

/** How a call comes out whose inputs have all ended. With `collect`, each gives its result and, if it failed, its error. */
export function outcomeOfCall(task: Task, call: CallWait): Pick<Completion, "value" | "error"> {
  const { inputs, results, failures, gives, onError } = call;
  if (onError === "finish" && failures) return { error: itemsFailed(task, failures, inputs.length) };
  const values = inputs.map((_, index): Packed => {
    const failure = failures?.get(index);
    if (failure) return [PACKED_UNDEFINED, pack(failure, "item's error", NO_LIMITS)];
    const result = results.get(index) as Packed;
    return onError === "collect" ? [result] : result;
  });
  return { value: gives === "each" ? values : values[0] };
}
