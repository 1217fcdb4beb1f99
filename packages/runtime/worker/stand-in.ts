import { type Definition, executor, type Executor } from "#core";

const standIns = new WeakMap<Definition, Executor>();

/** A workflow or a keyed executor stands in a graph as an ordinary executor, which calls it and sends on what it gives. */
export function asExecutor(definition: Definition): Executor {
  if (definition.kind === "executor" && !definition.spec.key) return definition;
  const standIn =
    standIns.get(definition) ??
    executor({
      id: definition.id,
      async execute(message: never, ctx) {
        for (const output of await ctx.outputsOf(definition, message)) ctx.send(output);
      },
    });
  standIns.set(definition, standIn);
  return standIn;
}
