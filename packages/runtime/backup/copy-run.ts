import { hasCode, type JournalRecord, messageOf, type Position, type Snapshot, TroupeError } from "#core";
import { decodeBatch, decodeCheckpoint } from "../store/records.ts";
import { baseOf } from "../store/trimming.ts";
import { unlessDamaged } from "./damage.ts";
import type { Item } from "./items.ts";

export const overtaken = (): TroupeError =>
  new TroupeError("STORE_UNAVAILABLE", "The backup was held up for so long that pruning went on. Take it again.");

async function firstRecordOf({ journal }: Snapshot, run: string): Promise<JournalRecord | undefined> {
  for await (const record of journal.read(run, 0)) return record;
  return undefined;
}

/** Gives false if the journal has lost its beginning meanwhile. */
async function* tryCopy(
  snapshot: Snapshot,
  run: string,
  cut: Position,
  first: JournalRecord,
): AsyncGenerator<Item, boolean> {
  const isPastCut = (bytes: Uint8Array) => (unlessDamaged(() => decodeCheckpoint(bytes, run))?.position ?? 0) > cut;
  // The base is saved before a journal is trimmed, so one that is read after the first record covers what precedes that.
  const [checkpoint, base] = await Promise.all([run, baseOf(run)].map((name) => snapshot.checkpoints.load(name)));
  if (base && isPastCut(base)) throw overtaken();

  const latest = checkpoint && !isPastCut(checkpoint) ? checkpoint : base;
  yield { kind: "run", run, ...(latest && { checkpoint: latest }), ...(base && { base }) };
  yield { kind: "record", ...first };
  for await (const record of snapshot.journal.read(run, first.position)) {
    if (record.position > cut) break;
    yield { kind: "record", ...record };
  }
  return !snapshot.stream || (await firstRecordOf(snapshot, run))?.position === first.position;
}

/** A run's journal as far as the cut, with its checkpoints. A trim or a prune that began before the backup may still be under way. */
export async function* copyRun(snapshot: Snapshot, run: string, cut: Position): AsyncGenerator<Item, void, void> {
  for (let lastProblem: string | undefined; ; yield { kind: "void" }) {
    try {
      const first = await firstRecordOf(snapshot, run);
      if (!first) return;
      if (first.position > cut) {
        const { entries, summary } = decodeBatch(first.bytes, run);
        const type = entries[0]?.type;
        if (type === "started" || type === "forked" || type === "restored") return;
        // A prune ends by replacing the tombstone that it began with.
        if (!summary?.pruned) throw overtaken();
      }
      if (yield* tryCopy(snapshot, run, cut, first)) return yield { kind: "copied" };
    } catch (error) {
      // An oversized record's bytes go just after the record. Only what is missing twice in a row is damaged.
      if (!hasCode(error, "STORE_CORRUPT") || messageOf(error) === lastProblem) throw error;
      lastProblem = messageOf(error);
    }
  }
}
