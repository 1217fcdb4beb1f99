import { setTimeout as delay } from "node:timers/promises";
import { headers as newHeaders, type MsgHdrs } from "nats";
import type { Position } from "#core";
import { backoffMs } from "#io";
import type { Connection } from "./connection.ts";
import { apiCodeOf, CONCURRENT_WRITE, storeError, WRONG_LAST_SEQUENCE } from "./errors.ts";
import { ELECTION_TIMEOUT_MS } from "./retry.ts";
import type { Stored } from "./stream-reader.ts";

const EXPECTED_HEADER = "Nats-Expected-Last-Subject-Sequence";
const RETRY = { firstMs: 1, longestMs: 100 };

export interface Payload {
  data: Uint8Array;
  headers?: MsgHdrs;
}

/** Whether a message came right after the one at `position` on its subject. The server keeps the header that says so. */
export const comesRightAfter = ({ headers }: Pick<Stored, "headers">, position: Position): boolean =>
  headers?.get(EXPECTED_HEADER) === String(position);

/**
 * Publishes only if the subject's last message is at `after`. Gives nothing if another writer was first.
 *
 * A cluster turns a write away while another client's is being replicated. That one may yet fail, so the race is not lost
 * until the server says so. It stays undecided only for as long as the stream has no quorum.
 */
export async function publishAfter(
  { publisher }: Connection,
  subject: string,
  after: Position,
  { data, headers = newHeaders() }: Payload,
): Promise<Position | undefined> {
  headers.set(EXPECTED_HEADER, String(after));
  for (let failures = 0, waitedMs = 0; ; failures++) {
    try {
      return await publisher.publish(subject, data, headers);
    } catch (error) {
      if (apiCodeOf(error) === WRONG_LAST_SEQUENCE) return undefined;
      if (apiCodeOf(error) !== CONCURRENT_WRITE || waitedMs > ELECTION_TIMEOUT_MS) throw storeError(error);
    }
    const pauseMs = backoffMs(RETRY, failures);
    await delay(pauseMs);
    waitedMs += pauseMs;
  }
}
