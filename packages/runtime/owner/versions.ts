import {
  type Change,
  compareVersions,
  copyOf,
  ensure,
  type GraphShape,
  hasFailedToMigrate,
  messageOf,
  migrationProblem,
  NO_LIMITS,
  memberOf,
  ownScopes,
  pack,
  type Patch,
  ROOT_SCOPE,
  type RunState,
  scopeOf,
  storageKey,
  withoutContext,
  type Workflow,
} from "#core";
import { canMigrate } from "../cluster/code.ts";
import { decodeNodeInfo, type HostedWorkflow, type Peers } from "../cluster/peers.ts";
import type { Environment } from "../environment.ts";
import { stateOfActor } from "../store/compaction.ts";
import { spill } from "../store/large-values.ts";
import { graphAt } from "../worker/members.ts";

/** Which code a run gets. Every node works it out alike, from the run's state and what the live nodes host. */

function newest(candidates: HostedWorkflow[]): HostedWorkflow | undefined {
  return candidates.sort((a, b) => compareVersions(b.version, a.version) || (a.signature < b.signature ? -1 : 1))[0];
}

/** A keyed actor begins on the newest code there is. */
export function firstSignature(peers: Peers, executor: string): string | undefined {
  return newest(peers.workflows(({ name, keyed }) => name === executor && keyed === true))?.signature;
}

/** The signature that should drive the run from its next claim on. */
export function nextSignature(peers: Peers, state: RunState): string {
  const { shape, signature } = state;
  const others = peers.workflows(
    (each, { name, startedAt }) =>
      (state.residentOn ?? name) === name &&
      each.name === shape.name &&
      each.keyed === shape.keyed &&
      !hasFailedToMigrate(state, each.signature, startedAt),
  );
  if (others.every((each) => each.signature === signature)) return signature;

  // A run in full flow finishes on its own code while any node has that. A keyed actor never finishes.
  const orphaned = !others.some((each) => each.signature === signature);
  const movable = shape.keyed ?? (orphaned || (!state.owner && state.parkedAt > 0));
  const edited = (each: HostedWorkflow) =>
    shape.keyed && orphaned && compareVersions(each.version, shape.version) === 0;
  return (movable && newest(others.filter((each) => canMigrate(each, shape) || edited(each)))?.signature) || signature;
}

/**
 * Whether this node's chart has refused the run's state, and another node of an embedded store has yet to try. Those
 * nodes do not hand each other tasks, so the whole run must move.
 */
export async function isForOtherChart({ id, backend }: Environment, state: RunState): Promise<boolean> {
  const refusedBy = refusalsBy(id, state);
  if (!refusedBy || backend.distributed) return false;
  return (await backend.presence.list())
    .map(decodeNodeInfo)
    .filter((node) => !refusedBy.includes(node.id) && (node.onlyFor ?? state.id) === state.id)
    .some(({ workflows }) => workflows.some(({ signature }) => signature === state.signature));
}

/** All who have refused a task that this node has refused. */
export function refusalsBy(node: string, state: RunState): string[] | undefined {
  if (!state.hasRefusals) return undefined;
  for (const { refusedBy } of state.tasks.values()) if (refusedBy?.includes(node)) return refusedBy;
  return undefined;
}

/** Runs the workflow's `migrate` on copies of the run's state. Gives the entry that moves the run, or says why not. */
export async function migrationOf({ backend }: Environment, state: RunState, workflow: Workflow): Promise<Change> {
  const { shape, signature, migrate } = workflow;
  const refuse = (why: string): Change => {
    const reason = `Version ${shape.version} cannot take the run: ${why}`.toWellFormed();
    return { type: "unmovable", signature, reason };
  };
  const problem = migrationProblem(state, shape);
  if (problem) return refuse(`${problem}.`);

  const root = scopeOf(state, ROOT_SCOPE);
  // An executor that has a state for each place has them under names such as `pump@north`.
  const memberFor = (name: string) => root.actors.get(name)?.member ?? name;
  const stored = [...root.actors].filter(
    ([name, { version }]) => version > 0 && memberOf(state.shape, memberFor(name)),
  );
  const values = stored.map(async ([name, actor]) => [name, await stateOfActor(backend.blobs, actor)] as const);
  const run = {
    from: state.shape.version,
    states: Object.fromEntries(await Promise.all(values)),
    shared: Object.fromEntries(copyOf(root.shared, "shared state")),
  };

  let migrated: Change;
  try {
    if (compareVersions(shape.version, run.from) > 0) await withoutContext(() => migrate?.(run));
    for (const scope of ownScopes(state)) {
      for (const [name, actor] of scope.actors) {
        const member = graphAt(workflow, scope.code.path)?.members.get(actor.member ?? name);
        const chart = member?.kind === "executor" && !member.spec.key ? member.spec.chart : undefined;
        if (!chart || actor.version === 0) continue;
        const saved = scope === root ? copyOf(run.states[name], "state") : await stateOfActor(backend.blobs, actor);
        await withoutContext(() => chart.accept(saved));
      }
    }
    const whole = (value: unknown): Patch[] => [["set", [], value]];
    migrated = {
      type: "migrated",
      shape,
      states: Object.entries(run.states)
        .filter(([name]) => memberOf(shape, memberFor(name))?.stateful)
        .map(([name, value]) => [name, pack(whole(copyOf(value, `state of ${name}`)), "state", NO_LIMITS)]),
      shared: Object.entries(run.shared).map(([key, value]) => ({ key, operand: pack(value, `shared value ${key}`) })),
    };
  } catch (error) {
    return refuse(messageOf(error));
  }
  return spill(backend.blobs, storageKey(state.id), migrated, `m${state.entries}`);
}

const texts = new WeakMap<GraphShape, string>();
const textOf = (shape: GraphShape) => ensure(texts, shape, () => JSON.stringify(shape));

/** Places and limits are no part of the signature. A run takes them from the code of the node that claims it. */
export function reshapingOf(state: RunState, { shape }: Workflow): Change | undefined {
  return textOf(state.shape) === textOf(shape) ? undefined : { type: "reshaped", shape };
}
