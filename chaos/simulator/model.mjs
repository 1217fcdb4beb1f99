// What one store should hold, from the operations alone. An operation that is under way, or has failed, may or may
// not have taken effect, so the model knows what must be so and what may be so. Every read is checked against both.
import { inspect, isDeepStrictEqual } from "node:util";
import { Messages } from "./messages.mjs";

export const DAY_MS = 86_400_000;
/** What `prune` spares if it is given no filter. */
export const DEFAULT_AGE_MS = 30 * DAY_MS;

export const hasEnded = ({ status }) => ["done", "failed", "cancelled"].includes(status);
const show = (value) => inspect(value, { depth: 4, breakLength: Infinity });
const causesOf = (error) => (error ? [error.message, ...causesOf(error.cause)] : []);

export class Model {
  /** Every run that may exist. Those whose id is known are also in `runs`. */
  attempted = [];
  runs = new Map();
  ledgers = new Map();
  prunes = [];
  permits = [];
  /** The ids that erasing.mjs has used. */
  erasable = [];
  /** The desks whose reviewer someone has tried to interrupt. */
  interrupted = new Set();

  constructor(simulation, witness) {
    Object.assign(this, { simulation, witness });
  }

  ledger(account) {
    if (!this.ledgers.has(account))
      this.ledgers.set(account, new Messages(this.simulation, `The ledger of ${account}`));
    return this.ledgers.get(account);
  }

  /** A run is about to be started, forked from `parent`, or imported from it. */
  add({ id, tag, parent, workload = parent.workload, input = parent.input, ...fields }) {
    const run = {
      tag,
      parent,
      workload,
      input,
      /** Whether a call that creates it has resolved. */
      exists: false,
      since: this.simulation.scheduler.date,
      /** How often each was asked for, and how many of those requests may yet take effect. */
      asked: { cancel: 0, pause: 0, resume: 0 },
      open: { cancel: 0, pause: 0, resume: 0 },
      signals: new Messages(this.simulation, `Run ${tag}`),
      answers: [],
      events: new Map(),
      ...fields,
    };
    this.attempted.push(run);
    if (id !== undefined) this.identify(run, id);
    return run;
  }

  identify(run, id) {
    this.runs.set(id, Object.assign(run, { id }));
  }

  lineageOf(run) {
    return run ? [run, ...this.lineageOf(run.parent)] : [];
  }

  describe(run) {
    const origin = run.parent ? `, ${run.isImport ? "an import" : "a fork"} of ${run.parent.tag}` : "";
    return `${run.tag} (${run.workload.name}${origin})`;
  }

  /** Whether some prune's filter may have matched the run. A wrong clock can make it seem older. */
  mayBePruned(run) {
    const { scheduler, largestSkewMs } = this.simulation;
    return this.prunes.some(({ options: { workflow, status, olderThanMs }, endedAt = scheduler.date }) => {
      const leastAgeMs = olderThanMs ?? ((workflow ?? status) ? 0 : DEFAULT_AGE_MS);
      const isOldEnough = endedAt - run.since + 2 * largestSkewMs >= leastAgeMs;
      const mayHaveStatus = status !== "cancelled" || this.#mayHaveAsked(run, "cancel");
      return isOldEnough && mayHaveStatus && (workflow ?? run.workload.name) === run.workload.name;
    });
  }

  mayLackHistory(run) {
    const mayBePruned = (each) => this.simulation.clusters.some(({ model }) => model.mayBePruned(each));
    return run.workload.trimsItself || this.lineageOf(run).some(mayBePruned);
  }

  /** An import arrives as its original was, whereas a fork begins afresh. */
  #mayHaveAsked(run, request) {
    return run.asked[request] > 0 || (run.isImport === true && this.#mayHaveAsked(run.parent, request));
  }

  /** Checks what `status`, `result` or `settled` gave. `before` is what was known of the run when that call began. */
  checkResult(run, result, before) {
    const violate = (rule, what) => this.simulation.violate(rule, `Run ${this.describe(run)} ${what}.`);
    const { status, output, error, pruned } = result;
    if (before.ending && status !== before.ending.status)
      violate("result-changed", `was ${before.ending.status}, and is ${status}`);
    if (before.isRemoved && !pruned) violate("not-pruned", "is back after it was removed");
    if (pruned) {
      // A fork that was never made may be given a tombstone, so that it cannot be made once its past has gone.
      const isUnmadeFork = run.parent && !run.exists && this.mayLackHistory(run.parent);
      if (!this.mayBePruned(run) && !isUnmadeFork) violate("pruned-unasked", "was pruned, though it matched no filter");
      run.isRemoved = true;
      return;
    }
    if (run.wasRefused) violate("unexplained", "exists, though it was refused");
    const isSetAside = error?.code === "CRASH_LOOP" && this.simulation.disturbed;
    if (status === "paused" && !isSetAside && !this.#mayHaveAsked(run, "pause"))
      violate("wrong-status", "is paused unasked");
    if (status === "cancelled" && !this.#mayHaveAsked(run, "cancel")) violate("wrong-status", "is cancelled unasked");
    if (!hasEnded(result)) return;
    const ending = { status, outputs: result.outputs };
    const isFinal = !(status === "failed" && run.workload.isRetried);
    if (isFinal && !isDeepStrictEqual((run.ending ??= ending), ending))
      violate("result-changed", `gave ${show(run.ending)}, then ${show(ending)}`);
    if (status === "done" && result.outputs.length !== 1)
      violate("wrong-output", `has ${result.outputs.length} outputs`);
    if (status === "done") this.checkOutput(run, output);
    if (status !== "failed") return;
    const { causes, callsActors } = run.workload;
    if (error.code === "FORK_FORBIDDEN" && callsActors && this.lineageOf(run).some((each) => each.sparesActors)) return;
    if (!causes) violate("wrong-status", `failed with ${error.code}: ${error.message}`);
    else if (!isDeepStrictEqual(causesOf(error), causes)) violate("cause-lost", `failed with ${show(causesOf(error))}`);
  }

  checkOutput(run, output) {
    const { workload, input } = run;
    const [, ...ancestors] = this.lineageOf(run);
    if (workload.takesSignals) {
      const lastNoteAt = Math.min(...this.lineageOf(run).map((each) => each.lastNoteAt ?? Infinity));
      const isInherited = (tag) => ancestors.some(({ signals }) => signals.has(tag));
      return run.signals.check(output, ({ arrivedBy }) => arrivedBy < lastNoteAt, isInherited);
    }
    const isRight = workload.asksThroughActor
      ? this.#mayBeVerdict(run, output)
      : workload.asks
        ? Object.entries(output).every(([question, tag]) => this.#mayBeAnswer(run, question, tag))
        : isDeepStrictEqual(output, workload.output?.(input));
    if (!isRight) this.simulation.violate("wrong-output", `Run ${this.describe(run)} gave ${show(output)}.`);
  }

  /** An import sends its message under the id that its original used, and so may get what became of that. */
  #mayBeVerdict(run, verdict) {
    const lineage = this.lineageOf(run);
    const accepted = run.answers.filter(({ isAccepted }) => isAccepted);
    if (accepted.length > 0) return accepted.every(({ tag }) => tag === verdict);
    if (verdict !== "INTERRUPTED")
      return lineage.some(({ answers }) => answers.some(({ tag, isRefused }) => tag === verdict && !isRefused));
    const wasInterrupted = this.simulation.clusters.some(({ model }) => model.interrupted.has(run.input.desk));
    return wasInterrupted || lineage.some((each) => each.isImport && this.#mayHaveAsked(each.parent, "cancel"));
  }

  #mayBeAnswer(run, question, tag) {
    const to = ({ answers }) => answers.filter((answer) => answer.question === question);
    const accepted = to(run).filter(({ isAccepted }) => isAccepted);
    if (accepted.length > 0) return accepted.every((answer) => answer.tag === tag);
    return this.lineageOf(run)
      .flatMap(to)
      .some((answer) => answer.tag === tag && !answer.isRefused);
  }

  /** Checks a whole history against all that was read before, of this run or of the past that it shares. */
  checkHistory(run, events) {
    const violate = (what) =>
      this.simulation.violate("history-changed", `The history of ${this.describe(run)} ${what}.`);
    const steps = new Set();
    let last = 0;
    for (const { seq, type, executor, step, name, data } of events) {
      if (seq <= last || (seq > last + 1 && !this.mayLackHistory(run))) violate(`goes from ${last} to ${seq}`);
      last = seq;
      const summary = [type, executor, step, name, data?.result, data?.tag].filter(Boolean).join(" ");
      const known = run.events.get(seq)?.summary ?? summary;
      if (known !== summary) violate(`had "${known}" at ${seq}, and has "${summary}"`);
      run.events.set(seq, { summary, type });
      if (type !== "step.completed") continue;
      if (steps.has(step)) this.simulation.violate("step-rerun", `Run ${this.describe(run)} has stored ${step} twice.`);
      steps.add(step);
      this.witness.stored(run.id, step, data);
    }
  }
}
