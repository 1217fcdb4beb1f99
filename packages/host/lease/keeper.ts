import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { type LongWorkListener, onLongWork } from "#core";
import type { ConnectionOptions } from "#nats";
import { heldUpNotice, type Session } from "#runtime";
import { type KeeperData, now, SINCE, UNTIL } from "./shared.ts";

/** The thread starts before a piece of work of this size, or once smaller ones have blocked for this long. */
const LARGE_SIZE = 2 * 2 ** 20;
const LONG_MS = 100n;
/** The NATS client writes at once, and not in a later tick, when a message brings what it holds to this size. */
const FLUSH_BYTES = 32 * 1024;
const IDLE_THREAD_MS = 60_000;
/** A handler that encodes values in an endless loop must lose its node's lease in the end. */
const LONGEST_MS = 600_000n;

/**
 * Keeps a node's runs and tasks its own while the kernel's work on a large value blocks the event loop. A process
 * that is stopped or killed takes the thread with it, and one that a handler blocks sends no notice.
 */
export class LeaseKeeper implements LongWorkListener {
  readonly #times = new BigInt64Array(new SharedArrayBuffer(2 * BigInt64Array.BYTES_PER_ELEMENT));
  readonly #nats: KeeperData["nats"];
  readonly #stopListening = onLongWork(this);
  /** Until the event loop turns again. */
  #blockedSince: bigint | undefined;
  #thread: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(
    private readonly session: Session,
    servers: string[],
    { namespace, replicas, domain, user, password, token, creds, tls }: ConnectionOptions,
  ) {
    const options = { namespace, replicas, domain, user, password, token, creds, tls };
    this.#nats = { servers, ...(options satisfies Record<keyof ConnectionOptions, unknown>) };
  }

  working(size: number): void {
    if (!this.session.node) return;
    const since = (this.#blockedSince ??= this.#beginBlock());
    Atomics.store(this.#times, UNTIL, since + LONGEST_MS);
    if (size < LARGE_SIZE && now() - since < LONG_MS) return;
    this.#thread ??= this.#startThread();
    clearTimeout(this.#idle);
    this.#idle = undefined;
  }

  /** What follows at once, such as hashing, routing and collecting garbage, gets as long again, and a lease. */
  ended(): void {
    const since = this.#blockedSince;
    if (since === undefined) return;
    const allowed = 2n * (now() - since) + BigInt(this.session.env.backend.leaseMs);
    Atomics.store(this.#times, UNTIL, since + (allowed < LONGEST_MS ? allowed : LONGEST_MS));
  }

  #beginBlock(): bigint {
    const since = now();
    Atomics.store(this.#times, SINCE, since);
    setImmediate(() => {
      if (this.#thread) this.#idle ??= setTimeout(() => void this.#stopThread(), IDLE_THREAD_MS).unref();
      this.#blockedSince = undefined;
      Atomics.store(this.#times, UNTIL, 0n);
    });
    return since;
  }

  #startThread(): Worker {
    const { id, logger, backend } = this.session.env;
    // The handler may have used up most of the lease already, so the first notice cannot wait for the thread.
    for (const { subject, bytes } of [heldUpNotice(id), heldUpNotice(id, FLUSH_BYTES)])
      backend.bus.publish(subject, bytes);

    const thread = new Worker(createRequire(import.meta.url).resolve("#host/lease-thread"), {
      workerData: { nats: this.#nats, notice: heldUpNotice(id), times: this.#times } satisfies KeeperData,
      // Flags such as --input-type or --eval mean something else to a thread.
      execArgv: [],
    });
    thread.on("error", ({ message }) => logger().warn(`A large value may cost this node its lease: ${message}`));
    thread.on("exit", () => this.#thread === thread && (this.#thread = undefined));
    thread.unref();
    return thread;
  }

  async #stopThread(): Promise<void> {
    const thread = this.#thread;
    clearTimeout(this.#idle);
    this.#thread = this.#idle = undefined;
    await thread?.terminate();
  }

  close(): Promise<void> {
    this.#stopListening();
    return this.#stopThread();
  }
}
