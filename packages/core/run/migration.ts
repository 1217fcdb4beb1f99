import { describeJoin, type GraphShape, memberOf, signatureOf } from "../graph/shape.ts";
import { quote } from "../names.ts";
import { type Packed, unpack } from "../values/codec.ts";
import type { Migrated } from "./entries.ts";
import { certain, graphOf, newActor, ROOT_SCOPE, scopeOf } from "./lookups.ts";
import type { RunState, Scope } from "./state.ts";
import { setAlarm } from "./tasks.ts";
import type { Transition } from "./transition.ts";

/** The scopes whose code is the run's own graph, and not a guest's. */
export const ownScopes = (state: RunState): Scope[] => [...state.scopes.values()].filter(({ code }) => !code.host);

const graphAt = (shape: GraphShape, path: string[]) =>
  path.reduce<GraphShape | undefined>((graph, id) => graph && memberOf(graph, id)?.graph, shape);

/** Where a join of the old graph stands in the new, or -1. */
function joinIndex(before: GraphShape, after: GraphShape, index: number): number {
  const name = describeJoin({ ...certain(before.joins[index], "such join"), partial: false });
  return after.joins.findIndex((join) => describeJoin({ ...join, partial: false }) === name);
}

/** Why the work that a run has in hand has no place in another graph; nothing if it has. */
export function migrationProblem(state: RunState, shape: GraphShape): string | undefined {
  for (const scope of ownScopes(state)) {
    const [before, after] = [graphOf(state, scope), graphAt(shape, scope.code.path)];
    if (!after) return `it is inside the child workflow ${quote(scope.code.path.join("/"))}, which is gone`;
    if (after.schedule !== before.schedule) return "the schedule has changed";

    const tasks = [...scope.tasks].flatMap((id) => state.tasks.get(id) ?? []);
    const sends = scope.held.flatMap(({ writes }) => writes.sends ?? []);
    const called = tasks
      .flatMap(({ log }) => [...(log?.waits.values() ?? [])])
      .flatMap((wait) =>
        wait.kind === "call" && "id" in wait.target && wait.target.in !== "actor" ? [wait.target] : [],
      );
    const needed = [
      ...[
        ...tasks.filter(({ guest }) => !guest).map(({ node: member }) => member),
        ...sends.flatMap(({ to = [] }) => to),
      ].map((id) => [before, after, id] as const),
      ...called.map(({ in: where, id }) =>
        where === "root" ? ([state.shape, shape, id] as const) : ([before, after, id] as const),
      ),
    ];
    for (const [old, current, id] of needed) {
      const [was, is] = [memberOf(old, id), memberOf(current, id)];
      if (!is) return `it has work for ${quote(id)}, which is gone`;
      if (was?.stateful !== is.stateful || was?.keyed !== is.keyed || !was?.graph !== !is.graph) {
        return `it has work for ${quote(id)}, which has become another kind of executor`;
      }
    }
    const lost = [...scope.joins.keys(), ...sends.flatMap(({ joins = [] }) => joins)].find(
      (index) => joinIndex(before, after, index) < 0,
    );
    if (lost !== undefined)
      return `it has half filled the ${describeJoin(certain(before.joins[lost], "such join"))}, which is gone`;
  }
  return undefined;
}

/** Code that has failed to migrate the run gets another try on a node that has started since, where it may be mended. */
export const hasFailedToMigrate = (state: RunState, signature: string, nodeStartedAt: number): boolean =>
  (state.unmovable.get(signature) ?? -Infinity) >= nodeStartedAt;

export function migrate(step: Transition, { shape, states, shared }: Migrated): void {
  const { state } = step;
  for (const scope of ownScopes(state)) {
    const [before, after] = [graphOf(state, scope), certain(graphAt(shape, scope.code.path), "graph for a scope")];
    const moved = (index: number) => joinIndex(before, after, index);
    scope.joins = new Map([...scope.joins].map(([index, queues]) => [moved(index), queues]));
    for (const { writes } of scope.held)
      writes.sends &&= writes.sends.map((send) => ({ ...send, joins: send.joins?.map(moved) }));
    for (const [name, { member = name, version }] of scope.actors) {
      const { stateful, placedByMessage, chart } = memberOf(after, member) ?? {};
      // A chart takes its new form in its next turn, and must not wait for an event to set its new timers.
      if (chart && version) setAlarm(state, scope, name, step.at);
      if (name.startsWith("\0") || (stateful ?? placedByMessage)) continue;
      setAlarm(state, scope, name, undefined);
      scope.actors.delete(name);
    }
    step.unsettled.add(scope.id);
  }

  const root = scopeOf(state, ROOT_SCOPE);
  for (const [name, patches] of states) {
    const actor = root.actors.get(name) ?? newActor();
    root.actors.set(name, Object.assign(actor, { version: actor.version + 1, patches: [patches] satisfies Packed[] }));
  }
  root.shared = new Map(shared.map(({ key, operand }) => [key, unpack(operand)]));
  root.sharedChanges = undefined;

  step.event("run.migrated", undefined, {
    name: String(shape.version),
    reason: `From version ${state.shape.version ?? "none"}.`,
  });
  state.shape = shape;
  state.signature = signatureOf(shape);
  state.migratedAfterEpoch = state.epoch;
  state.relistedAt = state.entries;
  state.unmovable.clear();
}
