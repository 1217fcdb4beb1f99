import { assemble } from "./assemble.ts";
import { addToCatalog } from "./catalog.ts";
import type { Executor } from "./executor.ts";
import { isPlaced, signatureOf } from "./shape.ts";
import type { Migration, Workflow } from "./workflow.ts";

const graphs = new WeakMap<Executor, Workflow>();

/** A keyed actor is a run that never ends, of a graph that holds only its executor. */
export function workflowOfActor(actor: Executor): Workflow {
  const known = graphs.get(actor);
  if (known) return known;

  const { key, version, migrate, followsCaller, retainMs, ...spec } = actor.spec;
  const migrateRun = async ({ states, from }: Migration) => {
    if (!Object.hasOwn(states, actor.id)) return;
    const returned = await migrate?.(states[actor.id] as never, from);
    if (returned !== undefined) states[actor.id] = returned;
  };
  const options = { version, retainMs, ...(migrate && { migrate: migrateRun }) };
  const graph = assemble(actor.id, options, [{ kind: "start", node: { ...actor, spec } }], undefined);

  // With or without state it takes one message at a time, and what it sends goes back to its caller.
  const nodes = graph.shape.nodes.map((member) =>
    member.id === actor.id ? { ...member, stateful: true as const } : member,
  );
  const shape = { ...graph.shape, nodes, keyed: true as const };
  const routes = new Map(graph.routes).set(actor.id, { messages: [], errors: [], joins: [], yields: false });
  const made = { ...graph, shape, routes, signature: signatureOf(shape) };
  graphs.set(actor, made);
  // What it uses may be placed in another domain, which must then know this graph.
  if (nodes.some((member) => member.id !== actor.id && isPlaced(member))) addToCatalog(made);
  return made;
}
