import { appendFileSync, closeSync, openSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openEmbedded } from "#embedded";
import { Random } from "../../chaos/simulator/random.mjs";
import { readHeaders } from "../../packages/embedded/pages.ts";
import { Scrubber } from "../../packages/embedded/scrubbing.ts";
import { openBackend } from "../support/backends.ts";
import { tracesIn, withLmdb } from "../support/storage.ts";
import { newStore } from "../support/stores.ts";

/** Opening a store this way checks every page and key of it. */
const check = async ({ data }) => (await openEmbedded({ data, warn: () => {}, thorough: true })).close();

const namesIn = ({ data }) => new Set(readFileSync(join(data, "store.mdb"), "latin1").match(/N\d{5}/g));

test.each([1, 2])(
  "after each wipe the file has the names of the rows that are left, and no other (seed %i)",
  async (seed) => {
    const random = new Random(seed);
    const { options } = newStore("embedded");
    const { blobs, wipe } = await openBackend(options);
    const kept = new Map();
    // Long keys make a deep tree, and a name at their start puts it into the branches.
    const hash = "h".repeat(200);
    for (let round = 0, count = 0; round < 4; round++) {
      const writes = [];
      for (let left = round === 0 ? 1500 : 100; left > 0; left--) {
        const name = `N${String((++count * 7919) % 2003).padStart(5, "0")}`;
        kept.set(name, Buffer.from(name.repeat(random.pick([1, 1, 9, 60, 700]))));
        writes.push(blobs.put(name, hash, kept.get(name)));
      }
      await Promise.all(writes);
      const removed = [...kept.keys()].filter(() => random.chance(round === 2 ? 0.01 : 0.3));
      await Promise.all(removed.map((name) => (kept.delete(name), blobs.remove(name, hash))));
      expect(namesIn(options).size).toBeGreaterThan(kept.size);

      await wipe();
      expect([...namesIn(options)].filter((name) => !kept.has(name))).toEqual([]);
      for (const [name, value] of kept) expect(value.equals(await blobs.get(name, hash))).toBe(true);
    }
    await check(options);
  },
);

test("a wipe waits for a reader of the old rows, and does not change what that one sees", async () => {
  const { options } = newStore("embedded");
  const { blobs, wipe, registers } = await openBackend(options);
  await blobs.put("run", "hash", Buffer.from("secret".repeat(5000)));
  await withLmdb(options, async (db) => {
    const transaction = db.useReadTransaction();
    await blobs.remove("run", "hash");
    let isDone = false;
    const wiping = wipe().then(() => (isDone = true));
    for (let count = 0; count < 20; count++) await registers.write(`meanwhile-${count}`, 0, Buffer.from("x"));
    expect(db.get(["blob", "run", "hash"], { transaction }).toString()).toBe("secret".repeat(5000));
    expect(isDone).toBe(false);
    transaction.done();
    await wiping;
  });
  expect(tracesIn(options.data, ["secret"])).toEqual([]);
});

test("a wipe takes what a commit that was cut short has left past the last page", async () => {
  const { options } = newStore("embedded");
  const { wipe } = await openBackend(options);
  appendFileSync(join(options.data, "store.mdb"), "secret".repeat(20_000));
  await wipe();
  expect(tracesIn(options.data, ["secret"])).toEqual([]);
});

test("a wipe is owed from the removal of a journal until it is done, across processes", async () => {
  const { options } = newStore("embedded");
  const first = await openBackend(options);
  await first.journal.remove("run", await first.journal.append("run", 0, Buffer.from("secret".repeat(2000))));
  await first.close();
  expect(tracesIn(options.data, ["secret"])).not.toEqual([]);

  const { wipe } = await openBackend(options);
  await wipe({ ifOwed: true });
  expect(tracesIn(options.data, ["secret"])).toEqual([]);
  const before = readFileSync(join(options.data, "store.mdb"));
  await wipe({ ifOwed: true });
  expect(before.equals(readFileSync(join(options.data, "store.mdb")))).toBe(true);
});

test("a wipe that another overtakes does not put back the keys which that one has blanked", async () => {
  const { options } = newStore("embedded");
  const { blobs, wipe } = await openBackend(options);
  const names = Array.from({ length: 600 }, (_, index) => `N${10_000 + index}`);
  const hash = "h".repeat(200);
  await Promise.all(names.map((name) => blobs.put(name, hash, Buffer.from("x"))));
  await Promise.all(names.map((name, index) => index % 2 === 1 && blobs.remove(name, hash)));
  const file = openSync(join(options.data, "store.mdb"), "r+");
  onTestFinished(() => closeSync(file));
  const slow = new Scrubber(file, readHeaders(file).latest).scrub(0, new Set(), false);
  slow.next();
  // Nothing writes meanwhile, so this one needs no lock.
  Array.from(new Scrubber(file, readHeaders(file).latest).scrub(0, new Set(), true));
  const blanked = readFileSync(join(options.data, "store.mdb"));
  Array.from(slow);
  expect(blanked.equals(readFileSync(join(options.data, "store.mdb")))).toBe(true);
  await wipe();
  await check(options);
});

test("a wipe leaves a file alone that has taken the store's place", async () => {
  const { options } = newStore("embedded");
  const { wipe } = await openBackend(options);
  const path = join(options.data, "store.mdb");
  const other = Buffer.concat([readFileSync(path), Buffer.from("another store's commit")]);
  rmSync(path);
  writeFileSync(path, other);
  await expect(wipe()).rejects.toThrow("has been replaced");
  expect(readFileSync(path).equals(other)).toBe(true);
});

test("a later wipe reads what has changed, and not the store", async () => {
  const { options } = newStore("embedded");
  const { blobs, wipe } = await openBackend(options);
  for (let first = 0; first < 20_000; first += 2000)
    await Promise.all(
      Array.from({ length: 2000 }, (_, n) => blobs.put(`run${100_000 + first + n}`, "hash", Buffer.alloc(600, "x"))),
    );
  await wipe();
  await blobs.remove("run110000", "hash");

  const bytesRead = () => Number(/rchar: (\d+)/.exec(readFileSync("/proc/thread-self/io", "utf8"))[1]);
  const before = bytesRead();
  await wipe();
  expect(bytesRead() - before).toBeLessThan(statSync(join(options.data, "store.mdb")).size / 5);
  expect(tracesIn(options.data, ["run110000"])).toEqual([]);
});
