import { OUTCOMES } from "#troupe/console";
import type { Graph, Inspection, RunEvent, Status } from "#server/shapes";
import { isRecord } from "../data/format.ts";
import { idOf, keyOf, parentOf } from "./layout.ts";

export type State = Status | "skipped";

/** What one member of the graph had done by some point of the run. */
export interface Activity {
  state: State;
  /** How many messages it has finished. */
  handled: number;
  nodes: Set<string>;
}

/** Gives the keys of the member that a path such as `pages[3]/fetch` leads to, after those of the workflows around it. */
export type Locator = (path: string) => string[];

/** A graph, or one of its members, with the keys that lead to it. */
interface Within {
  graph: Graph;
  keys: string[];
}
type Member = Graph["nodes"][number] & { home: Within; keys: string[] };

const membersOf = (home: Within): Member[] =>
  home.graph.nodes.map((each) => ({ ...each, home, keys: [...home.keys, keyOf(home.keys.at(-1) ?? "", each.id)] }));

/** What a member can call: those of its own graph and the run's, and of the workflows that it is or uses. */
function calleesOf(caller: Member, root: Within): Member[] {
  const near = [...membersOf(caller.home), ...membersOf(root)];
  const used = near.filter(({ id }) => caller.uses?.includes(id));
  // A path does not name a workflow that was called, only its members.
  const inside = ({ graph, keys }: Member) => (graph ? membersOf({ graph, keys }) : []);
  return [...inside(caller), ...used.filter(({ graph }) => !graph), ...used.flatMap(inside), ...near];
}

function locate(root: Within, path: string): string[] {
  let [choices, found] = [membersOf(root), [] as string[]];
  for (let rest = path; rest !== "";) {
    const fits = choices.filter(({ id }) => rest.startsWith(id) && (rest[id.length] ?? "/") === "/");
    const [member] = fits.sort((a, b) => b.id.length - a.id.length);
    rest = rest.slice((member?.id ?? rest.split("/", 1)[0] ?? "").length + 1);
    found = member?.keys ?? [];
    if (member) choices = calleesOf(member, root);
  }
  return found;
}

export function locatorFor(graph: Graph): Locator {
  const known = new Map<string, string[]>();
  return (path) => {
    let keys = known.get(path);
    if (!keys) known.set(path, (keys = locate({ graph, keys: [] }, path.replace(/\[\d+\]\//g, "/"))));
    return keys;
  };
}

const AFTER: Partial<Record<string, Status>> = {
  "executor.completed": "done",
  "executor.failed": "failed",
  "executor.retrying": "waiting",
  "question.asked": "waiting",
  "question.reminder": "waiting",
  "signal.awaited": "waiting",
  "sleep.started": "waiting",
};

const BY_EVENT = new Map<string | undefined, State>(OUTCOMES.flatMap(({ events = {} }) => Object.entries(events)));

const sendsSkip = ({ type, data }: RunEvent) => type === "executor.completed" && isRecord(data) && "~skip" in data;

function addSharedOutcomes(all: Map<string, Activity>, shared: Inspection["shared"]): void {
  for (const [key, activity] of all) {
    for (const outcomes of OUTCOMES) activity.state = outcomes.inShared?.(shared, idOf(key)) ?? activity.state;
  }
}

const BY_URGENCY: State[] = ["running", "waiting", "failed", "done", "skipped"];

/** A workflow that is called has no events of its own, so it is as its members are. */
function addCalledWorkflows(all: Map<string, Activity>): void {
  const own = new Set(all.keys());
  for (const [member, { state, nodes }] of [...all]) {
    for (let key = parentOf(member); key !== "" && !own.has(key); key = parentOf(key)) {
      const known = all.get(key) ?? { state, handled: 0, nodes };
      if (BY_URGENCY.indexOf(state) < BY_URGENCY.indexOf(known.state)) known.state = state;
      all.set(key, { ...known, nodes: new Set([...known.nodes, ...nodes]) });
    }
  }
}

/**
 * The events give the past. Only `active` knows of handlers that have begun and stored nothing yet.
 * `stranded` has the paths that no node can take, and `failing` those for which the run fails.
 */
export function activityOf(
  events: RunEvent[],
  { active = [], shared = {} }: Partial<Inspection>,
  { stranded, failing }: Record<"stranded" | "failing", string[]>,
  locate: Locator,
): Map<string, Activity> {
  const all = new Map<string, Activity>();
  function mark(key: string, state: State): Activity {
    const activity = all.get(key) ?? { state, handled: 0, nodes: new Set() };
    all.set(key, Object.assign(activity, { state }));
    return activity;
  }

  let halted: Status | undefined;
  const outcomes = new Map<string, State | undefined>();
  for (const event of events) {
    const { type, path, node } = event;
    if (type === "run.paused") halted = "paused";
    else if (/^run\.(resumed|forked|retried)$/.test(type)) halted = undefined;
    else if (/^run\.(done|failed|cancelled)$/.test(type)) halted = "cancelled";
    const key = path === undefined ? undefined : locate(path).at(-1);
    if (key === undefined) continue;
    const outcome = BY_EVENT.get(event.name) ?? outcomes.get(key) ?? (sendsSkip(event) ? "skipped" : undefined);
    const activity = mark(key, outcome ?? AFTER[type] ?? "running");
    outcomes.set(key, type.startsWith("executor.") ? undefined : outcome);
    if (type === "executor.completed") activity.handled++;
    if (node !== undefined) activity.nodes.add(node);
  }

  for (const { path, phase } of halted === "cancelled" ? [] : active) {
    const key = locate(path).at(-1);
    if (key === undefined) continue;
    if (phase === "ready") mark(key, "running");
    else if (all.get(key)?.state !== "running") mark(key, "waiting");
  }
  for (const key of stranded.flatMap((path) => locate(path).slice(-1))) mark(key, "waiting");
  for (const key of failing.flatMap((path) => locate(path).slice(-1))) mark(key, "failed");
  addSharedOutcomes(all, shared);
  addCalledWorkflows(all);
  for (const activity of all.values()) {
    const unfinished = activity.state === "running" || (activity.state === "waiting" && halted === "cancelled");
    if (halted && unfinished) activity.state = halted;
  }
  return all;
}
