import {
  dequeue,
  type Effect,
  ensure,
  type ErrorInfo,
  fault,
  hasCrossed,
  isAtHome,
  lacksPlace,
  meets,
  type MemberShape,
  quote,
  requesterOf,
  shapeOfTask,
  type Task,
} from "#core";
import { backlogEntryOf, laneName } from "../cluster/commands.ts";
import { hasRoom, type Peer } from "../cluster/peers.ts";
import type { Assignments } from "./assignments.ts";
import type { NodeParts, OwnedRun } from "./context.ts";
import { hostOf } from "./dispatch-message.ts";
import type { WorkSource } from "./dispatcher.ts";
import type { HeldRun } from "./intake.ts";
import { Lane, type Shortage } from "./lane.ts";

/** A chain that runs ahead waits for the store after about this much, or a slow store would let it fill the memory. */
const LONGEST_LEAD_BYTES = 4 * 2 ** 20;
const ENTRY_BYTES = 64;
/** A run finds the keys of no more tasks while it is waiting at this many keys' limits, since it looks at each in turn. */
const MOST_LANES = 256;

/** A run's tasks that need a worker, and the choice of that worker. */
export class ReadyTasks implements WorkSource, HeldRun {
  readonly priority: number;
  readonly #tenantLine: string;
  #backlogLane: string | undefined;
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
  ) {
    const { priority = 0, tenant = "" } = run.state;
    this.priority = priority;
    this.#tenantLine = `${priority}\n${tenant}`;
  }

  /** Turns at each limit are counted apart, so that a tenant's other work does not cost it its place there. */
  get line(): string {
    for (const { limited, size } of this.#lanes.values())
      if (limited && size > 0) return `${this.#tenantLine}\n${limited.id}`;
    return this.#tenantLine;
  }

  get lane(): string {
    return (this.#backlogLane ??= laneName(backlogEntryOf(this.run.state)));
  }

  /** As of its last try. */
  waitsFor: HeldRun["waitsFor"] = "slots";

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
    for (const lane of this.#lanes.values()) lane.wantPermits(0);
  }

  add(id: number, pin?: string): void {
    const task = this.run.state.tasks.get(id);
    if (!task || this.#refuseDevice(task)) return;
    if (!this.#listed.has(id)) this.#laneFor(task, pin).tasks.items.push(id);
    this.#listed.add(id);
    if (pin === undefined) this.#offer();
  }

  #offer(): void {
    if (this.#open) this.node.dispatcher.offer(this);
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

  /** What the task asks of a worker now. A resident run's work stays on its node, unless it is placed elsewhere. */
  #needsOf(task: Task): MemberShape {
    const { state } = this.run;
    const shape: MemberShape = lacksPlace(state, task) ? { id: task.node } : shapeOfTask(state, task);
    const { place } = shape;
    if (state.residentOn === undefined || place?.node !== undefined) return shape;
    const isOwn = place?.device !== undefined || meets(this.node.env.traits, place);
    return isOwn ? { ...shape, place: { ...place, node: state.residentOn } } : shape;
  }

  #laneFor(task: Task, pin: string | undefined): Lane {
    const node = this.#needsOf(task);
    const shape = (node.place ?? node.concurrency ?? node.rate) ? node : undefined;
    const resuming = shape && task.log?.started === task.attempt;
    const { limitKeys } = task;
    const key = shape ? JSON.stringify([pin, shape, resuming, limitKeys]) : (pin ?? "");
    const create = () =>
      new Lane(this.node, this.run.state, key, { pin, shape, resuming, limitKeys }, () => this.#offer());
    return ensure(this.#lanes, key, create);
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
    if (task.log || task.guest || state.counts.ready !== 1) return false;
    // What stands for a keyed actor only finds the key, and its letter is not posted until that is stored.
    const { pure, keyed } = shapeOfTask(state, task);
    return (pure ?? keyed) === true;
  }

  beat(): void {
    const { state } = this.run;
    for (const id of this.#stalled.splice(0)) this.add(id);
    for (const id of this.#listed) {
      const task = state.tasks.get(id);
      if (task && this.#needsWorker(task) && this.#hasExpired(task)) this.run.submit({ type: "expired", task: id });
    }
    for (const lane of this.#lanes.values()) lane.beat();
  }

  /** How many tasks wait for a worker, by what they lack. */
  *backlog(): Generator<[Shortage, number]> {
    if (!this.run.state.paused) for (const lane of this.#lanes.values()) yield [lane.shortage, lane.size];
  }

  #needsWorker(task: Task): boolean {
    return task.phase === "ready" && !this.assignments.isWorking(task.id);
  }

  #hasExpired({ message, log, superseded }: Task): boolean {
    if (log) return false;
    return superseded ?? (message?.expiresAt !== undefined && message.expiresAt <= this.node.env.backend.clock.now());
  }

  dispatchOne(): boolean {
    const { dispatcher } = this.node;
    const { state } = this.run;
    if (!this.#open) return false;
    // After a freeze, word of a new owner may be waiting to be read.
    if (this.node.env.backend.distributed && this.node.stalls.isStalled) {
      dispatcher.starve(this);
      return false;
    }

    for (const lane of this.#lanes.values()) {
      const { key } = lane;
      if (key === "" && lane.size === 0) continue;
      if (this.node.env.domains?.sends && !state.paused && lane.size > 0) {
        const rivalry = lane.rivalry();
        if (rivalry === "asked") continue;
        if (rivalry === "none" ? this.#cross(lane) : this.#refuseFirst(lane, rivalry)) return true;
      }
      const hasEnoughKeys = this.#lanes.size > MOST_LANES && lane.needs.shape?.limitsByKey && !lane.limited;
      const room = state.paused || hasEnoughKeys ? 0 : lane.room;
      while (lane.wantPermits(Math.min(room, lane.size))) {
        const id = dequeue(lane.tasks) as number;
        this.#listed.delete(id);
        const task = state.tasks.get(id);
        if (!task || !this.#needsWorker(task) || !this.#place(task, lane)) continue;
        // Lanes take turns too.
        if (this.#lanes.size > 1 && this.#lanes.delete(key)) this.#lanes.set(key, lane);
        return true;
      }
      if (key !== "" && lane.size === 0) this.#lanes.delete(key);
    }
    if (this.#listed.size > 0 && !state.paused) this.#starve();
    return false;
  }

  #starve(): void {
    const lanes = [...this.#lanes.values()].filter(({ size }) => size > 0);
    const shortages = lanes.map(({ shortage, place }) => (shortage === "slots" && place ? "limit" : shortage));
    this.waitsFor = (["slots", "limit"] as const).find((each) => shortages.includes(each)) ?? "place";
    // Runs that wait for the same thing need not each find out that it is not there. One may be about to cross a border.
    const [only] = lanes.length === 1 && !lanes[0]?.place ? lanes : [];
    this.node.dispatcher.starve(this, only && `${this.run.state.signature} ${this.waitsFor} ${only.key}`);
  }

  #refuseFirst(lane: Lane, error: ErrorInfo): true {
    const id = dequeue(lane.tasks) as number;
    const task = this.run.state.tasks.get(id);
    this.#listed.delete(id);
    if (task && this.#needsWorker(task)) this.run.submit({ type: "failed", task: id, node: this.node.env.name, error });
    return true;
  }

  /** Sends the lane's first task to another domain, if that is where its executor is. */
  #cross(lane: Lane): boolean {
    const { env } = this.node;
    const { state } = this.run;
    const { place } = lane;
    const task = state.tasks.get(lane.tasks.items[lane.tasks.head] ?? 0);
    if (!place || !env.domains || isAtHome(state, place)) return false;
    if (task && this.#needsWorker(task)) {
      if (!(hasCrossed(state, task) ?? lane.isAbroad())) return false;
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
    const { env, peers } = this.node;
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
      if (peer && peer.id !== lane.needs.pin) this.add(task.id, peer.id);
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
    if (first === task) lane.rate?.enter();
    // A lone message skips the wire. So does a replay, which completions could otherwise overtake.
    const wired = env.backend.distributed && (!local || (state.counts.ready > 1 && !first.log && !host));
    this.assignments.assign(first, peer.id, wired);
    if (first !== task) this.add(task.id);
    return true;
  }

  #choose(task: Task): Peer | undefined {
    const { env, peers } = this.node;
    const { state } = this.run;
    const { place, resident } = this.#needsOf(task);
    const last = peers.get(this.assignments.lastWorkerOf(task));
    if (last && task.place && !meets(last, place)) return peers.leastBusy(state.signature, place);
    // A process that is there for another run gives this one none of its permissions, and may leave at any moment.
    const welcomes = ({ onlyFor }: Peer) =>
      onlyFor === undefined || onlyFor === (requesterOf(state, task)?.run ?? state.id);
    const { refusedBy } = task;
    if (refusedBy) return peers.leastBusy(state.signature, place, ({ id }) => !refusedBy.includes(id));
    if (last && last.slots > 0 && (resident || (last.busy < last.slots && welcomes(last)))) return last;
    const self = peers.get(env.id);
    const lone = state.counts.ready === 1 && hasRoom(self) && peers.suits(self, state.signature, place);
    if (lone && welcomes(self)) return self;
    return peers.leastBusy(state.signature, place, welcomes) ?? (lone ? self : peers.leastBusy(state.signature, place));
  }
}
