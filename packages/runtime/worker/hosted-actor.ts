import { type Actor, createActor } from "xstate";
import { type ActorMemory, type Executor, fromReducer, type Packed, type PatchLog, replayPatches } from "#core";

type ActorEvent =
  /** `begin` starts a turn. Restored state is lent to it, and comes back only with a commit. */
  | { type: "message"; begin: (memory: ActorMemory) => void }
  | { type: "committed"; patches: Packed | undefined; live: ActorMemory["live"] };

/** One logic for every executor, plain or machine. Its context is the actor's committed state. */
const executorLogic = fromReducer<ActorMemory, ActorEvent>(({ version, saved, live }, event, { defer }) => {
  if (event.type === "message") {
    defer(() => event.begin({ version, saved, live }));
    return { version, saved, live: undefined };
  }
  if (!event.patches) return { version, saved, live: event.live };
  return { version: version + 1, saved: replayPatches([event.patches], saved), live: event.live };
});

export function disposeOf({ spec }: Executor, memory: ActorMemory | undefined): void {
  const live = memory?.live;
  if (!live) return;
  memory.live = undefined;
  try {
    spec.dispose?.(live.state);
  } catch {
    // The state is gone either way, and no turn is left to fail.
  }
}

/** An executor's XState actor, restored on this node from the patches in its run's journal. */
export class HostedActor {
  static readonly #stateless = new WeakMap<Executor, HostedActor>();
  idleBeats = 0;
  readonly #actor: Actor<typeof executorLogic>;

  constructor(
    readonly executor: Executor,
    version: number,
    patches: PatchLog,
  ) {
    this.#actor = createActor(executorLogic, { input: { version, saved: replayPatches(patches) } }).start();
  }

  /** An executor without state is one actor on this node, whichever run its messages belong to. */
  static stateless(executor: Executor): HostedActor {
    const known = HostedActor.#stateless.get(executor);
    if (known && known.#actor.getSnapshot().status === "active") return known;
    const actor = new HostedActor(executor, 0, []);
    HostedActor.#stateless.set(executor, actor);
    return actor;
  }

  get version(): number {
    return this.#actor.getSnapshot().context.version;
  }

  deliver(begin: (memory: ActorMemory) => void): void {
    this.idleBeats = 0;
    this.#actor.send({ type: "message", begin });
  }

  commit(patches: Packed | undefined, memory: ActorMemory): void {
    this.idleBeats = 0;
    this.#actor.send({ type: "committed", patches, live: memory.live });
  }

  dispose(): void {
    disposeOf(this.executor, this.#actor.getSnapshot().context);
  }
}
