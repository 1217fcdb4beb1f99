import { createHash } from "node:crypto";
import {
  atLeast,
  checkName,
  checkOptions,
  hasCode,
  messageOf,
  omitRules,
  type OptionRules,
  pack,
  type Params,
  quote,
  TroupeError,
  wholeNumber,
} from "#core";
import { FORK_OPTIONS, type ForkOptions, type Run, type RunResult, type Troupe } from "#runtime";
import { exportsOf, type Host } from "#host";
import { checkPlan, keepPlan, type SweepPlan, variantsOf } from "./sweep-plan.ts";
import { keepVerdict, readSweep, type SweepReport, type Verdict } from "./sweep-report.ts";

/** Higher is better. `true` counts as 1 and `false` as 0. */
export type Scorer = (result: RunResult & { params: Params }) => number | boolean | Promise<number | boolean>;

/** The options of a fork hold for each. */
export interface SweepOptions extends Omit<ForkOptions, "id" | "breakAt"> {
  /** The values of each param. There is a variant for each combination. */
  vary: SweepPlan["vary"];
  /** Forks for each variant. Default: 1. */
  repeat?: number;
  /** A function, or the path of a module whose default export is one. It is given each fork that is done. */
  score?: Scorer | string;
  /** Default: one that follows from the other options, so that the same sweep again resumes the first. */
  id?: string;
  /** Joins that default, for what the options cannot show, such as a digest of the code. */
  salt?: string;
  /** How many forks are under way at once. Default: 32. */
  concurrency?: number;
  /** Told once the sweep is stored, and as each fork comes to rest. `resumed` forks were there before. */
  onProgress?: (progress: { id: string; total: number; settled: number; resumed: number }) => void;
}

const OPTIONS: OptionRules<Omit<SweepOptions, "options">> = {
  ...omitRules(FORK_OPTIONS, "breakAt"),
  vary: "any",
  repeat: wholeNumber(),
  score: ["function", "string"],
  salt: "string",
  concurrency: atLeast(1),
  onProgress: "function",
};

async function scorerOf(score: SweepOptions["score"]): Promise<Scorer | undefined> {
  if (typeof score !== "string") return score;
  const { default: exported } = await exportsOf(score);
  if (typeof exported === "function") return exported as Scorer;
  throw new TroupeError(
    "INVALID_MODULE",
    `${score} has no default export that is a function. Add: export default (result) => 1`,
  );
}

async function judge(score: Scorer, run: Run, result: RunResult): Promise<Verdict> {
  const { params } = await run.inspect();
  try {
    const given: unknown = await score({ ...result, params });
    if (typeof given === "boolean" || Number.isFinite(given)) return { score: Number(given) };
    return { error: `Its score is no number, but ${typeof given === "number" ? given : `of type ${typeof given}`}.` };
  } catch (error) {
    return { error: `It could not be scored: ${messageOf(error).slice(0, 1000).toWellFormed()}` };
  }
}

const OPTION = "options.";

/** A name such as `options.model` varies one of the run's options, and any other a param. */
function settingsOf(common: Pick<ForkOptions, "params" | "options">, variant: Params) {
  const values = Object.entries(variant);
  const params = values.filter(([name]) => !name.startsWith(OPTION));
  const options = values.flatMap(([name, value]) =>
    name.startsWith(OPTION) ? [[name.slice(OPTION.length), value] as const] : [],
  );
  return {
    params: { ...common.params, ...Object.fromEntries(params) },
    options: { ...common.options, ...Object.fromEntries(options) },
  };
}

export async function sweep(host: Host, troupe: Troupe, runId: string, options: SweepOptions): Promise<SweepReport> {
  const rules = { ...OPTIONS, options: host.runOptions };
  checkOptions("sweep()", options, rules);
  const { vary, repeat = 1, score, id: given, salt, concurrency = 32, onProgress, ...common } = options;
  const { workflow, detach, source, ...deciding } = common;
  // What the forks are allowed does not make it another sweep.
  if (deciding.options)
    deciding.options = Object.fromEntries(Object.entries(deciding.options).filter(([name]) => name !== "leave"));
  checkPlan({ vary, repeat });
  for (const [name, values] of Object.entries(vary))
    for (const value of values) checkOptions("sweep()", settingsOf({}, { [name]: value }), rules);
  if (given !== undefined) checkName("A sweep's id", given);
  const scorer = await scorerOf(score);
  const original = troupe.run(runId);
  const { createdAt } = await original.status();
  // Refuses a point that does not exist before anything is stored.
  await original.inspect(common.at);

  const facts = [
    runId,
    createdAt,
    vary,
    repeat,
    Object.entries(deciding)
      .filter(([, value]) => value !== undefined)
      .sort(),
  ];
  const hashOf = (value: unknown) => createHash("sha256").update(pack(value, "sweep's options")).digest("hex");
  const terms = hashOf(facts);
  const id = given ?? `sweep-${hashOf([terms, salt, workflow?.signature]).slice(0, 8)}`;
  const plan = await keepPlan(troupe, { id, run: runId, at: common.at, vary, repeat, createdAt: Date.now(), terms });

  const forks = variantsOf(plan).flatMap(({ params, runs }) => runs.map((run) => ({ run, params })));
  const progress = { id, total: forks.length, settled: 0, resumed: 0 };
  onProgress?.({ ...progress });

  async function forkOnce(id: string, params: Params): Promise<Run> {
    try {
      return await original.fork({ ...common, id, ...settingsOf(common, params) });
    } catch (error) {
      if (!hasCode(error, "ID_CONFLICT")) throw error;
    }
    const run = troupe.run(id);
    const { forkedFrom, status } = await run.status();
    if (forkedFrom !== runId)
      throw new TroupeError("ID_CONFLICT", `Run ${quote(id)} exists already, and is no part of this sweep.`);
    progress.resumed++;
    if (status !== "paused") await run.resume(detach ? undefined : workflow);
    return run;
  }

  const queue = forks.values();
  let broken = false;
  async function work(): Promise<void> {
    for (const fork of queue) {
      if (broken) return;
      const run = await forkOnce(fork.run, fork.params);
      if (detach) continue;
      const result = await run.settled();
      if (scorer && result.status === "done" && !result.pruned)
        await keepVerdict(troupe, run.id, await judge(scorer, run, result));
      progress.settled++;
      onProgress?.({ ...progress });
    }
  }
  await Promise.all(Array.from({ length: Math.min(concurrency, forks.length) }, work)).finally(() => (broken = true));
  return readSweep(troupe, id);
}
