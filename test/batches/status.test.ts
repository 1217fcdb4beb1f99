import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { forEach } from "troupe";
import { serveApi } from "troupe/server";
import { describe, expect, test } from "vitest";
import { atTerminal } from "../cli/support.ts";
import { line, node } from "../support/graphs.ts";
import { cli, ROOT } from "../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";

const range = (count) => Array.from({ length: count }, (_, index) => index);
const batchOf = (execute) => line(forEach({ id: "rows", worker: node("check", execute) }));
const DAY_MS = 86_400_000;

describe.each(BACKENDS)("%s", (backend) => {
  test("progress follows the items, for a process that has no code", async () => {
    const store = newStore(backend);
    const graph = batchOf((row, ctx) => ctx.ask(row));
    const { id } = await (await store.node(graph)).start(graph, range(3));
    const run = (await store.client()).run(id);
    const { progress, questions } = await run.settled();
    expect(progress).toEqual({ rows: { done: 0, failed: 0, total: 3 } });
    await run.answer(questions[0].id, true);
    await expect.poll(async () => (await run.status()).progress).toEqual({ rows: { done: 1, failed: 0, total: 3 } });
    expect((await cli(["show", id, ...store.flags])).stdout).toContain("Progress:\n  rows █████░░░░░░░░░░░ 1/3\n");
  });

  test("status, show and the API sum the usage of many items and count their waits, unless asked for all", async () => {
    const store = newStore(backend);
    const graph = batchOf(async (row, ctx) => (ctx.charge({ coins: 2 }), ctx.sleep(DAY_MS)));
    const troupe = await store.node(graph, { http: 0 });
    const run = await troupe.start(graph, range(130));
    await expect.poll(async () => (await run.status()).omitted).toEqual({ timer: 30 });

    const [brief, whole] = [await run.status(), await run.status({ all: true })];
    expect([brief.waiting.length, brief.usage]).toEqual([
      100,
      { coins: 260, byStep: { "rows[*]/check": { coins: 260 } } },
    ]);
    expect([whole.waiting.length, whole.omitted, whole.usage.byStep["rows[129]/check"]]).toEqual([
      130,
      undefined,
      { coins: 2 },
    ]);

    const show = async (...flags) => (await cli(["show", run.id, ...flags, ...store.flags])).stdout;
    const [short, long] = [await show(), await show("--all")];
    expect(short).toMatch(/And 110 more timers\. For all of them:\n +troupe show .* --all\n/);
    expect([short, long].map((text) => text.match(/A timer/g).length)).toEqual([20, 130]);
    expect([short, long].map((text) => text.match(/^ +rows\[.*\]\/check /gm).length)).toEqual([1, 130]);

    serveApi(troupe);
    const get = async (query) => (await fetch(new URL(`/api/runs/${run.id}${query}`, troupe.http.url))).json();
    expect(await get("")).toMatchObject({ omitted: { timer: 30 }, progress: { rows: { total: 130 } } });
    expect((await get("?all=true")).waiting).toHaveLength(130);
  });
});

test("the status of a large batch that is being answered is exact after each answer", async () => {
  const store = newStore("embedded");
  const [troupe, other] = [await store.client(), await store.client()];
  const run = await troupe.start(
    batchOf((row, ctx) => ctx.ask(row)),
    range(110),
  );
  await run.settled();
  await run.answer("q1", true);
  const first = await run.status();
  await other.run(run.id).answer("q2", true);
  expect([(await run.status()).questions.length, first.questions.length]).toEqual([108, 109]);
  await other.run(run.id).erase();
  await expect(run.status()).rejects.toMatchObject({ code: "UNKNOWN_RUN" });
});

test("status lists the first thousand questions, and settled lists all", { tags: "slow" }, async () => {
  const run = await (
    await newStore("embedded").client()
  ).start(
    batchOf((row, ctx) => ctx.ask(row)),
    range(1010),
  );
  expect((await run.settled()).questions).toHaveLength(1010);
  const { questions, waiting, omitted } = await run.status();
  expect([questions.length, waiting.length, omitted]).toEqual([1000, 1000, { question: 10 }]);
});

test("show cuts a long output, and names the item that failed", async () => {
  const store = newStore("embedded");
  const troupe = await store.client();
  const graph = batchOf((row) => (row < 0 ? Promise.reject(new Error("Negative.")) : row));
  await (await troupe.start(graph, range(150), { id: "long" })).result();
  await (await troupe.start(graph, [0, -1], { id: "bad" })).result();
  const show = async (...args) => (await cli(["show", ...args, ...store.flags])).stdout;
  expect(await show("long")).toMatch(/ 98,\n +And 52 more lines\./);
  expect(await show("long", "--all")).toMatch(/ 149\n +\]\n$/);
  expect(await show("bad")).toContain('in "check": Negative.\n  At the item rows[1]\n');
});

test("the terminal shows a bar, and the time left once it has seen the pace", { tags: "slow" }, async () => {
  const folder = temporaryFolder();
  const open = (gate) => writeFileSync(join(folder, `open-${gate}`), "");
  const flags = ["--input", "40", "--params", JSON.stringify({ folder, gates: [10, 20] })];
  const terminal = atTerminal(["run", `${ROOT}test/batches/fixture.mjs`, ...flags, ...newStore("embedded").flags]);
  await terminal.shows("rows ████░░░░░░░░░░░░ 10/40, 1 failed");
  open(10);
  await terminal.shows("rows ████████░░░░░░░░ 20/40, 1 failed, ");
  await terminal.shows(" left");
  open(20);
  const { code, screen } = await terminal.exited;
  expect([code, screen]).toEqual([1, expect.stringContaining("Item 7: The service is down.")]);
});
