import { type Actor, type Context, executor, type Version, workflow, type Workflow } from "#core";
import { toPlain } from "../../api/values.ts";
import { outboxOf } from "../nodes/devices.ts";
import type { ForestHubFunction, FunctionCall, Program } from "../program.ts";
import { bodyOf, mainGraphOf, unlisted } from "./graph.ts";
import { runnerOf } from "./runner.ts";

/** A field, and not a table, since a workflow is copied when it is given its recipe. */
const PROGRAM = Symbol("program");

/** What a workflow was assembled from, unless it is some other kind of graph. */
export const programOf = (assembled: Workflow): Program | undefined => (assembled as { [PROGRAM]?: Program })[PROGRAM];

/** What any node may call. */
function calleesOf(program: Program): Actor[] {
  const functions = Array.from(program.functions.values(), (each) => (each.workflow ??= bodyOf(program, each)));
  const outboxes = program.resources.brokers.filter(({ publishes }) => publishes).map((use) => outboxOf(use).actor);
  // Two entries for one broker and user share an outbox.
  return [...functions, ...new Map(outboxes.map((actor) => [actor.id, actor])).values()];
}

/** The runner and the main graph hand control to each other, and both may call the workflow's functions. */
export function assembleProgram(program: Program, version?: Version): Workflow<unknown> {
  const mainGraph = mainGraphOf(program);
  const runner = unlisted(runnerOf(program, mainGraph, calleesOf(program)));
  const builder = workflow(program.name, { endless: true, version })
    .start(runner)
    .edge(runner, mainGraph)
    .edge(mainGraph, runner)
    .edge(runner, runner);
  const assembled = (program.finite ? builder : builder.edge(mainGraph, runner, { on: "error" })).build();
  return Object.assign(unlisted(assembled), { [PROGRAM]: program, manifest: program.resources.manifest });
}

/** A workflow that makes one call of a function, and gives its returns by uid. */
export function assembleCall(program: Program, called: ForestHubFunction, version?: Version) {
  const caller = executor({
    id: "caller",
    uses: calleesOf(program),
    async execute(values: FunctionCall["values"], ctx: Context) {
      const returned = await ctx.call(called.workflow as Actor<FunctionCall, typeof values>, { values, depth: 1 });
      return Object.fromEntries(Object.entries(returned).map(([uid, value]) => [uid, toPlain(value)]));
    },
  });
  const assembled = workflow(`${program.name}:${called.id}`, { version }).start(caller).build({ output: caller });
  return Object.assign(unlisted(assembled), { manifest: program.resources.manifest });
}
