import { inspect } from "node:util";
import { storage } from "#core";
import type { Troupe } from "#runtime";
import type { Case } from "./case.ts";

/** Enough of a case to know it by, as text. It is stored with the case's first run, and so is pruned or erased with it. */
export interface CaseLabel {
  id?: string;
  input?: string;
  expected?: string;
}

const NAME = "case";
const LONGEST = 300;

function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  try {
    return JSON.stringify(value);
  } catch {
    // A program's cases may hold what JSON cannot, such as a BigInt.
    return inspect(value, { breakLength: Infinity });
  }
}

export const labelOf = async (troupe: Troupe, run: string): Promise<CaseLabel | undefined> =>
  (await troupe.service(storage).read(NAME, { run })) as CaseLabel | undefined;

export async function keepLabel(troupe: Troupe, run: string, each: Case): Promise<void> {
  if (await labelOf(troupe, run)) return;
  const label: CaseLabel = {};
  for (const field of ["id", "input", "expected"] as const) {
    if (each[field] === undefined) continue;
    const text = textOf(each[field]);
    label[field] = text.length > LONGEST ? `${text.slice(0, LONGEST).toWellFormed()}…` : text;
  }
  await troupe.service(storage).update(NAME, () => label, { run });
}
