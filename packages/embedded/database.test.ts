import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeRecord, encodeRecord } from "#core";
import { withLmdb } from "../../test/support/storage.ts";
import { temporaryFolder } from "../../test/support/stores.ts";
import { Database } from "./database.ts";

test("a read while the store closes gives the row or is refused, and a write under way still reads", async () => {
  const db = new Database(temporaryFolder(), { present: () => true, onLongWait() {} });
  await db.write(() => db.put(["row", 1], Buffer.from("one")));
  const written = db.write(() => db.has(["row", 1]));
  let closed = false;
  const closing = db.close().then(() => (closed = true));

  const outcomes = new Set();
  const read = () => {
    try {
      outcomes.add(String(db.get(["row", 1])));
    } catch (error) {
      outcomes.add(error.code);
    }
  };
  for (let turn = 0; !closed; turn++) {
    await (turn % 100 === 0 ? nextTurn() : undefined);
    read();
  }
  await closing;
  read();
  expect(await written).toBe(true);
  expect([...outcomes]).toEqual(["one", "CLOSED"]);
});

test("writes that share a commit see each other alike, on the thread and off it", async () => {
  const dbs = [true, false].map(
    (present) => new Database(temporaryFolder(), { present: () => present, onLongWait() {} }),
  );
  const key = fc.tuple(fc.constantFrom("a", "b"), fc.constantFrom("x", "xx"), fc.integer({ min: 0, max: 5 }));
  const actions = {
    put: (db, key, index) => db.put(key, encodeRecord({ index })),
    add: (db, key, index) => db.add(key, Buffer.of(index)),
    remove: (db, key) => db.remove(key),
    get: (db, key) => [db.has(key), db.get(key)],
    rows: (db, [kind, run, from]) => [db.rows([kind]), db.rows([kind, run], { from, limit: 2 })],
    keys: (db, key) => db.keys(key.slice(0, 1), key),
    last: (db, key) => [db.last(key.slice(0, 2)), db.last(key.slice(0, 1), key)],
  };
  const commit = fc.array(fc.tuple(fc.constantFrom(...Object.keys(actions)), key), { maxLength: 40, size: "max" });
  const isAlike = async (steps) => {
    const run = (db) => Promise.all(steps.map(([name, key], index) => db.write(() => actions[name](db, key, index))));
    const [threaded, inline] = await Promise.all(dbs.map(run));
    expect(threaded).toEqual(inline);
  };
  await fc.assert(fc.asyncProperty(commit, isAlike), { seed: 14, numRuns: 60, endOnFailure: true });
  await Promise.all(dbs.map((db) => db.close()));
});

test.each([true, false])(
  "a write that throws stores nothing, and one that only read fails alone: %s",
  async (present) => {
    const db = new Database(temporaryFolder(), { present: () => present, onLongWait() {} });
    const read = () => decodeRecord(Buffer.from("damaged"), "A row", "field");
    const put = (name) => db.put([name], Buffer.of(1));
    const outcomes = async (...changes) =>
      (await Promise.allSettled(changes.map((change) => db.write(change)))).map(({ reason }) => reason?.code);

    expect(await outcomes(read, () => put("kept"))).toEqual(["STORE_CORRUPT", undefined]);
    expect(await outcomes(() => (put("lost"), read()))).toEqual(["STORE_CORRUPT"]);
    expect([db.has(["kept"]), db.has(["lost"])]).toEqual([true, false]);
    await db.close();
  },
);

test("a large record reads the same each time", async () => {
  const db = new Database(temporaryFolder(), { present: () => false, onLongWait() {} });
  const record = Buffer.from(encodeRecord({ text: "x".repeat(2 ** 21) }));
  await db.write(() => db.put(["row", 1], record), record.length);
  const reads = [db.get(["row", 1]), db.last(["row"]).value, db.get(["row", 1]), db.rows(["row"])[0].value];
  expect(reads.map((bytes) => record.equals(bytes))).toEqual([true, true, true, true]);
  await db.close();
});

test(
  "one process can open a store again, and write to it, while its commit thread holds the lock",
  { tags: "slow" },
  async () => {
    const data = temporaryFolder();
    const openWith = (present) => new Database(data, { present: () => present, onLongWait() {} });
    const threaded = openWith(true);
    const count = (db) => db.write(() => db.put(["count"], Buffer.of((db.get(["count"])?.[0] ?? 0) + 1)));
    for (let round = 0; round < 20; round++) {
      const counted = count(threaded);
      await nextTurn();
      if (round === 10) await withLmdb({ data }, () => undefined);
      const inline = openWith(false);
      await Promise.all([counted, count(inline), count(threaded)]);
      await inline.close();
    }
    expect(threaded.refresh().get(["count"])[0]).toBe(60);
    await threaded.close();
  },
);
