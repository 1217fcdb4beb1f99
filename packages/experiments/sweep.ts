import type { Workflow } from "#core";
import type { Host } from "#host";
import type { Troupe } from "#runtime";
import { attend } from "./attendance.ts";
import { prepareCases } from "./case-sweep.ts";
import { prepareForks } from "./fork-sweep.ts";
import { scorerOf } from "./scoring.ts";
import { hashOf, SweepDriver } from "./sweep-driver.ts";
import { checkSweepOptions, type SweepOptions } from "./sweep-options.ts";
import { keepPlan } from "./sweep-plan.ts";
import { readSweep, type SweepReport } from "./sweep-report.ts";

/** `subject` is the id of a run to fork, or a workflow to run on `cases`. */
export async function sweep(
  host: Host,
  troupe: Troupe,
  subject: string | Workflow,
  options: SweepOptions,
): Promise<SweepReport> {
  checkSweepOptions(host, subject, options);
  const { vary = {}, repeat = 1, cases, score, id: given, salt, ...rest } = options;
  const { retry, concurrency, onProgress, signal, ...common } = rest;
  const chosen = await scorerOf(score);
  const kind =
    typeof subject === "string"
      ? await prepareForks(troupe, subject, { vary, repeat }, common)
      : await prepareCases(host, subject, cases ?? [], { vary, repeat }, common);
  const scorer = chosen ?? kind.defaultScorer;

  const terms = hashOf(kind.facts);
  const id = given ?? `sweep-${hashOf([terms, salt, kind.signature]).slice(0, 8)}`;
  signal?.throwIfAborted();
  const plan = await keepPlan(troupe, { id, ...kind.plan, vary, repeat, createdAt: Date.now(), terms });

  const { detach } = common;
  if (scorer?.judge && !detach) await troupe.host(scorer.judge);
  const settings = { scorer, runOptions: kind.runOptions, retry, concurrency, onProgress, signal, detach };
  const driver = new SweepDriver(troupe, plan, settings);
  const leave = await attend(troupe, id, scorer?.key);
  await driver.drive(kind.work).finally(leave);
  return readSweep(troupe, id);
}
