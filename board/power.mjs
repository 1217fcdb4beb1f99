// Cuts the board's power again and again. Each cut hits a node on an embedded store and one on a leaf server, each of
// which has a disk of its own, so that one's syncs do not save the other's writes.
import { randomInt } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { makeDataDisk } from "./disks.mjs";
import { Ledger } from "./ledger.mjs";
import { boot } from "./qemu.mjs";

/** One in so many cuts, from the first on, falls while the stores are being made or are recovering from the last. */
const EARLY_EVERY = 4;

/** One boot. Gives its problems, and whether the file that the boot before it did not sync was gone. */
async function live(board, disks, ledgers, { number, isLast }) {
  const stores = Object.fromEntries(Object.entries(ledgers).map(([name, ledger]) => [name, ledger.plan(isLast)]));
  const missing = () =>
    Object.entries(ledgers).flatMap(([name, { missing }]) => missing.map((what) => `${name}: ${what}`));
  const isEarly = !isLast && number % EARLY_EVERY === 1;
  const startedAt = performance.now();
  const { reports, cutPower } = boot(board, { part: "power", plan: { boot: number, isLast, stores }, disks });
  const problems = [];
  let [cut, bootMs, lostUnsynced] = [undefined, 0, false];
  let reportsLeft = isLast ? 0 : randomInt(4);
  // In shares of the time that booting took, so that the cuts fall alike on a slow host and a quick one.
  const cutWithin = (share) => (cut ??= setTimeout(cutPower, Math.random() * share * bootMs));

  for await (const fact of reports) {
    if (fact.type === "booted") [bootMs, lostUnsynced] = [performance.now() - startedAt, fact.lostUnsynced];
    const problem =
      fact.type === "overdue"
        ? `The node did not come back. Missing: ${missing().join(", ")}.`
        : ledgers[fact.store]?.take(fact);
    if (problem) problems.push(`${board.folder}, boot ${number}, ${fact.store ?? "both stores"}: ${problem}`);
    if (problem) cutWithin(0);
    else if (isEarly) cutWithin(1);
    else if (missing().length === 0 && reportsLeft-- === 0) cutWithin(0.02);
  }
  if (!cut) problems.push(`${board.folder}, boot ${number}: the board went off by itself.`);
  clearTimeout(cut);
  return { problems, lostUnsynced };
}

/** Gives the problems that it found. A board stops at its first boot that has any, and the others after their next. */
export async function cutPower(machine, { cuts, boards, stores }, say) {
  const [problems, allLedgers] = [[], []];
  let [begun, done, unsyncedLost] = [0, 0, 0];
  const total = (store, count) => allLedgers.reduce((sum, ledgers) => sum + count(ledgers[store]), 0);
  const totals = () =>
    stores
      .map((store) => {
        const deposits = total(store, ({ deposits }) => deposits);
        return `${store}: ${deposits} deposits, ${total(store, ({ jobs }) => jobs.size)} runs`;
      })
      .join("; ");

  async function cutOneBoard(_, index) {
    const board = { ...machine, folder: join(machine.folder, `board-${index + 1}`) };
    mkdirSync(board.folder);
    const disks = ["embedded", "leaf"].map((name) => makeDataDisk(board.folder, name));
    const ledgers = Object.fromEntries(stores.map((name) => [name, new Ledger()]));
    allLedgers.push(ledgers);
    // The last boot only looks at what the cuts have left.
    for (let [number, isLast] = [1, false]; !isLast && problems.length === 0; number++) {
      isLast = ++begun > cuts;
      const life = await live(board, disks, ledgers, { number, isLast });
      problems.push(...life.problems);
      if (life.lostUnsynced && number > 1) unsyncedLost++;
      if (!isLast) say(`cut ${++done} of ${cuts} (${totals()})`);
    }
  }

  await Promise.all(Array.from({ length: Math.min(boards, cuts) }, cutOneBoard));
  if (problems.length > 0) return problems;
  if (unsyncedLost === 0) return ["No cut lost the file that was not synced, so these cuts prove nothing."];
  say(`ok     ${cuts} cuts lost nothing that was acknowledged. ${unsyncedLost} lost a file that was not synced.`);
  return [];
}
