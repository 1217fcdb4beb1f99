import type { Connection } from "./connection.ts";
import { StreamReader } from "./stream-reader.ts";
import { deleteMessage, purge, type Stream } from "./streams.ts";

/** The messages on some subjects before a position, which leaves out whatever is written later. */
export interface Messages {
  stream: Stream;
  subject: string;
  before: number;
}

/** The oldest go first. */
export async function removeBefore(
  connection: Connection,
  stream: Stream,
  subject: string,
  before: number,
  overwrite: boolean,
): Promise<void> {
  if (!overwrite) return purge(connection, stream, subject, before);
  const reader = new StreamReader(connection, stream, false);
  for (let next = await reader.next(subject, 0); next && next.seq < before; next = await reader.next(subject, next.seq))
    await deleteMessage(connection, stream, next.seq, true);
}

export async function removeAll(connection: Connection, all: readonly Messages[], overwrite: boolean): Promise<void> {
  for (const { stream, subject, before } of all) await removeBefore(connection, stream, subject, before, overwrite);
}
