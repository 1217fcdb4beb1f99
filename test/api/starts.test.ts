import { expect, test } from "vitest";
import { latch, line, never, node, pass } from "../support/graphs.ts";
import { withLmdb } from "../support/storage.ts";
import { newStore } from "../support/stores.ts";

// Once an embedded node has a workflow, each further run is stored, claimed and given its ticket in one commit.

async function nodeThatHasRun(graph, options?) {
  const store = newStore("embedded");
  const troupe = await store.client(options);
  const first = await troupe.start(graph, "first");
  await first.result();
  return { store, troupe, first };
}

const typesOf = (events) => events.map(({ seq, type }) => [seq, type]);

test("a later run has the history and the events of the first, in one record less", async () => {
  const heard = [];
  const graph = line(pass("a"));
  const { store, troupe, first } = await nodeThatHasRun(graph, { events: (event) => heard.push(event) });
  const later = await troupe.start(graph, "later");
  expect(await later.output()).toBe("later");
  const history = typesOf(await first.history());
  expect(typesOf(await later.history())).toEqual(history);
  expect(typesOf(heard.filter(({ runId }) => runId === later.id))).toEqual(history);

  await troupe.close();
  await withLmdb(store.options, (db) => {
    const keys = [...db.getKeys()];
    const recordsOf = ({ id }) => keys.filter(([kind, run]) => kind === "journal" && run === id).length;
    expect([recordsOf(first), recordsOf(later)]).toEqual([3, 2]);
    expect(keys.filter(([kind]) => kind === "command")).toEqual([]);
  });
});

test("whoever starts it hears its first live event, and can pause it before its first handler", async () => {
  const handled = [];
  const graph = line(node("a", (message, ctx) => (handled.push(message), ctx.live("token", message), message)));
  const { troupe } = await nodeThatHasRun(graph);
  const live = [];
  for await (const event of (await troupe.start(graph, "live")).events())
    if (event.type === "live") live.push(event.data);
  expect(live).toEqual(["live"]);

  const paused = await troupe.start(graph, "paused");
  await paused.pause();
  expect((await paused.settled()).status).toBe("paused");
  expect(handled).toEqual(["first", "live"]);
});

test("the first run can be paused before its first handler too", async () => {
  const troupe = await newStore("embedded").client();
  const run = await troupe.start(line(node("a", never)), 0);
  await run.pause();
  expect((await run.history()).map(({ type }) => type)).toContain("run.paused");
  expect((await troupe.nodes())[0].busy).toBe(0);
});

test("of starts with one id at once, one creates the run, and another input is refused", async () => {
  const handled = [];
  const graph = line(node("a", (message) => (handled.push(message), message)));
  const { troupe } = await nodeThatHasRun(graph);
  const starts = await Promise.allSettled(["x", "x", "y"].map((input) => troupe.start(graph, input, { id: "r" })));
  expect(starts.map(({ status, reason }) => reason?.code ?? status)).toEqual(["fulfilled", "fulfilled", "ID_CONFLICT"]);
  expect(await troupe.run("r").output()).toBe("x");
  expect(handled).toEqual(["first", "x"]);
});

test("another node takes it over when its own leaves", async () => {
  const began = latch();
  const graphOf = (execute) => line(node("a", execute));
  const graph = graphOf((message) => (message === "first" ? message : (began.open(), never())));
  const { store, troupe } = await nodeThatHasRun(graph);
  const { id } = await troupe.start(graph, "stuck");
  await began.opened;
  const successor = await store.node(graphOf((message) => `${message} no more`));
  await troupe.close({ graceMs: 0 });
  expect(await successor.run(id).output()).toBe("stuck no more");
});

test("the ids that runs are given sort by the time of their start", async () => {
  const graph = line(pass("a"));
  const { troupe, first } = await nodeThatHasRun(graph);
  const { createdAt } = await first.status();
  await expect.poll(Date.now).toBeGreaterThan(createdAt + 4);
  const later = await Promise.all(Array.from({ length: 50 }, () => troupe.start(graph, 0)));
  expect(new Set(later.map(({ id }) => id)).size).toBe(50);
  expect(later.filter(({ id }) => id <= first.id)).toEqual([]);
});
