// Runs the greenhouse on simulated devices, between a real hub and leaf whose link is cut every few readings.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { load, open } from "troupe";
import { scriptedModel } from "troupe/testing";
import { startHubAndLeaf } from "../../scripts/nats-leaf.mjs";

const GREENHOUSE = join(import.meta.dirname, "greenhouse.ts");
const CLI = join(import.meta.dirname, "../../dist/packages/cli/main.js");
const READINGS_A_PHASE = 6;

const { values: flags } = parseArgs({
  options: { model: { type: "string" }, provider: { type: "string" }, readings: { type: "string", default: "24" } },
});
const hasModel = Boolean(flags.model ?? flags.provider);
const standIn = scriptedModel(({ text }) => ({ json: { water: Number(/\d+/.exec(text)) > 1700 } }));
const models = hasModel ? { model: flags.model, provider: flags.provider, allowCloud: true } : standIn.settings;
console.log(hasModel ? "A model plays the agent." : "A script plays the agent. For a real model, give --model NAME.");

const { hub, leaf, link, stop: stopServers } = await startHubAndLeaf();
const cloud = await open({ nats: hub.url, name: "cloud", labels: { site: "cloud" }, logLevel: "error", ...models });
await cloud.host(await load(GREENHOUSE));
const visitor = await open({ nats: leaf.url, logLevel: "error" }); // A mere client, in the shed.

const labels = ["--label", `everyMs=${hasModel ? 8000 : 1000}`, "--label", `patienceMs=${hasModel ? 6000 : 700}`];
const devices = ["--devices", join(import.meta.dirname, "devices.json"), "--simulate"];
const node = ["--name", "shed", "--nats", leaf.url, ...devices];
const shed = spawn(process.execPath, [CLI, "node", GREENHOUSE, ...labels, ...node]);
const shedClosed = once(shed, "close");

const stop = new AbortController();
const { signal } = stop;
for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => stop.abort(new Error("Interrupted.")));
let log = "";
shed.stderr.on("data", (text) => (log = (log + text).slice(-4000)));
shed.on("close", () => stop.abort(new Error(`The shed's node stopped.\n${log}`)));

async function until(condition) {
  while (!(await condition().catch(() => false)))
    await setTimeout(100, undefined, { signal }).catch(() => signal.throwIfAborted());
}

const logbook = async () => (await cloud.actor("logbook", "greenhouse").state()).readings;

/** Plays the soil, which dries unless it is watered, and the weather, which takes the link down. */
async function follow() {
  let [soil, linked] = [1500, true];
  await until(() => visitor.setDevice("adc:0", soil));
  await until(() => visitor.run("greenhouse@shed").status());
  console.log(`Watch it too, with: npx troupe devices watch --nats ${leaf.url}\n`);

  for await (const { name, data } of visitor.run("greenhouse@shed").events({ signal })) {
    if (name !== "decided") continue;
    const { number, millivolts, water, by } = data;
    console.log(`#${number}\t${millivolts} mV\tvalve ${water ? "open  " : "closed"}\tby the ${by}`);
    if (number >= Number(flags.readings)) return number;
    await visitor.setDevice("adc:0", (soil += water ? -250 : 150));
    if (linked === (Math.floor(number / READINGS_A_PHASE) % 2 === 0)) continue;
    linked = !linked;
    console.log(linked ? "The link is back." : "The link is cut.");
    if (linked) link.mend().catch((error) => stop.abort(error));
    else link.cut();
  }
  signal.throwIfAborted();
}

try {
  const count = await follow();
  await link.mend();
  await until(async () => (await logbook()).length >= count);
  const numbers = (await logbook()).slice(0, count).map(({ number }) => number);
  console.log(`\nThe hub's logbook has the readings ${numbers.join(" ")}.`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  shed.kill("SIGKILL");
  await Promise.all([shedClosed, cloud.close({ graceMs: 0 }), visitor.close()]);
  await stopServers();
}
