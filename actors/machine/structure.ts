import type {
  AnyActorLogic,
  AnyStateMachine,
  EventObject,
  MachineContext,
  StateNode,
  TransitionDefinition,
} from "xstate";
import { type ChartShape, type Definition, isObject, type Version } from "#core";
import { targetOf } from "./from-actor.ts";

/** What can be read from a chart without running it. */

export type State = StateNode<MachineContext, EventObject>;

export const isMachine = (logic: AnyActorLogic): logic is AnyStateMachine => "root" in logic && "resolveState" in logic;

export const rootOf = (machine: AnyStateMachine) => machine.root as State;

export const activeIn = ({ _nodes }: { _nodes: unknown }) => _nodes as State[];

export const statesIn = (state: State): State[] => [state, ...Object.values(state.states).flatMap(statesIn)];

/** XState names the logic that stands inline in an `invoke` after that place. */
const INLINE = /^xstate\.invoke\.(\d+)\.(.*)/s;

export const isInline = (src: string): boolean => INLINE.test(src);

export function logicAt(machine: AnyStateMachine, src: string): AnyActorLogic | undefined {
  const [, index, id] = INLINE.exec(src) ?? [];
  if (id === undefined) return (machine.implementations.actors as Record<string, AnyActorLogic>)[src];
  const state = statesIn(rootOf(machine)).find((each) => each.id === id);
  const logic = [state?.config.invoke].flat()[Number(index)]?.src as unknown;
  return isObject(logic) ? (logic as AnyActorLogic) : undefined;
}

/** What the chart, or a chart inside it, can call through `fromActor`. */
export function targetsOf(root: AnyActorLogic): Definition[] {
  const found = new Set([root]);
  for (const logic of found) {
    if (!isMachine(logic)) continue;
    const invoked = statesIn(rootOf(logic)).flatMap(({ invoke }) => invoke.map(({ src }) => src as string));
    for (const src of [...Object.keys(logic.implementations.actors), ...invoked]) {
      const child = logicAt(logic, src);
      if (child) found.add(child);
    }
  }
  return [...new Set([...found].flatMap((logic) => targetOf(logic) ?? []))];
}

/** The names that a state's timers and invoked children are stored under. */
export const workOf = ({ after, invoke }: State): string[] => [
  ...new Set([...after.map(({ eventType }) => eventType), ...invoke.map(({ id }) => id)]),
];

/** The innermost active states, such as `pumping.ramp, alarm.off`. */
export function describeValue(value: unknown): string {
  const paths = (inner: unknown): string[] =>
    isObject(inner)
      ? Object.entries(inner).flatMap(([name, rest]) => {
          const below = paths(rest);
          return below.length > 0 ? below.map((path) => `${name}.${path}`) : [name];
        })
      : [String(inner)];
  return paths(value).join(", ");
}

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 });

/** In the largest unit that says it exactly. */
function describeDelay(ms: number): string {
  const [unit, size] = UNITS.find(([, each]) => ms >= each && ms % each === 0) ?? ["ms", 1];
  return `${ms / size} ${unit}`;
}

function causeOf(
  { eventType, source }: TransitionDefinition<MachineContext, EventObject>,
  nameOf: (src: string) => string,
): string {
  const delay = source.after.find((each) => each.eventType === eventType)?.delay;
  if (typeof delay === "number") return `after ${describeDelay(delay)}`;
  if (typeof delay === "string") return `after ${delay}`;
  if (eventType.startsWith("xstate.done.state.")) return "done";
  const [, outcome, id] = /^xstate\.(?:(done|error)\.actor|snapshot)\.(.*)/s.exec(eventType) ?? [];
  const invoked = source.invoke.find((each) => each.id === id);
  if (!invoked) return eventType || "always";
  return `${nameOf(invoked.src as string)} ${outcome === "error" ? "failed" : (outcome ?? "changed")}`;
}

function guardOf(guard: unknown): string {
  if (guard === undefined) return "";
  const name = isObject(guard) && "type" in guard ? guard.type : guard;
  return ` [${typeof name === "string" ? name : "if"}]`;
}

export function shapeOf(machine: AnyStateMachine, version: Version | undefined): ChartShape {
  const states = statesIn(rootOf(machine));
  const nameOf = (src: string) => (isInline(src) ? (targetOf(logicAt(machine, src))?.id ?? "actor") : src);
  return {
    ...(version !== undefined && { version }),
    states: states.map((state) => ({
      path: [...state.path],
      type: state.type,
      ...(state.parent?.type === "compound" && state.parent.initial.target.includes(state) && { initial: true }),
      ...(state.invoke.length > 0 && { invokes: state.invoke.map(({ src }) => nameOf(src as string)) }),
    })),
    transitions: states.flatMap((state, from) =>
      [...[...state.transitions.values()].flat(), ...(state.always ?? [])].map((transition) => ({
        from,
        to: (transition.target ?? []).map((target) => states.findIndex(({ id }) => id === target.id)),
        label: causeOf(transition, nameOf) + guardOf(transition.guard),
      })),
    ),
  };
}
