import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { decodeRecord, encodeRecord } from "#core";
import { withLmdb } from "../../test/support/storage.ts";
import { temporaryFolder } from "../../test/support/stores.ts";
import { openEmbedded } from "./backend.ts";
import { Database } from "./database.ts";

const PAGE = 4096;
/** `DAMAGE_ROUNDS=50` makes a long run of it. */
const ROUNDS = Number(process.env.DAMAGE_ROUNDS ?? 1);
const RUNS = Array.from({ length: 40 }, (_, index) => `run-${index}`);

const openIn = (data, more = {}) => openEmbedded({ data, warn() {}, ...more });
const fileIn = (data) => join(data, "store.mdb");

function seeded(seed) {
  return (below) => Math.floor(((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32) * below);
}

/** A store with branches, values in pages of their own, and free pages. */
async function filledStore() {
  const data = temporaryFolder();
  const store = await openIn(data);
  for (let after = 0; after < 4; after++) {
    const textOf = (index) => `${index} ${after}`.padEnd(index % 20 === after ? 5000 : index % 7, "x");
    await Promise.all(
      RUNS.map((run, index) => store.journal.append(run, after, encodeRecord({ text: textOf(index) }))),
    );
  }
  await Promise.all(RUNS.map((run) => store.registers.write(run, 0, encodeRecord({ text: run }))));
  await store.journal.trim(RUNS[0], 3);
  await store.close();
  return data;
}

/** All that the store holds, read once before and once after some writes. */
async function contentsOf(data) {
  const store = await openIn(data);
  const found = [];
  const note = (place, bytes) => found.push(`${place} ${bytes && decodeRecord(bytes, "A record", "text").text}`);
  async function readAll() {
    for (const run of RUNS) {
      for await (const { position, bytes } of store.journal.read(run, 0)) note(`${run} ${position}`, bytes);
      note(run, (await store.registers.read(run))?.bytes);
    }
    for await (const { run, bytes } of store.journal.latest()) note(run, bytes);
  }
  try {
    await readAll();
    await Promise.all(RUNS.map((run) => store.journal.append(run, 4, encodeRecord({ text: "more" }))));
    await Promise.all(RUNS.map((run) => store.journal.trim(run, 3)));
    await readAll();
    return found.join("\n");
  } finally {
    await store.close();
  }
}

/** Gives the kinds of outcome that the damaged copies had. */
async function outcomesOf(damagedCopies) {
  const data = await filledStore();
  const sound = readFileSync(fileIn(data));
  const right = await contentsOf(data);
  const outcomes = new Set();
  for (const [what, bytes] of damagedCopies(sound)) {
    writeFileSync(fileIn(data), bytes);
    const outcome = await contentsOf(data).catch((error) => error.code ?? error);
    if (outcome === right || outcome === "STORE_CORRUPT") outcomes.add(outcome === right ? "right" : outcome);
    else outcomes.add(`${what}: ${String(outcome).slice(0, 60)}`);
  }
  return outcomes;
}

function flipped(sound, at, bit) {
  const bytes = Buffer.from(sound);
  bytes[at] ^= 1 << bit;
  return [`bit ${bit} of byte ${at % PAGE} of page ${Math.floor(at / PAGE)}`, bytes];
}

describe("a store gives the right rows or STORE_CORRUPT", { timeout: ROUNDS * 120_000 }, () => {
  const BOTH = new Set(["right", "STORE_CORRUPT"]);

  test.each([
    ["in its two headers", (random) => random(2) * PAGE + random(168)],
    ["in the number of a commit", (random) => random(2) * PAGE + 152],
    ["at the start of a page", (random, size) => random(size / PAGE) * PAGE + random(64)],
    ["at the end of a page", (random, size) => (1 + random(size / PAGE)) * PAGE - 1 - random(200)],
    ["anywhere", (random, size) => random(size)],
  ])("with a flipped bit %s", { tags: "slow" }, async (_, choose) => {
    const random = seeded(14);
    const outcomes = await outcomesOf(function* (sound) {
      for (let count = 0; count < 60 * ROUNDS; count++) yield flipped(sound, choose(random, sound.length), random(8));
    });
    expect(outcomes.add("right")).toEqual(BOTH);
  });

  test("with a flipped bit in any byte of a row's key, or of the lengths before it", async () => {
    const outcomes = await outcomesOf(function* (sound) {
      for (const key of ["journal\0run-9\0", "register\0run-39"])
        for (let at = -1; (at = sound.indexOf(key, at + 1)) >= 0;)
          for (let byte = -8; byte < key.length + 4; byte += key.startsWith("journal") && ROUNDS === 1 ? 6 : 1)
            yield flipped(sound, at + byte, 0);
    });
    expect(outcomes.add("right")).toEqual(BOTH);
  });

  test("when it is cut at any page, or any page is zeroed, wholly or in part", async () => {
    const random = seeded(6);
    const outcomes = await outcomesOf(function* (sound) {
      for (let at = 0; at < sound.length; at += PAGE) {
        const [cut, sector] = [at + random(PAGE), at + 512 * random(8)];
        yield [`cut at ${at}`, sound.subarray(0, at)];
        yield [`cut at ${cut}`, sound.subarray(0, cut)];
        yield [`zeroed from ${cut}`, Buffer.from(sound).fill(0, cut)];
        yield [`page at ${at} zeroed`, Buffer.from(sound).fill(0, at, at + PAGE)];
        yield [`sector at ${sector} zeroed`, Buffer.from(sound).fill(0, sector, sector + 512)];
      }
    });
    expect(outcomes).toEqual(BOTH);
  });
});

test("an emptied store of an earlier release is refused, while an empty file alone starts a new one", async () => {
  const [used, unused] = [temporaryFolder(), temporaryFolder()];
  await withLmdb({ data: used }, (db) => db.put(["format"], Buffer.of(1)));
  for (const data of [used, unused]) writeFileSync(fileIn(data), "");
  await expect(openIn(used)).rejects.toMatchObject({ code: "STORE_CORRUPT" });
  await (await openIn(unused)).close();
});

test("a large store is checked only when something else has changed its file", async () => {
  const data = await filledStore();
  const store = await openIn(data);
  await store.blobs.put("run", "hash", Buffer.alloc(5 * 2 ** 20));
  await store.close();
  const isTrusted = async () => {
    const db = new Database(data, { present: () => false, onLongWait() {} });
    const matches = db.marker.matches();
    return db.close().then(() => matches);
  };
  expect(await isTrusted()).toBe(true);

  const bytes = readFileSync(fileIn(data));
  for (let at = -1; (at = bytes.indexOf("register\0run-39", at + 1)) >= 0;) bytes[at + 14] ^= 2;
  // The file system's clock moves in steps.
  await expect.poll(() => (writeFileSync(fileIn(data), bytes), isTrusted())).toBe(false);
  await expect(openIn(data)).rejects.toMatchObject({ code: "STORE_CORRUPT" });
});

test("a sound store passes the check, whatever was written", { timeout: ROUNDS * 60_000 }, async () => {
  const [data, random] = [temporaryFolder(), seeded(2)];
  const check = async () => (await openIn(data, { thorough: true })).close();
  await check();
  for (let round = 0; round < 6 * ROUNDS; round++) {
    const db = new Database(data, { present: () => round % 2 === 0, onLongWait() {} });
    for (let commit = 0; commit < 10; commit++) {
      await db.write(() => {
        for (let count = random(300); count > 0; count--) {
          const key = ["row", `${random(30)}`.repeat(1 + random(3)), random(100)];
          if (random(3) === 0) db.remove(key);
          else db.put(key, encodeRecord({ text: "x".repeat(random(random(10) === 0 ? 30_000 : 300)) }));
        }
        if (random(4) === 0) for (const key of db.keys(["row", `${random(30)}`], ["row", "~"])) db.remove(key);
      });
      await check();
    }
    await db.close();
  }
  expect(await withLmdb({ data }, (db) => db.getStats().lastTxnId)).toBeGreaterThan(50);
});
