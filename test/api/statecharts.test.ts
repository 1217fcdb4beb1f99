import { agent, fromActor, machine, workflow } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { assign, createActor, createMachine, emit, setup } from "xstate";
import { latch, line, never, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { eventsOf } from "../support/world.ts";

const end = { type: "final" };
const key = (event) => event.key;
const eventually = (read) => expect.poll(read, { timeout: 30_000 });
const moves = async (run) => (await eventsOf(run, "machine.transition")).map(({ reason }) => reason);
const valueOf = async (troupe, chart, name = "a") => (await troupe.actor(chart, name).state())?.value;

/** Passes on each signal as an event, until it gets "close". */
const relay = node("relay", async (_, ctx) => {
  for (let type = "begin"; type !== "close"; type = await ctx.receive("event")) ctx.send({ type });
});

describe.each(BACKENDS)("a statechart, %s", (backend) => {
  test("with a key is one chart for each key, and its transitions are in the history", async () => {
    const logic = createMachine({
      context: { ticks: 0 },
      initial: "off",
      states: {
        off: { on: { flip: "warming" } },
        warming: { always: "on" },
        on: { initial: "low", states: { low: {} }, entry: emit({ type: "lit" }), on: { flip: "off" } },
      },
      on: { tick: { actions: assign({ ticks: ({ context }) => context.ticks + 1 }) } },
    });
    const lamp = machine({ id: "lamp", logic, key });
    const graph = line(lamp);
    const troupe = await newStore(backend).node(graph);
    expect((await (await troupe.start(graph, { type: "flip", key: "a" })).result()).outputs).toEqual([{ type: "lit" }]);
    await troupe.call(lamp, { type: "tick", key: "a" });
    await troupe.call(lamp, { type: "tick", key: "b" });

    expect(await troupe.actor(lamp, "a").state()).toMatchObject({ value: { on: "low" }, context: { ticks: 1 } });
    expect(await valueOf(troupe, lamp, "b")).toBe("off");
    expect(await eventsOf(troupe.actor(lamp, "a"), "machine.transition")).toMatchObject([
      { executor: "lamp", name: "xstate.init", data: { to: "off" } },
      { name: "flip", data: { from: "off", to: "warming" } },
      { name: "flip", data: { from: "warming", to: { on: "low" } }, reason: "warming → on.low" },
    ]);
  });

  test("calls executors and workflows, and gets their results and errors", async () => {
    const double = line(node("double", (number) => number * 2));
    const broken = node("broken", () => Promise.reject(new RangeError("too far")));
    const keep = assign({ seen: ({ context, event }) => [...context.seen, event.output ?? event.error.message] });
    const logic = setup({ actors: { double: fromActor(double) } }).createMachine({
      context: { seen: [] },
      initial: "doubling",
      states: {
        doubling: { invoke: { src: "double", input: 21, onDone: { target: "breaking", actions: keep } } },
        breaking: { invoke: { src: fromActor(broken), onError: { target: "end", actions: keep } } },
        end,
      },
      output: ({ context }) => context.seen,
    });
    const graph = line(machine({ id: "chart", logic }));
    const run = await (await newStore(backend).node(graph)).start(graph, "go");
    expect((await run.result()).outputs).toEqual([[42, "too far"]]);
    expect(await eventsOf(run, "executor.failed")).toMatchObject([{ path: "chart/broken" }]);
  });

  test("takes events during a call, and cancels the call as it leaves the state", async () => {
    const [began, aborted] = [latch(), latch()];
    const slow = node("slow", (_, ctx) =>
      ctx.step("work", ({ signal }) => (signal.addEventListener("abort", aborted.open), began.open(), never())),
    );
    const working = {
      invoke: { src: fromActor(slow) },
      on: { nudge: { actions: emit({ type: "busy" }) }, stop: "idle" },
    };
    const logic = createMachine({ initial: "working", states: { working, idle: {} } });
    const graph = line(relay, machine({ id: "chart", logic }));
    const run = await (await newStore(backend).node(graph)).start(graph, null);
    await began.opened;
    for (const type of ["nudge", "stop", "close"]) await run.signal("event", type);
    expect(await run.result()).toMatchObject({ status: "done", outputs: [{ type: "busy" }] });
    await aborted.opened;
  });

  test("has a keyed chart's call outlast its caller and its node, and makes it once", async () => {
    const paid = vi.fn();
    const pay = node("pay", async (_, ctx) => {
      await ctx.step("charge", () => void paid(ctx.requester.run));
      return ctx.ask("Ship?");
    });
    const paying = { invoke: { src: fromActor(pay), onDone: "shipped" } };
    const order = machine({
      id: "order",
      key,
      logic: createMachine({ initial: "paying", states: { paying, shipped: {} } }),
    });
    const [store, graph] = [newStore(backend), line(order)];
    const first = await store.node(graph);
    await (await first.start(graph, { type: "open", key: "a" })).result();
    await eventually(async () => (await first.actor(order, "a").status()).questions).toHaveLength(1);
    await first.close();

    const second = await store.node(graph);
    await second.actor(order, "a").answer("q1", true);
    await eventually(() => valueOf(second, order)).toBe("shipped");
    expect(paid.mock.calls).toEqual([["actor:order/a"]]);
  });

  /** `name` is that of the state in which it waits, for a timer and for a call. */
  function pump(name, options = {}, delay = 3_600_000) {
    const check = node(
      "check",
      async (_, ctx) => (await ctx.step("look", () => void options.look?.()), ctx.ask("Good?")),
    );
    const waiting = {
      after: { [delay]: "late" },
      invoke: { src: fromActor(check), onDone: "good" },
      on: { stop: "off" },
    };
    const logic = createMachine({
      context: { bar: 2 },
      initial: name,
      states: { [name]: waiting, late: {}, good: {}, off: {} },
    });
    const { version, migrate } = options;
    return machine({ id: "pump", logic, key: options.key, version, migrate });
  }
  const rename = ({ value, context }) => ({
    value: value === "on" ? "pumping" : value,
    context: { kPa: context.bar * 100 },
  });
  const timerOf = async (run) => (await run.status()).waiting.find(({ kind }) => kind === "timer")?.until;

  /** Leaves a run in the state "on", with no node. */
  async function storedRun(graph) {
    const store = newStore(backend);
    const troupe = await store.node(graph);
    const { id } = await troupe.start(graph, null);
    await eventually(async () => (await troupe.run(id).status()).questions).toHaveLength(1);
    await troupe.close();
    return { store, run: (await store.client()).run(id) };
  }

  test("leaves a run whose state was renamed with its old code, though no version was raised", async () => {
    const { store, run } = await storedRun(line(relay, pump("on")));
    await store.node(line(relay, pump("pumping")));
    for (const type of ["stop", "close"]) await run.signal("event", type);
    const reason = 'The chart "pump" cannot take its stored state: it has no state "on".';
    await eventually(async () => (await run.status()).waiting).toContainEqual(
      expect.objectContaining({ kind: "node", reason: expect.stringContaining(reason) }),
    );

    await store.node(line(relay, pump("on")));
    expect((await run.result()).status).toBe("done");
    expect(await moves(run)).toEqual(["→ on", "on → off"]);
    expect(await eventsOf(run, "run.unmovable")).toMatchObject([{ reason }]);
  });

  test("does not move a workflow to a version whose chart lacks the state", async () => {
    const graphOf = (chart, options) => workflow("station", options).start(relay).edge(relay, chart).build();
    const { store, run } = await storedRun(graphOf(pump("on")));
    await store.node(graphOf(pump("pumping"), { version: 2, migrate() {} }));
    await run.signal("event", "stop");
    await eventually(() => eventsOf(run, "run.unmovable")).toMatchObject([
      { reason: expect.stringMatching(/no state "on"/) },
    ]);
    await store.node(graphOf(pump("on")));
    await eventually(() => moves(run)).toEqual(["→ on", "on → off"]);
  });

  test("migrates a renamed state with its deadline and its call, and never goes back", async () => {
    const look = vi.fn();
    const { store, run } = await storedRun(line(relay, pump("on", { look })));
    const deadline = await timerOf(run);
    const newer = await store.node(line(relay, pump("pumping", { look, version: 2, migrate: rename })));
    await run.signal("event", "nudge");
    await eventually(() => moves(run)).toEqual(["→ on", "on → pumping"]);
    expect(await timerOf(run)).toBe(deadline);
    await run.answer("q1", true);
    await eventually(async () => (await run.inspect()).states.pump).toMatchObject({
      value: "good",
      context: { kPa: 200 },
    });
    expect(look).toHaveBeenCalledOnce();
    await newer.close();

    await store.node(line(relay, pump("on")));
    await run.signal("event", "nudge");
    await eventually(() => eventsOf(run, "run.unmovable")).toMatchObject([
      { reason: expect.stringMatching(/is of version 2/) },
    ]);
  });

  test("sets a timer anew whose delay has changed", async () => {
    const { store, run } = await storedRun(line(relay, pump("on")));
    await store.node(line(relay, pump("on", {}, 1)));
    await run.signal("event", "nudge");
    await eventually(() => moves(run)).toEqual(["→ on", "on → late"]);
  });

  test("moves a keyed chart to a new version once that can migrate it", async () => {
    const store = newStore(backend);
    async function nudge(chart) {
      const troupe = await store.node(chart);
      await troupe.send(chart, { type: "nudge", key: "a" });
      return troupe;
    }
    const old = pump("on", { key, version: 1 });
    const first = await nudge(old);
    const actor = (await store.client()).run("actor:pump/a");
    await eventually(() => moves(actor)).toEqual(["→ on"]);
    await first.close();

    const forgetful = await nudge(pump("pumping", { key, version: 2 }));
    await eventually(() => eventsOf(actor, "run.unmovable")).toMatchObject([
      { reason: expect.stringMatching(/^Version 2 .* no state "on"/) },
    ]);
    await forgetful.close();

    const migrate = vi.fn(rename);
    await nudge(pump("pumping", { key, version: 3, migrate }));
    await eventually(async () => (await actor.inspect()).states.pump).toMatchObject({
      value: "pumping",
      context: { kPa: 200 },
    });
    expect(migrate).toHaveBeenLastCalledWith({ value: "on", context: { bar: 2 } }, 1);
    expect(await eventsOf(actor, "executor.failed")).toEqual([]);
  });
});

test("a chart that a migration puts in another state drops the old state's work, and begins the new one's", async () => {
  const ask = node("ask", (question, ctx) => ctx.ask(question));
  const states = {
    first: { invoke: { src: fromActor(ask), input: "First?" } },
    second: { invoke: { src: fromActor(ask), input: ({ context }) => context.next, onDone: "end" } },
    end,
  };
  const graphOf = (options) =>
    line(
      relay,
      machine({ id: "chart", logic: createMachine({ initial: "first", states, output: "ended" }), ...options }),
    );
  const store = newStore("embedded");
  const old = await store.node(graphOf({}));
  const run = (await store.client()).run((await old.start(graphOf({}), null)).id);
  const questions = async () => (await run.status()).questions.map(({ question }) => question);
  await eventually(questions).toEqual(["First?"]);
  await old.close();

  await store.node(graphOf({ version: 1, migrate: () => ({ value: "second", context: { next: "Second?" } }) }));
  await run.signal("event", "nudge");
  await eventually(questions).toEqual(["Second?"]);
  await run.answer("q2", true);
  await run.signal("event", "close");
  expect(await run.output()).toBe("ended");
});

test("a chart's calls and timers come out the same after a crash at any commit", { tags: "slow" }, async () => {
  const keys = new Set();
  const add = node("add", async (number, ctx) => (await ctx.step("note", ({ key }) => void keys.add(key)), number + 1));
  const stuck = node("stuck", (_, ctx) => ctx.receive("never"));
  const keep = assign({ sum: ({ event }) => event.output });
  const adding = (target) => ({
    invoke: { src: "add", input: ({ context }) => context.sum, onDone: { target, actions: keep } },
  });
  const logic = setup({ actors: { add: fromActor(add) } }).createMachine({
    context: { sum: 0 },
    initial: "one",
    states: {
      one: adding("waiting"),
      waiting: { invoke: { src: fromActor(stuck) }, after: { 5000: "two" } },
      two: adding("end"),
      end,
    },
    output: ({ context }) => context.sum,
  });
  const graph = line(machine({ id: "chart", logic }));
  async function play(crashAt) {
    keys.clear();
    const simulation = simulate(graph, "go", { crashAt });
    expect([await simulation.output(), keys.size]).toEqual([2, 2]);
    expect(await moves(simulation)).toEqual(["→ one", "one → waiting", "waiting → two", "two → end"]);
    return simulation.commits;
  }
  const commits = await play([]);
  for (let commit = 1; commit <= commits; commit++)
    for (const when of ["before", "after"]) await play([{ commit, when }]);
});

test("a chart invokes an agent, and inspect gives the chart with its state", async () => {
  const model = scriptedModel(["Pump."]);
  const asking = {
    invoke: {
      src: fromActor(agent({ id: "adviser" })),
      input: "Pump or wait?",
      onDone: { target: "end", actions: emit(({ event }) => ({ type: event.output })) },
    },
  };
  const graph = line(machine({ id: "chart", logic: createMachine({ initial: "asking", states: { asking, end } }) }));
  const run = await (await newStore("embedded").node(graph, model.settings)).start(graph, "go");
  expect([(await run.result()).outputs, model.calls[0].text]).toEqual([[{ type: "Pump." }], "Pump or wait?"]);
  expect(await run.inspect((await eventsOf(run, "call.started"))[0].seq)).toMatchObject({
    states: { chart: { value: "asking" } },
    charts: [{ paths: ["chart"], chart: { transitions: [{ from: 1, to: [2], label: "adviser done" }] } }],
  });
});

test("two keyed charts can call each other at once", async () => {
  const ping = node("ping", (to, ctx) => ctx.call(peer, { type: "ping", key: to }));
  const calling = { invoke: { src: fromActor(ping), input: ({ event }) => event.to, onDone: "answered" } };
  const states = { idle: { on: { call: "calling" } }, calling, answered: {} };
  const peer = machine({ id: "peer", key, logic: createMachine({ initial: "idle", states }) });
  const troupe = await newStore("embedded").node(peer);
  await Promise.all(["ab", "ba"].map(([from, to]) => troupe.call(peer, { type: "call", key: from, to })));
  for (const name of "ab") await eventually(() => valueOf(troupe, peer, name)).toBe("answered");
});

test("mistakes in a chart's setup are named", () => {
  expect(() => fromActor(() => 1)).toThrow("fromActor() takes an executor");
  expect(() => machine({ id: "m", logic: createMachine({}), migrate: (state) => state })).toThrow("needs a version");
  const error = vi.fn();
  const outside = createActor(fromActor(relay));
  outside.subscribe({ error });
  outside.start();
  expect(error.mock.calls[0][0].message).toMatch("only in a chart that machine() runs");
});
