import type { AnyActorLogic, AnyMachineSnapshot, AnyStateMachine, StateValue } from "xstate";
import { compareVersions, type Fields, isObject, messageOf, quote, type Version } from "#core";
import { targetOf } from "./from-actor.ts";
import type { SavedActor, SavedMachine, SavedTimer } from "./persistence.ts";
import {
  activeIn,
  describeValue,
  isInline,
  isMachine,
  logicAt,
  rootOf,
  type State,
  statesIn,
  workOf,
} from "./structure.ts";
import { fromStorable } from "./values.ts";

/** How a stored state is fitted to today's chart, which may have changed since, with or without a new version. */

export interface MachineState<Context = unknown> {
  value: StateValue;
  context: Context;
}

export interface Chart {
  id: string;
  logic: AnyActorLogic;
  version?: Version;
  migrate?: (state: MachineState<never>, from: Version | undefined) => unknown;
}

/** A timer or a child that an active state has, and that the stored chart had not begun. `path` leads to its machine. */
export type Missing = { path: string[]; id: string } & (
  { delayMs: number } | { logic: AnyActorLogic; src: string; systemId: string | undefined; input: unknown }
);

export interface Upgraded {
  saved: SavedMachine;
  missing: Missing[];
  /** Set if the state is no longer the stored one. */
  movedFrom?: unknown;
}

/** Format 1 kept the snapshot one level down. */
type Stored = SavedMachine | { saved: SavedMachine["runtime"] & { snapshot: SavedActor } };

function unwrap(stored: Stored): SavedMachine {
  if ("runtime" in stored) return stored;
  const { snapshot, ...runtime } = stored.saved;
  return { ...snapshot, runtime };
}

const versionName = (version: Version | undefined) => (version === undefined ? "no version" : `version ${version}`);

/** It changes what it is given. If the chart cannot take that state, it throws and says why. */
export async function upgrade({ id, logic, version, migrate }: Chart, stored: unknown): Promise<Upgraded> {
  const saved = unwrap(stored as Stored);
  const [from, before] = [saved.runtime.version, structuredClone(saved.value)];
  const missing: Missing[] = [];
  if (saved.status !== "active") return { saved, missing };
  try {
    const order = compareVersions(version, from);
    if (order < 0) throw new Error(`it has ${versionName(version)}, and that state is of version ${from}.`);
    if (order > 0 && migrate) {
      const given = { value: saved.value, context: saved.context } as MachineState<never>;
      const state = (await migrate(given, from)) ?? given;
      if (!isObject(state) || !("value" in state && "context" in state)) {
        throw new Error("migrate must give { value, context }.");
      }
      Object.assign(saved, { value: state.value, context: state.context });
    }
    fit(logic, saved, [], { timers: saved.runtime.timers, missing }, before);
  } catch (error) {
    throw new Error(`The chart ${quote(id)} cannot take its stored state: ${messageOf(error)}`, { cause: error });
  }
  return { saved, missing, ...(describeValue(before) !== describeValue(saved.value) && { movedFrom: before }) };
}

interface Tree {
  timers: SavedTimer[];
  missing: Missing[];
}

/** The path of the first state in `value` that the chart lacks. */
function lacking(state: State, value: unknown): string[] | undefined {
  const inside = isObject(value) ? Object.entries(value as Fields) : [[String(value), {}] as const];
  if (state.type === "compound" && inside.length > 1) return [...state.path, inside.map(([name]) => name).join(" + ")];
  for (const [name, rest] of inside) {
    const child = Object.hasOwn(state.states, name) ? state.states[name] : undefined;
    const path = child && child.type !== "history" ? lacking(child, rest) : [...state.path, name];
    if (path) return path;
  }
  return undefined;
}

function fit(logic: AnyActorLogic, saved: SavedActor, path: string[], tree: Tree, before = saved.value): void {
  const owner = path.length > 0 ? `its child ${quote(path.join("/"))}` : "it";
  const isCall = "target" in saved && !saved.children;
  if (isMachine(logic) !== (saved.children !== undefined) || (targetOf(logic) !== undefined) !== isCall) {
    throw new Error(`${owner} has become another kind of actor.`);
  }
  if (!isMachine(logic)) return;

  const lacked = lacking(rootOf(logic), saved.value);
  if (lacked) throw new Error(`${owner} has no state ${quote(lacked.join("."))}.`);
  const resolved = logic.resolveState({ value: saved.value as StateValue, context: {} }) as AnyMachineSnapshot;
  if (saved.status === "active") {
    if (resolved.status !== "active") throw new Error(`${owner} would have ended in ${describeValue(resolved.value)}.`);
    saved.value = resolved.value;
    forgetLostHistory(logic, saved);
    fitWork(logic, activeIn(resolved), saved, path, tree, before);
  }
  for (const [id, { src, snapshot }] of Object.entries(saved.children ?? {})) {
    const child = logicAt(logic, src);
    if (!child) throw new Error(`${owner} has no actor ${quote(src)}.`);
    fit(child, snapshot, [...path, id], tree);
  }
}

/** A history state then leads to its default. */
function forgetLostHistory(machine: AnyStateMachine, saved: SavedActor): void {
  const ids = new Set(statesIn(rootOf(machine)).map(({ id }) => id));
  const history = Object.entries((saved.historyValue ?? {}) as Record<string, { id: string }[]>);
  saved.historyValue = Object.fromEntries(history.filter(([, states]) => states.every(({ id }) => ids.has(id))));
}

/** Format 1 did not list it. A timer that is not there has fired, unless one of the stored timers has no place now. */
function begunInFormat1(machine: AnyStateMachine, saved: SavedActor, timers: SavedTimer[], before: unknown): string[] {
  const isKnown = !lacking(rootOf(machine), before);
  const states = isKnown ? activeIn(machine.resolveState({ value: before as StateValue, context: {} })) : [];
  const work = states.flatMap(workOf);
  const timerIds = timers.flatMap(({ id }) => (id?.startsWith("xstate.after.") ? id : []));
  const children = Object.entries(saved.children ?? {});
  const invoked = children.flatMap(([id, { src }]) =>
    isInline(src) || /^\d+\./.test(id) || work.includes(id) ? id : [],
  );
  return [...timerIds, ...invoked, ...(timerIds.every((id) => work.includes(id)) ? work : [])];
}

/**
 * XState names timers and invoked children after their states. What a state that is gone had begun passes to a new one
 * that has the same, so a renamed state keeps its deadline, and does not make its call twice. The rest is dropped.
 */
function fitWork(
  machine: AnyStateMachine,
  active: State[],
  saved: SavedActor,
  path: string[],
  tree: Tree,
  before: unknown,
): void {
  const { children = {} } = saved;
  const isBelow = (address: string[], above: string[]) => above.every((id, at) => address[at] === id);
  const timers = tree.timers.filter(({ source }) => source.length === path.length && isBelow(source, path));
  const begun = new Set(saved.begun ?? begunInFormat1(machine, saved, timers, before));
  const wanted = new Set(active.flatMap(workOf));
  const known = new Set(statesIn(rootOf(machine)).flatMap(workOf));
  const spare = new Set([...begun].filter((id) => !wanted.has(id)));
  const take = (matches: (id: string) => boolean) => {
    const found = [...spare].find((id) => !known.has(id) && matches(id));
    if (found !== undefined) spare.delete(found);
    return found;
  };
  const args = () => ({ context: fromStorable(saved.context, path, () => undefined), event: { type: "migrate" } });
  const evaluate = (given: unknown) =>
    typeof given === "function" ? (given as (a: object) => unknown)(args()) : given;

  for (const { eventType: id, delay } of active.flatMap(({ after }) => after)) {
    if (begun.has(id)) continue;
    begun.add(id);
    const name = delay as string | number;
    const earlier = take((each) => each.startsWith(`xstate.after.${name}.`));
    const timer = timers.find((each) => each.id === earlier);
    if (earlier === undefined) {
      const delayMs = typeof name === "number" ? name : Number(evaluate(machine.implementations.delays[name]) ?? 0);
      tree.missing.push({ path, id, delayMs });
    } else if (timer) Object.assign(timer, { id, event: { type: id } });
  }

  for (const { id, systemId, input, src: source } of active.flatMap(({ invoke }) => invoke)) {
    if (begun.has(id)) continue;
    const src = source as string;
    const logic = logicAt(machine, src);
    if (!logic) throw new Error(`it has no actor ${quote(src)}.`);
    const target = targetOf(logic)?.id;
    const earlier = take((each) => (target ? children[each]?.snapshot.target === target : children[each]?.src === src));
    const child = earlier === undefined ? undefined : children[earlier];
    if (earlier === undefined || !child) {
      tree.missing.push({ path, id, logic, src, systemId, input: evaluate(input) });
      continue;
    }
    children[id] = { ...child, src, systemId };
    delete children[earlier];
    for (const address of tree.timers.flatMap(({ source, target }) => [source, target])) {
      if (isBelow(address, [...path, earlier])) address[path.length] = id;
    }
  }

  for (const id of spare) {
    delete children[id];
    for (const timer of timers) if (timer.id === id) tree.timers.splice(tree.timers.indexOf(timer), 1);
  }
}
