import { millis } from "nats";
import type { Connection } from "./connection.ts";
import type { Stream } from "./streams.ts";

/** Followers wait at least 4 s before they choose another leader, and answer its heartbeat every second. */
const HEARD_WITHIN_MS = 3500;

/**
 * How many messages a subject has, or nothing if the server that answered may be out of date. A leader that is cut off
 * goes on answering reads for some seconds after the others have replaced it, and knows nothing of what they have stored.
 */
export async function countByQuorum(
  { manager, deletions }: Connection,
  stream: Stream,
  subject: string,
): Promise<number | undefined> {
  const asking = manager.streams.info(stream.name, { subjects_filter: subject });
  const { config, state, cluster } = await deletions.guard(stream, asking);
  // The time is also 0 for a follower that has never been heard.
  const heard = (cluster?.replicas ?? []).filter(
    ({ active, current }) => millis(active) < HEARD_WITHIN_MS && (active > 0 || current),
  );
  const isLeading = config.num_replicas === 1 || (cluster?.leader && 1 + heard.length > config.num_replicas / 2);
  return isLeading ? (state.subjects?.[subject] ?? 0) : undefined;
}
