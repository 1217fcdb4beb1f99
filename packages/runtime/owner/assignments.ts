import { actorOf, type Effect, shapeOfTask, type Task } from "#core";
import type { Claim, FromWorker, Instruction, Invoked, Refusal } from "../cluster/messages.ts";
import { BEATS_PER_LEASE } from "../environment.ts";
import type { NodeParts, OwnedRun } from "./context.ts";
import { actorKeyOf, describeTask, hasMail } from "./dispatch-message.ts";

interface Assignment extends Invoked {
  node: string;
  silentBeats: number;
  /** Whether it went over the bus and has not been heard of since, so that later messages must not overtake it. */
  inTransit: boolean;
}

const LEASES_PER_EPOCH = 2 ** 32;

/** Which worker holds which of a run's tasks. None of this is stored: a new owner learns it from heartbeats. */
export class Assignments {
  readonly #byTask = new Map<number, Assignment>();
  /** For each actor, the worker that committed its state last. */
  readonly #caches = new Map<string, { node: string; version: number }>();
  readonly #workers = new Set<string>();
  #leases = 0;

  constructor(
    private readonly node: NodeParts,
    private readonly run: OwnedRun,
    /** Told of a task that has lost its worker. */
    private readonly onLoose: (task: number) => void,
  ) {}

  get size(): number {
    return this.#byTask.size;
  }

  workerOf(task: number): string | undefined {
    return this.#byTask.get(task)?.node;
  }

  lastWorkerOf(task: Task): string | undefined {
    return this.#caches.size > 0 ? this.#caches.get(actorKeyOf(task))?.node : undefined;
  }

  assign(task: Task, node: string, wired: boolean): void {
    const { state, writer } = this.run;
    const lease = state.epoch * LEASES_PER_EPOCH + ++this.#leases;
    const cache = this.#caches.size > 0 ? this.#caches.get(actorKeyOf(task)) : undefined;
    const dispatch = describeTask(state, task, lease, cache?.node === node ? cache.version : undefined);
    if (task.changedAt > writer.storedEntries) dispatch.ahead = true;
    this.#byTask.set(task.id, { task: task.id, lease, node, silentBeats: 0, inTransit: wired });
    this.#workers.add(node);
    this.tell(node, dispatch, wired);
  }

  tell(node: string, instruction: Instruction, wired = false): void {
    this.node.links.toWorker(node, { ...instruction, run: this.run.key, epoch: this.run.state.epoch }, wired);
  }

  /** Passes a stored effect on to the worker that holds its task, if any does. */
  forward(effect: Exclude<Effect, { type: "ready" }>): void {
    const assignment = this.#byTask.get(effect.task);
    if (!assignment) return;
    if (effect.type === "abort") this.#byTask.delete(effect.task);
    this.tell(assignment.node, { ...effect, lease: assignment.lease }, assignment.inTransit);
  }

  haltAll(): void {
    for (const { task, lease, node, inTransit } of this.#byTask.values()) {
      this.tell(node, { type: "halt", task, lease }, inTransit);
    }
  }

  releaseAll(): void {
    for (const node of this.#workers) this.tell(node, { type: "release" });
    this.#byTask.clear();
  }

  beat(): void {
    for (const assignment of this.#byTask.values()) {
      if (++assignment.silentBeats > BEATS_PER_LEASE) this.#lose(assignment.task);
    }
  }

  #lose(task: number): void {
    this.#byTask.delete(task);
    this.onLoose(task);
  }

  receive(message: FromWorker & { node: string }): void {
    if (message.type === "refuse") return this.#refused(message, message.reason);
    if (message.type === "report") return this.#reported(message);
    for (const invocation of message.invocations) {
      const task = this.#recognise(message.node, invocation);
      if (task) this.#resend(message.node, task, invocation);
    }
    this.tell(message.node, { type: "heard" });
  }

  /** The task, if this invocation is or may become the one that holds it. Any other is told to stop. */
  #recognise(node: string, { task: id, lease, attempt, basis }: Claim): Task | undefined {
    const task = this.run.state.tasks.get(id);
    const assignment = this.#byTask.get(id);
    const { lease: lastLease = 0, reports = 0 } = task?.log ?? {};
    const current = lastLease === lease || (lastLease === basis[0] && reports === basis[1]);
    const active = task?.attempt === attempt && (task.phase === "ready" || task.phase === "blocked");

    if (active && (assignment ? assignment.lease === lease : current)) {
      this.#byTask.set(id, { task: id, lease, node, silentBeats: 0, inTransit: false });
      this.#workers.add(node);
      return task;
    }
    this.run.writer.afterStored(() => this.tell(node, { type: "abort", task: id, lease }));
    return undefined;
  }

  /** Repeats whatever the worker has missed. */
  #resend(node: string, task: Task, { lease, seen }: Invoked & { seen: number }): void {
    const { state, writer } = this.run;
    const missed = task.log?.completions.slice(seen) ?? [];
    const invoked = { task: task.id, lease };
    if (missed.length > 0) {
      writer.afterStored(() =>
        missed.forEach((completion, offset) =>
          this.tell(node, { type: "complete", ...invoked, index: seen + offset, completion }),
        ),
      );
    }
    if (state.paused) this.tell(node, { type: "halt", ...invoked });
    if (hasMail(state, task)) this.tell(node, { type: "mail", ...invoked });
  }

  #reported(message: Extract<FromWorker, { type: "report" }> & { node: string }): void {
    const { node, lease, number, report } = message;
    const { state, writer } = this.run;
    const task = this.#recognise(node, message);
    if (!task) return;
    const acknowledge = () => this.tell(node, { type: "stored", task: task.id, lease, number });

    if (report.type === "progress") {
      const applied = task.log?.lease === lease ? task.log.reports : 0;
      if (number > applied)
        this.run.submit({ ...report, task: task.id, lease, ...(applied === 0 && { node: message.name }) });
      return writer.afterStored(acknowledge);
    }

    const actor = actorOf(state, task);
    const runsAhead = node === this.node.env.id && !task.log && shapeOfTask(state, task).pure;
    this.#byTask.delete(task.id);
    this.run.submit({ ...report, task: task.id, node: message.name });
    if (actor && report.type === "completed") this.#caches.set(actorKeyOf(task), { node, version: actor.version });
    if (runsAhead) acknowledge();
    else writer.afterStored(acknowledge);
  }

  #refused({ task: id, lease }: Invoked, reason: Refusal): void {
    if (this.#byTask.get(id)?.lease !== lease) return;
    const task = this.run.state.tasks.get(id);
    if (task && reason === "state") this.#caches.delete(actorKeyOf(task));
    // Its host is gone, though this owner has not heard so. Trying again before a beat has shown that would only spin.
    if (reason !== "host") this.#lose(id);
  }
}
