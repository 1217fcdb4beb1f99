import {
  type AnyActor,
  type AnyActorLogic,
  type AnyActorRef,
  type AnyEventObject,
  type AnyMachineSnapshot,
  createActor,
  type InspectionEvent,
  isMachineSnapshot,
  type Snapshot,
} from "xstate";
import type { ChartReport, Version } from "#core";
import { CALL_ENDED, type CallSnapshot, targetOf } from "./from-actor.ts";
import {
  actorAt,
  childIdsIn,
  descendants,
  type SavedActor,
  type SavedMachine,
  toSnapshot,
  TreeReader,
  TreeWriter,
} from "./persistence.ts";
import { describeValue, isMachine } from "./structure.ts";
import type { Missing, Upgraded } from "./upgrade.ts";

interface Timer {
  id: string | undefined;
  source: AnyActorRef;
  target: AnyActorRef;
  event: AnyEventObject;
  /** Until the turn's clock is known, only the delay is. */
  delayMs: number;
  at?: number;
}

export interface CallMessage {
  target: string;
  input: unknown;
}

const statusOf = (actor: AnyActorRef) => (actor.getSnapshot() as Snapshot<unknown>).status;

/**
 * A live XState actor, with the two things that its persisted snapshot cannot make durable taken out of its hands:
 * its timers are kept as data, and a child with outside effects starts only once the state that invoked it is stored.
 *
 * XState has no public API for this, so this class and `persistence.ts` use its internals: `_bookId`, `_parent`,
 * `_nodes`, `_processingStatus` and `_syncSnapshot`. A minor release may change them, which is why package.json pins XState's
 * minor version. Run the tests of `machine()` before you raise it.
 */
export class RunningMachine {
  /** What it has emitted, and not yet sent on. */
  readonly emitted: AnyEventObject[] = [];
  /** Those that are not yet in the history. */
  readonly transitions: ChartReport<unknown>["transitions"] = [];
  readonly #actor: AnyActor;
  #value: unknown;
  #calls = 0;
  readonly #effectful = new Set<AnyActorRef>();
  #timers: Timer[] = [];
  #held: { child: AnyActorRef; start: () => void; stored: boolean }[] = [];
  #changed = false;
  #onChange: (() => void) | undefined;

  constructor(
    logic: AnyActorLogic,
    private readonly version: Version | undefined,
    from: Upgraded | { input: unknown },
  ) {
    const { runtime, ...snapshot } = "saved" in from ? from.saved : { runtime: undefined };
    this.#actor = createActor(logic, {
      ...("saved" in from ? { snapshot: toSnapshot(snapshot) } : { input: from.input }),
      inspect: (event) => this.#inspect(event),
    });
    this.#keepTimers();
    this.#actor.on("*", (event: AnyEventObject) => this.emitted.push(event));
    // Without a listener XState would throw the machine's error at the whole process. `outcome` reports it.
    this.#actor.subscribe({ error: () => this.#onChange?.() });
    if (runtime) this.#restore(snapshot, runtime);
    const { missing = [], movedFrom } = "saved" in from ? from : {};
    for (const each of missing) this.#add(each);
    this.#actor.start();
    // A state that has been fitted to a new chart is not stored yet.
    const isAsStored = missing.length === 0 && movedFrom === undefined && runtime?.version === version;
    if (runtime && isAsStored) this.#markStored();
    else this.#changed = true;

    const { outcome } = this;
    if (!isMachineSnapshot(outcome) || outcome.status === "error") return;
    if (runtime) this.#value = movedFrom ?? outcome.value;
    if (!runtime || movedFrom !== undefined) this.#noteTransition(runtime ? "migrate" : "xstate.init", outcome);
  }

  #inspect(event: InspectionEvent): void {
    if (event.type === "@xstate.actor") this.#holdBack(event.actorRef as AnyActor);
    // Until the constructor has noted the first state, there is no actor to compare with.
    if (event.type === "@xstate.microstep" && this.#value !== undefined && event.actorRef === this.#actor) {
      const hasMoved = event._transitions.some(({ target }) => target !== undefined);
      if (hasMoved) this.#noteTransition(event.event.type, event.snapshot as AnyMachineSnapshot);
    }
    if (event.type !== "@xstate.snapshot") return;
    this.#changed = true;
    this.#onChange?.();
  }

  #noteTransition(name: string, snapshot: AnyMachineSnapshot): void {
    const [from, to] = [this.#value, snapshot.value as unknown];
    const reason = `${from === undefined ? "" : `${describeValue(from)} `}→ ${describeValue(to)}`;
    if (reason !== "→ ") this.transitions.push({ name, reason, data: { ...(from !== undefined && { from }), to } });
    this.#value = to;
  }

  /** A child starts with its parent. */
  #add({ path, id, ...work }: Missing): void {
    const parent = actorAt(this.#actor, path) as AnyActorRef;
    if ("delayMs" in work)
      return void this.#timers.push({ id, source: parent, target: parent, event: { type: id }, ...work });
    const { logic, ...options } = work;
    const { children } = parent.getSnapshot() as { children: Record<string, AnyActorRef> };
    children[id] = createActor(logic, { id, parent, ...options });
  }

  #restore(snapshot: SavedActor, { stopped = [], timers, calls = 0 }: SavedMachine["runtime"]): void {
    this.#calls = calls;
    const reader = new TreeReader(this.#actor, stopped);
    reader.link(snapshot);
    this.#avoidIds(new Set(childIdsIn(snapshot)));
    for (const timer of timers) {
      const [source, target] = [actorAt(this.#actor, timer.source), actorAt(this.#actor, timer.target)];
      const event = reader.value(timer.event) as AnyEventObject;
      if (source && target) this.#timers.push({ ...timer, source, target, event, delayMs: 0 });
    }
  }

  /** A child without an id is named by a counter, which starts again in each process. */
  #avoidIds(taken: Set<string>): void {
    const system = this.#actor.system as unknown as { _bookId: () => string };
    const next = system._bookId;
    system._bookId = () => {
      let id = next();
      while (taken.has(id)) id = next();
      return id;
    };
  }

  #markStored(): void {
    for (const held of this.#held) held.stored = true;
    this.#changed = false;
  }

  #keepTimers(): void {
    const { scheduler } = this.#actor.system;
    const drop = (matches: (timer: Timer) => boolean) =>
      void (this.#timers = this.#timers.filter((each) => !matches(each)));
    scheduler.schedule = (source, target, event, delayMs, id) =>
      void this.#timers.push({ id, source, target, event, delayMs });
    scheduler.cancel = (source, id) => drop((timer) => timer.source === source && timer.id === id);
    scheduler.cancelAll = (source) => drop((timer) => timer.source === source);
  }

  /** XState tells of a new actor before starting it. A promise, callback or observable does its work in `start`. */
  #holdBack(child: AnyActor): void {
    const { logic } = child as { logic: AnyActorLogic };
    if (targetOf(logic)) return void (child.logic = { ...logic, start: undefined });
    const begin = logic.start?.bind(logic);
    if (!begin || isMachine(logic)) return;

    let queued: AnyEventObject[] | undefined = [];
    this.#effectful.add(child);
    child.logic = {
      ...logic,
      start: (snapshot, scope) => {
        const start = () => {
          const early = queued ?? [];
          queued = undefined;
          try {
            begin(snapshot, scope);
          } catch (error) {
            child._parent?.send({ type: `xstate.error.actor.${child.id}`, error, actorId: child.id });
          }
          for (const event of early) child.send(event);
        };
        this.#held.push({ child, start, stored: false });
      },
      transition: (snapshot: Snapshot<unknown>, event: AnyEventObject, scope): unknown => {
        if (!queued) return logic.transition(snapshot, event, scope);
        if (event.type === "xstate.stop") return { ...snapshot, status: "stopped" };
        queued.push(event);
        return snapshot;
      },
    } satisfies AnyActorLogic;
  }

  get outcome(): Snapshot<unknown> {
    return this.#actor.getSnapshot() as Snapshot<unknown>;
  }

  /** Whether a child is at work, or waits to start. */
  get working(): boolean {
    for (const child of this.#effectful) if (statusOf(child) !== "active") this.#effectful.delete(child);
    return this.#effectful.size > 0 && statusOf(this.#actor) === "active";
  }

  get nextTimerAt(): number | undefined {
    return this.#timers[0]?.at;
  }

  send(event: AnyEventObject): void {
    this.#actor.send(event);
  }

  /** The children that `fromActor` made, and that still wait. */
  #openCalls(): AnyActorRef[] {
    const actors = statusOf(this.#actor) === "active" ? Array.from(descendants(this.#actor), ([actor]) => actor) : [];
    return actors.filter(
      (actor) => targetOf((actor as AnyActor).logic as AnyActorLogic) && statusOf(actor) === "active",
    );
  }

  /** The calls that it wants now. Each new one gets its key, and hands over its input. */
  takeCalls(): ChartReport<CallMessage>["calls"] {
    return this.#openCalls().map((child) => {
      const call = child.getSnapshot() as CallSnapshot;
      if (call.key !== undefined) return { key: call.key };
      const message = { target: call.target, input: call.input };
      delete call.input;
      return { key: (call.key = String(++this.#calls)), message };
    });
  }

  /** It does nothing if the state that made the call has been left meanwhile. */
  endCall(key: string, outcome: { output: unknown } | { error: Error }): void {
    const child = this.#openCalls().find((each) => (each.getSnapshot() as CallSnapshot).key === key);
    child?.send({ type: CALL_ENDED, ...outcome });
  }

  /** Gives the timers that were set since the last call their deadlines. */
  setClock(now: number): void {
    for (const timer of this.#timers) timer.at ??= now + timer.delayMs;
    this.#timers.sort((a, b) => (a.at ?? now) - (b.at ?? now));
  }

  fireTimers(now: number): void {
    for (let timer = this.#timers[0]; timer?.at !== undefined && timer.at <= now; timer = this.#timers[0]) {
      this.#timers.shift();
      this.#changed = true;
      timer.target.send(timer.event);
    }
  }

  /** A turn begins only when the last one's snapshot is stored, so the children in that snapshot may start. */
  startStoredChildren(): void {
    const due = this.#held.filter(({ stored }) => stored);
    this.#held = this.#held.filter(({ stored }) => !stored);
    for (const { child, start } of due) if (statusOf(child) === "active") start();
  }

  /** Resolves when something has happened since the last snapshot. */
  changed(): Promise<void> {
    return new Promise((resolve) => (this.#changed ? resolve() : (this.#onChange = resolve)));
  }

  save(): SavedMachine {
    const writer = new TreeWriter(this.#actor);
    const snapshot = writer.actor();
    const timers = this.#timers.flatMap(({ id, source, target, event, at = 0 }) => {
      const [from, to] = [writer.pathOf(source), writer.pathOf(target)];
      return from && to ? [{ id, source: from, target: to, event: writer.value(event), at }] : [];
    });
    const stopped = writer.stopped();
    this.#markStored();
    const { version } = this;
    const rare = { ...(stopped.length > 0 && { stopped }), ...(this.#calls > 0 && { calls: this.#calls }) };
    return { ...snapshot, runtime: { ...(version !== undefined && { version }), timers, ...rare } };
  }

  stop(): void {
    this.#actor.stop();
  }
}
