import { executor, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { line, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { newBoards, online, outboxOf, PUMP } from "./support.ts";

const spread = node("spread", (items, ctx) => items.forEach((item) => ctx.send(item)));
const toStation = { place: ({ station }) => ({ node: station }) };
const commands = (...stations) => stations.map((station, number) => ({ station, number }));
const remember = ({ number }, ctx) => (ctx.state.push(number), `${ctx.node.name} ${ctx.state}`);
const survey = (target, options) => line(node("survey", (message, ctx) => ctx.callAll(target, message, options)));

describe.each(BACKENDS)("%s", (backend) => {
  test("a handler knows its node", async () => {
    const graph = line(
      node("first", (_, ctx) => [ctx.node], { pure: true }),
      node("second", (seen, ctx) => [...seen, ctx.node], { pure: true }),
    );
    const troupe = await newStore(backend).node(graph, { name: "shed", labels: { site: "farm" } });
    const shed = { name: "shed", labels: { site: "farm" } };
    expect(await (await troupe.start(graph)).output()).toEqual([shed, shed]);
  });

  test("a message that names no place fails on its error edge, and the next one goes on", async () => {
    const command = node("command", ({ number }) => number, toStation);
    const refused = node("refused", ({ error }) => `${error.code}: ${error.message}`);
    const graph = workflow("orders")
      .start(spread)
      .edge(spread, command)
      .edge(command, refused, { on: "error" })
      .build();
    const troupe = await newStore(backend).node(graph, { name: "north" });
    const { outputs } = await (await troupe.start(graph, commands(undefined, 7, "north"))).result();
    expect(outputs.sort()).toEqual([
      2,
      'INVALID_INPUT: The place that "command" chose for this message is wrong: place.node is undefined.',
      'INVALID_INPUT: The place that "command" chose: node must be a string, not a number.',
    ]);
  });

  test("the alarm of a state that has a place rings there", async () => {
    const arm = (_, ctx) => void (ctx.setAlarm(ctx.now()), ctx.state.push("armed"));
    const alarm = (ctx) => `${ctx.node.name} ${ctx.state}`;
    const graph = line(spread, node("timer", arm, { ...toStation, state: () => [], alarm }));
    const troupe = await newStore(backend).node(graph, { name: "north" });
    const run = await troupe.start(graph, commands("north"));
    expect(await run.output()).toBe("north armed");
  });

  test("callAll gives nothing for labels that no node has, and refuses what it cannot send", async () => {
    const troupe = await newStore(backend).client();
    const outcome = async (graph) => {
      await troupe.host(graph);
      const { output, error } = await (await troupe.start(graph)).result();
      return error?.message ?? output;
    };
    const [status, namesake] = [node("own-status", () => 1), node("own-status", () => 2)];
    const attempts = node("attempts", async (_, ctx) => [
      await ctx.callAll(namesake, null, { labels: { region: "none" } }),
      ...(await Promise.all(
        [
          ctx.callAll(status, null),
          ctx.callAll(line(namesake), null),
          ctx.callAll(namesake, null, { label: {} }),
          ctx.callAll(namesake, () => 1),
        ].map((calling) => calling.catch((error) => error.message)),
      )),
    ]);
    expect(await outcome(line(attempts))).toEqual([
      {},
      expect.stringContaining('cannot tell "own-status" from another executor of that id'),
      expect.stringContaining("takes an executor without a key"),
      expect.stringContaining('has no option "label"'),
      expect.stringContaining("function"),
    ]);
  });
});

test("in one cluster, each message reaches the node that it names, where the executor has a state of its own", async () => {
  const graph = line(spread, node("command", remember, { ...toStation, state: () => [] }));
  const store = newStore("nats");
  const north = await store.node(graph, { name: "north" });
  const run = await north.start(graph, commands("south", "north", "south", "north"));
  await expect.poll(() => run.state("command@north")).toEqual([1, 3]);
  expect((await run.status()).waiting).toMatchObject([{ kind: "node", place: { node: "south" } }]);

  await store.node(graph, { name: "south" });
  expect((await run.result()).outputs).toEqual(["north 1", "north 1,3", "south 0", "south 0,2"]);
});

test("in one cluster, callAll reaches each node that has the labels", async () => {
  const status = node("own-status", (_, ctx) => ctx.node.name);
  const graph = survey(status, PUMP);
  const store = newStore("nats");
  const [office] = await Promise.all([
    store.node(graph, { name: "office" }),
    ...["a", "b"].map((name) => store.node(graph, { name, ...PUMP })),
  ]);
  expect(await (await office.start(graph)).output()).toEqual({
    a: { status: "fulfilled", value: "a" },
    b: { status: "fulfilled", value: "b" },
  });
});

test("each command reaches the board that it names, in order, and one that is away holds up no other", async () => {
  const log = [];
  const note = ({ number }, ctx) => void log.push(`${ctx.node.name} ${number}`);
  const graph = line(spread, node("command", note, toStation));
  const { hub, boards, startBoard } = await newBoards([graph]);
  await boards.north.close();
  const run = await hub.start(graph, commands("north", "south", "north", "south", "cloud", "north"));
  await expect.poll(() => log.toSorted()).toEqual(["cloud 4", "south 1", "south 3"]);

  await startBoard("north");
  expect((await run.result()).status).toBe("done");
  expect(log.slice(3)).toEqual(["north 0", "north 2", "north 5"]);
});

test("a keyed actor lives on the board that its place function names, and is erased there", async () => {
  const pump = executor({
    id: "pump",
    key: ({ station }) => station,
    ...toStation,
    state: () => [],
    execute: remember,
  });
  const graph = line(spread, pump);
  const { hub, boards } = await newBoards([graph]);
  const { outputs } = await (await hub.start(graph, commands("north", "south", "north"))).result();
  expect(outputs.sort()).toEqual(["north 0", "north 0,2", "south 1"]);
  await hub.send(pump, { station: "south", number: 8 });
  expect(await hub.call(pump, { station: "south", number: 9 })).toBe("south 1,8,9");
  expect(await hub.runs({ actors: true })).toEqual([]);

  await hub.actor(pump, "south").erase();
  await expect.poll(() => boards.south.runs({ actors: true })).toEqual([]);
  expect(await boards.north.actor(pump, "north").state()).toEqual([0, 2]);
});

test("a place that several domains meet is an error that names them, unless any of them will do", async () => {
  const where = (_, ctx) => ctx.node.name;
  const keyed = executor({ id: "keyed", key: () => "one", place: PUMP, execute: where });
  const [free, stateful, device, toKeyed] = [
    line(node("free", where, { place: PUMP })),
    line(node("stateful", where, { place: PUMP, state: () => ({}) })),
    line(node("device", where, { place: { device: "hat" } })),
    line(keyed),
  ];
  const atHome = workflow("at-home", { home: { node: "north" } })
    .start(node("own", where, { place: { device: "hat" } }))
    .build();
  const hosted = [free, stateful, device, toKeyed, atHome];
  const { hub, boards, startBoard } = await newBoards(hosted);
  for (const [name, board] of Object.entries(boards))
    await board.close().then(() => startBoard(name, hosted, { devices: ["hat"] }));
  await expect.poll(async () => (await hub.fleet()).flatMap(({ devices }) => devices)).toEqual(["hat", "hat"]);

  const refusal = { code: "AMBIGUOUS_PLACE", message: expect.stringContaining('the domains "north", "south" each') };
  for (const graph of [stateful, device, toKeyed])
    expect((await (await hub.start(graph)).result()).error, graph.name).toMatchObject(refusal);
  await expect(hub.send(keyed, null)).rejects.toMatchObject(refusal);
  await outboxOf(hub).toBe(0);
  expect(["north", "south"]).toContain(await (await hub.start(free)).output());
  expect(await (await hub.start(atHome)).output()).toBe("north");
});

test("callAll asks a region, and tells a board that is offline from one that fails or is unknown", async () => {
  const level = node(
    "gauge-level",
    (_, ctx) => {
      if (ctx.node.name === "south") throw new Error("The gauge is dry.");
      return `${ctx.node.labels.region} ${++ctx.state.reads}`;
    },
    { state: () => ({ reads: 0 }) },
  );
  const twice = line(
    node("twice", async (_, ctx) => [
      await ctx.callAll(level, null, PUMP),
      await ctx.callAll(level, null, { labels: { region: "north" } }),
    ]),
  );
  const { hub, boards } = await newBoards([twice], ["east", "north", "south"]);
  await boards.east.close();
  await online(hub).toEqual(["cloud", "north", "south"]);

  const run = await hub.start(twice);
  expect(await run.output()).toEqual([
    {
      east: { status: "rejected", reason: expect.objectContaining({ code: "NODE_OFFLINE" }) },
      north: { status: "fulfilled", value: "north 1" },
      south: { status: "rejected", reason: expect.objectContaining({ message: "The gauge is dry." }) },
    },
    { north: { status: "fulfilled", value: "north 2" } },
  ]);
  expect(await run.replay(twice)).toMatchObject({ ok: true });
});

test("a board cannot have the hub run an executor that has no place", async () => {
  const secret = node("hub-secret", () => "The hub's own.");
  const graph = survey(secret, {});
  const { boards } = await newBoards([graph], ["north"]);
  expect(Object.keys(await (await boards.north.start(graph)).output())).toEqual(["north"]);
});

test("placed executors register each workflow once", async () => {
  const relay = node("forwarder", () => "done", { place: { node: "north" } });
  const twin = executor({
    id: "shadow",
    key: () => "one",
    place: { node: "cloud" },
    uses: [relay],
    execute: (_, ctx) => ctx.call(relay, null),
  });
  const { hub, boards } = await newBoards(
    [
      line(
        node("read", () => 1),
        twin,
      ),
    ],
    ["north"],
  );
  expect(await hub.call(twin, null)).toBe("done");
  // Each further offer used to add another level.
  for (const troupe of [hub, hub, boards.north, boards.north]) await troupe.host();
  const names = (await hub.fleet()).flatMap(({ workflows }) => workflows.map(({ name }) => name));
  expect(names.filter((name) => /shadow|forwarder/.test(name)).sort()).toEqual([
    ":forwarder",
    "shadow",
    "shadow",
    "shadow:forwarder",
  ]);
});
