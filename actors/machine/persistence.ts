import type { AnyActorLogic, AnyActorRef, AnyStateMachine, Snapshot } from "xstate";
import { describeError, type ErrorInfo, isObject, quote, reviveError, TroupeError } from "#core";

/** Makes XState's persisted snapshots storable: they hold errors, and the logic of inline children, as they are. */

interface Persisted {
  error?: unknown;
  context?: unknown;
  children?: Record<string, { snapshot: Persisted; src: string | AnyActorLogic }>;
}

/** Stands for an `Error`, which machines often keep in their context. */
const ERROR_KEY = "xstate$$error";

function mapErrors(value: unknown, convert: (value: object) => unknown, depth = 0): unknown {
  // Errors deeper than this are refused by the codec, with their path.
  if (!isObject(value) || depth > 4) return value;
  const converted = convert(value);
  if (converted !== value) return converted;
  if (Array.isArray(value)) return value.map((item) => mapErrors(item, convert, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, mapErrors(field, convert, depth + 1)]));
}

function mapSnapshot(snapshot: Persisted, convert: (value: object) => unknown): Persisted {
  const { children, ...own } = snapshot;
  const mapped = mapErrors(own, convert) as Persisted;
  if (!children) return mapped;
  const entries = Object.entries(children).map(([id, child]) => {
    if (typeof child.src === "string")
      return [id, { ...child, snapshot: mapSnapshot(child.snapshot, convert) }] as const;
    throw new TroupeError(
      "UNSTORABLE_VALUE",
      `The machine's child ${quote(id)} was spawned from inline logic, which cannot be stored. Name it in setup({ actors }).`,
    );
  });
  return { ...mapped, children: Object.fromEntries(entries) };
}

export function persist(actor: AnyActorRef): unknown {
  const convert = (value: object) => (value instanceof Error ? { [ERROR_KEY]: describeError(value) } : value);
  // XState objects to inline children only in its development build. They are refused above, in every build.
  const persisted: (options: object) => Persisted = actor.getPersistedSnapshot.bind(actor);
  return mapSnapshot(persisted({ __unsafeAllowInlineActors: true }), convert);
}

export function revive(saved: unknown): Snapshot<unknown> {
  const convert = (value: object) => (ERROR_KEY in value ? reviveError(value[ERROR_KEY] as ErrorInfo) : value);
  return mapSnapshot(saved as Persisted, convert) as Snapshot<unknown>;
}

const childrenOf = (actor: AnyActorRef) =>
  (actor.getSnapshot() as { children?: Record<string, AnyActorRef | undefined> }).children ?? {};

/** Every actor in the tree, with the child ids that lead to it. */
export function* descendants(actor: AnyActorRef, path: string[] = []): Generator<[AnyActorRef, string[]]> {
  yield [actor, path];
  for (const [id, child] of Object.entries(childrenOf(actor))) if (child) yield* descendants(child, [...path, id]);
}

export function actorAt(root: AnyActorRef, path: string[]): AnyActorRef | undefined {
  return path.reduce<AnyActorRef | undefined>((actor, id) => actor && childrenOf(actor)[id], root);
}

export const isMachine = (logic: AnyActorLogic): logic is AnyStateMachine => "root" in logic && "resolveState" in logic;
