// The program whose runs are in stores/. Add to it, but change nothing: it is also a program written against a release.
import { existsSync } from "node:fs";
import { agent, executor, forEach, groupChat, machine, tool, workflow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { createMachine } from "xstate";

/** "then" in the process that writes a store. A result shows by it whether a step was stored, or ran again. */
export const era = { name: "now", stuck: 0 };

const stamp = (ctx, name = "stamp") => ctx.step(name, () => era.name);
/** The writer is killed in here. */
const stickThen = () => (era.name === "then" ? new Promise(() => era.stuck++) : undefined);
const alone = (only) => workflow(only.id).start(only).build();

export const VALUES = {
  date: new Date(0),
  bytes: Uint8Array.of(0, 255),
  map: new Map([[1, new Set(["é"])]]),
  big: 2n ** 70n,
  absent: undefined,
  // Large enough for the object store.
  large: "large ".repeat(30_000),
};

export const echo = alone(
  executor({
    id: "echo",
    async execute(message, ctx) {
      if (message === "fail") throw Object.assign(new Error("It broke."), { code: "BROKEN" });
      return { message, ran: await stamp(ctx) };
    },
  }),
);

const WAITS = {
  question: (ctx) => ctx.ask("How many?", { schema: { type: "number" } }),
  signal: (ctx) => ctx.receive("go"),
  timer: (ctx) => ctx.sleep(5000),
};

export const wait = alone(
  executor({
    id: "wait",
    execute: async (kind, ctx) => [await stamp(ctx, "before"), await WAITS[kind](ctx), await stamp(ctx, "after")],
  }),
);

/** Long enough to have a checkpoint, with patches after it. */
const collect = executor({
  id: "collect",
  state: () => ({ eras: [] }),
  async execute(n, ctx) {
    if (n === 300) await stickThen();
    ctx.state.eras.push(era.name);
    ctx.shared.add("count", 1);
    if (n < 301) return n + 1;
    return { then: ctx.state.eras.filter((name) => name === "then").length, all: await ctx.shared.get("count") };
  },
});
export const chain = workflow("chain")
  .start(collect)
  .edge(collect, collect, { when: (message) => typeof message === "number" })
  .build({ output: collect });

const item = executor({
  id: "item",
  async execute(n, ctx) {
    const first = await stamp(ctx, "first");
    if (n === 2) await stickThen();
    return `${first} ${await stamp(ctx, "second")}`;
  },
});
const split = executor({ id: "split", execute: (items) => items });
const each = forEach({ id: "each", worker: item, concurrency: 1 });
const quick = executor({ id: "quick", execute: (_items, ctx) => stamp(ctx) });
const both = executor({ id: "both", execute: (pair) => pair });
export const fan = workflow("fan").start(split).fanOut(split, [each, quick]).join([each, quick], both).build();

const states = { armed: { after: { 5000: "rung" } }, rung: { type: "final" } };
export const alarm = alone(
  machine({ id: "alarm", logic: createMachine({ initial: "armed", states, output: "rang" }) }),
);

export const account = executor({
  id: "account",
  key: ({ name }) => name,
  state: () => ({ balance: 0 }),
  execute: ({ amount }, { state }) => (state.balance += amount),
});

const pay = tool({ name: "pay", approve: true, run: () => `paid ${era.name}` });
export const clerk = alone(agent({ id: "clerk", tools: [pay] }));

export const chat = groupChat({ agents: [agent({ id: "ann" }), agent({ id: "bob" })], maxTurns: 4 });

const turnsOf = (messages) => messages.filter(({ role }) => role === "assistant").length;
export const model = scriptedModel({
  clerk: ({ messages, text }) => (turnsOf(messages) ? text : { toolCalls: [{ name: "pay", arguments: {} }] }),
  ann: () => era.name,
  bob: async ({ messages }) => (turnsOf(messages) && (await stickThen()), era.name),
});

/** Where that format was removed, its run must still be listed with its history, but cannot go on. */
export const HAS_FLOWS = existsSync(new URL("../../packages/formats/flows", import.meta.url));

export const FLOW = `
flow: notes
nodes:
  - { id: first, use: utility.set-variable, with: { key: text, value: "{{ input.text }}" } }
  - { id: second, use: utility.set-variable, with: { key: text, value: "{{ memory.text }}!" } }
edges:
  - { from: first, to: second }
output: "{{ memory.text }}"
`;

export const hosted = [echo, wait, chain, fan, alarm, account, clerk, chat];
