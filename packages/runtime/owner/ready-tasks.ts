import { dequeue, emptyQueue, ensure, type Queue, shapeOfTask, sizeOf, type Task } from "#core";
import { hasRoom, type Peer } from "../cluster/peers.ts";
import type { Assignments } from "./assignments.ts";
import type { NodeParts, OwnedRun } from "./context.ts";
import { hostOf } from "./dispatch-message.ts";
import type { WorkSource } from "./dispatcher.ts";

const ANY_NODE = "";

/** A run's tasks that need a worker, and the choice of that worker. */
export class ReadyTasks implements WorkSource {
  /** Tasks that only one node can take wait in that node's lane, where they hold up no others. */
  readonly #lanes = new Map<string, Queue<number>>();
  readonly #listed = new Set<number>();
  #open = false;

  constructor(
    private readonly node: NodeParts,
    private readonly run: OwnedRun,
    private readonly assignments: Assignments,
  ) {}

  /** Nothing is handed out until this is called. */
  open(): void {
    this.#open = true;
    for (const task of this.run.state.tasks.values()) if (task.phase === "ready") this.add(task.id);
    this.node.dispatcher.offer(this);
  }

  close(): void {
    this.#open = false;
    this.node.dispatcher.withdraw(this);
  }

  add(task: number, lane = ANY_NODE): void {
    if (!this.#listed.has(task)) ensure(this.#lanes, lane, emptyQueue<number>).items.push(task);
    this.#listed.add(task);
    if (this.#open && lane === ANY_NODE) this.node.dispatcher.offer(this);
  }

  /** Whether the task may start before its cause is stored. */
  mayRunAhead(task: Task): boolean {
    const { state } = this.run;
    return !task.log && !task.guest && state.counts.ready === 1 && shapeOfTask(state, task).pure === true;
  }

  dropExpired(): void {
    for (const id of this.#listed) {
      const task = this.run.state.tasks.get(id);
      if (task && this.#needsWorker(task) && this.#hasExpired(task)) this.run.submit({ type: "expired", task: id });
    }
  }

  #needsWorker(task: Task): boolean {
    return task.phase === "ready" && this.assignments.workerOf(task.id) === undefined;
  }

  #hasExpired({ message, log }: Task): boolean {
    return message?.expiresAt !== undefined && !log && message.expiresAt <= this.node.env.backend.clock.now();
  }

  dispatchOne(): boolean {
    const { peers, dispatcher } = this.node;
    if (!this.#open || this.run.state.paused || this.#listed.size === 0) return false;

    for (const [lane, queue] of this.#lanes) {
      const pinned = peers.get(lane);
      if (pinned ? !hasRoom(pinned) : !peers.leastBusy(this.run.state.signature)) continue;
      for (let id = dequeue(queue); id !== undefined; id = dequeue(queue)) {
        this.#listed.delete(id);
        const task = this.run.state.tasks.get(id);
        if (task && this.#needsWorker(task) && this.#place(task)) return true;
      }
      if (lane !== ANY_NODE && sizeOf(queue) === 0) this.#lanes.delete(lane);
    }
    if (this.#listed.size > 0) dispatcher.starve(this);
    return false;
  }

  /** Hands out the task, or the host that it needs first. Gives false if it had to be put aside. */
  #place(task: Task): boolean {
    const { env, peers } = this.node;
    const { state, writer } = this.run;
    if (this.#hasExpired(task)) {
      this.run.submit({ type: "expired", task: task.id });
      return false;
    }

    let first = task;
    let host = hostOf(state, first);
    while (host && !peers.get(this.assignments.workerOf(host.task))) {
      const caller = state.tasks.get(host.task);
      if (!caller) return false;
      first = caller;
      host = hostOf(state, first);
    }
    const peer = host ? peers.get(this.assignments.workerOf(host.task)) : this.#choose(first);
    if (!peer || peer.busy >= peer.slots) {
      this.add(task.id, peer?.id);
      return false;
    }
    const local = peer.id === env.id;
    if (first.changedAt > writer.storedEntries && !(local && this.mayRunAhead(first))) {
      writer.afterStored(() => this.add(task.id));
      return false;
    }

    peers.picked(peer);
    // A lone message skips the wire. So does a replay, which completions could otherwise overtake.
    const wired = env.backend.distributed && (!local || (state.counts.ready > 1 && !first.log && !host));
    this.assignments.assign(first, peer.id, wired);
    if (first !== task) this.add(task.id);
    return true;
  }

  #choose(task: Task): Peer | undefined {
    const { env, peers } = this.node;
    const { state } = this.run;
    const last = peers.get(this.assignments.lastWorkerOf(task));
    if (last && last.slots > 0 && (last.busy < last.slots || shapeOfTask(state, task).resident)) return last;
    const self = peers.get(env.id);
    return state.counts.ready === 1 && hasRoom(self) ? self : peers.leastBusy(state.signature);
  }
}
