import { rmSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { type Backend, decodeRecord, encodeRecord, FORMAT_VERSION, hasCode, systemClock } from "#core";
import { CommandQueue, POLL_MS } from "./command-queue.ts";
import { checkHeaders, checkPages } from "./damage.ts";
import { Database, type Key } from "./database.ts";
import { storeError, storeFileIn } from "./disk.ts";
import { SocketLiveBus } from "./live-bus.ts";
import { LocalBus } from "./local-bus.ts";
import { shrunkFileIn, withWorkingLocks } from "./opening.ts";
import { makePrivate } from "./privacy.ts";
import { Processes } from "./processes.ts";
import { indexIn } from "./run-index.ts";
import { snapshotOf } from "./snapshot.ts";
import { blobsIn, checkpointsIn, journalIn, registersIn } from "./storage.ts";
import { sweep } from "./sweep.ts";
import { pinsIn, receiptsIn } from "./tables.ts";
import { wiperOf } from "./wipe.ts";

export interface EmbeddedOptions {
  /** The folder, which is made if need be. */
  data: string;
  warn: (message: string) => void;
  /** Checks every page, however large the store is. */
  thorough?: boolean;
}

const FORMAT: Key = ["format"];

const inodeOf = (folder: string) => statSync(storeFileIn(folder), { throwIfNoEntry: false })?.ino;

export function storeExists(data: string): boolean {
  try {
    return statSync(storeFileIn(data)).isFile();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return false;
    throw storeError(resolve(data), error);
  }
}

export async function openEmbedded({ data, warn, thorough = false }: EmbeddedOptions): Promise<Backend> {
  const folder = resolve(data);
  let opened: Database | undefined;
  try {
    makePrivate(folder);
    await checkHeaders(folder);
    const processes = new Processes(folder);
    const reportSilent = async (what: string) => {
      const pids = await processes.silent().catch(() => []);
      if (pids.length > 0)
        warn(`${what}: process ${pids.join(", ")} does not answer, and may hold its lock. Is it suspended?`);
    };
    // Opening takes the write lock, and would block with no message if another process held it.
    await reportSilent(`Opening the store in ${folder} may have to wait`);
    const neighbours = {
      present: () => processes.anyOther(),
      onLongWait: () => void reportSilent(`Waiting for the store in ${folder}`),
    };
    const inode = inodeOf(folder);
    const db = await withWorkingLocks(folder, () => (opened = new Database(folder, neighbours)));
    // A shrink that has not seen this process must not move its copy into place. If it just has, this is the old file.
    db.enlist();
    rmSync(shrunkFileIn(folder), { force: true });
    if (inode !== undefined && inode !== inodeOf(folder)) {
      await db.close();
      return await openEmbedded({ data, warn, thorough });
    }

    await checkPages(folder, db, { thorough, inUse: processes.anyOther() });
    await raiseFormat(db, folder);
    db.reserve.ensure();
    return backendOn(db, processes, new SocketLiveBus(folder, processes), warn);
  } catch (error) {
    await opened?.close();
    throw storeError(folder, error);
  }
}

/** An older release then refuses the store at once, rather than at the first record that it cannot read. */
async function raiseFormat(db: Database, folder: string): Promise<void> {
  const isCurrent = () => {
    const row = db.get(FORMAT);
    return row && decodeRecord<{ format: number }>(row, `The store in ${folder}`, "format").format === FORMAT_VERSION;
  };
  if (isCurrent()) return;
  try {
    await db.write(() => isCurrent() || db.put(FORMAT, encodeRecord({ format: FORMAT_VERSION })));
  } catch (error) {
    // A full store must still open, to be read and pruned.
    if (!hasCode(error, "STORE_FULL") || !db.has(FORMAT)) throw error;
  }
}

function backendOn(db: Database, processes: Processes, live: SocketLiveBus, warn: (message: string) => void): Backend {
  const commands = new CommandQueue(db, processes, warn);
  return {
    distributed: false,
    leaseMs: 2500,
    pollMs: 2 * POLL_MS,
    clock: systemClock,
    journal: journalIn(db),
    checkpoints: checkpointsIn(db),
    blobs: blobsIn(db),
    commands,
    registers: registersIn(db),
    pins: pinsIn(db),
    receipts: receiptsIn(db, systemClock),
    index: indexIn(db),
    presence: processes,
    bus: new LocalBus(),
    live,
    begin: (record, ticket) => commands.begin(record, ticket),
    sweep: (runs, options) => sweep(db, commands, runs, options),
    wipe: wiperOf(db, warn),
    withReserve: (work) => db.withReserve(work),
    snapshot: async () => snapshotOf(db),
    async close() {
      live.close();
      commands.close();
      await db.close();
      await processes.close();
    },
  };
}
