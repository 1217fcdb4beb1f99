import { agent, executor, workflow } from "troupe";
import { describe, expect, test, vi } from "vitest";
import { actorQueue, encodeRecord, pack, storageKey } from "#core";
import { openBackend } from "../support/backends.ts";
import { node, pass } from "../support/graphs.ts";
import { tracesIn } from "../support/storage.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const idsOf = async (troupe, filter = {}) => (await troupe.runs(filter)).map(({ id }) => id).sort();
const asking = node("asking", (message, ctx) => (message === "ask" ? ctx.ask("Go on?") : message));

/** Gives a function that moves the clock on. */
function shiftedClock() {
  let shiftMs = 0;
  const { now } = Date;
  vi.spyOn(Date, "now").mockImplementation(() => now() + shiftMs);
  return (ms) => void (shiftMs += ms);
}

/** Has what is due removed now, by a prune that chooses nothing. */
const sweep = (troupe) => troupe.prune({ workflow: "none" });

describe.each(BACKENDS)("retention on %s", (backend) => {
  test("a node erases the runs that have ended, unasked, and their ids count as new", async () => {
    const store = newStore(backend);
    const brief = workflow("brief", { retainMs: 0 }).start(asking).build();
    const lasting = workflow("lasting").start(asking).build();
    const troupe = await store.node([brief, lasting]);
    await troupe.start(brief, "ask", { id: "waiting" });
    await troupe.start(lasting, "kept", { id: "lasting" });
    await troupe.start(brief, "a secret word", { id: "ended", tags: { customer: "a secret name" } });

    const { journal } = await openBackend(store.options);
    await expect.poll(() => journal.end("ended")).toBe(0);
    expect(await idsOf(troupe)).toEqual(["lasting", "waiting"]);
    if (backend === "embedded") await expect.poll(() => tracesIn(store.options.data, ["a secret"])).toEqual([]);
    expect((await (await troupe.start(brief, "ask", { id: "ended" })).settled()).status).toBe("waiting");
  });

  test("a run lasts for retainMs after its end, and for as long as a fork needs it", async () => {
    const skip = shiftedClock();
    const daily = workflow("daily", { retainMs: DAY }).start(asking).build();
    const troupe = await newStore(backend).node(daily);
    const run = await troupe.start(daily, "done", { id: "parent" });
    const { updatedAt, expiresAt } = await run.result();
    expect(expiresAt).toBe(updatedAt + DAY);
    skip(23 * HOUR);
    await (await run.fork({ at: 2, id: "fork" })).result();
    await sweep(troupe);
    skip(2 * HOUR);
    await sweep(troupe);
    expect(await idsOf(troupe)).toEqual(["fork", "parent"]);
    skip(DAY);
    await sweep(troupe);
    expect(await idsOf(troupe)).toEqual([]);
  });

  test("a keyed actor lasts for retainMs after its last message, and never loses one that waits", async () => {
    const skip = shiftedClock();
    const store = newStore(backend);
    const counter = executor({
      id: "counter",
      retainMs: DAY,
      key: (key) => key,
      state: () => ({ n: 0 }),
      execute: (_, ctx) => ++ctx.state.n,
    });
    const first = await store.node(counter);
    for (const key of ["idle", "active", "queued"]) await first.call(counter, key);
    skip(23 * HOUR);
    await first.call(counter, "active");
    await first.close();

    const { commands } = await openBackend(store.options);
    const message = { type: "message", actor: "actor:counter/queued", id: "late", value: pack("queued", "message") };
    await commands.post({
      queue: actorQueue("counter"),
      run: storageKey(message.actor),
      bytes: encodeRecord({ command: "c", ...message }),
    });
    skip(2 * HOUR);
    const troupe = await store.client();
    await sweep(troupe);
    expect(await idsOf(troupe, { actors: true })).toEqual(["actor:counter/active", "actor:counter/queued"]);
    await troupe.host(counter);
    await expect.poll(() => troupe.actor(counter, "queued").state()).toEqual({ n: 2 });
    expect([await troupe.call(counter, "idle"), await troupe.call(counter, "active")]).toEqual([1, 3]);
  });

  test("a pruned run's tombstone lasts for 30 days", async () => {
    const skip = shiftedClock();
    const plain = workflow("plain").start(asking).build();
    const troupe = await newStore(backend).node(plain);
    await (await troupe.start(plain, "old", { id: "a" })).result();
    await troupe.prune({ olderThanMs: 0 });
    skip(29 * DAY);
    await sweep(troupe);
    expect(await (await troupe.start(plain, "new", { id: "a" })).status()).toMatchObject({ pruned: true });
    skip(DAY);
    await sweep(troupe);
    expect(await (await troupe.start(plain, "new", { id: "a" })).output()).toBe("new");
  });
});

test("retainMs is refused where it cannot hold", () => {
  const graphOf =
    (first, options = {}) =>
    () =>
      workflow("graph", options).start(first).build();
  expect(graphOf(pass("first"), { retainMs: -1 })).toThrow("retainMs");
  expect(graphOf(node("first", () => 0, { retainMs: 1 }))).toThrow("retainMs needs key");
  expect(() => agent({ id: "chat", retainMs: 1 })).toThrow("retainMs needs key");
});
