import { readFileSync } from "node:fs";
import { join } from "node:path";
import { forEach, interval, workflow } from "troupe";
import { expect, test } from "vitest";
import readings from "../fixtures/readings.mjs";
import { node, pass } from "../support/graphs.ts";
import { cli, ROOT, startCli } from "../support/processes.ts";
import { temporaryFolder } from "../support/stores.ts";
import { eventOf, eventsOf } from "../support/world.ts";
import { HOME, IN_CLOUD, newDomains, upTo } from "./support.ts";

const spread = (options?) => node("spread", (items, ctx) => items.forEach((item) => ctx.send(item, options)));

function toCloud(name, sink, options?) {
  const source = spread(options);
  return workflow(name, HOME).start(source).edge(source, sink).build();
}

const waiting = (troupe) => expect.poll(async () => (await troupe.outbox()).messages);

test(
  "numbered messages from a leaf reach the hub once and in order, through cuts, stalls and a SIGKILL",
  { tags: "slow" },
  async () => {
    const { leaf, link, at, cloud } = await newDomains();
    const outside = temporaryFolder();
    const startEdge = async () => {
      const edge = startCli(["node", `${ROOT}test/fixtures/readings.mjs`, "--name", "edge", "--nats", leaf.url]);
      await edge.printed("is ready");
      return edge;
    };
    await cloud([readings]);
    let edge = await startEdge();
    const client = await at(leaf, "client");
    const run = await client.start(readings, 1, { params: { outside, count: 300 } });
    const read = async () => (await eventsOf(run, "sleep.ended")).length;

    for (const fault of ["cut", "stall", "kill", "cut"]) {
      link[fault === "stall" ? "stall" : "cut"]();
      await expect.poll(read).toBeGreaterThanOrEqual(Math.min((await read()) + 15, 300));
      if (fault === "kill") edge = await edge.kill().then(startEdge);
      await link.mend();
    }
    expect((await run.result()).status).toBe("done");
    expect(readFileSync(join(outside, "marks"), "utf8").trim().split("\n").map(Number)).toEqual(upTo(300));
    await waiting(client).toBe(0);
  },
);

test.each(["hub", ""])(
  "a run that starts with the link down keeps its journal at home (hub domain %j)",
  async (hubDomain) => {
    const { link, edge, cloud } = await newDomains({ hubDomain });
    const total = node("total", (n, ctx) => (ctx.state.seen.push(n), [...ctx.state.seen]), {
      ...IN_CLOUD,
      state: () => ({ seen: [] }),
    });
    const graph = toCloud("totals", total);
    link.cut();
    const [home, hub] = [await edge([graph]), await cloud([graph])];
    const run = await home.start(graph, upTo(30));
    await waiting(home).toBe(30);
    await link.mend();

    const { outputs } = await run.result();
    expect(outputs.toSorted((a, b) => a.length - b.length)).toEqual(upTo(30).map(upTo));
    expect(await hub.runs()).toEqual([]);
    expect(await run.replay(graph)).toMatchObject({ ok: true });
  },
);

test(
  "a keyed actor in the cloud gets messages from runs and from outside, large ones too",
  { tags: "slow" },
  async () => {
    const { link, edge, cloud } = await newDomains();
    const log = node("log", (item, ctx) => ctx.state.push(item.length ?? item), {
      ...IN_CLOUD,
      key: () => "main",
      state: () => [],
    });
    const graph = toCloud("logging", log);
    const [home, hub] = [await edge([graph]), await cloud([graph])];
    link.cut();
    const run = await home.start(graph, upTo(40));
    await waiting(home).toBe(40);
    await home.send(log, "x".repeat(3_000_000));
    await home.send(log, 42);
    await link.mend();

    await run.output();
    await waiting(home).toBe(0);
    expect(await home.call(log, 43)).toBe(43);
    expect(await hub.actor(log, "main").state()).toEqual([...upTo(40), 3_000_000, 42, 43]);
  },
);

test("a call to the cloud times out onto an error edge, and is not made later", async () => {
  const { link, edge, cloud } = await newDomains();
  const asked = [];
  const advise = node("advise", (n) => (asked.push(n), `cloud ${n}`), IN_CLOUD);
  const ask = node("ask", (n, ctx) => ctx.call(advise, n, { timeoutMs: n === "offline" ? 200 : 30_000 }));
  const rule = node("rule", ({ error, message }) => `${error.code} ${message}`);
  const called = workflow("called", HOME).start(ask).edge(ask, rule, { on: "error" }).build();
  const limited = node("limited", (n) => asked.push(n), { ...IN_CLOUD, timeoutMs: 200 });
  const direct = workflow("direct", HOME).start(limited).edge(limited, rule, { on: "error" }).build();
  const home = await edge([called, direct]);
  await cloud([called, direct]);

  expect(await (await home.start(called, "first")).output()).toBe("cloud first");
  link.cut();
  for (const graph of [called, direct])
    expect(await (await home.start(graph, "offline")).output()).toBe("TIMEOUT offline");
  await link.mend();
  await waiting(home).toBe(0);
  expect(await (await home.start(called, "last")).output()).toBe("cloud last");
  expect(asked).toEqual(["first", "last"]);
});

test("errors, usage, params and retries come from the far side", async () => {
  const { edge, cloud } = await newDomains();
  const work = node(
    "work",
    (n, ctx) => {
      if (ctx.attempt === 1 || n === 0) throw new Error("not yet");
      ctx.charge({ tokens: n });
      return n * ctx.params.factor;
    },
    { ...IN_CLOUD, retry: { attempts: 2 } },
  );
  const graph = workflow("each", HOME)
    .start(forEach({ id: "all", worker: work }))
    .build();
  const home = await edge([graph]);
  await cloud([graph]);

  const params = { factor: 10 };
  expect(await (await home.start(graph, [1, 2, 3], { params })).result()).toMatchObject({
    output: [10, 20, 30],
    usage: { tokens: 6 },
  });
  expect((await (await home.start(graph, [0], { params })).result()).error.message).toBe("not yet");
});

test(
  "an order from the cloud that outlives its time in an outage is dropped with an event",
  { tags: "slow" },
  async () => {
    const { link, edge, cloud } = await newDomains();
    const orders = [];
    const valve = node("valve", (order, ctx) => void orders.push([order, ctx.sentAt]), { place: { device: "valve" } });
    const order = node("order", ({ text, expiresMs }, ctx) => ctx.send(text, { expiresMs }));
    const graph = workflow("orders").start(order).edge(order, valve).build();
    await edge([graph], { devices: ["valve"] });
    const hub = await cloud([graph]);
    await (await hub.start(graph, { text: "first" })).output();

    link.cut();
    const stale = await hub.start(graph, { text: "stale", expiresMs: 4000 });
    await waiting(hub).toBe(1);
    const lasting = await hub.start(graph, { text: "lasting" });
    await waiting(hub).toBe(2);
    const cutUntil = Date.now() + 4000;
    await expect.poll(() => Date.now()).toBeGreaterThan(cutUntil);
    await link.mend();

    await lasting.output();
    expect((await stale.result()).status).toBe("done");
    expect(await eventOf(stale, { type: "message.dropped" })).toMatchObject({ executor: "valve", data: "stale" });
    expect(orders.map(([text]) => text)).toEqual(["first", "lasting"]);
    expect(orders[1][1]).toBeLessThanOrEqual(cutUntil - 4000);
  },
);

test.each([
  ["refuse", [1, 2, 3]],
  ["drop-oldest", [3, 4, 5]],
])("a full outbox follows its policy: %s", { tags: "slow" }, async (whenFull, arriving) => {
  const { link, edge, cloud } = await newDomains();
  const [source, arrived] = [spread(), []];
  const sink = node("sink", (n) => void arrived.push(n), IN_CLOUD);
  const note = node("note", ({ error, message }) => [error.code, message]);
  const graph = workflow("bounded", HOME).start(source).edge(source, sink).edge(sink, note, { on: "error" }).build();
  const home = await edge([graph], { outbox: { maxMessages: 3, whenFull } });
  await cloud([graph]);
  link.cut();
  const run = await home.start(graph, upTo(5));
  const told = async () => [
    ...(await run.status()).outputs,
    ...(await eventsOf(run, "message.dropped")).map(({ data }) => data),
  ];
  await expect.poll(told).toEqual(
    whenFull === "refuse"
      ? [
          ["OUTBOX_FULL", 4],
          ["OUTBOX_FULL", 5],
        ]
      : [1, 2],
  );
  expect(await home.outbox()).toMatchObject({ messages: 3, maxMessages: 3, whenFull });
  await link.mend();
  await run.output();
  expect(arrived).toEqual(arriving);
});

test(
  "the hub starts, follows and answers a run that lives at the edge, whose triggers fire only there",
  { tags: "slow" },
  async () => {
    const { hub: server, edge, cloud } = await newDomains();
    const asking = workflow("asking", HOME)
      .start(node("ask", (big, ctx) => ctx.ask(big.length)))
      .build();
    const ticking = workflow("ticking", HOME)
      .start(pass("tick"))
      .trigger(interval({ id: "often", everyMs: 500 }))
      .build();
    const hub = await cloud([asking, ticking]);
    await expect(hub.start(asking, "")).rejects.toMatchObject({ code: "HOME_UNKNOWN" });
    const home = await edge([asking, ticking]);

    const run = await hub.start(asking, "x".repeat(2_000_000), { id: "far" });
    expect((await run.settled()).questions).toMatchObject([{ question: 2_000_000 }]);
    await run.answer("q1", "yes");
    expect(await run.output()).toBe("yes");
    expect(await home.run("far").output()).toBe("yes");
    await expect.poll(async () => (await home.runs({ workflow: "ticking" })).length).toBeGreaterThan(1);
    expect(await hub.runs()).toEqual([]);
    const shown = await cli(["show", "far", "--json", "--nats", server.url, "--domain", "edge"]);
    expect(JSON.parse(shown.stdout).output).toBe("yes");
  },
);

test("a run with a home never drives another domain's device of the same name", { tags: "slow" }, async () => {
  const { leaves, at } = await newDomains({ leaves: ["north", "south"] });
  const opened = [];
  const valve = node("valve", (who) => opened.push(who), { place: { device: "valve" } });
  const graph = workflow("watering", HOME).start(valve).build();
  await at(leaves[1], "other", [graph], { devices: ["valve"] });
  const north = await at(leaves[0], "edge", [graph]);
  const run = await north.start(graph, "north");
  await expect.poll(async () => (await run.status()).waiting).toMatchObject([{ kind: "node" }]);
  await at(leaves[0], "board", [graph], { devices: ["valve"] });
  await run.output();
  expect(await eventOf(run, { type: "executor.completed" })).toMatchObject({ node: "board" });
  expect(opened).toEqual(["north"]);
});

test(
  "cancelling a run interrupts an actor in the cloud that follows it, once the link is back",
  { tags: "slow" },
  async () => {
    const { link, edge, cloud } = await newDomains();
    const ask = async (_, ctx) => void ctx.state.push(await ctx.ask("Go on?").catch(({ code }) => code));
    const clerk = node("clerk", ask, { ...IN_CLOUD, key: () => "main", state: () => [], followsCaller: true });
    const graph = toCloud("asking", clerk);
    const [home, hub] = [await edge([graph]), await cloud([graph])];
    const run = await home.start(graph, [1]);
    const actor = hub.actor(clerk, "main");
    await expect
      .poll(() =>
        actor.status().then(
          ({ questions }) => questions,
          () => [],
        ),
      )
      .toHaveLength(1);
    link.cut();
    await run.cancel();
    await link.mend();
    await expect.poll(() => actor.state()).toEqual(["INTERRUPTED"]);
  },
);
