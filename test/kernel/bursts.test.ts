import { describe, expect, test } from "vitest";
import { executor, workflow } from "#core";
import { countingClient } from "../support/counting.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const count = (length) => Array.from({ length }, (_, n) => n);
const alone = (execute) =>
  workflow("w")
    .start(executor({ id: "e", execute }))
    .build();
const waiter = alone((_, ctx) => ctx.receive("end"));
const signalsOf = async (run) =>
  (await run.history()).flatMap(({ type, data }) => (type === "signal.received" ? [data] : []));
const codeOf = (promise) =>
  promise.then(
    () => "ok",
    ({ code }) => code,
  );

/** A run that has come to wait, with its node still there or gone. */
async function waitingRun(backend, graph, node = "gone") {
  const store = newStore(backend);
  const { troupe } = await countingClient(store);
  await troupe.host(graph);
  await (await troupe.start(graph, 0, { id: "r" })).settled();
  if (node === "gone") await troupe.close();
  return store;
}

describe.each(BACKENDS)("many requests to one run, %s", (backend) => {
  test.each(["gone", "there"])("signals at once share their posts and keep their order, node %s", async (node) => {
    const { troupe, counts } = await countingClient(await waitingRun(backend, waiter, node));
    const run = troupe.run("r");
    await Promise.all(count(600).map((n) => run.signal("s", n, { id: `s${n % 550}` })));
    expect(counts.posts).toBe(3);
    expect(await signalsOf(run)).toEqual(count(550));
  });

  test("so do deliveries", async () => {
    const { troupe, counts } = await countingClient(await waitingRun(backend, waiter));
    const deliver = (value) => troupe.deliver(waiter, { run: "r", input: 0, signal: "s", value });
    await Promise.all(count(200).map(deliver));
    expect(counts.posts).toBeLessThan(5);
    expect(await signalsOf(troupe.run("r"))).toEqual(count(200));
  });

  test("each answer in a burst has its own outcome", async () => {
    const graph = alone((_, ctx) => Promise.all(count(20).map((n) => ctx.ask(n, { schema: { type: "number" } }))));
    const { troupe, counts } = await countingClient(await waitingRun(backend, graph));
    const run = troupe.run("r");
    await run.answer("q20", 19);
    const answers = [["q1", "text"], ["q99", 0], ...count(19).map((n) => [`q${n + 1}`, n]), ["q5", -1], ["q20", -1]];
    expect(await Promise.all(answers.map(([id, value]) => codeOf(run.answer(id, value))))).toEqual([
      ...["INVALID_ANSWER", "UNKNOWN_QUESTION"],
      ...Array(19).fill("ok"),
      ...["ALREADY_ANSWERED", "ALREADY_ANSWERED"],
    ]);
    expect(counts.loads).toBeLessThan(4);
    await troupe.host(graph);
    expect(await run.output()).toEqual(count(20));
  });

  test("a signal that shares its command with a cancel is refused if it comes after", async () => {
    const { troupe } = await countingClient(await waitingRun(backend, waiter));
    const run = troupe.run("r");
    // The cancel and the answer both read the run first, and so are ready to be sent together.
    const late = () => run.answer("q1", 0).catch(() => run.signal("s", "late"));
    const outcomes = await Promise.all([run.signal("s", "early"), run.cancel(), late()].map(codeOf));
    expect([outcomes, await signalsOf(run)]).toEqual([["ok", "ok", "RUN_ENDED"], ["early"]]);
  });

  test("clients that take turns, and lose every race once, read what is new and not the whole run", async () => {
    const store = await waitingRun(backend, waiter);
    const rival = (await countingClient(store)).troupe.run("r");
    await rival.signal("s", "x".repeat(100_000));
    await rival.signal("s", "small");

    let rivalsTurn = false;
    const { troupe, counts } = await countingClient(store, ({ journal }) => ({
      journal: {
        ...journal,
        async append(...args) {
          if ((rivalsTurn = !rivalsTurn)) await rival.signal("s", "rival");
          return journal.append(...args);
        },
      },
    }));
    const run = troupe.run("r");
    for (const n of count(15)) await run.signal("s", n);
    expect(counts.appends).toBe(30);
    expect(counts.bytesRead).toBeLessThan(400_000);
    expect((await signalsOf(run)).slice(2)).toEqual(count(15).flatMap((n) => ["rival", n]));
    expect(await troupe.runs()).toMatchObject([{ id: "r", status: "waiting" }]);
  });

  test("a client that has just steered a run reaches the next run of that id", async () => {
    const store = await waitingRun(backend, waiter);
    const [{ troupe }, other] = [await countingClient(store), (await countingClient(store)).troupe];
    const run = troupe.run("r");
    await run.signal("s", "first");
    await other.run("r").erase();
    await other.start(waiter, 0, { id: "r", detach: true });
    await run.signal("s", "second");
    expect(await signalsOf(run)).toEqual(["second"]);
    await other.run("r").erase();
    expect(await codeOf(run.signal("s", "third"))).toBe("UNKNOWN_RUN");
  });
});
