import { type Cancel, executorOfActor, fault, type LaneRecord, messageOf } from "#core";
import { subjects } from "../cluster/messages.ts";
import type { Peers } from "../cluster/peers.ts";
import { BEATS_PER_LEASE, type Environment } from "../environment.ts";
import type { Domains } from "./domains.ts";
import { borderSubjects, decodeParcel, type Found, type Parcel, type Receipt, type Shipment } from "./messages.ts";

const SHIPMENT_PARCELS = 100;
const SHIPMENT_BYTES = 256 * 1024;
const RECEIPT_MS = 3000;
/** A larger shipment gets more time, as if the link carried this many bytes a millisecond. */
const SLOWEST_LINK = 10;

/**
 * Empties the outbox, each lane in order. One node of a domain does it; two that both think so do no harm, since each
 * sends a letter only when those before it are stored.
 */
export class Relay {
  readonly #busy = new Set<string>();
  /** Who took each lane's last shipment. */
  readonly #receivers = new Map<string, Found>();
  readonly #unsubscribe: Cancel;
  #holdsLetters = true;
  #looking = false;
  #lookAgain = false;
  #beats = 0;
  #stopped = false;

  constructor(
    private readonly env: Environment,
    private readonly domains: Domains,
    private readonly peers: Peers,
  ) {
    this.#unsubscribe = env.backend.bus.subscribe(subjects.outbox, () => void this.#look());
  }

  beat(): void {
    // A notice can be lost, and this node may have become the first.
    if (this.#holdsLetters || ++this.#beats % BEATS_PER_LEASE === 0) void this.#look();
  }

  async #look(): Promise<void> {
    if (this.#stopped || !this.peers.isFirst) return;
    this.#lookAgain = this.#looking;
    if (this.#looking) return;
    this.#looking = true;
    // If the store is out of reach, others say so.
    const lanes = await this.domains.border.outbox.list().catch(() => []);
    this.#holdsLetters = lanes.length > 0;
    for (const lane of lanes) if (!this.#busy.has(lane)) void this.#empty(lane);
    this.#looking = false;
    if (this.#lookAgain) await this.#look();
  }

  async #empty(lane: string): Promise<void> {
    this.#busy.add(lane);
    try {
      while (!this.#stopped && (await this.#ship(lane)));
    } catch (error) {
      if (!this.#stopped) this.env.logger().warn(`Letters to another domain must wait: ${messageOf(error)}`);
    }
    this.#busy.delete(lane);
  }

  /** Gives whether the lane has become shorter. */
  async #ship(lane: string): Promise<boolean> {
    const { border, outbox, exchange } = this.domains;
    const first = await border.outbox.next(lane, 0);
    if (!first) return false;
    const parcel = decodeParcel(first.bytes);
    if ((parcel.until ?? Infinity) <= this.env.backend.clock.now()) {
      await outbox.bounce(parcel, {
        error: fault("TIMEOUT", "The call timed out before it could cross to its domain."),
      });
      await border.outbox.remove([first]);
      return true;
    }

    const receiver = this.#receivers.get(lane) ?? (await this.#seek(parcel));
    this.#receivers.delete(lane);
    if (!receiver) return false;
    const { records, size } = await this.#gather(first);
    const { id } = await border.outbox.describe();
    const shipment: Shipment = { outbox: id, parcels: [] };
    for (const { position, bytes } of records)
      shipment.parcels.push([position, border.isHub ? await this.domains.seals.seal(receiver.domain, bytes) : bytes]);
    const subject = borderSubjects.node(receiver);
    const { stored = 0 } = (await exchange.ask<Receipt>(subject, shipment, RECEIPT_MS + size / SLOWEST_LINK)) ?? {};
    if (stored === 0) return false;
    if (this.#receivers.size > 1000) this.#receivers.clear();
    this.#receivers.set(lane, receiver);
    await border.outbox.remove(records.slice(0, stored));
    return true;
  }

  #seek({ run, domain, place, command }: Parcel): Promise<Found | undefined> {
    return this.domains.routes.seek({ place, ...("actor" in command && { executor: executorOfActor(run) }) }, domain);
  }

  async #gather(first: LaneRecord): Promise<{ records: LaneRecord[]; size: number }> {
    const records = [first];
    let size = first.bytes.length;
    // An erased actor forgets which letters it has had, so none may be sent again along with the one that erases it.
    const erases = ({ bytes }: LaneRecord) => decodeParcel(bytes).command.type === "erase";
    if (erases(first)) return { records, size };
    for (let last = first; records.length < SHIPMENT_PARCELS && size < SHIPMENT_BYTES;) {
      const next = await this.domains.border.outbox.next(first.lane, last.position);
      if (!next || erases(next)) break;
      records.push((last = next));
      size += next.bytes.length;
    }
    return { records, size };
  }

  stop(): void {
    this.#stopped = true;
    this.#unsubscribe();
  }
}
