import { setTimeout as delay } from "node:timers/promises";
import { forEach, machine, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { createMachine } from "xstate";
import { latch, line, node, pass } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { eventOf, eventsOf } from "../support/world.ts";

const all = (worker) => line(forEach({ id: "all", worker }));
const items = (count) => Array.from({ length: count }, (_, n) => n);
const nodesOf = async (run, executor) =>
  (await eventsOf(run, "executor.completed")).filter((each) => each.executor === executor).map((each) => each.node);

describe.each(BACKENDS)("limits, %s", (backend) => {
  async function threeNodes(graph) {
    const store = newStore(backend);
    return Promise.all([1, 2, 3].map(() => store.node(graph)));
  }

  test.each([1, 4])("concurrency %i holds across nodes and runs, and is used to the full", async (concurrency) => {
    const full = latch();
    let [active, most] = [0, 0];
    async function work() {
      most = Math.max(most, ++active);
      if (active === concurrency) full.open();
      await full.opened;
      await delay(2);
      active--;
    }
    const limited = node(
      "limited",
      async (_, ctx) => (await ctx.step("one", work), await ctx.sleep(1), ctx.step("two", work)),
      { concurrency },
    );
    const graph = all(limited);
    const runs = await Promise.all(
      (await threeNodes(graph)).flatMap((troupe) => [1, 2].map(() => troupe.start(graph, items(6)))),
    );
    expect(await Promise.all(runs.map(async (run) => (await run.result()).status))).toEqual(Array(6).fill("done"));
    expect(most).toBe(concurrency);
  });

  test("a handler in a wait holds no permit", async () => {
    const graph = all(node("asker", (n, ctx) => ctx.ask(n), { concurrency: 1 }));
    const run = await (await newStore(backend).node(graph)).start(graph, items(3));
    expect((await run.settled()).questions).toHaveLength(3);
  });

  test("rate holds across nodes and runs", async () => {
    const graph = all(node("paced", () => Date.now(), { rate: { count: 5, perMs: 300 } }));
    const troupes = await threeNodes(graph);
    const began = Date.now();
    const runs = await Promise.all(troupes.map((troupe) => troupe.start(graph, items(7))));
    const starts = (await Promise.all(runs.map((run) => run.output()))).flat().sort();
    expect(starts.filter((at, n) => at - began < 300 * Math.floor(n / 5))).toEqual([]);
    expect(starts).toHaveLength(21);
  });

  test.each([
    ["slots", { slots: 3 }, {}],
    ["a limit", {}, { concurrency: 2 }],
  ])("a large run does not starve a small one of %s", async (_, options, limit) => {
    const [smallStarted, order] = [latch(), []];
    // Each job holds its slot through a commit, so both runs move at the pace of the store, however slow that is.
    const job = (name, ctx) => ctx.step("work", async () => (await smallStarted.opened, void order.push(name)));
    const graph = all(node("job", job, limit));
    const troupe = await newStore(backend).node(graph, options);
    const large = await troupe.start(graph, Array(200).fill("large"));
    await eventOf(large, { type: "call.started" });
    const small = await troupe.start(graph, ["small"]);
    await eventOf(small, { type: "run.claimed" });
    smallStarted.open();
    await Promise.all([large.result(), small.result()]);
    expect(order.indexOf("small")).toBeLessThan(60);
  });
});

describe("placement", () => {
  const places = {
    named: { node: "edge" },
    labelled: { labels: { gpu: "yes", zone: "a" } },
    wired: { device: "valve" },
  };
  const traits = [
    { name: "plain", labels: { gpu: "yes" } },
    { name: "edge" },
    { name: "gpu", labels: { gpu: "yes", zone: "a" } },
    { name: "board", devices: ["valve"] },
  ];

  test("by name, labels and device, for edges, calls, machines, child workflows and keyed actors", async () => {
    const [named, labelled, wired] = Object.entries(places).map(([id, place]) => node(id, (n) => n, { place }));
    const child = workflow("child").start(labelled).build();
    const caller = node(
      "caller",
      async (n, ctx) => (await ctx.call(wired, n), await ctx.call(child, n), ctx.call(actor, n)),
    );
    const actor = node("actor", (n) => n, { key: String, place: places.wired });
    const robot = machine({ id: "robot", logic: createMachine({}), place: places.labelled });
    const graph = line(named, caller, robot);
    const store = newStore("nats");
    const [troupe] = await Promise.all(traits.map((each) => store.node([graph, actor], each)));

    const runs = await Promise.all(items(6).map((n) => troupe.start(graph, n)));
    for (const [n, run] of runs.entries()) {
      await run.output();
      const where = await Promise.all(["named", "wired", "labelled", "robot"].map((id) => nodesOf(run, id)));
      expect([...where, await nodesOf(troupe.actor(actor, String(n)), "actor")]).toEqual([
        ["edge"],
        ["board"],
        ["gpu"],
        ["gpu"],
        ["board"],
      ]);
    }
  });

  test("work for an absent node waits visibly, holds up no other, and goes on when the node comes", async () => {
    const [first, placed] = [pass("first"), node("placed", () => "there", { place: places.labelled })];
    const graph = workflow("w")
      .start(first)
      .fanOut(first, [placed, pass("free")])
      .build();
    const store = newStore("nats");
    const run = await (await store.client()).start(graph, "here");
    expect((await run.status()).waiting).toMatchObject([
      { kind: "node", reason: 'It waits for a node that hosts "w".' },
    ]);

    await store.node(graph, traits[0]);
    await eventOf(run, { type: "output", data: "here" });
    const reason = 'It waits for a node with the label gpu=yes and the label zone=a that hosts "w".';
    expect((await run.status()).waiting).toMatchObject([
      { kind: "node", executor: "placed", place: places.labelled, reason },
    ]);
    await store.node(graph, traits[2]);
    expect((await run.result()).outputs).toEqual(["here", "there"]);
  });

  test("a waiting run takes a changed place from the code that claims it", async () => {
    const graph = (name) => line(node("placed", () => "ran", { place: { node: name } }));
    const store = newStore("embedded");
    const before = await store.node(graph("misspelt"), { name: "right" });
    await eventOf(await before.start(graph("misspelt"), 0, { id: "r" }), { type: "run.claimed" });
    await before.close();
    expect(await (await store.node(graph("right"), { name: "right" })).run("r").output()).toBe("ran");
  });
});
