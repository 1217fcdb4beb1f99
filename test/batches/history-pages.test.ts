import { forEach } from "troupe";
import { describe, expect, test } from "vitest";
import { line, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const worker = node("check", (row, ctx) => ctx.step("look", () => row));
const graph = line(
  forEach({ id: "rows", worker, concurrency: 4 }),
  node("wait", (_, ctx) => ctx.ask("Done?")),
);

async function waitingRun(backend) {
  const troupe = await newStore(backend).node(graph);
  const run = await troupe.start(graph, [...Array(12).keys()], { id: "r" });
  return { troupe, run, ...(await run.settled()) };
}

/** With `ahead`, each page has that many events of the next, as the HTTP API reads them. */
async function inPages(run, size, ahead = 0) {
  const events = [];
  for (;;) {
    const page = await run.history({ from: events.length + 1, limit: size + ahead });
    events.push(...page.slice(0, size));
    if (page.length < size) return events;
  }
}

describe.each(BACKENDS)("%s", (backend) => {
  test("a history that is read in pages is the whole one, also in a fork", async () => {
    const { run, seq } = await waitingRun(backend);
    const fork = await run.fork({ at: seq - 6 });
    await fork.settled();
    for (const each of [run, fork]) {
      await each.cancel();
      const whole = await each.history();
      expect([await inPages(each, 3), await inPages(each, 7, 1)]).toEqual([whole, whole]);
    }
  });

  test("the next page has what the run has done meanwhile", async () => {
    const { run, seq } = await waitingRun(backend);
    for (const from of [seq - 3, seq - 1]) await run.history({ from, limit: 2 });
    await run.answer("q1", true);
    await run.result();
    expect(await run.history({ from: seq + 1, limit: 99 })).toEqual((await run.history()).slice(seq));
  });

  test("the next page has nothing that was pruned or erased meanwhile", async () => {
    const { troupe, run } = await waitingRun(backend);
    const turnPages = async () => [await run.history({ from: 2, limit: 1 }), await run.history({ from: 3, limit: 1 })];
    await turnPages();
    await run.erase();
    await expect(run.history({ from: 4, limit: 1 })).rejects.toMatchObject({ code: "UNKNOWN_RUN" });

    await (await troupe.start(graph, [1, 2, 3], { id: "r" })).settled();
    await run.cancel();
    await turnPages();
    await troupe.prune({ olderThanMs: 0 });
    expect(await run.history({ from: 4, limit: 1 })).toEqual([]);
  });
});
