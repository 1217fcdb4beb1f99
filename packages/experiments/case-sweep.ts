import { ignoring, type Trial, type Workflow } from "#core";
import { type Host, statusIfAny } from "#host";
import { trials } from "#runtime";
import { type Case, checkCases } from "./cases/case.ts";
import { keepLabel } from "./cases/labels.ts";
import { notOurs } from "./fork-sweep.ts";
import { EQUALS_EXPECTED } from "./scoring.ts";
import { type CommonOptions, givenIn, hashOf, type SweepDriver, type SweepKind } from "./sweep-driver.ts";
import { checkPlan, type PlannedRun, runsOf, settingsOf, type SweepPlan, variedBy } from "./sweep-plan.ts";

/**
 * Runs every variant on one case. The first runs from the start, as a trial. The others are forked from it just before
 * it first used something that is varied, so the steps up to there are made once.
 */
async function runCase(driver: SweepDriver, workflow: Workflow, common: CommonOptions, each: Case, number: number) {
  const { troupe, plan } = driver;
  const service = troupe.service(trials);
  const { actors, devices, ...start } = common;
  const names = Object.keys(plan.vary);
  const trial: Trial = { varied: variedBy(names), ...(actors && { actors }), ...(devices && { devices }) };
  const [first, ...others] = runsOf(plan, number) as [PlannedRun, ...PlannedRun[]];

  /** Gives false if the first run waits for someone before the point at which the others part from it. */
  async function begin(planned: PlannedRun): Promise<boolean> {
    // With nothing varied, repeats that shared a past would all be the same.
    const state = planned === first || names.length === 0 ? undefined : await service.stateOf(first.id);
    const { id, params } = planned;
    if (!state) await service.start(workflow, each.input, { ...start, id, ...settingsOf(common, params) }, trial);
    else if (!state.used && !state.ended) return false;
    else {
      // A param that a fork is given also replaces a data file's input of that name, so it gets only the varied ones.
      const options = { ...common, id, workflow, ...settingsOf({ options: common.options }, params) };
      // Another process that drives this sweep may be quicker.
      await service.fork(first.id, state.common, options).catch(ignoring("ID_CONFLICT"));
    }
    return true;
  }

  async function carryOut(planned: PlannedRun): Promise<void> {
    const run = troupe.run(planned.id);
    const before = await statusIfAny(run);
    if (before && (before.workflow !== workflow.name || (before.forkedFrom ?? first.id) !== first.id))
      throw notOurs(run.id);
    if (!before && !(await begin(planned))) return;
    if (planned === first && !before?.pruned) await keepLabel(troupe, first.id, each);
    await (before ? driver.takeUp(run, before, workflow, each) : driver.finish(run, each));
  }

  await driver.inTurn(() => carryOut(first));
  await Promise.all(others.map((planned) => driver.inTurn(() => carryOut(planned))));
}

/** A sweep that runs a workflow on each case of a data set. It refuses a bad case before anything is paid for. */
export async function prepareCases(
  host: Host,
  workflow: Workflow,
  given: readonly Case[] | string,
  { vary, repeat }: Pick<SweepPlan, "vary" | "repeat">,
  common: CommonOptions,
): Promise<SweepKind> {
  if (typeof given !== "string") checkPlan({ vary, repeat, cases: given.length });
  const cases =
    typeof given === "string"
      ? await (await import("./cases/read.ts")).readCases(host, given, workflow)
      : await checkCases(host, workflow, given, (index) => `Case ${index + 1}`);
  checkPlan({ vary, repeat, cases: cases.length });
  const { detach, source, ...deciding } = common;

  return {
    plan: { workflow: workflow.name, cases: cases.length },
    // Each case has a digest of its own, since together they may be larger than a value can be.
    facts: [workflow.name, cases.map(hashOf), vary, repeat, givenIn(deciding)],
    signature: workflow.signature,
    runOptions: { ...common.options },
    defaultScorer: cases.some(({ expected }) => expected !== undefined) ? EQUALS_EXPECTED : undefined,
    async work(driver) {
      // Few cases are open at a time, so that a sweep which is stopped has whole cases to compare.
      const left = cases.entries();
      const takeCases = async () => {
        for (const [index, each] of left) if (!driver.stopped) await runCase(driver, workflow, common, each, index + 1);
      };
      await Promise.all(Array.from({ length: Math.min(driver.concurrency, cases.length) }, takeCases));
    },
  };
}
