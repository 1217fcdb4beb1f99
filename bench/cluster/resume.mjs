// Whether a run takes longer to resume for having taken many steps.
import { equal } from "node:assert/strict";
import { median } from "../statistics.mjs";
import { startNode } from "./nodes.mjs";
import { programs } from "./programs.mjs";
import { until } from "./timing.mjs";

const SHORT_STEPS = 1000;
const KILLS = 5;

export async function measure({ client, store, size, scale }) {
  /** Each node takes the run as far as one step, and is killed in it. */
  async function killedAt(name, step) {
    const node = await startNode(store, "node", []);
    const ms = await node.ask("timeToStep", { name, step });
    await node.kill();
    // The time that it takes to notice a death is `takeover`'s to measure.
    await until(async () => (await client.nodes()).length === 0);
    return ms;
  }

  async function resumeAfter(name, steps) {
    const graph = programs.tally({ name });
    const last = steps + KILLS + 1;
    const run = await client.start(graph, { n: 0, until: last }, { detach: true });
    await killedAt(name, steps);
    const times = [];
    for (let kill = 1; kill <= KILLS; kill++) times.push(await killedAt(name, steps + kill));
    const finisher = await startNode(store, "node", []);
    await finisher.ask("timeToStep", { name, step: last - 1, goOn: true });
    equal(await run.output(), last, "The state has lost a step, or counted one twice.");
    await finisher.stop();
    return median(times);
  }

  const shortMs = await resumeAfter("short", Math.ceil(SHORT_STEPS * scale));
  const longMs = await resumeAfter("long", size);
  return { resumeShortMs: shortMs, longMs, resumeRatio: longMs / shortMs };
}
