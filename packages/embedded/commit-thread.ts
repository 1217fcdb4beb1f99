import { writeSync } from "node:fs";
import { type MessagePort, Worker } from "node:worker_threads";
import type * as Lmdb from "lmdb";
import { REMOVED } from "./draft.ts";
import { lmdbPath } from "./rows.ts";

/** The places in the memory that the two threads share. `away` is 1 while the main thread cannot take up an offer. */
const SLOT = { phase: 0, offer: 1, away: 2 } as const;
/** `waiting` is for LMDB's write lock, and `holding` has it. */
const PHASE = { idle: 0, waiting: 1, holding: 2 } as const;
/** The thread offers the lock that it holds. The main thread takes it, works out the changes, and answers with them. */
const OFFER = { none: 0, open: 1, taken: 2, answered: 3 } as const;

/** An offer lapses after this long, and after twice as long the next time: the main thread may be waiting for the lock. */
const OFFER_MS = 500;
/** How long an exit waits for a thread that waits for another process's lock. */
const EXIT_TIMEOUT_MS = 5000;

interface Setup {
  library: string;
  options: Lmdb.RootDatabaseOptions & { path: string };
  shared: Int32Array;
  SLOT: typeof SLOT;
  PHASE: typeof PHASE;
  OFFER: typeof OFFER;
  REMOVED: number;
}

type Report = "offered" | "committed" | { message: string; code: unknown };

/** The thread. It is started from its own text, so it can use nothing else of this file. */
function serve(): void {
  const threads = process.getBuiltinModule("node:worker_threads");
  const port = threads.parentPort as MessagePort;
  const { library, options, shared, SLOT, PHASE, OFFER, REMOVED } = threads.workerData as Setup;
  const { open, ABORT } = process.getBuiltinModule("node:module").createRequire(library)(library) as typeof Lmdb;
  let db: Lmdb.RootDatabase<Uint8Array, Uint8Array> | undefined;
  const report = (message: Report) => port.postMessage(message);
  const enter = (phase: number) => (Atomics.store(shared, SLOT.phase, phase), Atomics.notify(shared, SLOT.phase));
  const isAway = () => Atomics.load(shared, SLOT.away) === 1;

  function applyChanges(offerMs: number): unknown {
    enter(PHASE.holding);
    Atomics.store(shared, SLOT.offer, OFFER.open);
    report("offered");
    if (!isAway()) Atomics.wait(shared, SLOT.offer, OFFER.open, offerMs);
    Atomics.compareExchange(shared, SLOT.offer, OFFER.open, OFFER.none);
    while (Atomics.load(shared, SLOT.offer) === OFFER.taken) Atomics.wait(shared, SLOT.offer, OFFER.taken);
    if (Atomics.load(shared, SLOT.offer) === OFFER.none) return ABORT;

    const changes = threads.receiveMessageOnPort(port)?.message as ArrayBuffer;
    const bytes = Buffer.from(changes);
    for (let at = 0; at < bytes.length;) {
      const [keyLength, valueLength] = [bytes.readUInt32LE(at), bytes.readUInt32LE(at + 4)];
      const key = bytes.subarray(at + 8, (at += 8 + keyLength));
      if (valueLength === REMOVED) db?.removeSync(key);
      else db?.putSync(key, bytes.subarray(at, (at += valueLength)));
    }
    return undefined;
  }

  port.on("message", (order: "close" | { offerMs: number }) => {
    if (order === "close") return void Promise.resolve(db?.close()).finally(() => port.close());
    // Either the exiting thread sees this phase and waits, or this thread sees the exit here.
    enter(PHASE.waiting);
    try {
      if (isAway()) return report("offered");
      db ??= open<Uint8Array, Uint8Array>({ ...options, keyEncoding: "binary" });
      if (db.transactionSync(() => applyChanges(order.offerMs)) !== ABORT) report("committed");
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException;
      report({ message, code });
    } finally {
      enter(PHASE.idle);
    }
  });
}

/** The shared memory of each thread that has a commit under way, and the path of its store. */
const busy = new Map<Int32Array, string>();

export const isThreadCommitting = (path: string): boolean => busy.size > 0 && [...busy.values()].includes(path);

function withdrawOffers(): void {
  for (const shared of busy.keys()) {
    Atomics.store(shared, SLOT.away, 1);
    for (const state of [OFFER.open, OFFER.taken]) Atomics.compareExchange(shared, SLOT.offer, state, OFFER.none);
    Atomics.notify(shared, SLOT.offer);
  }
}

/** For work that waits for the write lock on the main thread. No commit thread holds that lock for it meanwhile. */
export function withoutOffers<T>(work: () => T): T {
  withdrawOffers();
  try {
    return work();
  } finally {
    for (const shared of busy.keys()) Atomics.store(shared, SLOT.away, 0);
  }
}

/** Node ends its threads as it exits, and one that is ended inside a transaction never returns. */
function leaveTransactions(code: number): void {
  withdrawOffers();
  for (const shared of busy.keys()) {
    if (Atomics.wait(shared, SLOT.phase, PHASE.waiting, EXIT_TIMEOUT_MS) === "timed-out") return endByForce(code);
    while (Atomics.load(shared, SLOT.phase) === PHASE.holding) Atomics.wait(shared, SLOT.phase, PHASE.holding);
  }
}

/** Nothing but a signal ends a process while one of its threads waits for a lock that a suspended process holds. */
function endByForce(code: number): void {
  try {
    process.off("exit", leaveTransactions).emit("exit", code);
    writeSync(2, "Troupe ends this process by force, since another holds the store's lock. Nothing stored is lost.\n");
  } finally {
    process.kill(process.pid, "SIGKILL");
  }
}

/**
 * Waits for the write lock, and for the disk, off the main thread. The library's own `transaction()` does that too, but
 * its thread waits for the event loop in a way that nothing can interrupt, so `process.exit()` would hang on it.
 */
export class CommitThread {
  readonly #shared = new Int32Array(new SharedArrayBuffer(12));
  readonly #worker: Worker;
  readonly #ended: Promise<void>;
  #hasEnded = false;
  #onReport: (report: Report) => void = () => undefined;

  constructor(private readonly options: Setup["options"]) {
    const workerData: Setup = { library: lmdbPath(), options, shared: this.#shared, SLOT, PHASE, OFFER, REMOVED };
    // The program's own preloaded modules must not load in this thread.
    const env = { ...process.env, NODE_OPTIONS: "" };
    this.#worker = new Worker(`(${serve.toString()})()`, { eval: true, workerData, execArgv: [], env });
    this.#worker.on("message", (report: Report) => this.#onReport(report));
    let message = "Its thread has ended.";
    this.#worker.on("error", (error: Error) => ({ message } = error));
    this.#ended = new Promise((resolve) =>
      this.#worker.once("exit", () => {
        this.#hasEnded = true;
        this.#onReport({ message, code: undefined });
        resolve();
      }),
    );
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** One at a time. `prepare` runs once the lock is held, and gives an encoded draft. */
  async commit(prepare: () => ArrayBuffer): Promise<void> {
    const nextReport = async () => {
      const report = await new Promise<Report>((resolve) => (this.#onReport = resolve));
      if (typeof report === "object") throw Object.assign(new Error(report.message), { code: report.code });
    };
    // It comes first, since another listener may end the process.
    if (busy.size === 0) process.prependListener("exit", leaveTransactions);
    busy.set(this.#shared, this.options.path);
    this.#worker.ref();
    try {
      for (let offerMs = OFFER_MS; ; offerMs *= 2) {
        this.#worker.postMessage({ offerMs });
        await nextReport();
        if (Atomics.compareExchange(this.#shared, SLOT.offer, OFFER.open, OFFER.taken) === OFFER.open) break;
      }
      this.#answer(prepare);
      await nextReport();
    } finally {
      this.#worker.unref();
      busy.delete(this.#shared);
      if (busy.size === 0) process.off("exit", leaveTransactions);
    }
  }

  #answer(prepare: () => ArrayBuffer): void {
    try {
      const changes = prepare();
      this.#worker.postMessage(changes, [changes]);
      Atomics.store(this.#shared, SLOT.offer, OFFER.answered);
    } finally {
      Atomics.compareExchange(this.#shared, SLOT.offer, OFFER.taken, OFFER.none);
      Atomics.notify(this.#shared, SLOT.offer);
    }
  }

  close(): Promise<void> {
    this.#worker.ref();
    this.#worker.postMessage("close");
    return this.#ended;
  }
}
