import { invalid } from "#actors/common";
import { isPlain, type Params, quote, storage, TroupeError, type Varied } from "#core";
import { statusIfAny } from "#host";
import type { ForkOptions, Troupe } from "#runtime";

/** What a sweep varies. Its runs' ids follow from this, so the runs themselves are the record of its progress. */
export interface SweepPlan {
  id: string;
  /** In a sweep of one run: the run that is forked, and the `seq` before which. */
  run?: string;
  at?: number;
  /** In a sweep over a data set: the workflow's name, and how many cases there are. */
  workflow?: string;
  cases?: number;
  vary: Readonly<Record<string, readonly unknown[]>>;
  repeat: number;
  createdAt: number;
}

export interface StoredPlan extends SweepPlan {
  /** A digest of all else that decides what its runs do. */
  terms: string;
}

const MAX_RUNS = 10_000;
const LISTED = 1000;
const INDEX = "sweeps";

export function checkPlan({ vary, repeat, cases = 1 }: Pick<SweepPlan, "vary" | "repeat" | "cases">): void {
  if (!isPlain(vary)) throw invalid("vary must give a list of values for each param.");
  let runs = repeat * cases;
  for (const [name, values] of Object.entries(vary)) {
    if (!Array.isArray(values) || values.length === 0)
      throw invalid(`${quote(name)} needs a list of at least one value to vary over.`);
    runs *= values.length;
  }
  if (runs > MAX_RUNS) throw invalid(`A sweep makes at most ${MAX_RUNS} runs, and this one would make ${runs}.`);
}

/** Every combination, the last param changing fastest. */
export const variantsOf = ({ vary }: SweepPlan): Params[] =>
  Object.entries(vary).reduce<Params[]>(
    (earlier, [name, values]) => earlier.flatMap((params) => values.map((value) => ({ ...params, [name]: value }))),
    [{}],
  );

export interface PlannedRun {
  id: string;
  /** Its index among the variants. */
  variant: number;
  params: Params;
}

/** The runs for one case, counted from 1; or without one, the forks of a sweep of one run. */
export function runsOf(plan: SweepPlan, caseNumber?: number): PlannedRun[] {
  const prefix = caseNumber === undefined ? plan.id : `${plan.id}-c${caseNumber}`;
  return variantsOf(plan).flatMap((params, variant) =>
    Array.from({ length: plan.repeat }, (_, turn) => ({
      id: `${prefix}-${variant + 1}${plan.repeat > 1 ? `-${turn + 1}` : ""}`,
      variant,
      params,
    })),
  );
}

const OPTION = "options.";

/** A name such as `options.model` varies one of the run's options, and any other a param. */
export const variedBy = (names: string[]): Varied => ({
  params: names.filter((name) => !name.startsWith(OPTION)),
  options: names.filter((name) => name.startsWith(OPTION)).map((name) => name.slice(OPTION.length)),
});

export function settingsOf(common: Pick<ForkOptions, "params" | "options">, variant: Params) {
  const { params, options } = variedBy(Object.keys(variant));
  return {
    params: { ...common.params, ...Object.fromEntries(params.map((name) => [name, variant[name]])) },
    options: { ...common.options, ...Object.fromEntries(options.map((name) => [name, variant[OPTION + name]])) },
  };
}

const idsIn = (index: unknown): string[] => (Array.isArray(index) ? index.filter((id) => typeof id === "string") : []);

async function hasBegun(troupe: Troupe, id: string): Promise<boolean> {
  const plan = await planOf(troupe, id);
  const first = plan && runsOf(plan, plan.cases === undefined ? undefined : 1)[0];
  return first !== undefined && (await statusIfAny(troupe.run(first.id))) !== undefined;
}

/** Gives the plan that holds under this id. One whose first run was refused gives way to its correction. */
export async function keepPlan(troupe: Troupe, plan: StoredPlan): Promise<StoredPlan> {
  const store = troupe.service(storage);
  const begun = await hasBegun(troupe, plan.id);
  const kept = (await store.update(`sweep ${plan.id}`, (earlier) => (begun ? earlier : plan))) as StoredPlan;
  if (kept.terms !== plan.terms)
    throw new TroupeError("ID_CONFLICT", `Sweep ${quote(plan.id)} exists already, with other settings.`);
  await store.update(INDEX, (index) => [...new Set([plan.id, ...idsIn(index)])].slice(0, LISTED));
  return kept;
}

export async function planOf(troupe: Troupe, id: string): Promise<SweepPlan | undefined> {
  const stored = (await troupe.service(storage).read(`sweep ${id}`)) as StoredPlan | undefined;
  if (!stored) return undefined;
  const { terms, ...plan } = stored;
  return plan;
}

/** The latest 1,000, newest first. */
export async function listSweeps(troupe: Troupe): Promise<SweepPlan[]> {
  const ids = idsIn(await troupe.service(storage).read(INDEX));
  return (await Promise.all(ids.map((id) => planOf(troupe, id)))).filter((plan) => plan !== undefined);
}
