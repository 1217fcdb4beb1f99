import {
  awaitedActors,
  type Command,
  encodeRecord,
  ensure,
  hasEnded,
  ignoring,
  type JournalStream,
  type Position,
  type Snapshot,
  TroupeError,
} from "#core";
import { decodeCommand, newCommand } from "../cluster/commands.ts";
import type { Environment } from "../environment.ts";
import { blobsOf } from "../store/large-values.ts";
import { type Batch, decodeBatch } from "../store/records.ts";
import { unlessDamaged } from "./damage.ts";
import type { Item } from "./items.ts";

/**
 * How a backup gets one moment of a store that cannot stand still. One position cuts all journals, but the queue is
 * elsewhere, and forgets a command once it is applied. So the queue is read before the cut, when it can hold nothing
 * that a later record caused. Then two things are put right:
 *
 * - A command that was applied between that read and the cut is withdrawn.
 * - A letter that was posted in between is added. It is still in the queue, or else in its receiver's journal after the
 *   cut, and its `cause` tells it from the letters that the cut knows nothing of.
 */
export interface Cut {
  position: Position;
  /** For each run that was written soon after, how many entries it had at the cut. */
  entries: Map<string, number>;
}

const MOST_TRIES = 50;
const IDS_PER_ITEM = 1000;

interface Letter {
  run: string;
  command: Command;
}

async function* batchesIn(stream: JournalStream, after: Position, until: Position) {
  for await (const { run, bytes } of stream.records(after, until)) {
    const batch = unlessDamaged(() => decodeBatch(bytes, run));
    if (batch) yield { run, ...batch };
  }
}

const commandsIn = ({ entries }: Batch) => entries.filter((entry) => "command" in entry);
const mayEndRun = ({ summary, entries }: Batch) =>
  summary ? hasEnded(summary.status) : entries.some(({ type }) => type === "cancel");

/** What the journals have gained since the cut. Their letters are added to `letters`. */
async function readAfter(stream: JournalStream, position: Position, letters: Map<string, Letter>) {
  const [entries, replies, ended] = [new Map<string, number>(), new Set<string>(), new Set<string>()];
  for await (const { run, ...batch } of batchesIn(stream, position, await stream.end())) {
    const isNew = batch.entries[0]?.type === "forked";
    ensure(entries, run, () => (isNew ? 0 : batch.n));
    if (mayEndRun(batch)) ended.add(run);
    for (const { at: _, ...command } of commandsIn(batch)) {
      if (command.cause !== undefined) letters.set(command.command, { run, command });
      if (command.type === "reply") replies.add(command.id);
    }
  }
  return { entries, replies, ended };
}

/** A run that has ended drops what it is sent, and leaves no record of it. At the cut it may still have needed that. */
async function mayHaveDroppedReply({ store }: Environment, after: Awaited<ReturnType<typeof readAfter>>) {
  for (const run of after.ended) {
    const entries = after.entries.get(run);
    const cursor = entries ? await store.load(run, { entries }).catch(ignoring("RUN_PRUNED")) : undefined;
    if (cursor?.state && [...awaitedActors(cursor.state)].some(({ message }) => !after.replies.has(message)))
      return true;
  }
  return false;
}

/** Gives the cut, and on the way the commands and timers that wait at it. */
export async function* makeCut(env: Environment, snapshot: Snapshot): AsyncGenerator<Item, Cut> {
  const { stream } = snapshot;
  const start = (await stream?.end()) ?? 0;
  for await (const queued of snapshot.queued()) yield { kind: "command", ...queued };
  if (!stream) return { position: Infinity, entries: new Map() };

  const letters = new Map<string, Letter>();
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const position = await stream.cut();
    const timers: Item[] = [];
    for await (const queued of snapshot.queued()) {
      const command = unlessDamaged(() => decodeCommand(queued.bytes));
      if (queued.at !== undefined) timers.push({ kind: "command", ...queued });
      else if (command?.cause !== undefined) letters.set(command.command, { run: queued.run, command });
    }
    const after = await readAfter(stream, position, letters);
    yield* timers;
    if (await mayHaveDroppedReply(env, after)) continue;

    yield* corrections(env, snapshot, batchesIn(stream, start, position), position, letters);
    return { position, entries: after.entries };
  }
  throw new TroupeError(
    "STORE_UNAVAILABLE",
    "Too many runs are being cancelled or failing for a backup to find a consistent moment. Try again.",
  );
}

/** The interrupts that a run leaves as it ends have no cause. Its ticket, or a cancel, has them posted again, and they count once. */
async function* lastLettersOf({ store }: Environment, run: string, entries: number): AsyncGenerator<Item> {
  const { state } = (await store.load(run, { entries }).catch(ignoring("RUN_PRUNED"))) ?? {};
  if (!state?.lastLetters) return;
  const { ticket } = state.lastLetters;
  // A failed run may be about to be retried, and must not then be cancelled.
  if (ticket === undefined && state.ending?.status !== "cancelled") return;
  const command: Command = ticket === undefined ? newCommand({ type: "cancel" }) : { type: "wake", command: ticket };
  yield { kind: "command", run, late: true, bytes: encodeRecord(command) };
}

async function* corrections(
  env: Environment,
  snapshot: Snapshot,
  beforeCut: ReturnType<typeof batchesIn>,
  position: Position,
  letters: Map<string, Letter>,
): AsyncGenerator<Item> {
  const withdrawn: string[] = [];
  const ended = new Map<string, number>();
  for await (const { run, ...batch } of beforeCut) {
    for (const { command } of commandsIn(batch)) {
      letters.delete(command);
      withdrawn.push(command);
    }
    if (mayEndRun(batch) && !batch.summary?.pruned) ended.set(run, batch.n + batch.entries.length);
    else ended.delete(run);
  }
  for (const [run, entries] of ended) yield* lastLettersOf(env, run, entries);

  const due = [...letters.values()].filter(({ command }) => (command.cause ?? Infinity) <= position);
  for (const { run, command } of due.sort((a, b) => (a.command.cause ?? 0) - (b.command.cause ?? 0))) {
    // Its large values may have been stored after the cut, and the snapshot then does not list them.
    for (const key of blobsOf(run, command)) {
      const bytes = await snapshot.blobs.get(run, key);
      if (bytes) yield { kind: "blobs", run, key, bytes };
    }
    yield { kind: "command", run, late: true, bytes: encodeRecord(command) };
    // The first read of the queue may have had it too.
    withdrawn.push(command.command);
  }
  for (let first = 0; first < withdrawn.length; first += IDS_PER_ITEM)
    yield { kind: "withdrawn", commands: withdrawn.slice(first, first + IDS_PER_ITEM) };
}
