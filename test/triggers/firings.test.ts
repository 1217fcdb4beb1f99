import { describe, expect, test } from "vitest";
import { z } from "zod";
import { node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { counted, hold, infoOf, manual, outputOf, recordingLogger, runOf, triggered } from "./support.ts";

describe.each(BACKENDS)("firings, %s", (backend) => {
  /** Fires each event once the one before it has been dealt with. */
  async function overflowing(overflow, events) {
    const { source, fire } = manual();
    const store = newStore(backend);
    const flow = triggered(source, { first: hold, overflow });
    const troupe = await store.node(flow);
    const firings = [];
    for (const event of events) {
      firings.push(await fire(event));
      const dealtWith = ({ fired, skipped, queued }) => fired + skipped + queued;
      await expect.poll(async () => dealtWith(await infoOf(troupe))).toBe(firings.length);
    }
    const finish = async (firing, client = troupe) => {
      const run = await runOf(client, firing);
      await run.signal("go");
      return run.output();
    };
    return { store, flow, troupe, fire, firings, finish };
  }

  test("without overflow, runs go side by side", async () => {
    const { troupe, firings, finish } = await overflowing(undefined, ["a", "b", "c"]);
    expect(await troupe.runs()).toHaveLength(3);
    expect(await Promise.all(firings.map((firing) => finish(firing)))).toEqual(["a", "b", "c"]);
  });

  test("queue runs them one at a time and in order, also after a restart and a cancel", async () => {
    const { store, flow, troupe, firings, finish } = await overflowing("queue", ["a", "b", "c"]);
    expect(await infoOf(troupe)).toMatchObject({ overflow: "queue", fired: 1, queued: 2 });
    await troupe.close();

    const next = await store.node(flow);
    expect(await finish(firings[0], next)).toBe("a");
    const second = await runOf(next, firings[1]);
    expect(await next.runs()).toHaveLength(2);
    await second.cancel();
    expect(await finish(firings[2], next)).toBe("c");
    await counted(next, { fired: 3, queued: 0, skipped: 0, lastRun: { id: firings[2].runId } });
  });

  test("skip drops what comes while a run is busy", async () => {
    const { troupe, fire, firings, finish } = await overflowing("skip", ["a", "b", "c"]);
    expect(await finish(firings[0])).toBe("a");
    expect(await finish(await fire("d"))).toBe("d");
    await counted(troupe, { fired: 2, skipped: 2, queued: 0 });
    expect(await troupe.runs()).toHaveLength(2);
  });

  test("latest keeps only the newest", async () => {
    const { troupe, firings, finish } = await overflowing("latest", ["a", "b", "c", "d"]);
    expect(await finish(firings[0])).toBe("a");
    expect(await finish(firings[3])).toBe("d");
    await counted(troupe, { fired: 2, skipped: 2, queued: 0 });
    expect(await troupe.runs()).toHaveLength(2);
  });

  test("a full queue refuses an event, and takes it once there is room", { tags: "slow" }, async () => {
    const { troupe, fire, firings, finish } = await overflowing("queue", ["a", new Uint8Array(20 * 2 ** 20)]);
    const large = new Uint8Array(13 * 2 ** 20);
    await expect(fire(large, { id: "large" })).rejects.toMatchObject({ code: "QUEUE_FULL" });
    await counted(troupe, { refused: 1, queued: 1, lastRefusal: { reason: expect.stringContaining("full") } });
    await finish(firings[0]);
    await fire(large, { id: "large" });
    await counted(troupe, { fired: 2, queued: 1 });
  });

  test.each([undefined, "queue", "skip"])("an id counts once from any node, with overflow %s", async (overflow) => {
    const { source, contexts } = manual();
    const store = newStore(backend);
    const flow = triggered(source, { first: hold, overflow });
    const [troupe] = [await store.node(flow, { name: "one" }), await store.node(flow, { name: "two" })];
    const fireEverywhere = (id) => Promise.all([...contexts, ...contexts].map(({ fire }) => fire(id, { id })));

    const firings = await fireEverywhere("first");
    expect(new Set(firings.map(({ runId }) => runId)).size).toBe(1);
    await runOf(troupe, firings[0]);
    await fireEverywhere("second");
    const counts = { queue: { fired: 1, queued: 1 }, skip: { fired: 1, skipped: 1 } }[overflow] ?? { fired: 2 };
    await counted(await store.client(), { id: "manual", skipped: 0, queued: 0, ...counts, nodes: ["one", "two"] });
  });

  test("an event that the schema refuses is counted and shown, and can be mended", async () => {
    const { source, fire } = manual();
    const first = node("double", (n) => n * 2, { input: z.number() });
    const troupe = await newStore(backend).node(triggered(source, { first }));
    await expect(fire("one", { id: "x" })).rejects.toMatchObject({ code: "INVALID_INPUT" });
    expect(await outputOf(troupe, await fire(1, { id: "x" }))).toBe(2);
    await counted(troupe, { fired: 1, refused: 1, lastRefusal: { reason: expect.stringContaining("number") } });
  });

  test("ticks that come out of order all run, and only the absent ones are missed", async () => {
    const base = Date.now() + 3_600_000;
    const ticks = [0, 1, 2, 3, 4, 5].map((n) => base + n * 1000);
    const { source, fire } = manual({
      countTicks: (after, until) => ticks.filter((t) => t > after && t <= until).length,
    });
    const troupe = await newStore(backend).node(triggered(source));
    for (const n of [1, 5, 3, 0, 3]) await fire(n, { scheduledAt: ticks[n] });
    await counted(troupe, { fired: 4, missed: 2 });
  });

  test("only a host runs triggers, and it stops them when it closes", async () => {
    const { source, contexts } = manual();
    const [store, flow] = [newStore(backend), triggered(source)];
    const quiet = await store.node(flow, { triggers: false });
    expect(await (await (await store.client()).start(flow, 1)).output()).toBe(1);
    expect([contexts, await quiet.triggers()]).toEqual([[], []]);

    const troupe = await store.node(flow);
    expect(await quiet.triggers()).toMatchObject([{ workflow: "triggered", id: "manual", fired: 0 }]);
    await troupe.close();
    expect(contexts.map(({ signal }) => signal.aborted)).toEqual([true]);
  });

  test("of two versions on one node, the newer gets the runs", async () => {
    const { source, fire } = manual();
    const versions = [10, 9].map((version) =>
      triggered(source, { name: "a:b/c%3A", version, first: node("say", () => version) }),
    );
    const troupe = await newStore(backend).node(versions);
    expect(await outputOf(troupe, await fire("event"))).toBe(10);
    expect(await troupe.triggers()).toMatchObject([{ workflow: "a:b/c%3A", id: "manual" }]);
  });

  test("a source that fails is logged and started again", async () => {
    let attempts = 0;
    const { source } = manual({
      async listen({ fire }) {
        if (++attempts < 3) throw new Error("the feed is down");
        await fire("at last");
      },
    });
    const { logger, text } = recordingLogger();
    const troupe = await newStore(backend).node(triggered(source), { logger });
    await counted(troupe, { fired: 1 });
    expect(text()).toContain("the feed is down");
  });
});
