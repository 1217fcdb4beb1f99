import { hasCode, isPlain, messageOf, pack, TroupeError, type Workflow } from "#core";
import { checkInput, type Host } from "#host";

/** One row of a data set. The workflow gets its `input`, and the scorer all of it. */
export interface Case {
  input: unknown;
  expected?: unknown;
  /** What it is called in reports. */
  id?: unknown;
  [other: string]: unknown;
}

/** `place` is such as `cases.csv:12`. */
export const badCase = (place: string, problem: string, cause?: unknown): TroupeError =>
  new TroupeError("INVALID_INPUT", `${place}: ${problem}`, { cause });

/** Refuses the first case that the workflow could not be started with. */
export async function checkCases(
  host: Host,
  workflow: Workflow,
  cases: readonly unknown[],
  placeOf: (index: number) => string,
): Promise<Case[]> {
  if (cases.length === 0) throw new TroupeError("INVALID_INPUT", "There are no cases.");
  for (const [index, each] of cases.entries()) {
    if (!isPlain(each) || !("input" in each)) throw badCase(placeOf(index), "A case is { input, expected? }.");
    try {
      pack(each, "case");
      await checkInput(host, workflow, each.input);
    } catch (error) {
      throw hasCode(error, "INVALID_ARGUMENT") ? error : badCase(placeOf(index), messageOf(error), error);
    }
  }
  return cases as Case[];
}
