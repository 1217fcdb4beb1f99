// What the hub spends on each board as the fleet grows, on servers from deploy/. Each board sends readings to its twin.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { open } from "../../dist/packages/troupe/index.js";
import { startDeployedCluster } from "../../scripts/nats-deployed.mjs";
import twin from "./twin.mjs";

const READING_MS = 5000;
const TICKS_PER_SECOND = Number(execFileSync("getconf", ["CLK_TCK"]));
const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));

const { values } = parseArgs({
  options: { boards: { type: "string", default: "5,10,25,50" }, seconds: { type: "string", default: "30" } },
});
const sizes = values.boards.split(",").map(Number);
const rounds = Math.round((Number(values.seconds) * 1000) / READING_MS);
if (!sizes.every((size, index) => Number.isInteger(size) && size > (sizes[index - 1] ?? 0)) || !(rounds >= 1)) {
  console.error("--boards takes rising counts with commas between, and --seconds at least 5.");
  process.exit(2);
}

function cpuMsOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return ((Number(fields[11]) + Number(fields[12])) * 1000) / TICKS_PER_SECOND;
}

const sum = (items, pick) => items.reduce((total, item) => total + pick(item), 0);

/** On a busy machine a request can time out, as it would in an election. */
async function patiently(request) {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (error.code !== "STORE_UNAVAILABLE") throw error;
    }
  }
}

// Each server that is started listens for this process's exit.
process.setMaxListeners(0);
const cluster = await startDeployedCluster();
const { user, password, tls } = cluster.access;
const env = { TROUPE_NATS: cluster.urls.join(), TROUPE_USER: user, TROUPE_PASSWORD: password, TROUPE_TLS_CA: tls.ca };
const node = spawn(
  process.execPath,
  [pathOf("../../dist/packages/cli/main.js"), "node", pathOf("twin.mjs"), "--name", "cloud", "--json"],
  { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "inherit"] },
);
const boards = [];

async function counters() {
  const pages = await Promise.all(cluster.servers.map(async ({ monitor }) => (await fetch(`${monitor}/leafz`)).json()));
  const links = pages.flatMap(({ leafs }) => leafs ?? []);
  return {
    at: performance.now(),
    // A link that is made again counts from zero.
    links: links
      .map(({ account, port }) => `${account} ${port}`)
      .sort()
      .join(),
    serversMs: sum(cluster.servers, (server) => cpuMsOf(server.pid())),
    nodeMs: cpuMsOf(node.pid),
    messagesIn: sum(links, (link) => link.in_msgs),
    messagesOut: sum(links, (link) => link.out_msgs),
    bytesIn: sum(links, (link) => link.in_bytes),
    bytesOut: sum(links, (link) => link.out_bytes),
  };
}

/** Resolves once every board has sent this many readings, evenly spread, and the hub has taken them. */
const sendReadings = (count) =>
  Promise.all(
    boards.map(async ({ name, troupe }, index) => {
      const start = performance.now() + (index / boards.length) * READING_MS;
      for (let round = 0; round < count; round++) {
        await delay(start + round * READING_MS - performance.now());
        await patiently(() => troupe.send(twin, { station: name, level: round }));
      }
      while ((await patiently(() => troupe.outbox())).messages > 0) await delay(200);
    }),
  );

async function growTo(size) {
  const names = Array.from({ length: size - boards.length }, (_, index) => `pump-${boards.length + index + 1}`);
  await cluster.enroll(names);
  await cluster.reload();
  for (const name of names) {
    const troupe = await open({ ...(await cluster.startBoard(name)).options, name, logLevel: "error" });
    boards.push({ name, troupe });
    await troupe.host(twin);
  }
}

try {
  await once(node.stdout, "data");
  const hub = await open({ nats: cluster.urls, ...cluster.access, logLevel: "error" });
  const rows = [];
  let last;
  for (const size of sizes) {
    await growTo(size);
    await sendReadings(1);
    while ((await patiently(() => hub.fleet())).filter(({ online }) => online).length <= size) await delay(500);
    const before = await counters();
    await sendReadings(rounds);
    const after = await counters();
    if (after.links !== before.links) throw new Error(`A link dropped with ${size} boards, so the counts are void.`);
    const rate = (name) => ((after[name] - before[name]) * 1000) / (after.at - before.at);
    const each = (name) => Number((rate(name) / size).toFixed(2));
    const cpuMs = rate("serversMs") + rate("nodeMs");
    rows.push({
      boards: size,
      // Well below 1, the machine could not keep up, and the other figures are too low.
      pace: Number(Math.min(1, (rounds * READING_MS) / (after.at - before.at)).toFixed(2)),
      "servers' CPU ms": each("serversMs"),
      "node's CPU ms": each("nodeMs"),
      "CPU ms, each added": last ? Number(((cpuMs - last.cpuMs) / (size - last.size)).toFixed(2)) : null,
      "messages in": each("messagesIn"),
      "messages out": each("messagesOut"),
      "bytes in": Math.round(each("bytesIn")),
      "bytes out": Math.round(each("bytesOut")),
    });
    last = { size, cpuMs };
    console.error(JSON.stringify(rows.at(-1)));
  }
  console.log("The hub's cost for each board and second:");
  console.table(rows);
  await hub.close();
} finally {
  await Promise.all(boards.map(({ troupe }) => troupe.close({ graceMs: 0 })));
  node.kill("SIGKILL");
  await cluster.stop();
}
