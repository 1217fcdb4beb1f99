import { type ActorMessage, ensure, type LaneRecord, type Lanes, type Position } from "#core";
import { decodeParcel, type Parcel } from "./messages.ts";

const REMEMBERED_LANES = 10_000;

/** A message on an edge with `keep: "latest"`. */
export const latestIn = ({ command }: Parcel): ActorMessage | undefined =>
  command.type === "message" && command.latest !== undefined ? command : undefined;

/** Finds the letters that a newer one replaces. They share their lane with all others, which is read only once. */
export class LatestLetters {
  readonly #lanes = new Map<string, { readUntil: Position; byEdge: Map<string, Position[]> }>();
  #outbox: string | undefined;

  constructor(private readonly lanes: Lanes) {}

  /** Those of this edge that still wait in the lane, oldest first. */
  async waiting(lane: string, edge: string): Promise<LaneRecord[]> {
    const { id, records } = await this.lanes.describe();
    if (records === 0 || id !== this.#outbox || this.#lanes.size > REMEMBERED_LANES) this.#lanes.clear();
    this.#outbox = id;
    if (records === 0) return [];

    const known = ensure(this.#lanes, lane, () => ({ readUntil: 0, byEdge: new Map<string, Position[]>() }));
    for (let record; (record = await this.lanes.next(lane, known.readUntil)); known.readUntil = record.position) {
      const latest = latestIn(decodeParcel(record.bytes))?.latest;
      if (latest !== undefined) ensure(known.byEdge, latest, () => []).push(record.position);
    }
    const waiting: LaneRecord[] = [];
    for (const position of known.byEdge.get(edge) ?? []) {
      const record = await this.lanes.next(lane, position - 1);
      if (record?.position === position) waiting.push(record);
    }
    known.byEdge.set(
      edge,
      waiting.map(({ position }) => position),
    );
    return waiting;
  }
}
