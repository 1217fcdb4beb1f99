// The workflows under test. Their handlers write what they do and see to a file, behind Troupe's back.
import { randomUUID } from "node:crypto";
import { openSync, writeSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { executor, workflow } from "troupe";
import { OPENING_BALANCE } from "./plan.mjs";

let witness;

/** One write for each line, so that a kill loses none that was begun. */
export function recordTo(file, node) {
  const descriptor = openSync(file, "a");
  witness = (record) => writeSync(descriptor, `${JSON.stringify({ ...record, node, at: Date.now() })}\n`);
}

/** Notes what Troupe has handed to a handler as stored. A replay notes it again. */
function seen(ctx, name, value) {
  witness({ type: "seen", run: ctx.runId, name, value });
  return value;
}

/** A step whose result differs each time that it runs, so that two executions can be told apart. */
async function work(ctx, name, workMs) {
  const result = await ctx.step(name, async ({ key }) => {
    const value = randomUUID();
    witness({ type: "effect", run: ctx.runId, name, key, value });
    await delay(workMs);
    return value;
  });
  return seen(ctx, name, result);
}

/** Changes an actor's state, and notes which state it found. Each execution leaves a `head` of its own. */
function apply(state, actor, message, amount) {
  const head = randomUUID();
  witness({ type: "turn", actor, message, amount, from: state.head, balance: state.balance, head });
  state.balance += amount;
  return (state.head = head);
}

export const account = executor({
  id: "account",
  key: ({ name }) => name,
  state: () => ({ head: "opening", balance: OPENING_BALANCE }),
  execute: ({ name, message, amount }, ctx) => apply(ctx.state, name, message, amount),
});

const single = (id, execute, options) =>
  workflow(id)
    .start(executor({ id, execute, ...options }))
    .build();

const transfer = single(
  "transfer",
  async ({ from, to, amount, workMs }, ctx) => {
    const book = async (side, name, change) =>
      seen(ctx, side, await ctx.call(account, { name, message: `${ctx.runId}/${side}`, amount: change }));
    const debit = await book("debit", from, -amount);
    const clear = await work(ctx, "clear", workMs);
    return { debit, clear, credit: await book("credit", to, amount) };
  },
  { uses: [account] },
);

const timer = single("timer", async ({ sleepMs, workMs }, ctx) => {
  const before = await work(ctx, "before", workMs);
  await ctx.sleep(sleepMs);
  return { before, after: await work(ctx, "after", workMs) };
});

const question = single("question", async ({ workMs }, ctx) => {
  const before = await work(ctx, "before", workMs);
  const answer = seen(ctx, "answer", await ctx.ask("What is the answer?"));
  return { before, answer, after: await work(ctx, "after", workMs) };
});

const split = executor({
  id: "split",
  execute({ width, workMs }, ctx) {
    for (let index = 0; index < width; index++) ctx.send({ name: `part${index}`, width, workMs });
  },
});
const part = executor({
  id: "part",
  execute: async ({ name, width, workMs }, ctx) => ({ name, width, value: await work(ctx, name, workMs) }),
});
const tally = executor({
  id: "tally",
  state: () => ({ head: "opening", balance: 0, parts: {} }),
  execute({ name, width, value }, { state, runId }) {
    apply(state, runId, `${runId}/${name}`, 1);
    state.parts[name] = value;
    if (state.balance >= width) return { ...state.parts, tally: { head: state.head, balance: state.balance } };
  },
});
const fanout = workflow("fanout").start(split).edge(split, part).edge(part, tally).build();

export const workflows = { transfer, fanout, timer, question };
