// Whether a keyed actor takes longer to restore for having had many messages.
import { equal, ok } from "node:assert/strict";
import { median } from "../statistics.mjs";
import { storedBytes } from "../systems/troupe.mjs";
import { inLanes } from "../work.mjs";
import { startNode, untilIdle } from "./nodes.mjs";
import { programs } from "./programs.mjs";
import { timed } from "./timing.mjs";

const YOUNG_MESSAGES = 100;
const CALLS_IN_FLIGHT = 512;
const RESTORES = 5;

export async function measure({ client, store, size }) {
  const counter = programs.counter();

  /** The actor is left parked, or else the next node would restore it before it is called. */
  async function onNewNode(work) {
    const node = await startNode(store, "node", ["counter"]);
    const result = await work(node);
    await untilIdle(client);
    await node.stop();
    return result;
  }

  async function fill(key, messages) {
    const seen = new Uint8Array(messages + 1);
    const call = async () => {
      const total = await client.call(counter, { key });
      ok(total >= 1 && seen[total]++ === 0, "A message was lost or counted twice.");
    };
    const ms = await onNewNode(() => timed(() => inLanes(messages, CALLS_IN_FLIGHT, call)));
    equal((await client.actor(counter, key).state()).total, messages);
    return ms;
  }

  const fillMs = await fill("old", size);
  const recordBytes = await storedBytes(store);
  await fill("young", YOUNG_MESSAGES);

  const firstCall = (key, expected) => onNewNode((node) => node.ask("timeCall", { key, expected }));
  const [old, young] = [[], []];
  for (let round = 1; round <= RESTORES; round++) {
    old.push(await firstCall("old", size + round));
    young.push(await firstCall("young", YOUNG_MESSAGES + round));
  }
  const [oldMs, youngMs] = [median(old), median(young)];
  return { messagesPerSecond: (size * 1000) / fillMs, recordBytes, youngMs, oldMs, restoreRatio: oldMs / youngMs };
}
