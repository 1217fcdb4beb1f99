import {
  type AnyActor,
  type AnyActorLogic,
  type AnyActorRef,
  createActor,
  isMachineSnapshot,
  type Snapshot,
} from "xstate";
import { ensure, type Fields, quote, TroupeError, type Version } from "#core";
import { workOf } from "./structure.ts";
import { type ActorAddress, fromStorable, toStorable } from "./values.ts";

/** XState's persisted snapshot, with its data made storable. */
export interface SavedActor extends Fields {
  children?: Record<string, { snapshot: SavedActor; src: string; systemId?: string; syncSnapshot?: boolean }>;
  /** The timers and invoked children of a machine's active states, by which a changed chart tells which are new. */
  begun?: string[];
}

export interface SavedTimer {
  id: string | undefined;
  source: string[];
  target: string[];
  event: unknown;
  at: number;
}

/** A machine's stored state. Its `value` and `context` are at the top, where people look for them. */
export interface SavedMachine extends SavedActor {
  runtime: {
    version?: Version;
    timers: SavedTimer[];
    stopped?: StoppedActor[];
    /** How many calls it has made through `fromActor`. */
    calls?: number;
  };
}

/** An actor that has left the tree, and that something still refers to. */
export interface StoppedActor {
  id: string;
  snapshot: unknown;
}

/** XState's `ProcessingStatus.Running`, which it does not export. */
const RUNNING = 1;

/** What stands for the stopped actors after a restore. */
const standIns = new WeakSet<AnyActorRef>();

const unstorable = (message: string) => new TroupeError("UNSTORABLE_VALUE", message);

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

/** Saves one tree of actors. XState alone keeps only a machine's references to its own children, and not in a Map. */
export class TreeWriter {
  readonly #paths: Map<AnyActorRef, string[]>;
  readonly #stopped = new Map<AnyActorRef, number>();

  constructor(private readonly root: AnyActorRef) {
    this.#paths = new Map(descendants(root));
  }

  /** Nothing for an actor that has stopped. It refuses one that a restore could not bring back. */
  pathOf(actor: AnyActorRef): string[] | undefined {
    const path = this.#paths.get(actor);
    if (path || standIns.has(actor)) return path;
    const refers = `The machine refers to the actor ${quote(actor.id)}, which cannot be stored`;
    if (actor.system !== this.root.system) throw unstorable(`${refers}: it was made outside. Spawn or invoke it.`);
    if ((actor as { _processingStatus?: number })._processingStatus === RUNNING)
      throw unstorable(`${refers}: a later child has taken its id. Give each child its own.`);
    return undefined;
  }

  value(value: unknown): unknown {
    return toStorable(value, (actor) => this.pathOf(actor) ?? ensure(this.#stopped, actor, () => this.#stopped.size));
  }

  actor(actor = this.root): SavedActor {
    const snapshot = actor.getSnapshot() as Snapshot<unknown>;
    if (!isMachineSnapshot(snapshot)) return this.value(actor.getPersistedSnapshot()) as SavedActor;

    const children: SavedActor["children"] = {};
    for (const [id, child] of Object.entries(childrenOf(actor))) {
      if (!child) continue;
      const { src, systemId, _syncSnapshot: syncSnapshot } = child as AnyActor & { _syncSnapshot?: boolean };
      if (typeof src !== "string") {
        throw unstorable(
          `The machine's child ${quote(id)} was spawned from inline logic, which cannot be stored. Name it in setup({ actors }).`,
        );
      }
      children[id] = { snapshot: this.actor(child), src, systemId, syncSnapshot };
    }
    const { logic } = actor as { logic?: AnyActorLogic } as { logic: AnyActorLogic };
    const bare = logic.getPersistedSnapshot({ ...snapshot, context: {}, children: {} });
    const begun = snapshot._nodes.flatMap(workOf);
    return { ...(this.value({ ...bare, context: snapshot.context as unknown }) as Fields), children, begun };
  }

  /** Call it last. Those that only a stopped actor refers to join the list while it is read. */
  stopped(): StoppedActor[] {
    return Array.from(this.#stopped.keys(), (actor) => {
      const { status, value, context, output, error } = actor.getSnapshot() as Fields;
      return { id: actor.id, snapshot: this.value({ status, value, context, output, error }) };
    });
  }
}

/** What XState restores the tree from. Its references are missing until `TreeReader` has put them in. */
export function toSnapshot({ children, ...own }: SavedActor): Snapshot<unknown> {
  if (children) delete own.begun;
  // XState would search a machine's context for its own tags, also among the user's data.
  const snapshot = fromStorable(children ? { ...own, context: {} } : own, [], () => undefined) as Snapshot<unknown>;
  if (!children) return snapshot;
  const entries = Object.entries(children).map(([id, child]) => [
    id,
    { ...child, snapshot: toSnapshot(child.snapshot) },
  ]);
  return Object.assign(snapshot, { children: Object.fromEntries(entries) as unknown });
}

export function childIdsIn({ children = {} }: SavedActor): string[] {
  return Object.entries(children).flatMap(([id, { snapshot }]) => [id, ...childIdsIn(snapshot)]);
}

/** It ignores events, as the actor did, and shows that one's last snapshot once it has been filled in. */
function standInFor({ id }: StoppedActor): AnyActorRef {
  const snapshot: Snapshot<unknown> = { status: "stopped", output: undefined, error: undefined };
  const same = () => snapshot;
  const actor = createActor({ getInitialSnapshot: same, transition: same, getPersistedSnapshot: same }, { id }).stop();
  standIns.add(actor);
  return actor;
}

/** Puts the references back into a tree that XState has restored, and that has not started yet. */
export class TreeReader {
  readonly #stopped: AnyActorRef[];

  constructor(
    private readonly root: AnyActorRef,
    stopped: StoppedActor[],
  ) {
    this.#stopped = stopped.map(standInFor);
    stopped.forEach(({ snapshot }, index) => {
      Object.assign(this.#stopped[index]?.getSnapshot() as object, this.value(snapshot));
    });
  }

  #find(address: ActorAddress): AnyActorRef | undefined {
    return typeof address === "number" ? this.#stopped[address] : actorAt(this.root, address);
  }

  value(saved: unknown): unknown {
    return fromStorable(saved, [], (address) => this.#find(address));
  }

  link({ children, ...own }: SavedActor, path: string[] = []): void {
    const snapshot = actorAt(this.root, path)?.getSnapshot() as Fields | undefined;
    if (!snapshot) return;
    for (const [name, saved] of Object.entries(own)) {
      // The other fields stay as the actor's logic has restored them.
      let isIncomplete = children !== undefined && name === "context";
      const value = fromStorable(saved, path, (address) => {
        isIncomplete = true;
        return this.#find(address);
      });
      if (isIncomplete) snapshot[name] = value;
    }
    for (const [id, child] of Object.entries(children ?? {})) this.link(child.snapshot, [...path, id]);
  }
}
