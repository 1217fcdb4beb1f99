import type { LaneRecord, Lanes, Position } from "#core";
import type { Connection } from "./connection.ts";
import { guarded } from "./errors.ts";
import { OBJECT_HEADER, type Objects } from "./objects.ts";
import { StreamReader } from "./stream-reader.ts";
import { deleteMessage, ensureStream, infoOf, lastToken, type Layout, purge } from "./streams.ts";

/** No run has this key. */
const OWNER = "=outbox";

/** The outbox's stream, with a subject for each lane. It is created by the first record. */
export class NatsLanes implements Lanes {
  readonly #reader: StreamReader;
  /** The objects of the oversized records that have been read. */
  readonly #wrapped = new WeakMap<LaneRecord, string>();
  #exists = false;

  constructor(
    private readonly connection: Connection,
    private readonly layout: Layout,
    private readonly objects: Objects,
  ) {
    this.#reader = new StreamReader(connection, layout.outbox, false);
  }

  #subjectOf(lane = "*"): string {
    return `${this.layout.outbox.prefix}.${lane}`;
  }

  #info(subjects?: string) {
    return infoOf(this.connection, this.layout.outbox.name, subjects);
  }

  async add(lane: string, bytes: Uint8Array): Promise<void> {
    if (!this.#exists) await guarded(ensureStream(this.connection, this.layout, "outbox"));
    this.#exists = true;
    const { data, headers } = await this.objects.wrap(OWNER, bytes);
    await guarded(this.connection.publisher.publish(this.#subjectOf(lane), data, headers));
  }

  async next(lane: string | undefined, after: Position): Promise<LaneRecord | undefined> {
    if (!(this.#exists ||= (await this.#info()) !== undefined)) return undefined;
    const message = await this.#reader.next(this.#subjectOf(lane), after);
    if (!message) return undefined;
    const { subject, seq: position } = message;
    const record = { lane: lastToken(subject), position, bytes: await this.objects.unwrap(message) };
    const object = message.headers?.get(OBJECT_HEADER);
    if (object) this.#wrapped.set(record, object);
    return record;
  }

  async remove(records: readonly LaneRecord[]): Promise<void> {
    const last = records.at(-1);
    if (!last) return;
    await purge(this.connection, this.layout.outbox, this.#subjectOf(last.lane), last.position + 1);
    for (const object of records.flatMap((record) => this.#wrapped.get(record) ?? []))
      await this.objects.removeNamed(object);
  }

  async erase(record: LaneRecord): Promise<void> {
    await deleteMessage(this.connection, this.layout.outbox, record.position, true);
    const object = this.#wrapped.get(record);
    if (object) await this.objects.removeNamed(object, true);
  }

  async describe(): ReturnType<Lanes["describe"]> {
    const { created = "", state: { messages = 0, bytes = 0 } = {} } = (await this.#info()) ?? {};
    return { id: `${this.layout.domain ?? ""} ${created}`, records: messages, bytes };
  }

  async list(): Promise<string[]> {
    return [...(await this.counts()).keys()];
  }

  async counts(): Promise<Map<string, number>> {
    const subjects = Object.entries((await this.#info(this.#subjectOf()))?.state.subjects ?? {});
    return new Map(subjects.map(([subject, count]) => [lastToken(subject), count]));
  }
}
