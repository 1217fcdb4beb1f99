// Fills a store with finished, waiting and half-done runs, reports them, and waits to be killed.
import { writeFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { load, open } from "troupe";
import * as program from "./workflows.mjs";

const { account, alarm, chain, chat, clerk, echo, era, fan, wait } = program;

async function until(holds) {
  while (!(await holds())) await delay(20);
}

// A stack would put the paths of this checkout into the store.
Error.stackTraceLimit = 0;
era.name = "then";
const troupe = await open({ ...JSON.parse(process.argv[2]), name: "writer", ...program.model.settings });
await troupe.host(...program.hosted);

async function settled(id, workflow, input, options) {
  const run = await troupe.start(workflow, input, { id, ...options });
  await run.settled();
  return run;
}

await settled("done", echo, program.VALUES);
await settled("failed", echo, "fail");
await (await settled("cancelled", wait, "signal")).cancel();
await settled("signal", wait, "signal");
const asking = await settled("question", wait, "question");
await (await asking.fork({ id: "fork", at: (await asking.status()).seq })).settled();
await settled("paused", echo, "hello", { breakAt: ["echo"] });
if (program.HAS_FLOWS) {
  writeFileSync("notes.yaml", program.FLOW);
  const notes = await load("notes.yaml");
  await troupe.host(notes);
  await settled("flow", notes, { text: "hello" }, { breakAt: ["second"] });
}
await settled("approval", clerk, "Pay.");
await troupe.call(account, { name: "shop", amount: 5 }, { id: "first-payment" });

await troupe.start(chain, 0, { id: "chain" });
await troupe.start(fan, [1, 2, 3], { id: "fan" });
await troupe.start(chat, "Talk.", { id: "chat" });
await until(() => era.stuck === 3);
const timers = [await troupe.start(wait, "timer", { id: "timer" }), await troupe.start(alarm, {}, { id: "alarm" })];
for (const run of timers) await until(async () => (await run.status()).status === "waiting");
// Only the three that are stuck have not been parked.
await until(async () => (await troupe.nodes())[0].runs === 3);

const runs = {};
for (const { id, status } of await troupe.runs()) {
  runs[id] = { status, events: (await troupe.run(id).history()).map(({ type }) => type).join(" ") };
}
process.send(runs);
