// After the faults: a new client gives each run what it waits for, sees everything come to rest, and checks it all.
import { DESKS } from "./actor-workflows.mjs";
import { DEFAULT_AGE_MS, hasEnded } from "./model.mjs";
import { contextFor, ruleFor } from "./operations.mjs";
import { answer, look, refusal, signal, steer } from "./run-operations.mjs";
import { sleep } from "./scheduler.mjs";
import { tagsIn } from "./troupe-operations.mjs";

const PATIENCE_MS = 60_000;
const LONGEST_PAUSE_MS = 3000;

export class Audit {
  /** `waiting`, then `rested` or `stuck`, then `over`. */
  phase = "waiting";
  #finished = new Set();
  #statuses = new Map();

  constructor(cluster) {
    Object.assign(this, { cluster, simulation: cluster.simulation, model: cluster.model });
    this.member = cluster.join("auditor");
    this.member.spawn(() => this.#attempt(undefined, () => this.#awaitRest()).then(() => this.#enter("stuck")));
  }

  #enter(phase) {
    if (this.phase === "waiting" || phase === "over") this.phase = phase;
  }

  /** No call may fail now. */
  async #attempt(run, work) {
    const title = `${this.member.name}${run ? ` on ${this.model.describe(run)}` : ""}`;
    const context = contextFor(this.member, title, run);
    try {
      return await work(context);
    } catch (error) {
      context.violate(ruleFor(error), `${error.code ?? error.name}: ${error.message}`);
      this.#finished.add(run);
    }
  }

  /** A start or a fork that failed may have stored a run, whose id its caller never learnt. */
  async #findUnnamedRuns({ troupe, violate }) {
    if (this.model.attempted.every(({ id }) => id)) return;
    for (const { id } of await troupe.runs()) {
      if (this.model.runs.has(id) || this.model.erasable.includes(id)) continue;
      const source = await troupe.run(id).source();
      const run = this.model.attempted.find(({ tag }) => tag === source);
      if (run) this.model.identify(run, id);
      else if (source !== undefined) violate("unexplained", `nobody started ${id}`);
    }
  }

  /** It resumes only what is paused or may never have been queued, since resuming would hide a lost command. */
  async #helpOn(context) {
    const { run, handle } = context;
    const existed = run.exists;
    const result = await look(context).catch((error) =>
      error.code === "UNKNOWN_RUN" && !existed ? undefined : Promise.reject(error),
    );
    this.#statuses.set(run, result?.status ?? "absent");
    if (!result) return;
    if (result.status === "failed" && run.workload.isRetried && !result.pruned) {
      await refusal(handle.retry(), "NOT_FAILED", this.model.mayBePruned(run) && "RUN_PRUNED");
    } else if (hasEnded(result)) {
      const checking = handle.history().then((events) => result.pruned || this.model.checkHistory(run, events));
      await refusal(checking, this.model.mayBePruned(run) && "RUN_PRUNED");
      this.#finished.add(run);
    } else if (result.status === "paused" || !existed) {
      await steer(context, "resume");
      run.exists = true;
    } else if (result.questions.length > 0) {
      await answer(context, result.questions[0].id);
    } else if (result.waiting.some(({ kind }) => kind === "signal")) {
      await signal(context, (value) => handle.signal("note", value), { isLast: true });
    }
  }

  async #resumeLedgers({ troupe, code }) {
    for (const account of this.model.ledgers.keys()) {
      const handle = troupe.actor(code.ledger, account);
      await refusal(
        handle.status().then(({ status }) => status === "paused" && handle.resume()),
        "UNKNOWN_RUN",
      );
    }
  }

  get #unfinished() {
    return [...this.model.runs.values()].filter((run) => !this.#finished.has(run));
  }

  /** Those of them that were not found to be absent. */
  get #awaited() {
    return this.#unfinished.filter((run) => run.exists || this.#statuses.get(run) !== "absent");
  }

  get #pending() {
    return this.cluster.up.flatMap(({ pending }) => [...pending]);
  }

  get #isQuiet() {
    return this.#pending.length === 0 && this.cluster.server.queue.runs.length === 0;
  }

  async #restsWithin(ms) {
    const { model, simulation } = this;
    const { scheduler } = simulation;
    for (
      let pauseMs = 100, until = scheduler.now + ms;
      scheduler.now < until;
      pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS)
    ) {
      const mayBeLast = this.#pending.length === 0 && this.#awaited.length === 0;
      if (mayBeLast || pauseMs > 1000) await this.#attempt(undefined, (context) => this.#findUnnamedRuns(context));
      // Reading a run costs more than running it, so one that a node still works on is left alone at first.
      const busy = pauseMs < LONGEST_PAUSE_MS ? this.cluster.server.queue.runs : [];
      const resting = this.#unfinished.filter(({ id }) => !busy.includes(id));
      await Promise.all(resting.map((run) => this.#attempt(run, (context) => this.#helpOn(context))));
      if (pauseMs > 1000 || mayBeLast) await this.#attempt(undefined, (context) => this.#resumeLedgers(context));
      // An operation that failed may have left a run that was never queued.
      if (mayBeLast && model.erasable.length > 0)
        await this.#attempt(undefined, ({ troupe }) => troupe.erase({ ids: model.erasable }));
      if (mayBeLast && this.#isQuiet && this.#awaited.length === 0) return true;
      await sleep(pauseMs);
    }
    return false;
  }

  async #awaitRest() {
    const { simulation, model, cluster } = this;
    const { largestSkewMs } = simulation;
    if (await this.#restsWithin(largestSkewMs > 0 ? PATIENCE_MS / 3 : PATIENCE_MS)) return this.#enter("rested");
    if (largestSkewMs > 0) {
      // A timer that was set by a wrong clock is rightly late. One that was set afterwards is not.
      const overslept = this.#unfinished.filter(({ id }) => cluster.witness.sleepsByRightClocks(id));
      if (overslept.length > 0 && !(await this.#restsWithin(PATIENCE_MS / 3))) {
        for (const run of overslept.filter((each) => this.#unfinished.includes(each))) {
          simulation.violate("late-timer", `Run ${model.describe(run)} is still asleep.`);
        }
      }
      for (let round = 0; round < 3; round++) {
        simulation.skip(largestSkewMs);
        if (await this.#restsWithin(PATIENCE_MS / 3)) return this.#enter("rested");
      }
    }
    for (const run of this.#awaited)
      simulation.violate("stuck", `Run ${model.describe(run)} stays ${this.#statuses.get(run)}.`);
    for (const title of this.#pending) simulation.violate("stuck", `${title} never returns.`);
    const { runs } = cluster.server.queue;
    if (runs.length > 0) simulation.violate("stuck", `Commands stay in the queue for ${runs.join(", ")}.`);
  }

  async #checkLedgers({ troupe, code }) {
    for (const [account, ledger] of this.model.ledgers) {
      const state = await troupe
        .actor(code.ledger, account)
        .state()
        .catch((error) => (error.code === "UNKNOWN_RUN" ? undefined : Promise.reject(error)));
      ledger.check(tagsIn(state), ({ isOwed }) => isOwed);
    }
  }

  /** Every run has ended, so no question may be left that was asked for one. */
  async #checkReviewers({ troupe, code, violate }) {
    for (const desk of DESKS) {
      const checking = troupe.actor(code.reviewer, desk).status();
      await refusal(
        checking.then(({ questions }) => questions.length > 0 && violate("stuck", `${desk} still asks`)),
        "UNKNOWN_RUN",
      );
    }
  }

  /** Every run must still be readable, whatever was pruned after it had ended; and a month later nothing may be left. */
  async #checkPruning({ troupe, violate }) {
    const { model, simulation } = this;
    const runs = [...this.#finished].filter((run) => run?.ending && !run.isRemoved);
    if (model.prunes.length > 0) await Promise.all(runs.map((run) => this.#attempt(run, look)));
    if (!simulation.random.chance(0.3)) return;
    simulation.skip(DEFAULT_AGE_MS + 2 * simulation.largestSkewMs + 1);
    model.prunes.push({ options: {} });
    await troupe.prune();
    for (const { id } of await troupe.runs()) violate("not-pruned", `${id} is still there after a month`);
    for (const { id } of runs.filter(({ isRemoved }) => !isRemoved)) {
      const remains = this.cluster.server.store.remainsOf(simulation.kernel.storageKey(id));
      if (remains.length > 0) violate("not-pruned", `${id} has left ${remains.join(" and ")}`);
    }
  }

  /** Whatever has happened to them, erasing all runs must leave nothing of them. */
  async #checkErasing({ troupe, violate }) {
    const { model, simulation, cluster } = this;
    const ids = [...model.erasable];
    if (simulation.random.chance(0.3)) ids.push(...model.runs.keys());
    if (ids.length === 0) return;
    // A fork that was never made holds its parent for an hour.
    if (await refusal(troupe.erase({ ids }), model.attempted.some(({ exists }) => !exists) && "RUN_IN_USE")) return;
    const { store } = cluster.server;
    for (const id of ids) {
      const [key, run] = [simulation.kernel.storageKey(id), model.runs.get(id)];
      // After that hour, erasing the parent gives it a tombstone, so that it cannot be made without a past.
      const isUnmadeFork = run?.parent && !run.exists;
      if (isUnmadeFork ? store.remainsOf(key).length > 0 : store.has(key))
        violate("not-erased", `${id} has left something`);
    }
  }

  /** The last checks move the calendar on, so they wait until every store is at rest. */
  finish() {
    this.member.spawn(async () => {
      if (this.phase === "rested") {
        await this.#attempt(undefined, (context) => this.#checkLedgers(context));
        await this.#attempt(undefined, (context) => this.#checkReviewers(context));
        await this.#attempt(undefined, (context) => this.#checkPruning(context));
        await this.#attempt(undefined, (context) => this.#checkErasing(context));
      }
      this.#enter("over");
    });
  }
}
