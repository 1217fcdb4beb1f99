import { hasCode, hasEnded, type Trial, type Workflow } from "#core";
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

  const startAs = ({ id, params }: PlannedRun) =>
    service.start(workflow, each.input, { ...start, id, ...settingsOf(common, params) }, trial);

  async function forkAs(planned: PlannedRun): Promise<boolean> {
    const { status } = await troupe.run(first.id).status();
    const state = await service.stateOf(first.id);
    // With nothing varied, repeats that shared a past would all be the same. A pruned run has none to share.
    if (names.length === 0 || !state) return startAs(planned).then(() => true);
    if (!state.used && !hasEnded(status)) return false;
    // A param that a fork is given also replaces a data file's input of that name, so it gets only the varied ones.
    const settings = settingsOf({ options: common.options }, planned.params);
    await service.fork(first.id, state.common, { ...common, id: planned.id, workflow, ...settings }).catch(
      // Another process that drives this sweep was quicker.
      (error: unknown) => (hasCode(error, "ID_CONFLICT") ? undefined : Promise.reject(error as Error)),
    );
    return true;
  }

  await driver.inTurn(async () => {
    const run = troupe.run(first.id);
    const before = await statusIfAny(run);
    // If the run exists, this checks that it has the same input and params.
    await startAs(first);
    if (!before?.pruned) await keepLabel(troupe, first.id, each);
    if (before) await driver.takeUp(run, before, workflow);
    await driver.finish(run, each);
  });

  const finishOther = async (planned: PlannedRun) => {
    const run = troupe.run(planned.id);
    const before = await statusIfAny(run);
    if (before && (before.workflow !== workflow.name || (before.forkedFrom ?? first.id) !== first.id))
      throw notOurs(run.id);
    if (before) await driver.takeUp(run, before, workflow);
    if (before ?? (await forkAs(planned))) await driver.finish(run, each);
  };
  await Promise.all(others.map((planned) => driver.inTurn(() => finishOther(planned))));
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
