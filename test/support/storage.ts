import { join } from "node:path";
import { open as openLmdb } from "lmdb";
import { connect } from "nats";
import { onTestFinished } from "vitest";

/** Looks into a store from outside, as an operator would. */

export async function rawNats({ nats: servers, namespace }) {
  const connection = await connect({ servers });
  onTestFinished(() => connection.close());
  const stream = (kind) => `TROUPE_${namespace}_${kind}`;
  return { connection, manager: await connection.jetstreamManager(), stream };
}

export async function withLmdb({ data }, use) {
  const db = openLmdb({ path: join(data, "store.mdb"), encoding: "binary", overlappingSync: false });
  try {
    return await use(db);
  } finally {
    await db.close();
  }
}

/** The bytes of everything durable: journals, checkpoints, objects, commands and timers. */
export async function storedBytes(options) {
  if (options.data)
    return withLmdb(options, (db) => [...db.getRange()].reduce((sum, { value }) => sum + value.length, 0));
  const { manager } = await rawNats(options);
  let bytes = 0;
  for await (const { config, state } of manager.streams.list()) {
    if (config.name.includes(options.namespace) && config.storage === "file") bytes += state.bytes;
  }
  return bytes;
}
