import { type Definition, ensure, type Executor, executor, outpostOf, type Task } from "#core";
import type { Dispatch } from "../cluster/messages.ts";

const standIns = new WeakMap<Definition, Executor>();

/** The coordinator has made the call already. Its reply holds what the outpost sent, and what it returned. */
function messengerOf(far: Executor, { graph, key }: NonNullable<Task["outpost"]>): Executor {
  return executor({
    id: far.id,
    async execute(message: never, ctx) {
      const [sends = [], [returned] = []] = (await ctx.outputsOf(outpostOf(graph, far, key), message)) as unknown[][];
      for (const value of sends) ctx.send(value);
      return returned;
    },
  });
}

/** A workflow or a keyed executor stands in a graph as an ordinary executor, which calls it and sends on what it gives. */
export function asExecutor(definition: Definition, { outpost, background }: Dispatch): Executor {
  const chart = background && definition.kind === "executor" ? definition.spec.chart : undefined;
  if (chart) return ensure(standIns, definition, () => executor({ id: definition.id, execute: chart.call }));
  if (outpost && definition.kind === "executor") return messengerOf(definition, outpost);
  if (definition.kind === "executor" && !definition.spec.key) return definition;
  return ensure(standIns, definition, () =>
    executor({
      id: definition.id,
      async execute(message: never, ctx) {
        for (const output of await ctx.outputsOf(definition, message)) ctx.send(output);
      },
    }),
  );
}
