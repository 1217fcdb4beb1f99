// Measures rows on one back end, each sample on an empty store, and tells the parent process each result.
import { randomBytes, randomUUID } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "nats";
import { executor, open, workflow } from "../../dist/packages/troupe/index.js";
import { cpuMsOf } from "../cpu.mjs";
import { storedBytes } from "../systems/troupe.mjs";
import { range } from "./programs.mjs";
import { judge } from "./report.mjs";
import { rows } from "./rows.mjs";

const { store, names, scale } = JSON.parse(process.argv[2]);

/** A busy machine and the compiler only ever add to a cost. So a row that misses is tried again, and the least counts. */
const MOST_ROUNDS = 3;
/**
 * Some costs begin only at a size, such as checkpoints and the backlog. So a row that misses is measured at this many
 * times both its sizes, where such a step counts for less and a cost that grows with the square for more.
 */
const LARGER = 3;
const RECORD_PART_BYTES = 120_000;
/** It is only there to end a row that hangs, and must not end one that waits for its turn on a busy machine. */
const TIMEOUT_MS = 900_000 * Math.max(scale, 1);

const PARKING_MS = 300;
const LOOK_MS = 50;
const MOST_LOOKS = 40;

const proc = (path) => readFileSync(`/proc/${path}`, "utf8");

/** What the process has read and written, which on NATS is its traffic with the server. */
const movedBytes = () => [...proc("self/io").matchAll(/^[rw]char: (\d+)/gm)].reduce((sum, [, n]) => sum + Number(n), 0);

function meters() {
  const { user, system } = process.cpuUsage();
  const cpuMs = (user + system) / 1000;
  return store.url ? { cpuMs, serverCpuMs: cpuMsOf(store.pid), movedBytes: movedBytes() } : { cpuMs };
}

async function emptyServer(url) {
  const connection = await connect({ servers: url });
  const { streams } = await connection.jetstreamManager();
  for (const name of await streams.names().next()) await streams.delete(name);
  await connection.close();
}

/** Setting up goes on after it has resolved, as runs park and commands are acknowledged. That must not count for the work. */
async function storedAtRest(place) {
  await delay(PARKING_MS);
  let bytes = await storedBytes(place);
  for (let looks = 0, before; bytes !== before && looks < MOST_LOOKS; looks++) {
    await delay(LOOK_MS);
    [before, bytes] = [bytes, await storedBytes(place)];
  }
  return bytes;
}

/** On NATS a namespace keeps a reserve as large as its largest record. That is made now, since no row's work causes it. */
async function fillReserve(troupe) {
  const parts = (_, ctx) => Promise.all(range(8).map(() => ctx.step("part", () => randomBytes(RECORD_PART_BYTES))));
  const graph = workflow("reserve")
    .start(executor({ id: "parts", execute: (...args) => parts(...args).then(() => 0) }))
    .build();
  await troupe.host(graph);
  const run = await troupe.start(graph, 0);
  await run.output();
  await run.erase();
}

async function sample(row, size) {
  const id = randomUUID();
  const place = store.url ? store : { folder: join(store.folder, id) };
  const clients = [];
  async function client(options) {
    const where = store.url ? { nats: store.url, namespace: id } : { data: place.folder };
    return clients[clients.push(await open({ ...where, logLevel: "error", ...options })) - 1];
  }
  const closeAll = () => Promise.all(clients.map((each) => each.close({ graceMs: 0 })));
  try {
    if (store.url) await fillReserve(await client()).then(closeAll);
    const work = await row.prepare({ troupe: await client(), client, size });
    const storedBefore = await storedAtRest(place);
    globalThis.gc();
    const before = meters();
    await work();
    const costs = Object.entries(meters()).map(([name, value]) => [name, value - before[name]]);
    // A run's last checkpoint, which replaces a larger one, may still be on its way.
    await closeAll();
    return { ...Object.fromEntries(costs), storedBytes: Math.max((await storedBytes(place)) - storedBefore, 0) };
  } finally {
    await closeAll();
    if (store.url) await emptyServer(store.url);
    else rmSync(place.folder, { recursive: true, force: true });
  }
}

/** The stored bytes are the latest sample's, since a late write of the setting up can take from them as well as add. */
const least = (best, { storedBytes, ...costs }) => ({
  ...Object.fromEntries(Object.entries(costs).map(([name, cost]) => [name, Math.min(cost, best?.[name] ?? Infinity)])),
  storedBytes,
});

async function measure(row) {
  let size = Math.max(1, Math.round(row.size * scale));
  await sample(row, size);
  for (let [rounds, small, large] = [1]; ; rounds++) {
    if (rounds === 2) [size, small, large] = [LARGER * size];
    small = least(small, await sample(row, size));
    large = least(large, await sample(row, 10 * size));
    const verdict = judge(row, small, large);
    if (verdict.met || rounds === MOST_ROUNDS) return { size, rounds, small, large, ...verdict };
  }
}

for (const name of names) {
  const began = performance.now();
  const late = delay(TIMEOUT_MS).then(() => ({ error: `It took more than ${TIMEOUT_MS / 1000} s.`, isStuck: true }));
  const { isStuck, ...result } = await Promise.race([
    measure(rows[name]).catch(({ stack }) => ({ error: stack })),
    late,
  ]);
  await new Promise((resolve) => process.send({ name, ...result, ms: performance.now() - began }, resolve));
  // Its work goes on, and would count for the next row.
  if (isStuck) break;
}
process.exit();
