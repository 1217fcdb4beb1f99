import { type Context, describeError, type Executor, executor } from "#core";
import { skip } from "#formats/common";
import type { Flow, FlowNode } from "../read/model.ts";
import { act } from "./action.ts";
import { countRecord, type FlowNodeRecord, readRecord, setUnhandled, UNVISITED } from "./records.ts";
import { fire, firedIn, firingsFor, type Signal } from "./signals.ts";
import type { Kept } from "./values.ts";

/** The executor that tries a node's action where, as often and for as long as the node says. */
function attemptsAt(flow: Flow, node: FlowNode): Executor<string[], Kept> | undefined {
  const { id, retry, timeoutMs, place } = node;
  if (!retry && !timeoutMs && !place) return undefined;
  const execute = (inputs: string[], ctx: Context) => act(ctx, flow, node, inputs);
  return executor({ id: `${id} (action)`, retry, timeoutMs, place, execute });
}

/** Expressions read a failure as `{ error, code }`, with the error's own fields, such as a command's `stderr`. */
function failure(error: unknown, id: string): Pick<FlowNodeRecord, "output" | "fault"> {
  const { code, message: told, details } = describeError(error);
  const message = told.replace(`"${id} (action)"`, `"${id}"`);
  return { output: { value: { ...details, error: message, code } }, fault: { code, message } };
}

/** A node's executor never fails: it records how its action came out, and tells the others which edges fired. */
export function flowNodeExecutor(flow: Flow, node: FlowNode, { repeats }: { repeats: boolean }): Executor<unknown> {
  const { id } = node;
  const attempts = attemptsAt(flow, node);
  const reason = node.starts ? "Its sub-flow did not run." : "No edge to it fired.";

  async function execute(message: unknown, ctx: Context) {
    const firings = firingsFor(node, firedIn(message, ctx));
    const before = repeats ? await readRecord(ctx, id) : UNVISITED;
    const emit = (kind: string, fields = {}) => ctx.emit(kind, { node_id: id, iteration: before.runs, ...fields });
    if (firings.length === 0) {
      // A node that a loop passes by keeps the outcome that it has.
      if (!before.outcome) {
        emit("node_skipped", { reason });
        countRecord(ctx, id, before, { runs: before.runs, outcome: "skipped" });
      }
      return skip(reason);
    }

    emit("node_started");
    const inputs = node.incoming
      .filter(({ index }) => firings.some(({ edge }) => edge === index))
      .map(({ from }) => from);
    const broken = firings.find(({ fault }) => fault)?.fault;
    const { output, fault } = broken
      ? failure(broken, id)
      : await (attempts ? ctx.call(attempts, inputs) : act(ctx, flow, node, inputs)).then(
          (kept) => ({ output: kept, fault: undefined }),
          (error: unknown) => failure(error, id),
        );
    if (fault) emit("node_failed", { error: fault.message, code: fault.code });
    else emit("node_succeeded", output && "value" in output ? { output: output.value } : { large: output });
    countRecord(ctx, id, before, { runs: before.runs + 1, outcome: fault ? "failed" : "succeeded", output, fault });

    const fired = await fire(ctx, flow, node.outgoing, !fault, output ? [[[id], output]] : []);
    if (fault && fired.length === 0) setUnhandled(ctx, id, fault);
    return { fired } satisfies Signal;
  }

  return executor({ id, uses: attempts && [attempts], execute });
}
