import { countOpenEdits, listEdits, settle, Stage, type StagedEdit, type Verdicts } from "#actors/adapters";
import { checkOptions, listOf, type OptionRules, storage } from "#core";
import type { Troupe } from "../troupe.ts";

const VERDICTS: OptionRules<Verdicts> = { apply: ["boolean", listOf("string")], reject: ["boolean", listOf("string")] };

async function stageOf(troupe: Troupe, runId: string): Promise<Stage> {
  // An unknown run is an error, not one with no edits.
  await troupe.run(runId).status();
  return new Stage(troupe.service(storage), runId);
}

/** The net change that a run has staged to each file, in order of first touch. */
export async function stagedEdits(troupe: Troupe, runId: string): Promise<StagedEdit[]> {
  return listEdits(await stageOf(troupe, runId));
}

/** How many of them are not settled yet. */
export const countStagedEdits = (troupe: Troupe, runId: string): Promise<number> =>
  countOpenEdits(new Stage(troupe.service(storage), runId));

/** Applies or rejects staged edits on this machine's disk, and gives all of them as they then stand. */
export async function settleEdits(troupe: Troupe, runId: string, verdicts: Verdicts): Promise<StagedEdit[]> {
  checkOptions("settleEdits()", verdicts, VERDICTS);
  const stage = await stageOf(troupe, runId);
  await settle(stage, verdicts);
  return listEdits(stage);
}
