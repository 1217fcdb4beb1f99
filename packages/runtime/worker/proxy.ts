import { type Context, type Definition, ensure, type Executor, outpostOf, type Task } from "#core";
import type { Dispatch } from "../cluster/messages.ts";

/** Not made by `executor()`, which would list it in the catalog in place of the one that it stands for. */
const standIn = (id: string, execute: (message: never, ctx: Context) => unknown): Executor => ({
  kind: "executor",
  id,
  spec: { id, execute: execute as Executor["spec"]["execute"] },
});

const standIns = new WeakMap<Definition, Executor>();

/** The coordinator has made the call already. Its reply holds what the outpost sent, and what it returned. */
function messengerOf(far: Executor, { graph, key }: NonNullable<Task["outpost"]>): Executor {
  return standIn(far.id, async (message, ctx) => {
    const [sends = [], [returned] = []] = (await ctx.outputsOf(outpostOf(graph, far, key), message)) as unknown[][];
    for (const value of sends) ctx.send(value);
    return returned;
  });
}

/** A workflow or a keyed executor stands in a graph as an ordinary executor, which calls it and sends on what it gives. */
export function asExecutor(definition: Definition, { outpost, background }: Dispatch): Executor {
  const chart = background && definition.kind === "executor" ? definition.spec.chart : undefined;
  if (chart) return ensure(standIns, definition, () => standIn(definition.id, chart.call));
  if (outpost && definition.kind === "executor") return messengerOf(definition, outpost);
  if (definition.kind === "executor" && !definition.spec.key) return definition;
  return ensure(standIns, definition, () =>
    standIn(definition.id, async (message, ctx) => {
      for (const output of await ctx.outputsOf(definition, message)) ctx.send(output);
    }),
  );
}
