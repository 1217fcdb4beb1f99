import { type Backend, decodeRecord, type Lanes, type Snapshot } from "#core";
import type { Environment } from "../environment.ts";
import { randomId } from "../ids.ts";
import { HOLD_MS, holdForBackup } from "../store/backup-hold.ts";
import type { Receipt } from "../store/receipts.ts";
import { withReserve } from "../store/reserve.ts";
import { copyRun, overtaken } from "./copy-run.ts";
import { type Cut, makeCut } from "./cut.ts";
import { unlessDamaged } from "./damage.ts";
import type { Item } from "./items.ts";
import { readAhead } from "./read-ahead.ts";

const READS_AT_ONCE = 16;
/** Each is read whole. */
const LARGE_VALUES_AT_ONCE = 2;
const RENEWALS_PER_HOLD = 6;

/** Holds pruning off. Gives a function that lets it go on, and tells whether the hold has lasted. */
async function holdPruning(backend: Backend): Promise<() => Promise<boolean>> {
  // A full store needs its backup most of all.
  const write = <T>(work: () => Promise<T>) => withReserve(backend, work);
  const permit = await write(() => holdForBackup(backend));
  const renew = () => write(async () => permit?.renew() ?? false);
  // A permit that has lapsed is never renewed again, so only the last renewal needs looking at.
  const timer = setInterval(() => void renew().catch(() => undefined), HOLD_MS / RENEWALS_PER_HOLD).unref();
  return async () => {
    clearInterval(timer);
    const hasLasted = await renew();
    await write(async () => permit?.release());
    return hasLasted;
  };
}

/** The other registers hold permits, or what a store works out again by itself. */
async function* namedValuesIn(snapshot: Snapshot): AsyncGenerator<Item> {
  for await (const { name, bytes } of snapshot.registers()) {
    const record = unlessDamaged(() => decodeRecord<{ v: number }>(bytes, "A register", "v"));
    if (record ? "value" in record : /^(run-values|value)-/.test(name)) yield { kind: "value", name, bytes };
  }
}

async function* parcelsIn(outbox: Lanes): AsyncGenerator<Item> {
  for (let [left, after] = [(await outbox.describe()).records, 0]; left > 0; left--) {
    const record = await outbox.next(undefined, after);
    if (!record) return;
    after = record.position;
    yield { kind: "parcel", lane: record.lane, bytes: record.bytes };
  }
}

/** A receipt from after the cut would have a message dropped as a repeat, which its restored run has never had. */
function isReceiptPast(cut: Cut, run: string, bytes: Uint8Array): boolean {
  const entries = cut.entries.get(run);
  const receipt =
    entries === undefined ? undefined : unlessDamaged(() => decodeRecord<Receipt>(bytes, "A receipt", "kind"));
  return (receipt?.entry ?? 0) > (entries ?? 0);
}

function rowsIn(snapshot: Snapshot, kind: "blobs" | "pins" | "receipts", cut: Cut): AsyncGenerator<Item> {
  const width = kind === "blobs" ? LARGE_VALUES_AT_ONCE : READS_AT_ONCE;
  return readAhead(snapshot[kind].keys(), width, async function* ({ run, key }) {
    const bytes = await snapshot[kind].get(run, key);
    if (bytes && !(kind === "receipts" && isReceiptPast(cut, run, bytes))) yield { kind, run, key, bytes };
  });
}

/** All that the store held at one moment. */
export async function* readStore(env: Environment): AsyncGenerator<Item> {
  const { backend } = env;
  let release = backend.distributed ? await holdPruning(backend) : undefined;
  let snapshot: Snapshot | undefined;
  try {
    const view = (snapshot = await backend.snapshot());
    yield { kind: "backup", id: randomId(), takenAt: backend.clock.now() };
    const cut = yield* makeCut(env, view);
    // These have no history to cut, so they are read as soon after the cut as can be.
    yield* namedValuesIn(view);
    if (backend.border) yield* parcelsIn(backend.border.outbox);
    // A large value goes after the records that name it. So if it is missed here, they are missed below.
    for (const kind of ["pins", "receipts", "blobs"] as const) yield* rowsIn(view, kind, cut);
    yield* readAhead(view.runs(), READS_AT_ONCE, (run) => copyRun(view, run, cut.position));

    const hasLasted = (await release?.()) ?? true;
    release = undefined;
    if (!hasLasted) throw overtaken();
  } finally {
    snapshot?.close();
    // If this fails, the hold lapses.
    await release?.().catch(() => undefined);
  }
}
