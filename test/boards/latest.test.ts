import { executor, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { latch, node, pass } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { eventsOf } from "../support/world.ts";
import { newBoards, outboxOf } from "./support.ts";

const LATEST = { keep: "latest" };
const relay = node("relay", async (_, ctx) => {
  for (let value; (value = await ctx.receive("value")) !== null;) ctx.send(value);
});
const latestTo = (sink, options = {}, source = relay) =>
  workflow("latest", options).start(source).edge(source, sink, LATEST).build();
const droppedIn = async (run) => (await eventsOf(run, "message.dropped")).map(({ data }) => data);

describe.each(BACKENDS)("%s", (backend) => {
  test.each([
    ["with state", { state: () => ({}) }],
    ["with a limit", { concurrency: 1 }],
    ["that is keyed", { key: () => "one" }],
  ])("a busy executor %s finishes its message, and then gets only the latest", async (_, options) => {
    const [begun, free, seen] = [latch(), latch(), []];
    const slow = node("slow", async (value) => void (begun.open(), await free.opened, seen.push(value)), options);
    const graph = latestTo(slow);
    const troupe = await newStore(backend).node(graph);
    const run = await troupe.start(graph);
    await run.signal("value", 1);
    await begun.opened;
    for (const value of [2, 3, 4, null]) await run.signal("value", value);
    await expect.poll(() => droppedIn(run)).toEqual([2, 3]);
    free.open();
    expect([(await run.result()).status, seen]).toEqual(["done", [1, 4]]);
    expect((await eventsOf(run, "message.dropped"))[0].reason).toBe("A newer message took its place.");
  });

  test("such a message never lapses by default, and other edges to the executor lose nothing", async () => {
    const source = node("source", (_, ctx) => [1, 2, 3].forEach((value) => ctx.send(value)));
    const other = pass("other");
    const sink = node("sink", (value, ctx) => `${ctx.from} ${value} ${ctx.expiresAt}`, { state: () => ({}) });
    const graph = workflow("two")
      .start(source)
      .edge(source, sink, LATEST)
      .edge(source, other)
      .edge(other, sink)
      .build();
    const troupe = await newStore(backend).node(graph);
    expect((await (await troupe.start(graph)).result()).outputs.sort()).toEqual([
      ...[1, 2, 3].map((value) => `other ${value} undefined`),
      "source 3 Infinity",
    ]);
  });
});

test("an unknown value of keep is refused", () => {
  expect(() => workflow("w").start(relay).edge(relay, pass("b"), { keep: "last" }).build()).toThrow(
    /keep cannot be "last"/,
  );
});

test("a board that is offline during three changes of its setpoint applies the last one, once", async () => {
  const applied = [];
  const apply = node("apply", ({ level }, ctx) => void applied.push(`${ctx.node.name} ${level}`), {
    place: ({ station }) => ({ node: station }),
  });
  const graph = latestTo(apply, {}, pass("change"));
  const { hub, link } = await newBoards([graph]);
  link.cut();
  const runs = [];
  for (const [station, level, waiting] of [
    ["north", 1, 1],
    ["south", 5, 2],
    ["north", 2, 2],
    ["north", 3, 2],
  ]) {
    const run = await hub.start(graph, { station, level });
    await expect.poll(async () => (await run.status()).status).toBe("waiting");
    await outboxOf(hub).toBe(waiting);
    runs.push(run);
  }
  await Promise.all([runs[0].result(), runs[2].result()]);

  await link.mend();
  for (const run of runs) expect((await run.result()).status).toBe("done");
  expect(applied.sort()).toEqual(["north 3", "south 5"]);
  expect(await Promise.all(runs.map(async (run) => (await droppedIn(run)).length))).toEqual([1, 0, 1, 0]);
});

test.each(["refuse", "drop-oldest"])(
  "readings pass an outbox that is full (%s), in bounded space",
  async (whenFull) => {
    const twin = executor({
      id: "twin",
      key: ({ sensor }) => sensor,
      place: { node: "cloud" },
      state: () => [],
      execute: ({ value }, ctx) => void ctx.state.push(value),
    });
    const graph = latestTo(twin, { home: { node: "north" } });
    const { hub, boards, startBoard, link } = await newBoards([graph], ["north"]);
    await boards.north.close();
    const north = await startBoard("north", [graph], { outbox: { maxMessages: 1, whenFull } });
    link.cut();
    await north.send(twin, { sensor: "level", value: "alarm" });

    const run = await north.start(graph);
    for (let value = 1; value <= 10; value++)
      await Promise.all(["level", "flow"].map((sensor) => run.signal("value", { sensor, value })));
    await run.signal("value", null);
    await expect.poll(async () => (await droppedIn(run)).length).toBe(18);
    await outboxOf(north).toBe(3);
    expect((await run.status()).waiting).toHaveLength(2);

    await link.mend();
    expect((await run.result()).status).toBe("done");
    expect([await hub.actor(twin, "level").state(), await hub.actor(twin, "flow").state()]).toEqual([
      ["alarm", 10],
      [10],
    ]);
  },
);
