import { listEdits, openEdits, settle, Stage, type StagedEdit, type Verdicts } from "#actors/adapters";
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

/** Those that are not settled yet, each as `ID@VERSION`. */
export const openStagedEdits = (troupe: Troupe, runId: string): Promise<string[]> =>
  openEdits(new Stage(troupe.service(storage), runId));

/** Applies or rejects staged edits on this machine's disk, and gives all of them as they then stand. */
export async function settleEdits(troupe: Troupe, runId: string, verdicts: Verdicts): Promise<StagedEdit[]> {
  checkOptions("settleEdits()", verdicts, VERDICTS);
  const stage = await stageOf(troupe, runId);
  await settle(stage, verdicts);
  return listEdits(stage);
}

/** The same for a caller who may have looked long ago: an edit that has changed is applied only by its version. */
export async function settleSeenEdits(troupe: Troupe, runId: string, verdicts: Verdicts): Promise<StagedEdit[]> {
  const stage = await stageOf(troupe, runId);
  await settle(stage, verdicts, { needsVersions: true });
  return listEdits(stage);
}
