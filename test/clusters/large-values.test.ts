/** @module-tag slow */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "nats";
import { expect, onTestFinished, test } from "vitest";
import * as flows from "../fixtures/large-values.mjs";
import { temporaryFolder } from "../support/stores.ts";
import { eventsOf, newWorld } from "../support/world.ts";

const LEASE_MS = 2500;

async function twoNodes() {
  const world = await newWorld("nats", "large-values.mjs");
  await Promise.all([world.startNode(), world.startNode()]);
  return world;
}

async function heldUpNotices(store) {
  const nats = await connect({ servers: store.options.nats });
  onTestFinished(() => nats.close());
  const notices = nats.subscribe(`troupe.${store.options.namespace}.*.bus.held-up`);
  await nats.flush();
  return () => notices.getReceived();
}

test("a step that returns 9,000,000 objects runs once", { tags: "slow" }, async () => {
  const { start, marks } = await twoNodes();
  const run = await start(flows.many, 9_000_000);
  expect(await run.output()).toBe(9_000_000);
  expect(marks()).toEqual(["made"]);
});

test("a node keeps its run, its task and its permit for as long as a value takes to encode", async () => {
  const { start, marks } = await twoNodes();
  const run = await start(flows.slow, { ms: 4 * LEASE_MS });
  await expect.poll(marks).toHaveLength(1);
  const next = await start(flows.slow, { ms: 0 });
  const [done, nextDone] = [await run.result(), await next.result()];
  expect([done.status, nextDone.status, marks().length]).toEqual(["done", "done", 2]);
  expect(await eventsOf(run, "run.claimed")).toHaveLength(1);
  const [[began], [ended]] = [await eventsOf(run, "run.claimed"), (await next.history()).slice(-1)];
  expect(ended.at - began.at).toBeGreaterThanOrEqual(4 * LEASE_MS);
});

test("a node that has no thread yet says at once that it is held up", async () => {
  const { start, startNode, store } = await newWorld("nats", "large-values.mjs");
  const notices = await heldUpNotices(store);
  // Its thread, which is the only one that it starts, never gets as far as connecting.
  const hang =
    "if (!require('worker_threads').isMainThread) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)";
  const preload = join(temporaryFolder(), "hang.cjs");
  writeFileSync(preload, hang);
  await startNode({}, { NODE_OPTIONS: `--require ${preload}` });
  await start(flows.slow, { ms: 3_600_000 });
  await expect.poll(notices).toBe(2);
});

test.each([
  ["killed while it encodes", "slow", "SIGKILL"],
  ["frozen while it encodes", "slow", "SIGSTOP"],
  ["blocked by its handler afterwards", "stuck", undefined],
])("a node that is %s still loses its run", async (_, name, signal) => {
  const { start, startNode, marked, store } = await newWorld("nats", "large-values.mjs");
  const { child } = await startNode();
  const run = await start(flows[name], { ms: 3_600_000, pid: child.pid });
  await marked(`encoding ${child.pid}`);
  await startNode();
  if (signal) {
    // The second node has heard that the first is held up, and must stop believing it.
    await expect.poll(await heldUpNotices(store)).toBeGreaterThan(0);
    child.kill(signal);
  }
  expect((await run.result()).status).toBe("done");
});
