import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as delay } from "node:timers/promises";
import type { MsgHdrs } from "nats";
import { hasCode } from "#core";
import { publishAfter } from "./compare-and-set.ts";
import type { Connection, Writer } from "./connection.ts";
import { guarded, storeError } from "./errors.ts";
import { retryDuringElection } from "./retry.ts";
import { StreamReader } from "./stream-reader.ts";
import { type Layout, purge, type Stream } from "./streams.ts";

const PIECE_BYTES = 64 * 1024;
/** For the records that pruning writes before it has freed anything. */
const SPARE_BYTES = 48 * 1024;
/** The servers of a cluster add up an account's use every 1.5 s, and so let it pass its limit by that much writing. */
const ACCOUNT_OVERSHOOT_BYTES = 16 * 2 ** 20;
/** Pruning also writes a few registers, whose stream may have a limit of its own. */
const REGISTER_BYTES = 8 * 1024;
const MOST_OF_A_LIMIT = 1 / 8;
/** Long enough for all servers to hear that there is room. */
const ROOM_MS = 4000;
const RETRY_MS = 50;
/** After the reserve is released, other writers leave its room alone for this long. */
const HOLD_MS = 500;

/**
 * A full JetStream store takes no write, however small, but it does take a purge. So some padding is kept in the
 * journal's stream, which counts against that stream's limit, the account's and the server's. Work that frees space
 * purges it. Any other write goes ahead only once the padding is back, so waiting work cannot use up its room.
 */
export class Reserve implements Writer {
  readonly #entitled = new AsyncLocalStorage<{ released: boolean }>();
  readonly #notice: string;
  #users = 0;
  /** A server checks its limit before it stores a message, so the padding must outweigh the largest one. */
  #coveredBytes = -1;
  #filling: Promise<void> | undefined;
  #heldUntil = 0;

  constructor(
    private readonly connection: Connection,
    private readonly layout: Layout,
  ) {
    this.#notice = `${layout.busPrefix}.=reserve`;
    connection.nats.subscribe(this.#notice, { callback: (error) => void (error || this.#hold()) });
  }

  publish(subject: string, data: Uint8Array, headers?: MsgHdrs): Promise<number> {
    const send = () => this.connection.publisher.publish(subject, data, headers);
    const use = this.#users > 0 ? this.#entitled.getStore() : undefined;
    if (use) return this.#sendWithRoom(use, send);
    if (!this.#filling && data.length <= this.#coveredBytes) return send().catch(this.#noteFull);
    return this.#cover(data.length).then(send).catch(this.#noteFull);
  }

  async use<T>(work: () => Promise<T>): Promise<T> {
    const use = { released: false };
    this.#users++;
    try {
      return await this.#entitled.run(use, work);
    } finally {
      // While it is enabled, every promise of the process costs more.
      if (--this.#users === 0) this.#entitled.disable();
      // If there is still no room, the next write tries again.
      if (use.released) await this.#cover(0).catch(() => undefined);
    }
  }

  readonly #noteFull = (error: unknown): never => {
    if (isFull(error)) this.#coveredBytes = -1;
    throw error;
  };

  #hold(): void {
    this.#coveredBytes = -1;
    this.#heldUntil = performance.now() + HOLD_MS;
  }

  async #sendWithRoom(use: { released: boolean }, send: () => Promise<number>): Promise<number> {
    const { connection, layout } = this;
    for (let tries = 0; ; tries++) {
      try {
        return await send();
      } catch (error) {
        if (!isFull(error) || tries > ROOM_MS / RETRY_MS) throw error;
      }
      if (tries > 0) await delay(RETRY_MS);
      use.released = true;
      this.#hold();
      connection.nats.publish(this.#notice);
      for (const stream of [layout.journal, layout.latest]) {
        await retryDuringElection(connection, () => purge(connection, stream, pieceSubject(stream, "*")));
      }
    }
  }

  /** Writes that wait for it go on in the order in which they came. */
  #cover(bytes: number): Promise<void> {
    const fill = () => (bytes <= this.#coveredBytes ? undefined : this.#fill(bytes));
    const filling = (this.#filling ?? Promise.resolve()).then(fill).finally(() => {
      if (this.#filling === filling) this.#filling = undefined;
    });
    return (this.#filling = filling);
  }

  async #fill(bytes: number): Promise<void> {
    const { journal, latest, replicas } = this.layout;
    while (performance.now() < this.#heldUntil) await delay(RETRY_MS);
    const held = this.#heldUntil;
    const released = () => held !== this.#heldUntil;
    const wanted = Math.ceil((bytes + SPARE_BYTES) / PIECE_BYTES) * PIECE_BYTES;

    const account = await guarded(this.connection.manager.getAccountInfo());
    const tier = replicas === 1 ? account.tiers?.R1 : account.tiers?.R3;
    const accountLimit = (tier ?? account).limits.max_storage / replicas;
    const overshoot = accountLimit > 0 && replicas > 1 ? ACCOUNT_OVERSHOOT_BYTES : 0;
    await Promise.all([
      this.#pad(journal, least(wanted + overshoot, accountLimit * MOST_OF_A_LIMIT), released),
      this.#pad(latest, REGISTER_BYTES, released),
    ]);
    if (released()) return this.#fill(bytes);
    this.#coveredBytes = wanted - SPARE_BYTES;
  }

  async #pad(stream: Stream, wanted: number, released: () => boolean): Promise<void> {
    const { connection } = this;
    const { config } = await connection.deletions.guard(stream, connection.manager.streams.info(stream.name));
    const total = least(wanted, config.max_bytes * MOST_OF_A_LIMIT);
    const pieceBytes = Math.ceil(least(PIECE_BYTES, total, connection.largestPayload, config.max_msg_size / 2));
    const pieces = Math.max(1, Math.floor(total / pieceBytes));
    // Pieces are written in order, so all are there if the last one is.
    if (await new StreamReader(connection, stream, false).last(pieceSubject(stream, pieces))) return;
    const data = new Uint8Array(pieceBytes);
    for (let piece = 1; piece <= pieces && !released(); piece++) {
      await publishAfter(connection, pieceSubject(stream, piece), 0, { data });
    }
  }
}

/** No reader's filter matches it: a run's journal has only one token after the prefix. */
const pieceSubject = ({ prefix }: Stream, piece: number | "*") => `${prefix}.=reserve.${piece}`;

/** A limit that is not above 0 is none. */
const least = (...limits: number[]) => Math.min(...limits.filter((limit) => limit > 0));

const isFull = (error: unknown) => hasCode(storeError(error), "STORE_FULL");
