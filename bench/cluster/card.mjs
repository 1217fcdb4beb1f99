// What a board's leaf server writes to its card for one reading that goes to a twin, and for one triggered run.
import { ok } from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { executor, interval, open, workflow } from "../../dist/packages/troupe/index.js";
import { freePort } from "../../scripts/nats-server.mjs";
import { startNats } from "../servers/nats.mjs";

/** Long enough that a run would park between two readings. */
const EVERY_MS = 2000;
const HOME = { home: { node: "board" } };

function reading(count) {
  const sense = executor({
    id: "sense",
    state: () => ({ number: 0 }),
    execute: (_, ctx) => ctx.setAlarm(ctx.now()),
    alarm: (ctx) => (ctx.setAlarm(ctx.now() + EVERY_MS), { level: ++ctx.state.number }),
  });
  const twin = executor({
    id: "twin",
    key: () => "board",
    place: { node: "cloud" },
    state: () => ({}),
    execute: (last, ctx) => void (Object.assign(ctx.state, last), count()),
  });
  return workflow("reading", { ...HOME, endless: true })
    .start(sense)
    .edge(sense, twin)
    .build();
}

const triggered = (count) =>
  workflow("triggered", HOME)
    .start(executor({ id: "act", execute: count }))
    .trigger(interval({ everyMs: EVERY_MS }))
    .build();

/** Linux counts whole pages as a process dirties them, and nothing for a folder that is in memory. */
const writtenBy = (pid) => Number(/^write_bytes: (\d+)/m.exec(readFileSync(`/proc/${pid}/io`, "utf8"))[1]);

async function kilobytesFor(make, times) {
  const port = await freePort();
  const hub = await startNats("domain: hub", `leafnodes { listen: "127.0.0.1:${port}" }`);
  const leaf = await startNats(
    "domain: board\nsync_interval: always",
    `leafnodes { remotes: [{ url: "nats://127.0.0.1:${port}" }] }`,
  );
  let seen = 0;
  const graph = make(() => void seen++);
  const nodes = await Promise.all([
    open({ nats: hub.store.url, name: "cloud" }),
    open({ nats: leaf.store.url, name: "board" }),
  ]);
  try {
    for (const node of nodes) await node.host(graph);
    if (graph.triggers.length === 0) await nodes[1].start(graph);
    const writtenAfter = async (count) => {
      while (seen < count) await delay(5);
      await delay(EVERY_MS / 2);
      return [writtenBy(leaf.store.pid), seen];
    };
    const [before, first] = await writtenAfter(3);
    const [after, last] = await writtenAfter(first + times);
    ok(after > before, "The temporary folder is not on a disk. Set TMPDIR to one that is.");
    return (after - before) / (last - first) / 1000;
  } finally {
    await Promise.all(nodes.map((node) => node.close()));
    await Promise.all([hub.stop(), leaf.stop()]);
  }
}

export async function measure({ size }) {
  const [readingKb, triggeredKb] = await Promise.all([reading, triggered].map((make) => kilobytesFor(make, size)));
  return { readingKb, triggeredKb };
}
