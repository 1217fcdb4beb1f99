import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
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

/** What the server counts for a message besides its subject and data: 34 bytes, and the header of a compare-and-set. */
const PADDING_OVERHEAD = 34 + "NATS/1.0\r\nNats-Expected-Last-Subject-Sequence: 0\r\n\r\n".length;

/** The bytes of everything durable: journals, checkpoints, objects, commands and timers. */
export async function storedBytes(options) {
  if (options.data)
    return withLmdb(options, (db) => [...db.getRange()].reduce((sum, { value }) => sum + value.length, 0));
  const { manager, stream } = await rawNats(options);
  let bytes = 0;
  for await (const { config, state } of manager.streams.list()) {
    if (config.name.includes(options.namespace) && config.storage === "file") bytes += state.bytes;
  }
  // The padding that lets a full store be pruned.
  for (const name of [stream("JOURNAL"), stream("LATEST")]) {
    const { state } = await manager.streams.info(name, { subjects_filter: "troupe.*.*.*.=reserve.*" });
    for (const subject of Object.keys(state.subjects ?? {})) {
      const { data } = await manager.streams.getMessage(name, { last_by_subj: subject });
      bytes -= data.length + subject.length + PADDING_OVERHEAD;
    }
  }
  return bytes;
}

/** Which of these texts are in which files below a folder, as `TEXT in FILE`. */
export function tracesIn(folder, texts) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .flatMap(({ parentPath, name }) => {
      const path = join(parentPath, name);
      const bytes = readIfThere(path);
      return texts.filter((text) => bytes?.includes(text)).map((text) => `${text} in ${relative(folder, path)}`);
    });
}

/** A server may remove a file at any time. A process that closed LMDB's lock file would lose its locks on it. */
function readIfThere(path) {
  try {
    return path.endsWith("-lock") ? undefined : readFileSync(path);
  } catch (error) {
    if (error.code !== "ENOENT") throw error;
  }
}
