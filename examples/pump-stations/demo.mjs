// Plays an operator who talks to the agent, and the weather, which takes one station's link down.
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { scriptedModel } from "troupe/testing";
import { REGIONS, startTown } from "./town.mjs";

const { values: flags } = parseArgs({
  options: { model: { type: "string" }, provider: { type: "string" }, pause: { type: "string", default: "4" } },
});
const hasModel = Boolean(flags.model ?? flags.provider);
const standIn = scriptedModel(({ text }) => {
  const [, station, level] = /^Keep (\w+) below (\d+)/.exec(text) ?? [];
  const [, region] = /Drain the (\w+)/.exec(text) ?? [];
  if (station) return { toolCalls: [{ name: "set_level", arguments: { station, level: Number(level) } }] };
  return region ? { toolCalls: [{ name: "drain_region", arguments: { region } }] } : text;
});
console.log(hasModel ? "A model plays the agent." : "A script plays the agent. For a real model, give --model NAME.");

const stop = new AbortController();
const { signal } = stop;
for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => stop.abort(new Error("Interrupted.")));
const stopped = once(signal, "abort");
const town = await startTown(
  hasModel ? { model: flags.model, provider: flags.provider, allowCloud: true } : standIn.settings,
);
const stations = Object.keys(REGIONS);
/** The stations that have had a command. */
const told = new Set();

const say = (who, text) => console.log(`${who.padStart(10)}  ${text}`);
const wait = (ms) => setTimeout(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
const twinOf = (station) => town.cloud.actor("twin", station).state();

async function until(condition) {
  while (!(await condition().catch(() => false))) await wait(100);
}

/** Tells what a board's own history says, which goes on while its link is down. */
async function follow(station) {
  for await (const { type, data, reason } of town.boards[station].node.actor("control", station).events({ signal })) {
    if (type === "machine.transition" && data.from) say(station, reason);
    if (type !== "message.received" || data.type === "reading") continue;
    say(station, data.type === "drain" ? "got the order to drain" : `got the setpoint ${data.level} cm`);
    told.add(station);
  }
}

async function ask(request) {
  say("operator", request);
  say("agent", await (await town.cloud.start(town.dispatch, request)).output());
}

/** Lets the scene play, and shows what the cloud knows. */
async function showTwins() {
  await wait(Number(flags.pause) * 1000);
  const rows = stations.map(async (station) => {
    const { value, context } = await twinOf(station);
    const { level, setpoint, state } = context.reported;
    const well = "█".repeat(Math.min(20, Math.round(level / 10))).padEnd(20, "░");
    const pending = value === "behind" ? `, ${context.wanted.level} cm waits` : "";
    return `  │ ${station.padEnd(8)}${REGIONS[station].padEnd(7)}${well} ${String(level).padStart(3)} cm  ${state.padEnd(8)} setpoint ${setpoint} cm${pending}`;
  });
  console.log(["", "  ┌ The twins in the cloud", ...(await Promise.all(rows)), ""].join("\n"));
}

const hasReported = (station, wanted) =>
  until(async () => (await twinOf(station)).context.reported.setpoint === wanted);

async function play() {
  await Promise.all(stations.map((station) => hasReported(station, 150)));
  await until(async () => (await town.cloud.fleet()).filter(({ online }) => online).length > stations.length);
  console.log(`Five stations are online. Watch them too, with: npx troupe console --nats ${town.url}`);
  for (const station of stations) follow(station).catch((error) => stop.abort(error));
  await showTwins();

  await ask("Keep mill below 100 cm.");
  await hasReported("mill", 100);
  await showTwins();

  await ask("A storm is coming. Drain the hills.");
  await showTwins();

  say("weather", "The link to weir is cut.");
  town.links.weir.cut();
  for (const level of [200, 180, 90]) await ask(`Keep weir below ${level} cm.`);
  await until(async () => (await town.cloud.actor("twin", "weir").status()).status === "waiting");
  await showTwins();

  say("weather", "The link to weir is back.");
  await town.links.weir.mend();
  await hasReported("weir", 90);
  await until(async () => told.has("weir") && (await twinOf("weir")).value === "current");
  await showTwins();
}

try {
  await Promise.race([play(), stopped.then(() => signal.throwIfAborted())]);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  stop.abort();
  await town.stop();
}
