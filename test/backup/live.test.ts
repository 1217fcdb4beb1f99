// Backups that are taken while runs and keyed actors call each other, and are restored on either back end.
import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { executor, workflow } from "troupe";
import { expect, test } from "vitest";
import { newStore } from "../support/stores.ts";
import { DIRECTIONS, newFile } from "./support.ts";

const BRANCHES = ["north", "south", "east"];

/** Each step makes a new token. So a step that runs twice, or a message from after the cut, shows as a token that nobody else has. */
function bank(padding) {
  const steps = [];
  const token = (ctx, name, of) => ctx.step(name, () => (steps.push(`${name} ${of}`), randomUUID()));
  const ledger = executor({
    id: "ledger",
    key: () => "only",
    state: () => ({ rows: [] }),
    async execute({ id, tokens }, ctx) {
      const row = [id, ...tokens, await token(ctx, "book", id)];
      ctx.state.rows.push(row);
      return row;
    },
  });
  const branch = executor({
    id: "branch",
    key: ({ name }) => name,
    state: () => ({ rows: [] }),
    async execute({ id, tokens }, ctx) {
      const row = await ctx.call(ledger, { id, tokens: [...tokens, await token(ctx, "sign", id)], padding });
      ctx.state.rows.push(row);
      return row;
    },
  });
  const pay = executor({
    id: "pay",
    async execute({ id, name }, ctx) {
      const own = await token(ctx, "open", id);
      return { own, row: await ctx.call(branch, { id, name, tokens: [own] }) };
    },
  });
  return { steps, ledger, branch, payment: workflow("payment").start(pay).build() };
}

async function backUpAndCheck(from, to, { backups, padding = "", nodes = 1, prunes = false }) {
  const { steps, ledger, branch, payment } = bank(padding);
  const source = newStore(from);
  const troupes = [];
  while (troupes.length < nodes) troupes.push(await source.node([payment, branch, ledger]));
  const [node] = troupes;
  const client = await source.client();

  let [isWorking, started, finished] = [true, 0, 0];
  const workers = Array.from({ length: 8 }, async () => {
    while (isWorking) {
      const id = `p${started++}`;
      await (await node.start(payment, { id, name: BRANCHES[started % 3] }, { id })).output();
      finished++;
    }
  });
  const pruning = (async () => {
    // An embedded prune that finds nothing waits for nothing, so the loop must leave the others a turn.
    while (prunes && isWorking) await Promise.all([client.prune({ workflow: "ledger" }), setImmediate()]);
  })();
  const files = [];
  try {
    while (files.length < backups) {
      const before = finished;
      await expect.poll(() => finished).toBeGreaterThan(before + 4);
      files.push({ file: newFile(), finished });
      await client.backup(files.at(-1).file);
    }
  } finally {
    isWorking = false;
    await Promise.all([...workers, pruning]);
  }
  await Promise.all(troupes.map((each) => each.close()));

  for (const { file, finished } of files) {
    const target = await newStore(to).client();
    const report = await target.restore(file);
    const [runs, actors] = await Promise.all([target.runs(), target.runs({ actors: true })]);
    expect(report.runs).toBe(runs.length + actors.length);
    expect(runs.filter(({ status }) => status === "done").length).toBeGreaterThanOrEqual(finished);

    const stored = new Set();
    for (const { id } of runs)
      if ((await target.run(id).history()).some(({ type }) => type === "step.completed")) stored.add(`open ${id}`);
    for (const [id] of (await target.actor(ledger, "only").state()).rows) stored.add(`sign ${id}`).add(`book ${id}`);
    steps.length = 0;
    await target.host(payment, branch, ledger);

    const outputs = await Promise.all(runs.map(({ id }) => target.run(id).output()));
    expect(steps.filter((step) => stored.has(step))).toEqual([]);
    expect(outputs.filter(({ own, row }) => row[1] !== own)).toEqual([]);
    const rows = outputs.map(({ row }) => row).sort();
    const rowsOf = async (actor, key) => (await target.actor(actor, key).state()).rows;
    expect((await rowsOf(ledger, "only")).sort()).toEqual(rows);
    expect((await Promise.all(BRANCHES.map((name) => rowsOf(branch, name)))).flat().sort()).toEqual(rows);
    await target.close();
  }
}

test.each(DIRECTIONS.filter(([from, to]) => from !== to))(
  "from %s to %s, every call under way is made once",
  (from, to) => backUpAndCheck(from, to, { backups: 1 }),
);

test.for(DIRECTIONS)(
  "from %s to %s, the same with several nodes, large values, and a history that is being trimmed",
  { tags: "slow" },
  ([from, to]) =>
    backUpAndCheck(from, to, {
      backups: 3,
      padding: "x".repeat(140_000),
      nodes: from === "nats" ? 2 : 1,
      prunes: true,
    }),
);
