// The same waiting work on one node and on four.
import { deepEqual, equal, ok } from "node:assert/strict";
import { inLanes, range, sum } from "../work.mjs";
import { startNode } from "./nodes.mjs";
import { programs } from "./programs.mjs";
import { timed } from "./timing.mjs";

const SLOTS = 16;
const RUNS_IN_FLIGHT = 256;

export async function measure({ client, store, size }) {
  const [fetchAll, fetchOne] = [programs.fetchAll(), programs.fetchOne()];
  const output = async (graph, input) => (await client.start(graph, input)).output();
  const fan = async (items) => deepEqual(await output(fetchAll, range(0, items)), range(1, items));
  const runs = (count) => inLanes(count, RUNS_IN_FLIGHT, async (n) => equal(await output(fetchOne, n), n + 1));

  const nodes = [];
  const askAll = (request) => Promise.all(nodes.map((node) => node.ask(request)));
  const join = async (n) => nodes.push(await startNode(store, `node-${n}`, ["fetchAll", "fetchOne"], { slots: SLOTS }));

  async function time(pass) {
    // Each node warms up on as many steps, however many nodes there are.
    await pass(Math.ceil(size / 8) * nodes.length);
    const before = sum(await askAll("steps"));
    const ms = await timed(() => pass(size));
    equal(sum(await askAll("steps")) - before, size, "Steps were skipped or repeated.");
    ok(Math.max(...(await askAll("mostInFlight"))) <= SLOTS, "A node ran more steps at once than it has slots.");
    return ms;
  }

  await join(1);
  const [fanOneMs, runsOneMs] = [await time(fan), await time(runs)];
  await Promise.all([2, 3, 4].map(join));
  const [fanFourMs, runsFourMs] = [await time(fan), await time(runs)];
  const [fanSpeedUp, runsSpeedUp] = [fanOneMs / fanFourMs, runsOneMs / runsFourMs];
  return { fanOneMs, fanFourMs, fanSpeedUp, runsOneMs, runsFourMs, runsSpeedUp };
}
