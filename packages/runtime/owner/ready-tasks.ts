import {
  dequeue,
  describePlace,
  type Effect,
  emptyQueue,
  ensure,
  fault,
  hasCrossed,
  isAtHome,
  type NodeShape,
  type Queue,
  quote,
  shapeOfTask,
  sizeOf,
  type Task,
} from "#core";
import type { Gate } from "../cluster/gate.ts";
import { hasRoom, type Peer } from "../cluster/peers.ts";
import { BEATS_PER_LEASE } from "../environment.ts";
import type { Assignments } from "./assignments.ts";
import type { NodeParts, OwnedRun } from "./context.ts";
import { hostOf } from "./dispatch-message.ts";
import type { WorkSource } from "./dispatcher.ts";

/** A chain that runs ahead waits for the store after about this much, or a slow store would let it fill the memory. */
const LONGEST_LEAD_BYTES = 4 * 2 ** 20;
const ENTRY_BYTES = 64;

/** A free slot, a permit of `concurrency` or `rate`, or any node that meets its `place`. */
export type Shortage = "slots" | "limit" | "place";

/** Tasks that wait for the same thing, so that they hold up no others. */
interface Lane {
  /** Empty for the tasks that any node can take at any time. */
  key: string;
  tasks: Queue<number>;
  /** The one node that can take them. */
  pin?: string;
  /** Their executor, if it has a place or a limit. */
  shape?: NodeShape;
  /** Whether they go on after a wait, which a rate does not count. */
  resuming?: boolean;
  homelessBeats: number;
  /** Where their place is, if no live node of this domain meets it. */
  whereabouts?: "asked" | "here" | "abroad";
}

/** A run's tasks that need a worker, and the choice of that worker. */
export class ReadyTasks implements WorkSource {
  readonly #lanes = new Map<string, Lane>();
  readonly #listed = new Set<number>();
  /** Guests whose host found no node. They are tried again at each beat. */
  #stalled: number[] = [];
  #open = false;
  #leadBytes = 0;

  constructor(
    private readonly node: NodeParts,
    private readonly run: OwnedRun,
    private readonly assignments: Assignments,
  ) {}

  get isOpen(): boolean {
    return this.#open;
  }

  /** Nothing is handed out until this is called. */
  open(): void {
    this.#open = true;
    for (const task of this.run.state.tasks.values()) if (task.phase === "ready") this.add(task.id);
    this.node.dispatcher.offer(this);
  }

  close(): void {
    this.#open = false;
    this.node.dispatcher.withdraw(this);
    for (const lane of this.#lanes.values()) this.#wantPermits(lane, 0);
  }

  add(id: number, pin?: string): void {
    const task = this.run.state.tasks.get(id);
    if (!task || this.#refuseDevice(task)) return;
    if (!this.#listed.has(id)) this.#laneFor(task, pin).tasks.items.push(id);
    this.#listed.add(id);
    if (this.#open && pin === undefined) this.node.dispatcher.offer(this);
  }

  #refuseDevice(task: Task): boolean {
    const { state } = this.run;
    const device = state.sparesDevices ? shapeOfTask(state, task).place?.device : undefined;
    if (device === undefined) return false;
    const problem = `A fork may not use the device ${quote(device)}, unless it is made with { devices: true }.`;
    this.run.submit({
      type: "failed",
      task: task.id,
      node: this.node.env.name,
      error: fault("FORK_FORBIDDEN", problem),
    });
    return true;
  }

  #laneFor(task: Task, pin: string | undefined): Lane {
    const node = shapeOfTask(this.run.state, task);
    const shape = (node.place ?? node.concurrency ?? node.rate) ? node : undefined;
    const resuming = shape && task.log?.started === task.attempt;
    const key = shape ? JSON.stringify([pin, shape, resuming]) : (pin ?? "");
    return ensure(this.#lanes, key, () => ({ key, tasks: emptyQueue<number>(), pin, shape, resuming, homelessBeats: 0 }));
  }

  /** The task that these effects make ready, if it need not wait until they are stored. */
  aheadOf(effects: Effect[]): Task | undefined {
    const { state } = this.run;
    const effect = state.counts.ready === 1 ? effects.findLast(({ type }) => type === "ready") : undefined;
    const task = effect?.type === "ready" ? state.tasks.get(effect.task) : undefined;
    if (!task || !this.#mayRunAhead(task)) return undefined;
    const value = task.message?.value;
    this.#leadBytes += ENTRY_BYTES + (value instanceof Uint8Array ? value.length : 0);
    if (this.#leadBytes < LONGEST_LEAD_BYTES) return task;
    this.#leadBytes = 0;
    return undefined;
  }

  #mayRunAhead(task: Task): boolean {
    const { state } = this.run;
    return !task.log && !task.guest && state.counts.ready === 1 && shapeOfTask(state, task).pure === true;
  }

  beat(): void {
    const { env, peers } = this.node;
    const { state } = this.run;
    for (const id of this.#stalled.splice(0)) this.add(id);
    for (const id of this.#listed) {
      const task = state.tasks.get(id);
      if (task && this.#needsWorker(task) && this.#hasExpired(task)) this.run.submit({ type: "expired", task: id });
    }
    for (const lane of this.#lanes.values()) {
      const place = lane.shape?.place;
      lane.homelessBeats = place && peers.hosting(state.signature, place).length === 0 ? lane.homelessBeats + 1 : 0;
      if (lane.whereabouts === "here") this.#locate(lane);
      if (!lane.shape || !place || lane.homelessBeats !== BEATS_PER_LEASE) continue;
      env.logger().warn({ run: state.id }, `${quote(lane.shape.id)} waits for ${describePlace(place)}.`);
    }
  }

  /** How many tasks wait for a worker, by what they lack. */
  *backlog(): Generator<[Shortage, number]> {
    const { state } = this.run;
    for (const lane of state.paused ? [] : this.#lanes.values()) {
      const place = lane.shape?.place;
      const hasRoom = this.node.peers.room(state.signature, place, lane.pin) > 0;
      const limited = hasRoom && (lane.shape?.concurrency ?? lane.shape?.rate) !== undefined;
      const homeless = place && this.node.peers.hosting(state.signature, place).length === 0;
      yield [homeless ? "place" : limited ? "limit" : "slots", sizeOf(lane.tasks)];
    }
  }

  #needsWorker(task: Task): boolean {
    return task.phase === "ready" && !this.assignments.isWorking(task.id);
  }

  #hasExpired({ message, log }: Task): boolean {
    return message?.expiresAt !== undefined && !log && message.expiresAt <= this.node.env.backend.clock.now();
  }

  #gatesOf({ shape, resuming }: Lane): Gate[] {
    const { gates } = this.node;
    return shape
      ? [gates.concurrencyOf(shape), resuming ? undefined : gates.rateOf(shape)].flatMap((gate) => gate ?? [])
      : [];
  }

  /** Gives whether the lane has all it needs for one task. A rate is asked only for what can start, since it is spent. */
  #wantPermits(lane: Lane, count: number): boolean {
    if (!lane.shape) return count > 0;
    let usable = count;
    for (const gate of this.#gatesOf(lane)) usable = gate.want(lane, usable) ? Math.min(usable, gate.spare) : 0;
    return usable > 0;
  }

  dispatchOne(): boolean {
    const { peers, dispatcher } = this.node;
    const { state } = this.run;
    if (!this.#open) return false;
    // After a freeze, word of a new owner may be waiting to be read.
    if (this.node.env.backend.distributed && this.node.pulse.lapsed) {
      dispatcher.starve(this);
      return false;
    }

    for (const lane of this.#lanes.values()) {
      const { key } = lane;
      if (key === "" && sizeOf(lane.tasks) === 0) continue;
      if (this.node.env.domains?.sends && !state.paused && this.#cross(lane)) return true;
      const room = state.paused ? 0 : peers.room(state.signature, lane.shape?.place, lane.pin);
      while (this.#wantPermits(lane, Math.min(room, sizeOf(lane.tasks)))) {
        const id = dequeue(lane.tasks) as number;
        this.#listed.delete(id);
        const task = state.tasks.get(id);
        if (!task || !this.#needsWorker(task) || !this.#place(task, lane)) continue;
        // Lanes take turns too.
        if (this.#lanes.size > 1 && this.#lanes.delete(key)) this.#lanes.set(key, lane);
        return true;
      }
      if (key !== "" && sizeOf(lane.tasks) === 0) this.#lanes.delete(key);
    }
    if (this.#listed.size > 0 && !state.paused) dispatcher.starve(this);
    return false;
  }

  #locate(lane: Lane): void {
    const { domains } = this.node.env;
    const { shape } = this.run.state;
    const place = lane.shape?.place;
    if (!domains || !place || lane.homelessBeats % BEATS_PER_LEASE > 1) return;
    lane.whereabouts = "asked";
    // A run with a home cannot wait for a link to learn what lies beyond it.
    const finding = shape.home ? domains.routes.known(place) : domains.routes.discover(place);
    const isAbroad = (domain: string | undefined) =>
      domain === undefined ? shape.home !== undefined : domain !== domains.own;
    void finding
      .then(isAbroad, () => false)
      .then((abroad) => {
        lane.whereabouts = abroad ? "abroad" : "here";
        if (abroad && this.#open) this.node.dispatcher.offer(this);
      });
  }

  /** Sends the lane's first task to another domain, if that is where its executor is. */
  #cross(lane: Lane): boolean {
    const { env, peers } = this.node;
    const { state } = this.run;
    const place = lane.shape?.place;
    const task = state.tasks.get(lane.tasks.items[lane.tasks.head] ?? 0);
    if (!place || !env.domains || sizeOf(lane.tasks) === 0 || isAtHome(state.shape, place)) return false;
    if (task && this.#needsWorker(task)) {
      const mayGo = () => {
        if (peers.hosting(state.signature, place).length > 0) return false;
        if (!lane.whereabouts) this.#locate(lane);
        return lane.whereabouts === "abroad";
      };
      if (!(hasCrossed(state, task) ?? mayGo())) return false;
      this.run.submit(
        this.#hasExpired(task)
          ? { type: "expired", task: task.id }
          : { type: "crossed", task: task.id, domain: env.domains.own },
      );
    }
    this.#listed.delete(dequeue(lane.tasks) as number);
    return true;
  }

  /** Hands out the task, or the host that it needs first. Gives false if it had to be put aside. */
  #place(task: Task, lane: Lane): boolean {
    const { env, peers, gates } = this.node;
    const { state, writer } = this.run;
    if (this.#hasExpired(task)) {
      this.run.submit({ type: "expired", task: task.id });
      return false;
    }
    if (this.assignments.workerOf(task.id) !== undefined) return this.assignments.wake(task);

    let first = task;
    let host = hostOf(state, first);
    while (host && this.assignments.workerOf(host.task) === undefined) {
      const caller = state.tasks.get(host.task);
      if (!caller) return false;
      first = caller;
      host = hostOf(state, first);
    }
    const peer = host ? peers.get(this.assignments.workerOf(host.task)) : this.#choose(first);
    if (!peer || peer.busy >= peer.slots) {
      if (peer && peer.id !== lane.pin) this.add(task.id, peer.id);
      else this.#stalled.push(task.id);
      return false;
    }
    const local = peer.id === env.id;
    if (first.changedAt > writer.storedEntries && !(local && this.#mayRunAhead(first))) {
      writer.afterStored(() => this.add(task.id));
      writer.hurry();
      return false;
    }

    peers.picked(peer);
    if (first === task && lane.shape && !lane.resuming) gates.rateOf(lane.shape)?.enter();
    // A lone message skips the wire. So does a replay, which completions could otherwise overtake.
    const wired =
      env.backend.distributed &&
      (!local || (state.counts.ready > 1 && !first.log && !host && !this.#keepsOrder(first)));
    this.assignments.assign(first, peer.id, wired);
    if (first !== task) this.add(task.id);
    return true;
  }

  /** Messages to a keyed actor in another domain must reach the outbox in order, so all take the same way. */
  #keepsOrder(task: Task): boolean {
    return this.node.env.domains?.sends === true && shapeOfTask(this.run.state, task).keyed === true;
  }

  #choose(task: Task): Peer | undefined {
    const { env, peers } = this.node;
    const { state } = this.run;
    const { place, resident } = shapeOfTask(state, task);
    const last = peers.get(this.assignments.lastWorkerOf(task));
    if (last && last.slots > 0 && (last.busy < last.slots || resident)) return last;
    const self = peers.get(env.id);
    const lone =
      (state.counts.ready === 1 || this.#keepsOrder(task)) &&
      hasRoom(self) &&
      peers.suits(self, state.signature, place);
    return lone ? self : peers.leastBusy(state.signature, place);
  }
}
