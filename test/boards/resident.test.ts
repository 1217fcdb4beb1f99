import { interval, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { node, pass } from "../support/graphs.ts";
import { cli } from "../support/processes.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { eventsOf } from "../support/world.ts";
import { newBoards, PUMP } from "./support.ts";

/** A control loop that does as it is told. */
function controller(options = {}, label = "") {
  const loop = node("loop", async (_, ctx) => {
    for (;;) {
      const order = await ctx.receive("order");
      if (order === "fail") throw new Error("The pump is stuck.");
      if (order === "end") return "ended";
      ctx.emit("did", await ctx.step("act", ({ key }) => ({ by: ctx.node.name + label, key })));
    }
  });
  return workflow("control", { resident: PUMP, ...options })
    .start(loop)
    .build();
}

const doneBy = (run) => expect.poll(async () => (await eventsOf(run, "custom")).map(({ data }) => data.by));
const restarts = (run) => expect.poll(async () => (await eventsOf(run, "run.restarted")).length);
const quiet = { logLevel: "silent" };

describe.each(BACKENDS)("%s", (backend) => {
  test("a resident run starts by itself, and again after it fails, ends, is cancelled or is erased", async () => {
    const troupe = await newStore(backend).node(controller(), { name: "shed", ...PUMP, ...quiet });
    const run = troupe.run("control@shed");
    for (const [count, stop] of [
      () => run.signal("order", "fail"),
      () => run.signal("order", "end"),
      () => run.cancel(),
    ].entries()) {
      await run.signal("order", "pump");
      await doneBy(run).toHaveLength(count + 1);
      await stop();
      await restarts(run).toBe(count + 1);
    }
    const history = await run.history();
    expect(history.flatMap(({ type }) => (/^run\.(?!claimed)/.test(type) ? type.slice(4) : []))).toEqual([
      "started",
      "failed",
      "restarted",
      "done",
      "restarted",
      "cancelled",
      "restarted",
    ]);
    const pauses = history.flatMap(({ type, at }, index) =>
      type === "run.restarted" ? at - history[index - 1].at : [],
    );
    expect(pauses[2]).toBeGreaterThan(400);
    expect(new Set((await eventsOf(run, "custom")).map(({ data }) => data.key)).size).toBe(3);
    expect(await troupe.runs()).toMatchObject([
      { id: "control@shed", status: expect.stringMatching(/running|waiting/) },
    ]);

    await run.erase();
    await expect
      .poll(() =>
        run.status().then(
          ({ status }) => status,
          () => "absent",
        ),
      )
      .toBe("waiting");
    await restarts(run).toBe(0);
  });

  test("it goes on where it was after its node restarts, stays paused, and moves to a newer version", async () => {
    const store = newStore(backend);
    const settings = { name: "shed", ...PUMP, ...quiet };
    const first = await store.node(controller({ version: 1 }), settings);
    await first.run("control@shed").signal("order", "pump");
    await doneBy(first.run("control@shed")).toEqual(["shed"]);
    await first.run("control@shed").pause();
    await first.close();

    const second = await store.node(controller({ version: 2, migrate() {} }, " 2"), settings);
    const run = second.run("control@shed");
    await run.signal("order", "pump");
    expect((await run.status()).status).toBe("paused");
    await run.resume();
    await doneBy(run).toEqual(["shed", "shed 2"]);
    await restarts(run).toBe(0);
  });

  test(
    "after a rollback, show, the fleet, the log and the metrics say that it is stranded",
    { tags: "slow" },
    async () => {
      const store = newStore(backend);
      const settings = { name: "shed", ...PUMP };
      const newer = await store.node(controller({ version: 2 }), settings);
      await newer.run("control@shed").settled();
      await newer.close();

      const logged = [];
      const logger = (await import("pino")).pino(
        { level: "warn" },
        { write: (line) => logged.push(JSON.parse(line).msg) },
      );
      const older = await store.node(controller({ version: 1 }), { ...settings, logLevel: undefined, logger, http: 0 });
      const why = 'No live node called "shed" has the code of "control" version 2. The node "shed" has version 1.';
      expect((await cli(["show", "control@shed", ...store.flags])).stdout).toContain(`It cannot go on:\n  ${why}`);
      const stranded = () => expect.poll(async () => (await older.fleet())[0].stranded, { timeout: 120_000 });
      await stranded().toMatchObject([{ workflow: "control", version: 2, runs: 1 }]);
      expect(logged).toEqual([`A run cannot go on. ${why}`]);
      expect(await (await fetch(`${older.http.url}/metrics`)).text()).toContain(
        'troupe_runs_stranded{workflow="control",version="2"} 1',
      );

      const run = older.run("control@shed");
      await run.cancel();
      await restarts(run).toBe(1);
      expect(await run.settled()).toMatchObject({ version: 1, status: "waiting" });
      await stranded().toBeUndefined();
    },
  );

  test("status says which runs no live node has the code for", async () => {
    const store = newStore(backend);
    const waits = (id) => node(id, (_, ctx) => ctx.receive("go"));
    const version = (number, options = {}) =>
      workflow("order", { version: number, ...options })
        .start(waits("wait"))
        .build();
    const first = await store.node(version(2), { name: "old" });
    await (await first.start(version(2), null, { id: "r" })).settled();
    await first.close();
    const client = await store.client();
    const stranded = async () => (await client.run("r").status()).stranded;
    expect(await stranded()).toBeUndefined();

    await store.node(version(1), { name: "back", ...quiet });
    expect(await stranded()).toBe('No live node has the code of "order" version 2. The node "back" has version 1.');
    await store.node(version(3, { migrate() {} }), { name: "new" });
    expect(await stranded()).toBeUndefined();
  });
});

test("in one cluster each node drives its own run, and a rollout to one node moves no other", async () => {
  const store = newStore("nats");
  const office = await store.node(controller({ version: 1 }), { name: "office" });
  const a = await store.node(controller({ version: 1 }), { name: "a", ...PUMP });
  await store.node(controller({ version: 1 }), { name: "b", ...PUMP });
  await a.close();
  await office.run("control@a").signal("order", "pump");
  expect((await office.run("control@a").status()).waiting).toMatchObject([{ kind: "node", place: { node: "a" } }]);

  await store.node(controller({ version: 2, migrate() {} }, " 2"), { name: "a", ...PUMP });
  await office.run("control@b").signal("order", "pump");
  await doneBy(office.run("control@a")).toEqual(["a 2"]);
  await doneBy(office.run("control@b")).toEqual(["b"]);
  expect((await office.runs()).map(({ id, version }) => [id, version]).sort()).toEqual([
    ["control@a", 2],
    ["control@b", 1],
  ]);
});

test("on each board it uses that board's own executors, and reaches the hub", async () => {
  const heard = [];
  const read = node("read", (_, ctx) => ctx.node.name, { place: PUMP, state: () => ({}) });
  const report = node("report", (name, ctx) => void heard.push(`${name} to ${ctx.node.name}`), {
    place: { node: "cloud" },
  });
  const rest = node("rest", (_, ctx) => ctx.receive("never"));
  const graph = workflow("station", { resident: PUMP }).start(read).edge(read, report).edge(read, rest).build();
  const { hub, boards } = await newBoards([graph]);
  await expect.poll(() => heard.toSorted()).toEqual(["north to cloud", "south to cloud"]);
  expect([await hub.runs(), await boards.south.runs()]).toMatchObject([[], [{ id: "station@south" }]]);
});

test("a node with no lasting name is refused, and one that runs no triggers keeps no resident run", async () => {
  const store = newStore("embedded");
  await expect(store.node(controller(), PUMP)).rejects.toThrow("Give open() a name.");
  expect(await (await store.node(controller(), { name: "console", triggers: false, ...PUMP })).runs()).toEqual([]);
});

test("resident does not go with a home, a trigger or retainMs", () => {
  const build = (options) => () =>
    workflow("w", { resident: PUMP, ...options })
      .start(pass("a"))
      .build();
  expect(build({ home: { node: "a" } })).toThrow("takes no home");
  expect(build({ retainMs: 1 })).toThrow("takes no retainMs");
  expect(build({ resident: { labels: { role: 1 } } })).toThrow("resident.labels must map names to text");
  expect(() =>
    workflow("w", { resident: {} })
      .start(pass("a"))
      .trigger(interval({ everyMs: 1000 }))
      .build(),
  ).toThrow("takes no trigger");
});
