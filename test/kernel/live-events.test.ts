import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { LiveOrder } from "../../packages/runtime/client/live-order.ts";
import { latch, line, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const numbers = (count) => Array.from({ length: count }, (_, index) => index + 1);

/** Gathers a run's live numbers, and its stored steps by name. */
function read(run) {
  const [seen, done] = [[], new AbortController()];
  onTestFinished(() => done.abort());
  const reading = async () => {
    for await (const { type, data, step } of run.events({ signal: done.signal })) {
      if (type === "live" || type === "step.completed") seen.push(step ?? data);
    }
  };
  return { seen, ended: reading() };
}

describe.each(BACKENDS)("on %s", (backend) => {
  /** A step that tells 1 to 500, waits, and tells 501 to 600; and then a silent one that waits too. */
  async function streaming(options) {
    const [told, goOn, stored, finish] = [latch(), latch(), latch(), latch()];
    const tell = (ctx, from, to) =>
      numbers(to)
        .slice(from)
        .forEach((number) => ctx.live("token", number));
    const speaker = node(
      "speaker",
      async (_, ctx) => {
        await ctx.step("speak", async () => (tell(ctx, 0, 500), told.open(), await goOn.opened, tell(ctx, 500, 600)));
        await ctx.step("rest", () => (stored.open(), finish.opened));
      },
      options,
    );
    const [graph, store] = [line(speaker), newStore(backend)];
    const troupe = await store.node(graph);
    const run = await troupe.start(graph, 0);
    await told.opened;
    return { run, elsewhere: (await store.client()).run(run.id), goOn, stored, finish };
  }

  test("whoever joins in mid-step gets its events from the first, once and in order", async () => {
    const { run, elsewhere, goOn, finish } = await streaming();
    const readers = [read(run), read(elsewhere)];
    for (const { seen } of readers) await expect.poll(() => seen.length).toBe(500);
    // What is sent again for a third must not reach the others twice.
    readers.push(read(elsewhere), read(run));
    for (const { seen } of readers) await expect.poll(() => seen.length).toBe(500);
    goOn.open();
    for (const { seen } of readers) await expect.poll(() => seen.filter(Number.isInteger)).toEqual(numbers(600));
    finish.open();
    await Promise.all(readers.map(({ ended }) => ended));
  });

  test("the run that calls a keyed actor gets that actor's too", async () => {
    const { elsewhere, goOn, finish } = await streaming({ key: () => "one" });
    const { seen, ended } = read(elsewhere);
    await expect.poll(() => seen).toEqual(numbers(500));
    goOn.open();
    finish.open();
    await ended;
  });

  test("a step's events are freed once it is stored", async () => {
    const { run, goOn, stored, finish } = await streaming();
    goOn.open();
    await stored.opened;
    const { seen, ended } = read(run);
    await expect.poll(() => seen).toContain("speak");
    finish.open();
    await ended;
    expect(seen).toEqual(["speak", "rest"]);
  });
});

const eventOf = (number) => ({ name: "token", data: new Uint8Array(1), source: "s", number });

test("events that come in any order, and any number of times, are passed on once and in order", () => {
  const arrivals = fc.shuffledSubarray([...numbers(20), ...numbers(20)], { minLength: 40 });
  const property = fc.property(arrivals, (order) => {
    const passed = [];
    const live = new LiveOrder(
      ({ number }, lost) => passed.push([number, lost]),
      () => false,
    );
    for (const number of order) live.add(eventOf(number));
    expect([passed, live.hasGaps]).toEqual([numbers(20).map((number) => [number, 0]), false]);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  [
    "counted as lost",
    false,
    [
      [1, 0],
      [4, 2],
    ],
  ],
  ["dropped with what follows, if the step is stored by then", true, [[1, 0]]],
])("events that never come are %s", (_, isOver, expected) => {
  const passed = [];
  const live = new LiveOrder(
    ({ number }, lost) => passed.push([number, lost]),
    () => isOver,
  );
  for (const number of [1, 4]) live.add(eventOf(number));
  for (let ticks = 0; ticks < 100 && live.hasGaps; ticks++) live.tick();
  expect(passed).toEqual(expected);
});
