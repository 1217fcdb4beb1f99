import { outpostId } from "../graph/outpost.ts";
import type { Place } from "../graph/place.ts";
import { isPlaced, memberOf, type MemberShape } from "../graph/shape.ts";
import { digest } from "../names.ts";
import { actorRunId } from "./addresses.ts";
import { actorOf, addressOf, graphOf, scopeOf, shapeOfTask } from "./lookups.ts";
import { isActorsOwn } from "./placement.ts";
import type { RunState, Task } from "./state.ts";
import { releaseActor } from "./tasks.ts";
import type { Transition } from "./transition.ts";
import { openWait } from "./waits.ts";

/** How a task whose executor is in another domain becomes a call to that executor's outpost. */

/** An outpost takes one message at a time. Calls have no order to keep, so they are spread over several. */
const OUTPOSTS_FOR_CALLS = 8;

/** State stays on the side where it began. Gives nothing while the task could go either way. */
export function hasCrossed(state: RunState, task: Task): boolean | undefined {
  // A keyed actor's messages have come to its domain already.
  if (isActorsOwn(state, task)) return false;
  const actor = actorOf(state, task);
  if (actor?.abroad) return true;
  return task.log || !task.message || (actor?.version ?? 0) > 0 ? false : undefined;
}

/** Each chosen place has outposts of its own, and so its own lanes in the outbox. */
function keyFor(state: RunState, task: Task, { stateful }: MemberShape, sender: string): string {
  const domain = task.at === undefined ? sender : `${sender}/@${task.at}`;
  if (stateful) return `${domain}/${state.id.length > 200 ? digest(state.id) : state.id}/${addressOf(task).scope}`;
  if (!task.caller) return domain;
  return `${domain}/${(digest(state.id).charCodeAt(0) + task.id) % OUTPOSTS_FOR_CALLS}`;
}

export function cross(step: Transition, task: Task, domain: string): void {
  const { state } = step;
  if (!task.message || task.outpost) return;
  const shape = shapeOfTask(state, task);
  const graph = graphOf(state, scopeOf(state, task.scope));
  // Other domains know a graph's executor only if it has a place.
  const member = task.guest ? undefined : memberOf(graph, task.node);
  const outpost = { graph: member && isPlaced(member) ? graph.name : "", key: keyFor(state, task, shape, domain) };
  const actor = actorOf(state, task);
  if (actor) actor.abroad = true;
  task.outpost = outpost;
  releaseActor(step, task);

  // With nothing to catch a timeout, waiting out the link loses less.
  const caught = task.caller ?? graph.edges.some(({ kind, from }) => kind === "error" && from === task.node);
  const timeoutMs = caught && Number.isFinite(shape.timeoutMs) ? shape.timeoutMs : undefined;
  const id = outpostId(outpost.graph, task.node);
  const target = { in: "actor" as const, id, runs: [actorRunId(id, outpost.key)], place: shape.place };
  for (const run of target.runs) (state.outposts ??= new Map<string, Place>()).set(run, shape.place ?? {});
  step.setPhase(task, "blocked");
  // The key is that of the first call that a handler makes, so the proxy finds its reply stored.
  openWait(
    step,
    task,
    `call:${id}#0`,
    {
      kind: "call",
      target,
      inputs: [task.message.value],
      gives: "outputs",
      ...(task.place && { places: [task.place] }),
    },
    timeoutMs,
  );
}
