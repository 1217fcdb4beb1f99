// @module-tag slow
import { join } from "node:path";
import { expect, test } from "vitest";
import { openEmbedded } from "#embedded";
import { Random } from "../../chaos/simulator/random.mjs";
import { ROOT, start } from "../support/processes.ts";
import { tracesIn } from "../support/storage.ts";
import { newStore, temporaryFolder } from "../support/stores.ts";

/** Set these variables for a longer or another trial. */
const ROUNDS = Number(process.env.ERASE_ROUNDS ?? 2);
const SEED = Number(process.env.ERASE_SEED ?? 1);

const ROUND_MS = 300_000;
const FIXTURE = join(ROOT, "test/fixtures/erasing.mjs");
const idsAfter = (word, text) =>
  [...text.matchAll(new RegExp(`^${word} (.*)\n`, "gm"))].flatMap(([, ids]) => ids.split(" "));

/** An erase waits for the backup and for the other erases, which on a busy machine outlasts the usual limit. */
const untilPrinted = ({ output }, pattern) =>
  expect.poll(() => output.stdout + output.stderr, { timeout: ROUND_MS }).toMatch(pattern);

async function expectWhole(troupe, ids) {
  for (const id of ids) expect((await troupe.run(id).output()) === id.repeat(id.split("-").at(-2)), id).toBe(true);
}

test(
  "processes that write, erase, read and back up side by side, and are killed at it, leave every other run whole",
  { timeout: ROUNDS * ROUND_MS },
  async () => {
    const random = new Random(SEED);
    const [store, backup] = [newStore("embedded"), join(temporaryFolder(), "backup")];
    const { data } = store.options;
    const [kept, erased] = [[], []];
    const begin = (role, name) => start(process.execPath, [FIXTURE, data, role, name, `${SEED + erased.length}`]);
    async function kill(child) {
      const { stdout, stderr } = await child.kill();
      expect(stderr).toBe("");
      kept.push(...idsAfter("kept", stdout));
      erased.push(...idsAfter("erased", stdout));
    }

    let backedUp;
    for (let round = 0; round < ROUNDS; round++) {
      backedUp = [...kept];
      const writers = ["a", "b", "c"].map((name) => begin("write", `${name}${round}`));
      const [reader, backer] = [begin("read", ""), begin("backUp", backup)];
      await untilPrinted(backer, /backed up/);
      // Each dies just after it has begun an erase, and the others go on with its locks and its snapshots left behind.
      for (const child of [writers[0], backer, writers[1], reader, writers[2]]) {
        const witness = writers.includes(child) ? child : writers[2];
        const done = idsAfter("kept", witness.output.stdout).length / 4;
        await untilPrinted(witness, new RegExp(`(kept [^]*?){${done + random.pick([1, 2, 3])}}`));
        await new Promise((resolve) => setTimeout(resolve, random.pick([0, 5, 10, 20, 40, 80])));
        await kill(child);
      }
      // Opening a store this way checks every page and key of it.
      await (await openEmbedded({ data, warn: () => {}, thorough: true })).close();
      expect(tracesIn(data, erased)).toEqual([]);
    }

    expect(erased.length).toBeGreaterThanOrEqual(8 * ROUNDS);
    await expectWhole(await store.client(), kept);
    const restored = await newStore("embedded").client();
    await restored.restore(backup);
    await expectWhole(restored, backedUp);
    if (process.env.ERASE_ROUNDS)
      console.log(`${kept.length} runs are whole, and ${erased.length} have left no trace.`);
  },
);
