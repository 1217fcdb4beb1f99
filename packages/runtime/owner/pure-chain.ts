import {
  andThen,
  type CallTarget,
  type Completed,
  type Executor,
  type Failed,
  type MemberShape,
  quote,
  ROOT_SCOPE,
  runInline,
  shapeOfTask,
  type Task,
  TroupeError,
  type TurnControl,
  type TurnHost,
  type TurnOutput,
  withoutContext,
  type Workflow,
} from "#core";
import { needsBlobs } from "../cluster/messages.ts";
import { hasLargeValues } from "../store/large-values.ts";
import { type ActiveTime, timeTurn } from "../worker/active-time.ts";
import { HostedActor } from "../worker/hosted-actor.ts";
import { routeReport, type Sender } from "../worker/routing.ts";
import type { NodeParts, OwnedRun } from "./context.ts";
import { describeTask } from "./dispatch-message.ts";
import type { ReadyTasks } from "./ready-tasks.ts";

type Ending = Completed | Failed;

/** Whether the graph says nothing of an executor but its id and that it is `pure`: it has no state, place or limit. */
const isOnlyPure = (shape: MemberShape): boolean => shape.pure === true && Object.keys(shape).length === 2;

/**
 * Runs the turns of a chain of `pure` executors on the run's owner, one after another in one slot. They are the same
 * turns that a worker runs, with the same context and interceptors. Only the assignment and its lease are left out,
 * which cost more than a short handler. A turn that needs them, to store a step or a large value or to wait, is put
 * away and handed to a worker, as `pure` allows.
 */
export class PureChain implements TurnHost {
  readonly clock;
  readonly identity;
  readonly interceptors;
  readonly logger;
  readonly services;
  /** While it is under way: resolves when it stops. */
  running: Promise<void> | undefined;

  /** The executors that have needed a worker in this run, and so go to one from now on. */
  readonly #handedOut = new Set<string>();
  #holdsSlot = false;
  #next: Task | undefined;
  #turn: { control: TurnControl; executor: Executor; end(report?: Ending): void; time?: ActiveTime } | undefined;

  constructor(
    private readonly node: NodeParts,
    private readonly run: OwnedRun,
    private readonly ready: ReadyTasks,
  ) {
    ({ interceptors: this.interceptors, logger: this.logger, services: this.services } = node.env);
    this.clock = node.env.backend.clock;
    this.identity = node.env.traits;
  }

  /** Sees to a task that may run ahead of the store. */
  take(task: Task): void {
    if (this.running) this.#next = task;
    else if (this.#codeFor(task) && this.node.slots.tryTake()) this.running = withoutContext(() => this.#go(task));
    else this.ready.add(task.id);
  }

  /** Gives nothing if the task is a worker's. */
  #codeFor(task: Task): { graph: Workflow; executor: Executor } | undefined {
    const { state, key } = this.run;
    if (!state.tasks.has(task.id)) return undefined;
    const cameByEdge = task.scope === ROOT_SCOPE && !task.caller && !task.delivery;
    if (!cameByEdge || task.message?.expiresAt !== undefined || this.#handedOut.has(task.node)) return undefined;
    if (state.paused || !this.ready.isOpen || !isOnlyPure(shapeOfTask(state, task))) return undefined;
    const graph = this.node.registry.codeFor(key, state.signature);
    const executor = graph?.members.get(task.node);
    // A thread starts a step without telling its host first.
    return graph && executor?.kind === "executor" && !executor.spec.cpu ? { graph, executor } : undefined;
  }

  async #go(first: Task): Promise<void> {
    const { run } = this;
    const { env, slots, dispatcher } = this.node;
    this.#holdsSlot = true;
    // The owner is in the middle of the report that made the task ready.
    await Promise.resolve();
    let task: Task | undefined = first;
    for (let code; task && this.#holdsSlot && (code = this.#codeFor(task)); task = this.#next) {
      this.#next = undefined;
      const report = await this.#runTurn(task, code);
      if (!report || hasLargeValues(report)) {
        this.#handedOut.add(task.node);
        break;
      }
      if (run.state.tasks.has(task.id)) run.record({ at: run.now(), task: task.id, node: env.name, ...report }, true);
      // A handler that waits for I/O never uses up a burst, and would keep the last slot for ever.
      if (dispatcher.mayGoOn() && !slots.full) continue;
      this.#giveSlot();
      await new Promise(setImmediate);
      this.#holdsSlot = slots.tryTake();
    }
    this.running = undefined;
    this.#giveSlot();
    if (task) this.ready.add(task.id);
    if (run.state.paused) run.review();
  }

  /** Gives the turn's routed report, or nothing if it needs a worker. */
  #runTurn(task: Task, { graph, executor }: { graph: Workflow; executor: Executor }): Promise<Ending | undefined> {
    return new Promise((resolve) => {
      const input = describeTask(this.run.state, task, 0);
      if (needsBlobs(input)) return resolve(undefined);
      const sender: Sender = { executor, graph, guest: false, called: false, attempt: 1, message: input.message };
      const end = (report?: Ending) => void andThen(report && routeReport(sender, report), resolve);
      HostedActor.stateless(executor).deliver((memory) => {
        this.#turn = { control: runInline(executor, input, memory, this), executor, end };
      });
    });
  }

  output(output: TurnOutput): void {
    const turn = this.#turn;
    if (!turn) return;
    if (output.type === "began") turn.time = timeTurn(turn.executor, turn.control, this);
    else if (output.type === "completed" || output.type === "failed") this.#endTurn(output);
    else this.#putAway();
  }

  observe(): void {
    this.#putAway();
  }

  /** The call is never made, since `observe` hears of it next. */
  locate({ id }: { id: string }): CallTarget {
    return { in: "own", id };
  }

  #endTurn(report?: Ending): void {
    const turn = this.#turn;
    this.#turn = undefined;
    turn?.time?.suspend();
    turn?.end(report);
  }

  #putAway(): void {
    const turn = this.#turn;
    this.#endTurn();
    turn?.control.abort(new TroupeError("CANCELLED", `The work of ${quote(turn.executor.id)} was cancelled or moved.`));
  }

  halt(): void {
    this.#turn?.control.signal({ type: "halt" });
  }

  /** For when the run has ended or gone. */
  stop(): void {
    this.#putAway();
    this.#giveSlot();
  }

  #giveSlot(): void {
    if (this.#holdsSlot) this.node.slots.give();
    this.#holdsSlot = false;
  }
}
