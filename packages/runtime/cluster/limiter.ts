import { type Cancel, encodeRecord, messageOf } from "#core";
import type { Environment } from "../environment.ts";
import { decodeLedger, type Ledger, removeIfLapsed, type Share } from "./ledgers.ts";
import { listen } from "./listen.ts";
import { subjects } from "./messages.ts";
import type { Peers } from "./peers.ts";

/** `capacity` holders at once or, with `perMs`, that many entries in any such span. */
export interface Limit {
  capacity: number;
  perMs?: number;
}

/** A dead node's permits outlast its lease, so that the next owner has counted the work it adopts before they lapse. */
const LEASES_PER_PERMIT = 2;

/** Embedded, the bus does not say when another process has let go. */
const EMBEDDED_POLL_MS = 10;

/** A handler starts a moment after its grant, so a grant counts for a little longer than the span. */
const spanOf = (perMs: number) => perMs + Math.min(perMs / 50, 50);

/** What falls to `node` when the free permits are dealt, one at a time in turn, to those who want them. */
function deal(shares: Share[], free: number, node: string): number {
  let dealt = 0;
  for (let round = 0, left = free; left > 0; round++) {
    const takers = shares.filter(({ wanted }) => wanted > round).slice(0, left);
    if (!takers.some((share) => share.node === node)) break;
    dealt++;
    left -= takers.length;
  }
  return dealt;
}

/** This node's part in one limit across the cluster. All nodes keep their permits in one register, by compare-and-set. */
export class Limiter {
  /** Granted to this node, and not yet used. */
  spare = 0;
  #inUse = 0;
  readonly #demands = new Map<object, number>();
  #demand = 0;
  /** How many permits this node may pass from one handler to the next, without offering them to others. */
  #fairShare = 0;
  #written = { held: 0, wanted: 0, at: 0 };
  #syncing: Promise<void> | undefined;
  #givingBack = false;
  #dirty = false;
  #failing = false;
  #cancelWait: Cancel | undefined;
  readonly #unsubscribe: Cancel;

  constructor(
    private readonly env: Environment,
    private readonly peers: Peers,
    private readonly name: string,
    private readonly limit: Limit,
    private readonly onGrant: () => void,
  ) {
    const heard = () => void (this.#written.wanted > 0 && this.sync());
    this.#unsubscribe = listen(env.backend.bus, env.logger, subjects.limit(name), heard);
  }

  get unused(): boolean {
    return (
      this.#demands.size + this.#inUse + this.spare + this.#written.held + this.#written.wanted === 0 && !this.#syncing
    );
  }

  /** Whether this node has asked for permits that it has not been given. */
  get isExhausted(): boolean {
    return this.#written.wanted > 0 && this.spare === 0;
  }

  /** Says how many permits `who` could use now, and gives whether there is one. */
  want(who: object, count: number): boolean {
    this.#demand += count - (this.#demands.get(who) ?? 0);
    if (count > 0) this.#demands.set(who, count);
    else if (!this.#demands.delete(who)) return false;
    const hasTooMany = this.#demand < this.spare;
    const wantsMore = this.#demand > this.spare;
    const saidItWantsMore = this.#written.wanted > 0;
    if (hasTooMany || wantsMore !== saidItWantsMore) void this.sync();
    return count > 0 && this.spare > 0;
  }

  /** Takes a permit. Without a spare one it oversteps the limit, for work that is already under way. */
  enter(): void {
    if (this.limit.perMs === undefined) this.#inUse++;
    if (this.spare > 0) this.spare--;
    else void this.sync();
  }

  leave(): void {
    const { clock, leaseMs } = this.env.backend;
    const held = this.#inUse-- + this.spare;
    const isOurs = held <= Math.min(this.#fairShare, this.#written.held) && clock.now() - this.#written.at < leaseMs;
    // A write under way may be giving this very permit back.
    if (!isOurs || this.#demand <= this.spare || this.#givingBack) return void this.sync();
    this.spare++;
    this.onGrant();
  }

  /** Renews what this node holds, and looks for what others have let go without a word. */
  sync(): Promise<void> {
    this.#dirty = true;
    return (this.#syncing ??= this.#syncWhileDirty());
  }

  async #syncWhileDirty(): Promise<void> {
    try {
      while (this.#dirty) {
        await new Promise(setImmediate);
        this.#dirty = false;
        if (!(await this.#settle())) this.#dirty = true;
      }
      this.#failing = false;
    } catch (error) {
      if (!this.#failing) this.env.logger().warn(`Limited work must wait: ${messageOf(error)}`);
      this.#failing = true;
    }
    this.#syncing = undefined;
  }

  /** Gives false if another node changed the register first. */
  async #settle(): Promise<boolean> {
    const { backend, id } = this.env;
    const { capacity, perMs } = this.limit;
    const stored = await backend.registers.read(this.name);
    const ledger = stored ? decodeLedger(stored.bytes) : { shares: [], starts: [] };
    const now = backend.clock.now();

    this.spare = Math.min(this.spare, this.#demand);
    const held = perMs === undefined ? this.#inUse + this.spare : 0;
    const mine: Share = { node: id, held, wanted: this.#demand - this.spare, at: now };
    const lives = ({ node, at, held: holds }: Share) =>
      Math.abs(now - at) < (holds > 0 ? LEASES_PER_PERMIT : 1) * backend.leaseMs ||
      (holds > 0 && this.peers.isHeldUp(node));
    let shares = ledger.shares.filter(lives).map((share) => (share.node === id ? mine : share));
    if (!shares.includes(mine)) shares.push(mine);
    // A grant that lasts far longer than a span was stamped by a clock that was wrong.
    const latest = now + spanOf(perMs ?? 0) + backend.leaseMs;
    const starts = ledger.starts.filter(([until]) => until > now && until <= latest);

    const taken =
      shares.reduce((sum, share) => sum + share.held, 0) + starts.reduce((sum, [, count]) => sum + count, 0);
    const granted = deal(shares, capacity - taken, id);
    if (granted > 0) {
      mine.wanted -= granted;
      shares = [...shares.filter((share) => share !== mine), mine];
      if (perMs === undefined) mine.held += granted;
      else addStarts(starts, now + spanOf(perMs), granted, perMs);
    }

    const rivals = shares.filter((share) => share !== mine && share.held + share.wanted > 0);
    this.#fairShare = Math.floor(capacity / (rivals.length + 1));

    this.#cancelWait?.();
    const [soonest] = starts;
    const unheard = !backend.distributed && shares.some((share) => share !== mine);
    const waitMs = Math.min(soonest ? soonest[0] - now : Infinity, unheard ? EMBEDDED_POLL_MS : Infinity);
    if (mine.wanted > 0 && waitMs < Infinity) this.#cancelWait = backend.clock.after(waitMs, () => void this.sync());

    const before = this.#written;
    const changed = granted > 0 || mine.held !== before.held || mine.wanted > 0 !== before.wanted > 0;
    const stale =
      mine.held + mine.wanted > 0 && (Math.abs(now - before.at) > backend.leaseMs / 3 || mine.wanted !== before.wanted);
    if (!changed && !stale) return true;
    const next: Ledger = { shares: shares.filter((share) => share.held + share.wanted > 0), starts };
    this.#givingBack = mine.held < before.held;
    if (!(await backend.registers.write(this.name, stored?.position ?? 0, encodeRecord(next)))) return false;
    this.#givingBack = false;

    this.#written = mine;
    this.spare += granted;
    if (granted > 0) this.onGrant();
    if (changed && shares.some((share) => share !== mine && share.wanted > 0)) {
      backend.bus.publish(subjects.limit(this.name), encodeRecord({ node: id }));
    }
    return true;
  }

  /** Removes the register unless someone needs it. One that stays is found by a later sweep. */
  async tidy(): Promise<void> {
    await removeIfLapsed(this.env.backend, this.name).catch(() => undefined);
  }

  close(): void {
    this.#unsubscribe();
    this.#cancelWait?.();
  }
}

/** Grants that lie close together share one entry, with the later time, so that a high rate's record stays small. */
function addStarts(starts: Ledger["starts"], until: number, count: number, perMs: number): void {
  const slot = (time: number) => Math.floor(time / (perMs / 100));
  const last = starts.at(-1);
  if (last && slot(last[0]) === slot(until)) starts.splice(-1, 1, [until, last[1] + count]);
  else starts.push([until, count]);
}
