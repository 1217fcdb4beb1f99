import { invalid } from "#actors/common";
import { isPlain, type Params, quote, storage, TroupeError } from "#core";
import { statusIfAny } from "#host";
import type { Troupe } from "#runtime";

/** What a sweep varies. Its forks' ids follow from this, so the runs themselves are the record of its progress. */
export interface SweepPlan {
  id: string;
  /** The run that is forked, and the `seq` before which. */
  run: string;
  at: number;
  vary: Readonly<Record<string, readonly unknown[]>>;
  repeat: number;
  createdAt: number;
}

export interface StoredPlan extends SweepPlan {
  /** A digest of all else that decides what its forks do. */
  terms: string;
}

const MAX_FORKS = 10_000;
const LISTED = 1000;
const INDEX = "sweeps";

export function checkPlan({ vary, repeat }: Pick<SweepPlan, "vary" | "repeat">): void {
  if (!isPlain(vary)) throw invalid("vary must give a list of values for each param.");
  let forks = repeat;
  for (const [name, values] of Object.entries(vary)) {
    if (!Array.isArray(values) || values.length === 0)
      throw invalid(`${quote(name)} needs a list of at least one value to vary over.`);
    forks *= values.length;
  }
  if (forks > MAX_FORKS) throw invalid(`A sweep makes at most ${MAX_FORKS} forks, and this one would make ${forks}.`);
}

/** Every combination, the last param changing fastest, with the ids of its forks. */
export function variantsOf({ id, vary, repeat }: SweepPlan): { params: Params; runs: string[] }[] {
  const combinations = Object.entries(vary).reduce<Params[]>(
    (earlier, [name, values]) => earlier.flatMap((params) => values.map((value) => ({ ...params, [name]: value }))),
    [{}],
  );
  return combinations.map((params, index) => ({
    params,
    runs: Array.from({ length: repeat }, (_, turn) => `${id}-${index + 1}${repeat > 1 ? `-${turn + 1}` : ""}`),
  }));
}

const idsIn = (index: unknown): string[] => (Array.isArray(index) ? index.filter((id) => typeof id === "string") : []);

async function hasBegun(troupe: Troupe, id: string): Promise<boolean> {
  const plan = await planOf(troupe, id);
  const first = plan && variantsOf(plan)[0]?.runs[0];
  return first !== undefined && (await statusIfAny(troupe.run(first))) !== undefined;
}

/** Gives the plan that holds under this id. One whose first fork was refused gives way to its correction. */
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
