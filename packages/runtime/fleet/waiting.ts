import { fault, type LaneRecord, quote } from "#core";
import type { Domains } from "../domains/domains.ts";
import { decodeParcel } from "../domains/messages.ts";
import { forAll } from "../removal/remains.ts";

/** What waits in the hub's outbox, by the board that it is for. */

const DROPPED_AT_ONCE = 100;

/** A lane's letters have one receiver, so the first tells for all. */
async function boardOf({ border, routes, fleet }: Domains, lane: string): Promise<string | undefined> {
  const first = await border.outbox.next(lane, 0);
  const { domain, place } = first ? decodeParcel(first.bytes) : {};
  if (domain !== undefined || !place) return domain;
  const known = await routes.known(place);
  if (known !== undefined) return known;
  // No node has answered for the place yet.
  const [only, second] = new Set((await fleet.meeting(place)).map((node) => node.domain));
  return second === undefined ? only : undefined;
}

export async function countWaiting(domains: Domains): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  await forAll([...(await domains.border.outbox.counts())], async ([lane, count]) => {
    const board = await boardOf(domains, lane);
    if (board !== undefined) counts.set(board, (counts.get(board) ?? 0) + count);
  });
  return counts;
}

/** Tells those who wait for the letters that they will not arrive. Gives how many there were. */
export async function dropWaiting(domains: Domains, board: string): Promise<number> {
  const lanes = domains.border.outbox;
  const error = fault("UNKNOWN_DOMAIN", `The board ${quote(board)} was retired before this message reached it.`);
  let dropped = 0;
  await forAll(await lanes.list(), async (lane) => {
    if ((await boardOf(domains, lane)) !== board) return;
    const records: LaneRecord[] = [];
    for (let record = await lanes.next(lane, 0); record; record = await lanes.next(lane, record.position)) {
      await domains.outbox.bounce(decodeParcel(record.bytes), { error, dropped: true });
      dropped++;
      if (records.push(record) === DROPPED_AT_ONCE) await lanes.remove(records.splice(0));
    }
    await lanes.remove(records);
  });
  return dropped;
}
