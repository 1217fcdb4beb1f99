import { ignoring, type Params, quote, TroupeError } from "#core";
import { trials, type Troupe } from "#runtime";
import { type CommonOptions, givenIn, type SweepDriver, type SweepKind } from "./sweep-driver.ts";
import { runsOf, settingsOf, type SweepPlan } from "./sweep-plan.ts";

export const notOurs = (id: string): TroupeError =>
  new TroupeError("ID_CONFLICT", `Run ${quote(id)} exists already, and is no part of this sweep.`);

/** A sweep that forks one run, once for each variant and repeat. */
export async function prepareForks(
  troupe: Troupe,
  runId: string,
  { vary, repeat }: Pick<SweepPlan, "vary" | "repeat">,
  common: CommonOptions,
): Promise<SweepKind> {
  const { workflow, detach, source, ...deciding } = common;
  // What the forks are allowed does not make it another sweep.
  if (deciding.options)
    deciding.options = Object.fromEntries(Object.entries(deciding.options).filter(([name]) => name !== "leave"));
  const at = common.at as number;
  const original = troupe.run(runId);
  const { createdAt } = await original.status();
  // Refuses a point that does not exist before anything is stored.
  await original.inspect(at);

  async function forkOnce(driver: SweepDriver, id: string, params: Params): Promise<void> {
    const fork = await original
      .fork({ ...common, at, id, ...settingsOf(common, params) })
      .catch(ignoring("ID_CONFLICT"));
    if (fork) return driver.finish(fork);
    const run = troupe.run(id);
    const before = await run.status();
    if (before.forkedFrom !== runId) throw notOurs(id);
    await driver.takeUp(run, before, workflow);
  }

  return {
    plan: { run: runId, at },
    facts: [runId, createdAt, vary, repeat, givenIn(deciding)],
    signature: workflow?.signature,
    runOptions: { ...(await troupe.service(trials).settingsOf(runId, "options")), ...common.options },
    async work(driver) {
      const forks = runsOf(driver.plan).map(({ id, params }) => driver.inTurn(() => forkOnce(driver, id, params)));
      await Promise.all(forks);
    },
  };
}
