import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { executor, runInline, systemClock, workflow } from "#core";
import { MemoryStore } from "#embedded";
import { Session, Troupe } from "#runtime";
import { addressed, commandFor } from "../../packages/runtime/cluster/commands.ts";
import { encodeCheckpoint } from "../../packages/runtime/store/records.ts";
import { latch } from "../support/graphs.ts";

const UNKNOWN = { code: "UNKNOWN_RUN" };
const LARGE = Buffer.alloc(200_000, "large");
const of = (execute) =>
  workflow("graph")
    .start(executor({ id: "first", execute }))
    .build();
const echo = of((message) => message);
const asking = of(async (message, ctx) => [message, await ctx.ask("Go on?")]);

/** `change` gives the ports that this process has in place of the store's own. */
function connect(store, change = () => ({})) {
  const own = store.connect();
  const options = { name: "node", slots: 8, lingerMs: 0, interceptors: [], runOnThread: runInline };
  const session = new Session({
    ...options,
    backend: { ...own, ...change(own) },
    logger: () => pino({ level: "silent" }),
  });
  onTestFinished(() => session.close(0));
  return Object.assign(new Troupe(session), { store: session.env.store, backend: own });
}

const crash = () => Promise.reject(new Error("The process has died."));
const CRASHES = {
  "its tombstone": ({ journal }) => ({ journal: { ...journal, trim: crash } }),
  "the history": () => ({ sweep: crash }),
  "the sweep": ({ journal }) => ({ journal: { ...journal, remove: crash } }),
};

test.each(Object.keys(CRASHES))(
  "an erase that dies after %s hides the run, and the id's next use finishes it",
  async (name) => {
    const store = new MemoryStore(systemClock);
    const troupe = connect(store);
    await (await troupe.start(echo, LARGE, { id: "a" })).result();
    await expect(connect(store, CRASHES[name]).run("a").erase()).rejects.toThrow("died");

    await expect(troupe.run("a").status()).rejects.toMatchObject(UNKNOWN);
    expect(await troupe.runs()).toEqual([]);
    expect(await (await troupe.start(echo, "small", { id: "a" })).output()).toBe("small");
    expect(await troupe.backend.blobs.list("a")).toEqual([]);
  },
);

test("a node finishes an erase that has died, unasked", { tags: "slow" }, async () => {
  const store = new MemoryStore(systemClock);
  const first = connect(store);
  await (await first.start(echo, LARGE, { id: "a", tags: { customer: "ann" } })).result();
  await first.close();
  await expect(connect(store, CRASHES["the history"]).erase({ tags: { customer: "ann" } })).rejects.toThrow("died");
  const troupe = connect(store);
  await troupe.host(echo);
  await expect
    .poll(async () => [await troupe.backend.journal.end("a"), await troupe.backend.blobs.list("a")])
    .toEqual([0, []]);
});

test("a cursor, a checkpoint and a command of an erased run do not touch the next", async () => {
  const troupe = connect(new MemoryStore(systemClock));
  const { store, backend } = troupe;
  await (await troupe.start(asking, "old", { id: "a" })).settled();
  const [cursor, second] = [await store.load("a"), await store.load("a")];
  const { state } = cursor;
  const checkpoint = store.checkpointAt(cursor, store.snapshot(state));
  await troupe.run("a").erase();
  await store.save("a", checkpoint);
  expect([await backend.checkpoints.load("a"), (await store.catchUp("a", second)).state]).toEqual([
    undefined,
    undefined,
  ]);

  const run = await troupe.start(asking, "new", { id: "a" });
  await run.settled();
  // As if its writer had died before it could look.
  const { save } = backend.checkpoints;
  await save("a", checkpoint.position, encodeCheckpoint(checkpoint));
  await backend.commands.post(addressed(state, commandFor(state, { type: "cancel" })));
  expect((await store.catchUp("a", cursor)).state).toBeUndefined();
  await run.answer("q1", "yes");
  expect(await run.output()).toEqual(["new", "yes"]);
});

test("an owner that heard nothing stores nothing in the next run of that id", async () => {
  const store = new MemoryStore(systemClock);
  const [begun, resumed] = [latch(), latch()];
  const slow = of((_, ctx) => ctx.step("work", () => (begun.open(), resumed.opened)));
  const deaf = connect(store, ({ presence }) => ({ presence: { ...presence, announce: async () => {} } }));
  await deaf.start(slow, 0, { id: "a" });
  await begun.opened;

  const troupe = connect(store);
  await troupe.run("a").erase();
  const other = workflow("other").start(asking).build();
  const run = await troupe.start(other, "new", { id: "a" });
  await run.settled();
  resumed.open("stale result");
  await expect.poll(async () => (await troupe.store.load("a")).state.owner).toBeUndefined();
  await deaf.close();
  await run.answer("q1", "yes");
  expect(await run.output()).toEqual(["new", "yes"]);
  expect(JSON.stringify(await run.history())).not.toContain("stale result");
});

test("a run that is forked as it is erased keeps its history for that fork, and goes with it", async () => {
  const store = new MemoryStore(systemClock);
  const troupe = connect(store);
  await (await troupe.start(echo, LARGE, { id: "a" })).result();
  let forking;
  const eraser = connect(store, ({ journal }) => ({
    journal: {
      ...journal,
      async append(...given) {
        await (forking ??= troupe.run("a").fork({ at: 2, id: "fork" }));
        return journal.append(...given);
      },
    },
  }));
  await expect(eraser.run("a").erase()).rejects.toMatchObject({ code: "RUN_IN_USE" });
  expect(LARGE.equals(await troupe.run("fork").output())).toBe(true);
  await expect(troupe.start(echo, 1, { id: "a" })).rejects.toMatchObject({ code: "RUN_IN_USE" });
  await troupe.run("fork").erase();
  expect([await troupe.backend.journal.end("a"), await troupe.backend.blobs.list("a")]).toEqual([0, []]);
});
