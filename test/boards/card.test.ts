import { executor, trigger, workflow } from "troupe";
import { expect, test } from "vitest";
import { line, node } from "../support/graphs.ts";
import { rawNats } from "../support/storage.ts";
import { newBoards } from "./support.ts";

/** Gives a function that tells how many messages each of the board's streams has taken since the last time. */
async function writesOn({ url }) {
  const { manager } = await rawNats({ nats: url, namespace: "default" });
  let before = {};
  return async () => {
    const streams = (await manager.streams.list().next()).filter(({ config }) =>
      /JOURNAL|COMMANDS|TIMERS|OUTBOX/.test(config.name),
    );
    const now = Object.fromEntries(streams.map(({ config, state }) => [config.name.split("_").at(-1), state.last_seq]));
    const added = Object.entries(now).map(([name, last]) => [name, last - (before[name] ?? 0)]);
    before = now;
    return Object.fromEntries(added);
  };
}

test("a reading that goes to a twin, and its reply, pass no queue on the board", async () => {
  const sense = node("sense", async (_, ctx) => {
    for (;;) ctx.send(await ctx.receive("level"));
  });
  const twin = executor({ id: "twin", key: () => "north", place: { node: "cloud" }, execute: (level) => level });
  const graph = workflow("station", { resident: { node: "north" } })
    .start(sense)
    .edge(sense, twin)
    .build();
  const { boards, leaf } = await newBoards([graph], ["north"]);
  const [run, writes] = [boards.north.run("station@north"), await writesOn(leaf)];
  const read = async (level) => {
    await run.signal("level", level);
    await expect.poll(async () => (await run.status()).output).toBe(level);
  };
  await read(0);
  await writes();
  for (const level of [1, 2, 3]) await read(level);
  // Each command is the signal that stands for the sensor.
  expect(await writes()).toMatchObject({ COMMANDS: 3, TIMERS: 0, OUTBOX: 3 });
  expect((await run.history()).filter(({ type }) => type === "run.claimed")).toHaveLength(1);
});

test("a firing takes two records of its trigger's actor, and is counted once", async () => {
  let fire;
  const source = trigger({ id: "button", listen: (ctx) => void (fire ??= ctx.fire) });
  const graph = workflow("press", { home: { node: "north" } })
    .start(node("act", () => "done"))
    .trigger(source)
    .build();
  const { boards } = await newBoards([graph], ["north"]);
  for (const id of ["a", "b", "a"]) await fire(null, { id });
  await expect.poll(() => boards.north.runs({ status: "done" })).toHaveLength(2);
  await expect.poll(() => boards.north.triggers()).toMatchObject([{ fired: 2 }]);
  const history = await boards.north.actor("trigger:press:button", "firings").history();
  const firings = history.slice(history.findIndex(({ data }) => data?.type === "fired"));
  expect(firings.filter(({ type }) => type.startsWith("step."))).toEqual([]);
});

test("a board's consumers are in memory, and its timers and commands outlast a restart of its server", async () => {
  const graph = line(node("nap", async (_, ctx) => [await ctx.receive("go"), await ctx.sleep(1500)][0]));
  const { boards, leaf } = await newBoards([graph], ["north"]);
  const { manager } = await rawNats({ nats: leaf.url, namespace: "default" });
  const consumers = await manager.consumers.list("TROUPE_default__north_TIMERS").next();
  expect(consumers.map(({ config }) => config.mem_storage)).toEqual([true, true, true]);

  const run = await boards.north.start(graph);
  await run.signal("go", "awake");
  await expect.poll(async () => (await manager.streams.info("TROUPE_default__north_TIMERS")).state.last_seq).toBe(1);
  await leaf.kill();
  await leaf.start();
  expect(await run.output()).toBe("awake");
});
