// Runs the audit on two nodes of a local NATS server, and kills the one that coordinates it.
import { spawn } from "node:child_process";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { load, open } from "troupe";
import { startNatsServer } from "../../scripts/nats-server.mjs";

const AUDIT = join(import.meta.dirname, "audit.ts");
const CLI = join(import.meta.dirname, "../../dist/packages/cli/main.js");
const folder = process.argv[2] && resolve(process.argv[2]);

const server = await startNatsServer();
const troupe = await open({ nats: server.url }); // A mere client: it hosts nothing.
const startNode = (name) => spawn(process.execPath, [CLI, "node", AUDIT, "--name", name, "--nats", server.url]);
const nodes = new Map(["ada", "bob"].map((name) => [name, startNode(name)]));

const stop = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stop.abort(new Error("Interrupted.")));
for (const [name, node] of nodes) {
  let log = "";
  node.stderr.on("data", (text) => (log += text));
  node.on("close", () => node.killed || stop.abort(new Error(`${name} stopped by itself.\n${log}`)));
}

/** Follows the run to its end, kills its coordinator halfway, and counts the packages that each node finished. */
async function follow(run) {
  const counts = new Map([...nodes.keys()].map((name) => [name, 0]));
  let coordinator;
  let total;
  let done = 0;
  for await (const { type, executor, node, data } of run.events({ signal: stop.signal })) {
    if (type === "run.claimed") {
      coordinator = node;
      console.log(`${node} coordinates the run.`);
    }
    if (type !== "executor.completed") continue;
    if (executor === "find") total = data.length;
    if (executor !== "inspect") continue;
    counts.set(node, counts.get(node) + 1);
    if (++done === Math.ceil(total / 2)) {
      nodes.get(coordinator).kill("SIGKILL");
      console.log(`Killed ${coordinator} after ${done} of ${total} packages.`);
    }
  }
  stop.signal.throwIfAborted();
  return counts;
}

try {
  while ((await troupe.nodes()).length < nodes.size) {
    stop.signal.throwIfAborted();
    await setTimeout(50);
  }
  console.log(`${[...nodes.keys()].join(" and ")} are up on ${server.url}.`);

  const run = await troupe.start(await load(AUDIT), folder);
  const counts = await follow(run);
  const report = await run.output();
  for (const [name, count] of counts) console.log(`${name} inspected ${count} packages.`);
  console.log(`\n${report}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  for (const node of nodes.values()) node.kill("SIGKILL");
  await troupe.close();
  await server.stop();
}
