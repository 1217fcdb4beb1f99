import { machine } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { assign, createActor, createMachine, emit, fromCallback, raise, sendTo, setup, stopChild } from "xstate";
import { RunningMachine } from "../../actors/machine/running-machine.ts";
import { upgrade } from "../../actors/machine/upgrade.ts";
import { line, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const feed = node("feed", async (count, ctx) => {
  for (let sent = 0; sent < count; sent++) ctx.send(await ctx.receive("event"));
});
const graphOf = (logic) => line(feed, machine({ id: "machine", logic }));

/** Sends each event to a machine that has been restored since the one before, and gives the run's result. */
async function play(logic, ...events) {
  const simulation = simulate(graphOf(logic), events.length);
  for (const event of events) {
    await simulation.signal("event", typeof event === "string" ? { type: event } : event);
    if ((await simulation.settled()).error) break;
    simulation.crash();
  }
  return simulation.result();
}

const PONG = { type: "pong" };
const report = (read) => ({ actions: emit((args) => ({ type: "report", value: read(args) })) });
const reportsOf = ({ outputs, error }) => error ?? outputs.map(({ value }) => value);

/** A machine whose child keeps the reference to it in some way, and answers each ping through that. */
function parentOf(keep, find) {
  const child = createMachine({
    context: ({ input }) => ({ kept: keep(input) }),
    on: { ping: { actions: sendTo(({ context }) => find(context.kept), PONG) } },
  });
  return setup({ actors: { child } }).createMachine({
    invoke: { id: "kid", src: "child", input: ({ self }) => self },
    on: { ping: { actions: sendTo("kid", { type: "ping" }) }, pong: { actions: emit(PONG) } },
  });
}
const same = (value) => value;

describe.each(BACKENDS)("on %s", (backend) => {
  test("a child answers its parent after each restart", async () => {
    const [store, graph] = [newStore(backend), graphOf(parentOf(same, same))];
    for (let pings = 1; pings <= 3; pings++) {
      const troupe = await store.node(graph);
      const run = await troupe.start(graph, 4, { id: "r" });
      await run.signal("event", { type: "ping" });
      await expect.poll(async () => (await run.status()).outputs, { timeout: 30_000 }).toHaveLength(pings);
      await troupe.close();
    }
  });
});

const nest = (value, depth) => (depth === 0 ? value : { in: nest(value, depth - 1) });
const unnest = (value) => (value.in ? unnest(value.in) : value);

test.each([
  ["a list", (ref) => [[ref]], (kept) => kept[0][0]],
  ["a Map's value", (ref) => new Map([["boss", { ref }]]), (kept) => kept.get("boss").ref],
  ["a Map's key", (ref) => new Map([[ref, 1]]), (kept) => [...kept.keys()][0]],
  ["a Set", (ref) => new Set([ref]), (kept) => [...kept][0]],
  ["fifty objects", (ref) => nest(ref, 50), unnest],
])("a reference survives in %s", async (_, keep, find) => {
  expect((await play(parentOf(keep, find), "ping", "ping", "ping")).outputs).toEqual([PONG, PONG, PONG]);
});

test("references to itself, a sibling, a grandchild and a systemId lead to the same actors", async () => {
  const leaf = createMachine({ context: ({ input }) => ({ ...input }) });
  // The grandchild has the id of one of the root's children.
  const middle = setup({ actors: { leaf } }).createMachine({
    context: ({ spawn }) => ({ own: spawn("leaf", { id: "right", systemId: "deep" }) }),
  });
  const logic = setup({ actors: { leaf, middle } }).createMachine({
    context: ({ self, spawn }) => {
      const left = spawn("middle", { id: "left" });
      spawn("leaf", { id: "right", input: { sibling: left } });
      return { me: self, grandchild: left.getSnapshot().context.own };
    },
    on: {
      look: report(({ context, self, system }) => {
        const { left, right } = self.getSnapshot().children;
        return [
          context.me === self,
          right.getSnapshot().context.sibling === left,
          context.grandchild === left.getSnapshot().children.right,
          context.grandchild === system.get("deep"),
        ];
      }),
    },
  });
  expect(reportsOf(await play(logic, "start", "look"))).toEqual([[true, true, true, true]]);
});

test("a callback that starts after a crash finds the reference in its input", async () => {
  const caller = fromCallback(({ input }) => input.boss.send(PONG));
  const logic = setup({ actors: { caller } }).createMachine({
    initial: "calling",
    states: {
      calling: { invoke: { src: "caller", input: ({ self }) => ({ boss: self }) }, on: { pong: "end" } },
      end: { type: "final" },
    },
    output: "answered",
  });
  const graph = line(machine({ id: "machine", logic }));
  const plain = simulate(graph, null);
  expect(await plain.output()).toBe("answered");
  for (let crashAt = 1; crashAt <= plain.commits; crashAt++)
    expect(await simulate(graph, null, { crashAt }).output()).toBe("answered");
});

test("a delayed event keeps its reference and its error", async () => {
  const logic = createMachine({
    entry: raise(({ self }) => ({ type: "later", from: self, error: new RangeError("far") }), { delay: 60_000 }),
    on: { later: report(({ event, self }) => [event.from === self, event.error instanceof RangeError]) },
  });
  expect(reportsOf(await play(logic, "start"))).toEqual([[true, true]]);
});

test("a stopped child still ignores events, and shows its last context", async () => {
  const child = createMachine({ context: ({ self }) => ({ self, count: 7 }) });
  const logic = setup({ actors: { child } }).createMachine({
    context: ({ spawn }) => ({ kid: spawn("child") }),
    on: {
      stop: { actions: stopChild(({ context }) => context.kid) },
      poke: { actions: sendTo(({ context }) => context.kid, PONG) },
      pong: report(() => "its own event came back"),
      look: report(({ context: { kid } }) => {
        const { status, context } = kid.getSnapshot();
        return [status, context.count, context.self === kid];
      }),
    },
  });
  expect(reportsOf(await play(logic, "stop", "poke", "look"))).toEqual([["stopped", 7, true]]);
});

test("errors survive at any depth, and data that looks like a tag stays data", async () => {
  const data = [{ xstate$$actor: [] }, { xstate$$error: 1 }, { xstate$$type: 1, id: "kid" }, { xstate$$fields: 2 }];
  const logic = createMachine({
    context: ({ input }) => ({ data: input.data, deep: nest(new Map([["e", [new TypeError("bad")]]]), 20) }),
    on: { look: report(({ context }) => [String(unnest(context.deep).get("e")[0]), context.data]) },
  });
  expect(reportsOf(await play(logic, { type: "start", data }, "look"))).toEqual([["TypeError: bad", data]]);
});

const idle = createMachine({});

test.each([
  ["an actor from outside", () => ({ ref: createActor(idle, { id: "alien" }) }), /"alien".*made outside/],
  [
    "a child whose id was taken",
    ({ spawn }) => ({ twins: [1, 2].map(() => spawn("idle", { id: "twin" })) }),
    /"twin".*taken its id/,
  ],
  ["a cycle", () => ((loop) => Object.assign(loop, { loop }))({}), /loop/],
])("%s is refused", async (_, context, message) => {
  const logic = setup({ actors: { idle } }).createMachine({ on: { start: { actions: assign(context) } } });
  expect((await play(logic, "start")).error).toMatchObject({
    code: "UNSTORABLE_VALUE",
    message: expect.stringMatching(message),
  });
});

describe("a snapshot from another process", () => {
  const logic = setup({ actors: { idle } }).createMachine({
    on: { more: { actions: assign(({ spawn }) => ({ added: spawn("idle") })) } },
  });
  async function restored(ids, context) {
    const own = { status: "active", value: {}, historyValue: {}, context: {}, children: {} };
    const children = Object.fromEntries(ids.map((id) => [id, { src: "idle", snapshot: own }]));
    const stored = { saved: { snapshot: { ...own, context, children }, timers: [] } };
    return new RunningMachine(logic, undefined, await upgrade({ id: "machine", logic }, stored));
  }

  test("keeps the references of format 1", async () => {
    const { context, children } = (await restored(["kid"], { kids: [{ xstate$$type: 1, id: "kid" }] })).outcome;
    expect(context.kids[0].id).toBe("kid");
    expect(context.kids[0]).toBe(children.kid);
  });

  test("loses no child to a new one that would get its id", async () => {
    // Restoring takes a number for the root and one for each child, so the next is among these.
    const next = Number(createActor(idle).sessionId.slice("x:".length)) + 1;
    const running = await restored(
      [3, 4, 5].map((later) => `x:${next + later}`),
      {},
    );
    running.send({ type: "more" });
    expect(Object.keys(running.outcome.children)).toHaveLength(4);
  });
});
