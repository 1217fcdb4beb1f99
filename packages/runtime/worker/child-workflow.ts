import { type Definition, executor, type Executor, type Workflow } from "#core";

const standIns = new WeakMap<Workflow, Executor>();

/** A workflow that stands in a graph is an ordinary executor, which calls it and sends on its outputs. */
export function asExecutor(definition: Definition): Executor {
  if (definition.kind === "executor") return definition;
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
