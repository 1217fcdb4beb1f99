// The size is how often one run uses its context in one way.
import { equal } from "node:assert/strict";
import { assign, createMachine } from "xstate";
import { executor, machine, workflow } from "../../../dist/packages/troupe/index.js";
import { handler, handlerRow, range, running, text, times } from "../programs.mjs";

const echo = executor({ id: "echo", execute: (message) => message });

/** One executor that sends itself a message for each turn, and outputs the number of turns. */
const loopRow = (size, turn, options) => ({
  size,
  prepare({ troupe, size }) {
    const execute = (n, ctx) => (turn(n, ctx), n + 1 < size ? n + 1 : void ctx.output(size));
    const loop = executor({ id: "loop", execute, ...options });
    return running(troupe, workflow("loop").start(loop).edge(loop, loop).build(), 0, size);
  },
});

/** Sends a message for each index to two executors, whose results are joined. */
const joinRow = (covers, options) => ({
  size: 100,
  covers,
  prepare({ troupe, size }) {
    const source = executor({ id: "source", execute: (count, ctx) => range(count).forEach((n) => ctx.send(n)) });
    const sides = ["left", "right"].map((id) => executor({ id, execute: (n) => n }));
    const tally = executor({ id: "tally", execute: (_, ctx) => void ctx.output(true) });
    const graph = workflow("join", options).start(source).fanOut(source, sides).join(sides, tally).build();
    return running(
      troupe,
      handler(async (count, ctx) => (await ctx.outputsOf(graph, count)).length),
      size,
      size,
    );
  },
});

export const handlerRows = {
  loop: loopRow(60, () => undefined),
  "pure-loop": loopRow(1000, () => undefined, { pure: true }),
  "state-list": loopRow(50, (_, { state }) => state.push(text(200)), { state: () => [] }),
  "state-fields": loopRow(50, (n, { state }) => (state[`k${n}`] = { n, text: text(200) }), { state: () => ({}) }),
  steps: handlerRow(60, ["ctx.step", "ctx.charge", "ctx.live", "ctx.now", "ctx.random", "ctx.uuid"], (size, ctx) =>
    times(size, () => {
      const stamp = [ctx.now(), ctx.random(), ctx.uuid()];
      return ctx.step("one", () => (ctx.charge({ steps: 1 }), ctx.live("stamp", stamp), stamp));
    }),
  ),
  "steps-at-once": handlerRow(
    500,
    [],
    async (size, ctx) => (await Promise.all(range(size).map((n) => ctx.step("one", () => n)))).length,
  ),
  "step-retries": handlerRow(30, [], (size, ctx) =>
    ctx.step("one", ({ attempt }) => (attempt < size ? Promise.reject(new Error("Not yet.")) : size), {
      retry: { attempts: size },
    }),
  ),
  calls: handlerRow(30, ["ctx.call"], (size, ctx) => times(size, (n) => ctx.call(echo, n)), { uses: [echo] }),
  "calls-at-once": handlerRow(
    200,
    [],
    async (size, ctx) => (await Promise.all(range(size).map((n) => ctx.call(echo, n)))).length,
    { uses: [echo] },
  ),
  sleeps: handlerRow(30, ["ctx.sleep"], (size, ctx) => times(size, () => ctx.sleep(0))),
  races: handlerRow(25, ["ctx.receive"], (size, ctx) =>
    times(size, () => Promise.race([ctx.receive("never"), ctx.sleep(0)])),
  ),
  emits: handlerRow(2000, ["ctx.emit"], (size, ctx) => (range(size).forEach((n) => ctx.emit("tick", n)), size)),
  "shared-writes": handlerRow(
    500,
    ["shared.set", "shared.append", "shared.merge", "shared.add", "shared.delete"],
    (size, { shared }) => {
      for (const n of range(size)) {
        shared.set(`k${n}`, n);
        shared.delete(`k${n - 1}`);
        shared.append("list", n);
        shared.merge("fields", { [`k${n}`]: n });
        shared.add("count", 1);
      }
      return shared.get("count");
    },
  ),
  "shared-list": {
    ...handlerRow(30, ["shared.get"], (size, ctx) =>
      times(size, async (n) => {
        ctx.shared.append("list", text(100));
        await ctx.sleep(0);
        equal((await ctx.shared.get("list")).length, n + 1);
      }),
    ),
    onlyStored: "each read gives the whole list.",
  },
  join: joinRow(["ctx.send", "ctx.output", "ctx.outputsOf"], {}),
  supersteps: joinRow([], { schedule: "supersteps" }),
  alarms: {
    size: 30,
    covers: ["ctx.setAlarm"],
    prepare({ troupe, size }) {
      const alarm = (ctx) => (++ctx.state < size ? ctx.setAlarm(0) : ctx.output(size));
      return running(
        troupe,
        handler((_, ctx) => ctx.setAlarm(0), { state: () => 0, alarm }),
        null,
        size,
      );
    },
  },
  machine: {
    size: 30,
    covers: ["ctx.commitChart"],
    prepare({ troupe, size }) {
      const logic = createMachine({
        context: { n: 0 },
        initial: "counting",
        states: {
          counting: {
            always: { guard: ({ context }) => context.n === size, target: "over" },
            on: { tick: { actions: assign({ n: ({ context }) => context.n + 1 }) } },
          },
          over: { type: "final" },
        },
        output: ({ context }) => context.n,
      });
      const source = executor({
        id: "source",
        execute: (_, ctx) => range(size).forEach(() => ctx.send({ type: "tick" })),
      });
      return running(
        troupe,
        workflow("machine")
          .start(source)
          .edge(source, machine({ id: "counter", logic }))
          .build(),
        null,
        size,
      );
    },
  },
  graph: {
    size: 40,
    prepare:
      ({ troupe, size }) =>
      async () => {
        const [first, ...rest] = range(size).map((n) => executor({ id: `e${n}`, execute: (count) => count + 1 }));
        const builder = workflow("line").start(first);
        rest.reduce((from, to) => (builder.edge(from, to), to), first);
        await (
          await running(troupe, builder.build(), 0, size)
        )();
      },
  },
};
