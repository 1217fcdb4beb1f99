import {
  type ActorMessage,
  type Backend,
  encodeRecord,
  fault,
  type Lanes,
  type Logger,
  type Outcome,
  storageKey,
  SUPERSEDED,
  TroupeError,
} from "#core";
import { SerialQueue } from "#io";
import { newCommand } from "../cluster/commands.ts";
import { subjects } from "../cluster/messages.ts";
import { latestIn, LatestLetters } from "./latest-letters.ts";
import { decodeParcel, type Parcel } from "./messages.ts";

export interface OutboxOptions {
  /** Default: 100,000. */
  maxMessages?: number;
  /** Default: 256 MiB. */
  maxBytes?: number;
  /** What a message does to a full outbox: it fails with `OUTBOX_FULL` (the default), or takes the oldest's place. */
  whenFull?: "refuse" | "drop-oldest";
}

export interface OutboxStatus extends Required<OutboxOptions> {
  messages: number;
  bytes: number;
}

/** What this domain has yet to hand to others. Messages to one actor share a lane, and so keep their order. */
export class Outbox {
  readonly #limits: Required<OutboxOptions>;
  readonly #adding = new SerialQueue();
  readonly #latest: LatestLetters;

  constructor(
    private readonly backend: Backend,
    private readonly lanes: Lanes,
    private readonly logger: () => Logger,
    { maxMessages = 100_000, maxBytes = 256 * 2 ** 20, whenFull = "refuse" }: OutboxOptions = {},
  ) {
    this.#limits = { maxMessages, maxBytes, whenFull };
    this.#latest = new LatestLetters(lanes);
  }

  async status(): Promise<OutboxStatus> {
    const { records, bytes } = await this.lanes.describe();
    return { messages: records, bytes, ...this.#limits };
  }

  /** One at a time, so that the bound holds. A reply or an interrupt is always taken: each stands for a message that was. */
  add(parcel: Parcel): Promise<void> {
    const bytes = encodeRecord(parcel);
    const isReply = parcel.command.type === "reply";
    const latest = latestIn(parcel);
    return this.#adding.run(async () => {
      if (latest) return this.#replace(parcel, latest, bytes);
      if (parcel.command.type === "message") await this.#makeRoom(bytes.length);
      await this.lanes.add(storageKey(isReply ? `replies ${parcel.domain}` : parcel.run), bytes);
      this.backend.bus.publish(subjects.outbox, new Uint8Array());
    });
  }

  /** It needs no room, since each edge has only one such message for a receiver. */
  async #replace(parcel: Parcel, { id, latest = "", sentAt = 0 }: ActorMessage, bytes: Uint8Array): Promise<void> {
    const lane = storageKey(parcel.run);
    const records = await this.#latest.waiting(lane, latest);
    const waiting = records.map((record) => ({ record, earlier: decodeParcel(record.bytes) }));
    const dropped = { error: SUPERSEDED, dropped: true } as const;
    // After a crash an old letter is posted again. A time that is yet to come tells only of a clock that was wrong.
    const isNewer = ({ sentAt: at = 0 }: Partial<ActorMessage> = {}) => at > sentAt && at <= this.backend.clock.now();
    if (waiting.some(({ earlier }) => isNewer(latestIn(earlier)))) return void (await this.bounce(parcel, dropped));

    await this.lanes.add(lane, bytes);
    for (const { record, earlier } of waiting) {
      if (latestIn(earlier)?.id !== id) await this.bounce(earlier, dropped);
      await this.lanes.erase(record);
    }
    this.backend.bus.publish(subjects.outbox, new Uint8Array());
  }

  async #makeRoom(size: number): Promise<void> {
    const { maxMessages, maxBytes, whenFull } = this.#limits;
    const bound = `The outbox to other domains is full: it takes ${maxMessages} messages or ${maxBytes} bytes.`;
    for (let after = 0; ;) {
      const { records, bytes } = await this.lanes.describe();
      if (records < maxMessages && bytes + size <= maxBytes) return;
      const mayDrop = whenFull === "drop-oldest" && size <= maxBytes && records > 0;
      const oldest = mayDrop ? await this.lanes.next(undefined, after) : undefined;
      if (!oldest) throw new TroupeError("OUTBOX_FULL", bound);
      after = oldest.position;
      const parcel = decodeParcel(oldest.bytes);
      if (parcel.command.type !== "message" || latestIn(parcel)) continue;
      const error = fault("OUTBOX_FULL", `${bound} This message was its oldest.`);
      if (!(await this.bounce(parcel, { error, dropped: true }))) this.logger().warn({ to: parcel.run }, error.message);
      // Letters that may not be dropped can stand before it in its lane.
      await this.lanes.erase(oldest);
    }
  }

  /** Tells a message's sender that it will not arrive. Gives false if no run waits for it. */
  async bounce({ command }: Parcel, outcome: Outcome): Promise<boolean> {
    if (command.type !== "message" || !command.replyTo) return false;
    const { run, queue, caller } = command.replyTo;
    const reply = newCommand({ type: "reply", id: command.id, from: command.actor, caller, outcome });
    await this.backend.commands.post({ queue, run: storageKey(run), bytes: encodeRecord(reply) });
    return true;
  }
}
