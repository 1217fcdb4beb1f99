import {
  actorOf,
  type Change,
  type Charges,
  type Effect,
  isProxy,
  lacksPlace,
  marksOf,
  microtask,
  type Payer,
  payerOf,
  shapeOfTask,
  type Task,
  type TaskEffect,
} from "#core";
import type { Limiter } from "../cluster/limiter.ts";
import {
  type Claim,
  epochOf,
  type FromWorker,
  type Instruction,
  type Invoked,
  LEASES_PER_EPOCH,
  originOf,
} from "../cluster/messages.ts";
import { BEATS_PER_LEASE } from "../environment.ts";
import type { NodeParts, OwnedRun } from "./context.ts";
import { actorKeyOf, describeTask, hasMail, lacksLimitKeys } from "./dispatch-message.ts";

interface Assignment extends Invoked {
  node: string;
  silentBeats: number;
  /** Whether it went over the bus and has not been heard of since, so that later messages must not overtake it. */
  inTransit: boolean;
  /** Set if it began before its message was stored. Its worker drops it if this owner loses the run. */
  ahead?: true;
  /** The permit that a limited handler holds while it is at work. */
  permit?: Limiter;
  /** Set while a limited handler is in a wait, to the completions that it has seen. It gets more only with a permit. */
  restingAt?: number;
  /** By step, what it has spent and not yet reported. */
  spending?: { payer: Payer; steps: Map<string, Charges> };
}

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

  isWorking(task: number): boolean {
    const assignment = this.#byTask.get(task);
    return assignment !== undefined && assignment.restingAt === undefined;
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
    this.#open(task, { task: task.id, lease, node, silentBeats: 0, inTransit: wired, ahead: dispatch.ahead });
    this.tell(node, dispatch, wired);
  }

  #open(task: Task, assignment: Assignment): void {
    this.#byTask.set(task.id, assignment);
    this.#workers.add(assignment.node);
    this.#takePermit(task, assignment);
    this.#restIfBlocked(task, assignment);
  }

  #close(task: number): void {
    this.#byTask.get(task)?.permit?.leave();
    this.#byTask.delete(task);
  }

  #takePermit(task: Task, assignment: Assignment): void {
    const { state } = this.run;
    const { limiters } = this.node;
    assignment.permit =
      lacksLimitKeys(state, task) || lacksPlace(state, task)
        ? undefined
        : limiters.concurrencyOf(shapeOfTask(state, task), task.limitKeys);
    assignment.permit?.enter();
    assignment.restingAt = undefined;
  }

  #restIfBlocked(task: Task, assignment: Assignment): void {
    if (!assignment.permit || task.phase !== "blocked") return;
    assignment.permit.leave();
    assignment.permit = undefined;
    assignment.restingAt = task.log?.completions.length;
  }

  /** Lets a limited handler go on after its wait, now that there is a permit for it. */
  wake(task: Task): boolean {
    const assignment = this.#byTask.get(task.id);
    if (assignment?.restingAt === undefined) return false;
    const seen = assignment.restingAt;
    this.#takePermit(task, assignment);
    this.#resend(assignment.node, task, { ...assignment, seen });
    return true;
  }

  tell(node: string, instruction: Instruction, wired = false): void {
    this.node.links.toWorker(node, originOf(this.run.key, this.run.state), instruction, wired);
  }

  /** Passes a stored effect on to the worker that holds its task, if any does. */
  forward(effect: TaskEffect): void {
    const assignment = this.#byTask.get(effect.task);
    if (!assignment || (effect.type === "complete" && assignment.restingAt !== undefined)) return;
    if (effect.type === "abort") this.#close(effect.task);
    const marks = effect.type === "complete" ? marksOf(this.run.state) : undefined;
    this.tell(assignment.node, { lease: assignment.lease, ...effect, ...marks }, assignment.inTransit);
  }

  /**
   * The task that stands for a keyed actor only passes its reply on, and so can have that before it is stored. Gives
   * whether these effects were for such a task, and nothing else.
   */
  completeAhead([first, ...others]: readonly Effect[]): boolean {
    if (first?.type !== "complete" || others.some(({ type }) => type !== "ready")) return false;
    const task = this.run.state.tasks.get(first.task);
    if (!task || !this.#byTask.get(task.id)?.ahead || !isProxy(this.run.state, task)) return false;
    microtask(() => this.forward(first));
    return true;
  }

  haltAll(): void {
    for (const { task, lease, node, inTransit } of this.#byTask.values()) {
      this.tell(node, { type: "halt", task, lease }, inTransit);
    }
  }

  /** Counts a node among those to tell when the run parks. */
  involve(node: string): void {
    this.#workers.add(node);
  }

  releaseAll(): void {
    for (const node of this.#workers) this.tell(node, { type: "release" });
    for (const task of this.#byTask.keys()) this.#close(task);
  }

  /** Handlers under way carry on, and keep their permits until the next owner can have counted them. */
  abandonAll(): void {
    const permits = [...this.#byTask.values()].flatMap(({ permit }) => permit ?? []);
    this.#byTask.clear();
    if (permits.length > 0)
      setTimeout(() => permits.forEach((permit) => permit.leave()), this.node.env.backend.leaseMs).unref();
  }

  beat(): void {
    for (const each of this.#byTask.values()) if (this.node.peers.isHeldUp(each.node)) each.silentBeats = 0;
    const silent = [...this.#byTask.values()].filter((assignment) => ++assignment.silentBeats === BEATS_PER_LEASE + 1);
    if (silent.some(({ node }) => !this.node.peers.get(node))) this.run.submit({ type: "lost" });
    if (silent.length === 0) return;
    // If it is this node that is cut off, that entry is refused and nothing is handed out twice.
    this.run.writer.afterStored(() => {
      for (const each of silent)
        if (this.#byTask.get(each.task) === each && each.silentBeats > BEATS_PER_LEASE) this.#lose(each.task);
    });
  }

  #takeSpending(task: number): Change[] {
    const assignment = this.#byTask.get(task);
    if (!assignment?.spending) return [];
    const { payer, steps } = assignment.spending;
    assignment.spending = undefined;
    const charges = [...steps.values()].flat();
    return charges.length > 0 ? [{ type: "overtaken", of: task, ...payer, charges }] : [];
  }

  /** The entries that count what was spent by the steps that these effects cancel. */
  overtakenBy(effects: readonly Effect[]): Change[] {
    return effects.flatMap((effect) => (effect.type === "abort" ? this.#takeSpending(effect.task) : []));
  }

  #noteSpending({ task: id, lease, key, charges }: Extract<FromWorker, { type: "spending" }>): void {
    const [assignment, task] = [this.#byTask.get(id), this.run.state.tasks.get(id)];
    if (!task || assignment?.lease !== lease) return;
    assignment.spending ??= { payer: payerOf(this.run.state, task), steps: new Map() };
    assignment.spending.steps.set(key, charges);
  }

  #lose(task: number): void {
    for (const overtaken of this.#takeSpending(task)) this.run.submit(overtaken);
    this.#close(task);
    this.onLoose(task);
  }

  receive(message: FromWorker & { node: string }): void {
    if (message.type === "refuse") return this.#refused(message);
    if (message.type === "report") return this.#reported(message);
    if (message.type === "spending") return this.#noteSpending(message);
    for (const invocation of message.invocations) {
      const task = this.#recognise(message.node, invocation);
      if (task && this.isWorking(task.id)) this.#resend(message.node, task, invocation);
    }
    this.tell(message.node, { type: "heard" });
  }

  /** The task, if this invocation is or may become the one that holds it. Any other is told to stop. */
  #recognise(node: string, { task: id, lease, attempt, basis }: Claim): Task | undefined {
    const task = this.run.state.tasks.get(id);
    const assignment = this.#byTask.get(id);
    const lastLease = task?.log?.lease ?? 0;
    const unbroken = lastLease === lease || (lastLease === basis[0] && (task?.log?.reports ?? 0) === basis[1]);
    const current = unbroken && epochOf(lease) > this.run.state.migratedAfterEpoch;
    const active = task?.attempt === attempt && (task.phase === "ready" || task.phase === "blocked");

    if (active && (assignment ? assignment.lease === lease : current)) {
      if (assignment) {
        assignment.silentBeats = 0;
        assignment.inTransit = false;
      } else this.#open(task, { task: id, lease, node, silentBeats: 0, inTransit: false });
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
          this.tell(node, { type: "complete", ...invoked, index: seen + offset, completion, ...marksOf(state) }),
        ),
      );
    }
    if (state.paused) this.tell(node, { type: "halt", ...invoked });
    if (task.interrupted) writer.afterStored(() => this.tell(node, { type: "interrupt", ...invoked }));
    if (hasMail(state, task)) this.tell(node, { type: "mail", ...invoked });
  }

  #reported(message: Extract<FromWorker, { type: "report" }> & { node: string }): void {
    const { node, lease, number, report } = message;
    const { state, writer } = this.run;
    const task = this.#recognise(node, message);
    if (!task) return;
    const acknowledge = () => this.tell(node, { type: "stored", task: task.id, lease, number });

    const applied = task.log?.lease === lease ? task.log.reports : 0;
    const steps = number > applied && this.#byTask.get(task.id)?.spending?.steps;
    if (steps) for (const action of report.actions ?? []) if (action.type === "step") steps.delete(action.key);

    if (report.type === "progress") {
      if (number > applied)
        this.run.submit({ task: task.id, lease, ...(applied === 0 && { node: message.name }), ...report });
      const assignment = this.#byTask.get(task.id);
      if (assignment) this.#restIfBlocked(task, assignment);
      return writer.afterStored(acknowledge);
    }

    const actor = actorOf(state, task);
    const runsAhead = node === this.node.env.id && !task.log && shapeOfTask(state, task).pure === true;
    if (steps) for (const overtaken of this.#takeSpending(task.id)) this.run.submit(overtaken);
    this.#close(task.id);
    this.run.record({ at: this.run.now(), task: task.id, node: message.name, ...report }, runsAhead);
    if (actor && report.type === "completed") this.#caches.set(actorKeyOf(task), { node, version: actor.version });
    if (runsAhead) acknowledge();
    else writer.afterStored(acknowledge);
  }

  #refused({ task: id, lease, reason, found, refusal }: Extract<FromWorker, { type: "refuse" }>): void {
    const assignment = this.#byTask.get(id);
    if (assignment?.lease !== lease) return;
    if (refusal !== undefined) {
      this.node.env.logger().warn({ run: this.run.state.id }, refusal);
      this.run.submit({ type: "refused", task: id, node: assignment.node, reason: refusal });
    }
    if (found) this.run.submit({ type: "keyed", task: id, ...found });
    const task = this.run.state.tasks.get(id);
    if (task && reason === "state") this.#caches.delete(actorKeyOf(task));
    // Its host is gone, though this owner has not heard so. Trying again before a beat has shown that would only spin.
    if (reason !== "host") this.#lose(id);
  }
}
