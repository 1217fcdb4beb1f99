import {
  checkName,
  checkOptions,
  type Executor,
  type GraphShape,
  isDefinition,
  isKeyed,
  isSettled,
  pack,
  type Place,
  quote,
  type Request,
  ROOT_SCOPE,
  type RunState,
  storageKey,
  TroupeError,
  type Workflow,
  workflowOfActor,
} from "#core";
import { postLastLetters } from "../cluster/last-letters.ts";
import type { ForkOptions } from "../experiments/fork-options.ts";
import type { Inspection } from "../experiments/inspect.ts";
import type { ReplayReport } from "../experiments/replay.ts";
import { erase } from "../removal/erase.ts";
import { eraseAbroad } from "../removal/abroad.ts";
import { stateOfActor } from "../store/compaction.ts";
import { rereading } from "../store/rereading.ts";
import { type Cursor, requireRun } from "../store/run-store.ts";
import { watchedCodeOf, whyStranded } from "../cluster/code.ts";
import { absentNodes } from "./absent-nodes.ts";
import { answerQuestion } from "./answers.ts";
import { checkBreakpoints, checkBudget, checkWorkflow, ensureWoken } from "./creation.ts";
import { eventsOf, historyOf } from "./events.ts";
import { BRIEF, type RunEvent, type RunResult, toResult } from "./results.ts";
import { loadFailed, retryRun } from "./retry.ts";
import {
  type EventOptions,
  type HistoryOptions,
  INTERRUPT_OPTIONS,
  type InterruptOptions,
  RESUME_OPTIONS,
  type ResumeOptions,
  RETRY_RUN_OPTIONS,
  type RetryOptions,
  SIGNAL_OPTIONS,
  type SignalOptions,
  STATUS_OPTIONS,
  type StatusOptions,
} from "./run-options.ts";
import { graphChanged } from "./graph-changed.ts";
import type { Session } from "./session.ts";
import { sendSignal, signalRequest } from "./signals.ts";
import { Watch } from "./watch.ts";

/** A run that this node has just created and not claimed by now has gone to another. */
const CLAIM_MS = 100;

/** A handle on a run. It holds nothing but the id, so any process can make one, with or without the workflow's code. */
export class Run<Out = unknown, FirstState = unknown> {
  readonly #session: Session;
  readonly #key: string;
  readonly #place: Place | undefined;
  /** Whoever has resumed or forked a run, and then waits for it, wants it done here if nobody else is there. */
  #carriesOn = false;
  /** How many entries the run had when this handle retried it. Word of that failure may still be on its way. */
  #retriedAt = 0;

  constructor(
    session: Session,
    readonly id: string,
    /** That of a keyed actor, which may be in another domain. */
    place?: Place,
  ) {
    this.#place = place;
    checkName("A run's id", id);
    this.#session = session;
    this.#key = storageKey(id);
  }

  async #load(): Promise<Cursor & { state: RunState }> {
    this.#session.checkOpen();
    const cursor = await this.#session.env.store.load(this.#key);
    return { ...cursor, state: requireRun(cursor.state, this.id) };
  }

  #toResult(state: RunState): Promise<RunResult<Out>> {
    return toResult(this.#session.env.store, state);
  }

  /** The run as it is now. It stays small for a batch of any size, unless you ask for `all`. */
  async status(options: StatusOptions = {}): Promise<RunResult<Out>> {
    checkOptions("status()", options, STATUS_OPTIONS);
    return rereading(async () => {
      // The HTTP API asks after each answer or signal.
      const { steering } = this.#session;
      const state = steering.holdsLarge(this.id) ? await steering.read(this.id) : (await this.#load()).state;
      const result = await toResult<Out>(this.#session.env.store, state, options.all ? undefined : BRIEF);
      const now = this.#session.env.backend.clock.now();
      const overdue = result.waiting.filter(({ until = Infinity }) => until <= now);
      const hasWork = result.status === "running" || (result.status === "waiting" && overdue.length > 0);
      const hasOwnCode = !state.hasRefusals && this.#session.node?.registry.codeFor(this.#key, state.signature);
      const code = hasOwnCode ? undefined : watchedCodeOf(state);
      const nodes = hasWork || code ? await this.#session.nodes() : [];
      if (hasWork) result.waiting.push(...absentNodes(state, nodes, overdue));
      const stranded = code && nodes.some(({ onlyFor }) => onlyFor === undefined) && whyStranded(nodes, code);
      return stranded ? { ...result, stranded } : result;
    });
  }

  /** The committed state of one of the graph's own executors, by default the first, as it is stored. */
  state<State = FirstState>(): Promise<State | undefined>;
  state<State = unknown>(executor?: string | Executor<never, unknown, State>): Promise<State | undefined>;
  async state(executor?: string | Executor): Promise<unknown> {
    const id = typeof executor === "object" ? executor.id : executor;
    return rereading(async () => {
      const { state } = await this.#load();
      const actor = state.scopes.get(ROOT_SCOPE)?.actors.get(id ?? state.shape.start);
      return actor && stateOfActor(this.#session.env.backend.blobs, actor);
    });
  }

  /** Waits until the run has ended. */
  result(): Promise<RunResult<Out>> {
    return rereading(() => this.#until((state) => state.ending !== undefined, true));
  }

  /** Waits until the run has ended, is paused, or waits for an answer or a signal. */
  settled(): Promise<RunResult<Out>> {
    const { clock } = this.#session.env.backend;
    return rereading(() => this.#until((state) => isSettled(state, clock.now()), false));
  }

  /** Waits for the run's last output. Throws the run's error if it fails or is cancelled. */
  async output(): Promise<Out> {
    const { output, error, pruned } = await this.result();
    if (pruned) throw new TroupeError("RUN_PRUNED", `Run ${quote(this.id)} has ended, and its result has been pruned.`);
    if (!error) return output as Out;
    const where = error.executor === undefined ? "" : ` in ${quote(error.executor)}`;
    const message = error.code === "CANCELLED" && !where ? "was cancelled." : `failed${where}: ${error.message}`;
    const item = error.details?.itemPath === undefined ? "" : ` (at ${error.details.itemPath})`;
    throw new TroupeError(error.code, `Run ${quote(this.id)} ${message}${item}`, { cause: error });
  }

  #adopt(state: RunState): Promise<void> {
    return this.#carriesOn ? this.#session.adoptFromSource(state) : this.#session.adopt(state);
  }

  async #until(reached: (state: RunState) => boolean, ownerWillTell: boolean): Promise<RunResult<Out>> {
    const session = this.#session;
    const watch = new Watch(session, this.#key, "status");
    try {
      let cursor: Cursor | undefined;
      if (ownerWillTell && session.node?.ownership.expects(this.#key)) await watch.next(CLAIM_MS);
      for (;;) {
        const told = watch.handedOver;
        if (told && told.entries > this.#retriedAt && reached(told)) return await this.#toResult(told);
        try {
          if (cursor) await session.env.store.catchUp(this.#key, cursor);
          else await this.#adopt((cursor = await this.#load()).state);
          const state = requireRun(cursor.state, this.id);
          if (!session.env.backend.distributed) await session.checkGraph(state);
          if (reached(state)) return await this.#toResult(state);
        } catch (error) {
          watch.tolerate(error);
        }
        await watch.next();
      }
    } finally {
      watch.close();
    }
  }

  /** Everything that has happened so far, in order; or at most `limit` events, from the `seq` `from`. */
  async history(options: HistoryOptions = {}): Promise<RunEvent[]> {
    return historyOf(this.#session, this.id, options);
  }

  /** The history, and then each event once it is stored, with live events in between. It ends with the run. */
  events(options: EventOptions = {}): AsyncGenerator<RunEvent, void> {
    return eventsOf(this.#session, this.id, options);
  }

  /** What was given as `source` when the run was started. */
  async source(): Promise<unknown> {
    return rereading(async () => {
      const { source } = (await this.#load()).state;
      return source && this.#session.env.store.valueOf(source);
    });
  }

  /** The run's workflow, made again from its stored source; or nothing, unless it was started from data files. */
  async workflow(): Promise<Workflow<unknown> | undefined> {
    const { shape, signature } = (await this.#load()).state;
    return shape.recipe ? ((await this.#session.env.recipes.make(signature)) as Workflow<unknown>) : undefined;
  }

  /** Starts nothing new. Steps under way finish and are stored. Does nothing to a run that has ended. */
  async pause(): Promise<void> {
    await this.#session.steering.send(this.id, { type: "pause" }, async ({ paused }) => paused);
  }

  /**
   * Carries on after a pause or a crash. `workflow` must be the graph that the run began with; embedded, this
   * process then does the work. `breakAt` replaces its breakpoints.
   */
  async resume(workflow?: Workflow, options: ResumeOptions = {}): Promise<void> {
    checkOptions("resume()", options, RESUME_OPTIONS);
    const { breakAt } = options;
    const session = this.#session;
    const state = await session.steering.read(this.id);
    if (state.ending) return;
    session.env.onResume?.(state);
    if (workflow !== undefined) {
      checkWorkflow(workflow);
      if (!session.fits(workflow, state)) throw graphChanged(state, workflow);
      if (!session.env.backend.distributed && !state.forkedFrom) await session.env.prepare?.(workflow);
      if (!session.env.backend.distributed) await session.take(workflow, this.#key);
    } else {
      await session.checkGraph(state);
      this.#carriesOn = true;
    }
    // Asking for it also clears its count of crashes.
    const request: Request = { type: "resume", ...(breakAt && { breakAt: checkBreakpoints(state.shape, breakAt) }) };
    if (state.paused || state.crashes > 0 || breakAt) return void (await session.steering.send(this.id, request));
    await session.adopt(state);
    await ensureWoken(session, state);
  }

  /**
   * Carries a failed run on from what failed, with all finished work kept. Embedded, this process does the work if it has
   * the code or is given it as `workflow`.
   */
  async retry(options: RetryOptions = {}): Promise<void> {
    checkOptions("retry()", options, RETRY_RUN_OPTIONS);
    const { workflow, detach } = options;
    const session = this.#session;
    const budget = options.budget && checkBudget(options.budget);
    session.checkOpen();
    const failed = await loadFailed(session, this.id);
    // What a node needs is asked of the run as it is about to be.
    const state = { ...failed.state, ending: undefined };
    const worksHere = !detach && !session.env.backend.distributed;
    if (workflow !== undefined) {
      checkWorkflow(workflow);
      if (!session.fits(workflow, state)) throw graphChanged(state, workflow);
    } else await session.checkGraph(state);
    if (!detach) session.env.onResume?.(state);
    if (workflow && worksHere && !state.forkedFrom) await session.env.prepare?.(workflow);

    const retried = await retryRun(session, failed, budget);
    this.#retriedAt = state.entries;
    this.#carriesOn = !detach;
    if (worksHere && !retried.ending) await (workflow ? session.take(workflow, this.#key) : session.adopt(retried));
  }

  /** Ends the run and aborts its work in flight. Does nothing to a run that has ended. */
  async cancel(): Promise<void> {
    const { steering, env } = this.#session;
    if ((await steering.read(this.id)).ending) return;
    const [state] = await steering.send(this.id, { type: "cancel" });
    // A node that has the run's code posts these too, but there may be none.
    await postLastLetters(env, state);
  }

  /**
   * Asks a keyed actor to stop its work on a message, by default the present one. The handler's waits and steps fail
   * with `INTERRUPTED`, and what it then returns is committed. Gives false if it had no such message at hand.
   */
  async interrupt(options: InterruptOptions = {}): Promise<boolean> {
    checkOptions("interrupt()", options, INTERRUPT_OPTIONS);
    const { steering } = this.#session;
    if (!(await steering.read(this.id)).shape.keyed)
      throw new TroupeError("INVALID_ARGUMENT", `${quote(this.id)} is no keyed actor. To stop a run, cancel it.`);
    const [, accepted] = await steering.send(this.id, { type: "interrupt", actor: this.id, message: options.id });
    return accepted;
  }

  /** Resolves once the answer is stored. Of two answers to one question, one is refused. */
  async answer(questionId: string, value: unknown): Promise<void> {
    await answerQuestion(this.#session, this.id, questionId, pack(value, "answer"));
  }

  /** Resolves once the signal is stored. Signals with the same `id` count once. */
  async signal(name: string, value?: unknown, options: SignalOptions = {}): Promise<void> {
    checkOptions("signal()", options, SIGNAL_OPTIONS);
    await sendSignal(this.#session, this.id, signalRequest(name, value, options.id));
  }

  /**
   * Removes the run or actor, ended or not, with all that it has stored, and frees its id. Its work in flight is aborted.
   * It is refused if a fork needs it.
   */
  async erase(): Promise<void> {
    this.#session.checkOpen();
    const { erased } = await erase(this.#session, { ids: [this.id] });
    const place = this.#place ?? (await this.#session.env.domains?.routes.placeOfActor(this.id));
    const isAbroad = place && (await eraseAbroad(this.#session.env, this.id, place));
    if (erased.length === 0 && !isAbroad) requireRun(undefined, this.id);
  }

  /** Starts a new run from this one's past. The past is shared, not run again, and this run does not change. */
  async fork(options: ForkOptions): Promise<Run<Out>> {
    this.#session.checkOpen();
    const { forkRun } = await import("../experiments/fork.ts");
    const fork = new Run<Out>(this.#session, await forkRun(this.#session, this.id, options));
    fork.#carriesOn = !options.detach;
    return fork;
  }

  /** The run's graph, as data. */
  async graph(): Promise<GraphShape> {
    return (await this.#load()).state.shape;
  }

  /** The run's state just after an event, by default the last. */
  async inspect(seq?: number): Promise<Inspection> {
    this.#session.checkOpen();
    const { inspect } = await import("../experiments/inspect.ts");
    return rereading(() => inspect(this.#session.env, this.id, seq));
  }

  /** Runs this code against what the run recorded, with no outside effect, and tells where it first does otherwise. */
  async replay(code: Workflow | Executor): Promise<ReplayReport> {
    this.#session.checkOpen();
    const actor = isDefinition(code) && isKeyed(code) ? code : undefined;
    const workflow = actor ? workflowOfActor(actor) : code;
    checkWorkflow(workflow);
    const { replay } = await import("../experiments/replay.ts");
    return replay(this.#session.env, this.id, workflow, actor?.spec.followsCaller ?? false);
  }

  /** The run as one file's bytes, with its large values and the past that it shares with others. */
  async export(): Promise<Uint8Array> {
    this.#session.checkOpen();
    const { exportRun } = await import("../experiments/transfer.ts");
    return rereading(() => exportRun(this.#session.env, this.id));
  }
}
