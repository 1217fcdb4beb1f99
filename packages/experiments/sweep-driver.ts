import { createHash } from "node:crypto";
import { hasEnded, pack, type Params, type Workflow } from "#core";
import type { Run, RunResult, Troupe } from "#runtime";
import type { Case } from "./cases/case.ts";
import { keepOutcome } from "./outcomes.ts";
import { type ReadyScorer, verdictOn } from "./scoring.ts";
import type { SweepOptions, SweepProgress } from "./sweep-options.ts";
import { runsOf, type SweepPlan } from "./sweep-plan.ts";

/** The options that hold for each of a sweep's runs. */
export type CommonOptions = Omit<
  SweepOptions,
  "vary" | "repeat" | "cases" | "score" | "id" | "salt" | "retry" | "concurrency" | "onProgress" | "signal"
>;

/** What sets a sweep of one run apart from a sweep over cases. */
export interface SweepKind {
  plan: Pick<SweepPlan, "run" | "at" | "workflow" | "cases">;
  /** All that decides what its runs do, but for the code. */
  facts: unknown[];
  signature: string | undefined;
  /** The options of its runs, before any is varied. */
  runOptions: Params;
  defaultScorer?: ReadyScorer;
  work: (driver: SweepDriver) => Promise<void>;
}

export const hashOf = (value: unknown): string =>
  createHash("sha256").update(pack(value, "sweep's options")).digest("hex");

/** In one order, and without those that were not given. */
export const givenIn = (options: object): [string, unknown][] =>
  Object.entries(options)
    .filter(([, value]) => value !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));

type Settings = Pick<SweepOptions, "retry" | "concurrency" | "onProgress" | "signal" | "detach"> & {
  scorer: ReadyScorer | undefined;
  runOptions: Params;
};

/** Keeps a bounded number of a sweep's runs under way, and scores each as it ends. */
export class SweepDriver {
  readonly concurrency: number;
  readonly #progress: SweepProgress;
  readonly #waiting: (() => void)[] = [];
  #free: number;
  #stopped = false;

  constructor(
    readonly troupe: Troupe,
    readonly plan: SweepPlan,
    private readonly settings: Settings,
  ) {
    this.#free = this.concurrency = Math.floor(settings.concurrency ?? 32);
    this.#progress = { id: plan.id, total: runsOf(plan).length * (plan.cases ?? 1), settled: 0, resumed: 0 };
  }

  /** Set after the first error, and once the signal has aborted. */
  get stopped(): boolean {
    return this.#stopped;
  }

  drive(work: SweepKind["work"]): Promise<void> {
    const { signal, onProgress } = this.settings;
    const over = new AbortController();
    return new Promise<void>((resolve, reject) => {
      signal?.throwIfAborted();
      signal?.addEventListener("abort", () => reject(signal.reason as Error), { signal: over.signal });
      onProgress?.({ ...this.#progress });
      work(this).then(resolve, reject);
    }).finally(() => {
      this.#stopped = true;
      over.abort();
    });
  }

  /** Does the work in one of the places that `concurrency` allows, unless the sweep has stopped by then. */
  async inTurn(work: () => Promise<void>): Promise<void> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      if (!this.#stopped) await work();
    } catch (error) {
      this.#stopped = true;
      throw error;
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    }
  }

  /** Carries on with a run that an earlier call of this sweep began, and finishes it. */
  async takeUp(run: Run, before: RunResult, workflow: Workflow | undefined, ofCase?: Case): Promise<void> {
    const { retry, detach } = this.settings;
    this.#progress.resumed++;
    if (retry && before.status === "failed" && !before.pruned) await run.retry({ workflow, detach });
    else if (hasEnded(before.status)) return detach ? undefined : this.#conclude(before, ofCase);
    else if (before.status !== "paused") await run.resume(detach ? undefined : workflow);
    await this.finish(run, ofCase);
  }

  /** Waits for the run to come to rest, and stores how it did. */
  async finish(run: Run, ofCase?: Case): Promise<void> {
    if (!this.settings.detach) await this.#conclude(await run.settled(), ofCase);
  }

  async #conclude(result: RunResult, ofCase: Case | undefined): Promise<void> {
    const { scorer, runOptions, onProgress } = this.settings;
    if (this.#stopped) return;
    if (hasEnded(result.status) && !result.pruned) {
      const scores = scorer && result.status === "done";
      const verdict = scores ? await verdictOn(this.troupe, scorer, result, ofCase, runOptions) : undefined;
      await keepOutcome(this.troupe, this.plan, result, verdict);
    }
    this.#progress.settled++;
    onProgress?.({ ...this.#progress });
  }
}
