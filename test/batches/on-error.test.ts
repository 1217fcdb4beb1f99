import { forEach, NonRetryableError, workflow } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { line, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const range = (count) => Array.from({ length: count }, (_, index) => index);
const each = (worker, options = {}) => forEach({ id: "rows", worker, ...options });

function double(row) {
  if (row % 3 === 1) throw Object.assign(new Error(`Row ${row} is bad.`), { code: "BAD_ROW" });
  return 2 * row;
}

/** Each kind of worker, around one handler. */
const WORKERS = {
  "an executor": (execute) => node("check", execute),
  "an executor with state": (execute) => node("check", execute, { state: () => 0 }),
  "a workflow": (execute) =>
    line(
      node("begin", (row) => row),
      node("check", execute),
    ),
  "a keyed actor": (execute) => node("check", execute, { key: (row) => `key-${row % 2}` }),
};

describe.each(BACKENDS)("%s", (backend) => {
  async function resultOf(graph, input) {
    const troupe = await newStore(backend).node(graph);
    const run = await troupe.start(graph, input);
    return { ...(await run.result()), run };
  }

  test("by default the first failure ends the batch, and says which item it was", async () => {
    const { error, progress, run } = await resultOf(
      line(each(node("check", double), { concurrency: 1 })),
      [0, 2, 4, 6],
    );
    expect(error).toMatchObject({ code: "BAD_ROW", message: "Row 4 is bad.", executor: "check" });
    expect([error.details, progress]).toEqual([{ itemPath: "rows[2]" }, { rows: { done: 2, failed: 1, total: 4 } }]);
    await expect(run.output()).rejects.toThrow('failed in "check": Row 4 is bad. (at rows[2])');
  });

  test("finish does the other items, and then fails with those that failed", async () => {
    const graph = line(each(node("check", double), { onError: "finish", concurrency: 1 }));
    const { error, progress, run } = await resultOf(graph, range(6));
    expect(error).toMatchObject({
      code: "ITEMS_FAILED",
      message: '2 of the 6 items of "rows" failed.\nItem 1: Row 1 is bad.\nItem 4: Row 4 is bad.',
      executor: "rows",
      details: { failed: 2, total: 6 },
      cause: { code: "BAD_ROW", executor: "check", stack: expect.stringContaining("double") },
    });
    expect(progress).toEqual({ rows: { done: 4, failed: 2, total: 6 } });
    const failed = (await run.history()).filter(({ type }) => type === "item.failed");
    expect(failed.map(({ path, error }) => [path, error.message])).toEqual([
      ["rows[1]", "Row 1 is bad."],
      ["rows[4]", "Row 4 is bad."],
    ]);
  });

  test("collect sends every outcome, in the items' order", async () => {
    const { output, progress } = await resultOf(line(each(node("check", double), { onError: "collect" })), [0, 1, 2]);
    expect(output).toEqual([
      { status: "fulfilled", value: 0 },
      { status: "rejected", reason: { code: "BAD_ROW", message: "Row 1 is bad.", name: "Error", executor: "check" } },
      { status: "fulfilled", value: 4 },
    ]);
    expect(progress).toEqual({ rows: { done: 2, failed: 1, total: 3 } });
  });
});

describe.each(Object.keys(WORKERS))("with %s as the worker", (kind) => {
  test("collect has every outcome, whichever commit a crash follows", async () => {
    const graph = line(each(WORKERS[kind](double), { onError: "collect", concurrency: 2 }));
    const calm = simulate(graph, range(5));
    await calm.result();
    for (const crashAt of range(calm.commits)) {
      const { output, progress } = await simulate(graph, range(5), { crashAt: crashAt + 1 }).result();
      expect(output.map(({ value, reason }) => value ?? reason.code)).toEqual([0, "BAD_ROW", 4, 6, "BAD_ROW"]);
      expect(progress).toEqual({ rows: { done: 3, failed: 2, total: 5 } });
    }
  });

  test("the attempt after finish does only the failed items, under the same keys", async () => {
    const keys = range(5).map(() => []);
    const flaky = (row, ctx) => ctx.step("call", ({ key }) => (keys[row].push(key) === 1 ? double(row) : 2 * row));
    const batch = line(each(WORKERS[kind](flaky), { onError: "finish", concurrency: 2 }));
    const top = node("top", (rows, ctx) => ctx.call(batch, rows), { retry: { attempts: 2 }, uses: [batch] });
    const { output, progress } = await simulate(line(top), range(5)).result();
    expect([output, progress]).toEqual([[0, 2, 4, 6, 8], { rows: { done: 5, failed: 0, total: 5 } }]);
    expect(keys.map((all) => all.length)).toEqual([1, 2, 1, 1, 2]);
    expect(keys.map((all) => new Set(all).size)).toEqual([1, 1, 1, 1, 1]);
  });
});

test("an item's own retries come first", async () => {
  const second = node("check", (row, ctx) => (ctx.attempt === 1 ? double(row) : -1), { retry: { attempts: 2 } });
  const { output, progress } = await simulate(line(each(second, { onError: "finish" })), range(3)).result();
  expect([output, progress]).toEqual([[0, -1, 4], { rows: { done: 3, failed: 0, total: 3 } }]);
});

test("an item that has spent its own budget fails alone, also in the next attempt", async () => {
  const spend = node("spend", (row, ctx) => ctx.step("pay", () => (ctx.charge({ coins: row }), row)));
  const worker = workflow("item", { budget: { coins: 2 } })
    .start(spend)
    .build();
  const attempts = [];
  const execute = (rows, ctx) => (attempts.push(ctx.attempt), ctx.callEach(worker, rows, { onError: "finish" }));
  const top = node("top", execute, { retry: { attempts: 2 } });
  const { error, progress, usage } = await simulate(line(top), [1, 5, 2]).result();
  expect(attempts.at(-1)).toBe(2);
  expect(error.message).toContain('Item 1: "item" has a budget of 2 coins');
  expect([progress, usage.coins]).toEqual([{ top: { done: 2, failed: 1, total: 3 } }, 8]);
});

test("the run's budget ends the batch, whatever onError says", async () => {
  const spend = node("spend", (row, ctx) => ctx.step("pay", () => (ctx.charge({ coins: 1 }), row)));
  const graph = line(each(spend, { onError: "collect", concurrency: 1 }));
  const { error, usage } = await simulate(graph, range(9), { budget: { coins: 2 } }).result();
  expect([error.code, usage.coins]).toEqual(["BUDGET_EXCEEDED", 3]);
});

test("a failed item's other branches are cancelled", async () => {
  const [begin, check] = [node("begin", (row) => row), node("check", double)];
  const wait = node("wait", (row, ctx) => (row === 1 ? ctx.ask("Never answered?") : undefined));
  const worker = workflow("item").start(begin).fanOut(begin, [wait, check]).build({ output: check });
  const { status, questions } = await simulate(line(each(worker, { onError: "collect" })), range(3)).settled();
  expect([status, questions]).toEqual(["done", []]);
});

test("nested batches name the whole path, and add up their progress", async () => {
  const cells = forEach({ id: "cells", worker: node("check", double), concurrency: 1 });
  const { error, progress } = await simulate(line(each(cells, { concurrency: 1 })), [[0, 2], [], [3, 3, 1]]).result();
  expect(error.details).toEqual({ itemPath: "rows[2]/cells[2]" });
  expect(progress).toEqual({ rows: { done: 2, failed: 1, total: 3 }, cells: { done: 4, failed: 1, total: 5 } });
});

test("the error of many failures is short", async () => {
  const fail = node("check", (row) => Promise.reject(new Error(row < 100 ? "Down." : `${row} ${"x".repeat(999)}`)));
  const { error } = await simulate(line(each(fail, { onError: "finish" })), range(200)).result();
  const lines = error.message.split("\n");
  expect([lines[0], lines[1], lines.at(-1)]).toEqual([
    '200 of the 200 items of "rows" failed.',
    "Items 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 90 more: Down.",
    "Items 104, 105, 106, 107, 108, 109, 110, 111, 112, 113 and 86 more: see the run's history.",
  ]);
  expect(error.message.length).toBeLessThan(1200);
});

test("a batch whose failures are all final is not tried again", async () => {
  let calls = 0;
  const refuse = node("check", () => Promise.reject(new NonRetryableError(`No ${++calls}.`)));
  const top = node("top", (rows, ctx) => ctx.callEach(refuse, rows, { onError: "finish" }), { retry: { attempts: 3 } });
  const { error } = await simulate(line(top), range(2)).result();
  expect([error.code, calls]).toEqual(["ITEMS_FAILED", 2]);
});

test.each(["fail", "finish", "collect"])("%s gives an empty list for no items", async (onError) => {
  expect(await simulate(line(each(node("check", double), { onError })), []).output()).toEqual([]);
});

test("an unknown onError is refused", () => {
  expect(() => each(node("check", double), { onError: "colect" })).toThrow(/onError cannot be "colect".*"collect"/);
});
