import { asBuffer, type Backend, hasCode, type Position } from "#core";
import { blobsOf } from "./large-values.ts";
import { type Checkpoint, decodeBatch, decodeCheckpoint, encodeCheckpoint } from "./records.ts";

/** Names the checkpoint at which a trimmed journal begins. Later ones do not replace it, or its history would be lost. */
export const baseOf = (run: string): string => `${run}=base`;

/** Which of the large values that no record needs any more may be removed. */
export type Freeable = "none" | "all" | { except: string[] };

/**
 * An owner's checkpoints know nothing of what a prune has kept meanwhile, but the base does. A base from after `position`
 * may have values that the state at `position` has never heard of.
 */
async function keptAtBase({ checkpoints }: Backend, run: string, position: Position): Promise<string[]> {
  try {
    const bytes = await checkpoints.load(baseOf(run));
    const base = bytes && decodeCheckpoint(bytes, run);
    return base && base.position <= position ? base.kept : [];
  } catch (error) {
    if (hasCode(error, "STORE_CORRUPT")) return [];
    throw error;
  }
}

/**
 * Saves a checkpoint and drops the history before it, with the large values that only that history referred to.
 * Gives the values that had to stay, for a later trim to look at again. `freeable` must be "none" while a worker may
 * still store the same value again under the same name. `mayTrim` is asked once the checkpoint is saved, and so can be seen by a new fork.
 */
export async function trimHistory(
  backend: Backend,
  run: string,
  checkpoint: Checkpoint,
  freeable: Freeable,
  mayTrim: () => Promise<boolean>,
): Promise<string[]> {
  const candidates = new Set([...checkpoint.kept, ...(await keptAtBase(backend, run, checkpoint.position))]);
  const stillNeeded = new Set(typeof freeable === "object" ? freeable.except : []);
  for await (const { position, bytes } of backend.journal.read(run, 0)) {
    const names = position < checkpoint.position ? candidates : stillNeeded;
    if (asBuffer(bytes).includes("hash"))
      for (const hash of blobsOf(run, decodeBatch(bytes, run).entries)) names.add(hash);
  }
  const needed = (hash: string) =>
    freeable === "none" || stillNeeded.has(hash) || asBuffer(checkpoint.state).includes(hash);
  const kept = [...candidates].filter(needed);

  const bytes = encodeCheckpoint({ ...checkpoint, kept, untrimmedBytes: 0 });
  for (const name of [run, baseOf(run)]) await backend.checkpoints.save(name, checkpoint.position, bytes);
  if (!(await mayTrim())) return checkpoint.kept;
  await backend.journal.trim(run, checkpoint.position);
  for (const hash of candidates) if (!needed(hash)) await backend.blobs.remove(run, hash);
  return kept;
}
