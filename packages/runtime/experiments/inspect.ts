import {
  advance,
  type ChartShape,
  copyOf,
  ensure,
  graphOf,
  type GraphShape,
  type Packed,
  type Params,
  pathOf,
  ROOT_SCOPE,
  type RunState,
  type Scope,
  settingsOf,
  storageKey,
  type Task,
} from "#core";
import type { Environment } from "../environment.ts";
import { stateOfActor } from "../store/compaction.ts";
import { requireRun } from "../store/run-store.ts";
import { stateBefore } from "./state-before.ts";
import { type StepDetails, stepDetails } from "./step-details.ts";

/** A run as it was just after one of its events. */
export interface Inspection extends StepDetails {
  seq: number;
  /** The message that the event's executor was handling. */
  input?: unknown;
  /** Each actor's committed state, by its executor's id; in a child workflow, by its path. */
  states: Record<string, unknown>;
  /** The statecharts that the run had at that point, each with its instances' paths in `states`. */
  charts?: { chart: ChartShape; paths: string[] }[];
  shared: Record<string, unknown>;
  params: Params;
  /** The executors that have a message in hand, once for each path and phase. */
  active: { executor: string; path: string; phase: Task["phase"] }[];
}

/** What the names in a scope begin with, such as `pages[3]/`. */
export function prefixOf(state: RunState, { caller }: Scope): string {
  if (!caller) return "";
  const inside = { id: 0, scope: 0, node: "", caller, from: [], attempt: 1, phase: "ready" as const, changedAt: 0 };
  return pathOf(state, inside);
}

/** The actors that have state, each with the name that people know it by and the one that it is stored under. */
export const actorsOf = ({ actors }: Scope): (readonly [string, string])[] =>
  [...actors].flatMap(([name, { version }]) => (version > 0 ? [[name.replace(/^\0/, ""), name] as const] : []));

function activeIn(state: RunState): Inspection["active"] {
  const all = [...state.tasks.values()].map((task) => ({
    executor: task.node,
    path: pathOf(state, task),
    phase: task.phase,
  }));
  return [...new Map(all.map((each) => [`${each.phase} ${each.path}`, each])).values()];
}

/** A keyed chart is a run of its own. One with a state for each place is listed under those names. */
function chartsIn(scopes: Map<Scope, string>, graphs: Map<Scope, GraphShape>): Pick<Inspection, "charts"> {
  const paths = new Map<ChartShape, string[]>();
  for (const [scope, prefix] of scopes) {
    for (const { id, chart, keyed } of graphs.get(scope)?.nodes ?? []) {
      if (!chart || keyed) continue;
      const placed = [...scope.actors.keys()].filter((name) => name.startsWith(`${id}@`));
      ensure(paths, chart, () => []).push(...(placed.length > 0 ? placed : [id]).map((name) => prefix + name));
    }
  }
  return paths.size > 0 ? { charts: Array.from(paths, ([chart, each]) => ({ chart, paths: each })) } : {};
}

export async function inspect(env: Environment, id: string, at: number | undefined): Promise<Inspection> {
  const { store, backend } = env;
  const scopes = new Map<Scope, string>();
  const graphs = new Map<Scope, GraphShape>();
  const noteScopes = (state: RunState) => {
    for (const scope of state.scopes.values()) graphs.set(scope, graphOf(state, scope));
    for (const scope of state.scopes.values()) if (!scopes.has(scope)) scopes.set(scope, prefixOf(state, scope));
  };
  let state = requireRun((await store.load(storageKey(id))).state, id);
  let input: Packed | undefined;
  let details: StepDetails = {};
  const seq = at ?? state.seq;
  if (at !== undefined || state.ending) {
    const { before, entry } = await stateBefore(store, id, seq);
    // The entry may close scopes, whose last state is still wanted.
    if (before) noteScopes(before);
    if ("task" in entry) input = before?.tasks.get(entry.task)?.message?.value;
    if (before) details = await stepDetails(env, before, entry, seq);
    state = advance(before, entry).state;
  }
  noteScopes(state);

  const states: [string, unknown][] = [];
  for (const [scope, prefix] of scopes) {
    for (const [name, key] of actorsOf(scope)) {
      const actor = scope.actors.get(key);
      if (actor) states.push([prefix + name, await stateOfActor(backend.blobs, actor)]);
    }
  }
  const root = [...scopes.keys()].find((scope) => scope.id === ROOT_SCOPE);
  return {
    seq,
    ...(input && { input: await store.valueOf(input) }),
    ...details,
    states: Object.fromEntries(states),
    ...chartsIn(scopes, graphs),
    shared: Object.fromEntries(copyOf(root?.shared ?? new Map<string, unknown>(), "shared state")),
    params: (await store.valueOf(settingsOf(state).params)) as Params,
    active: activeIn(state),
  };
}
