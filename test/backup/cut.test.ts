// On NATS the store goes on changing under a backup. Each test makes one change at the very moment when it could do harm.
import { randomBytes } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { encodeRecord, executor, runInline, storageKey, workflow } from "#core";
import { Session, Troupe } from "#runtime";
import { openBackend } from "../support/backends.ts";
import { latch } from "../support/graphs.ts";
import { newStore } from "../support/stores.ts";
import { failure, newFile } from "./support.ts";

const logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => logger };

/** A process on the kernel's source, whose back end `change` has changed. */
async function connect(store, change = () => ({})) {
  const backend = await openBackend(store.options);
  const options = {
    name: "test",
    slots: 16,
    lingerMs: 250,
    interceptors: [],
    runOnThread: runInline,
    logger: () => logger,
  };
  const session = new Session({ backend: { ...backend, ...change(backend) }, ...options });
  // These tests are about letters in the queue, as when each run has another owner.
  session.links.handOver = async () => false;
  const troupe = new Troupe(session);
  onTestFinished(() => troupe.close({ graceMs: 0 }));
  return troupe;
}

/** Backs the store up, and restores that into a new one. The hooks run just before and after the first cut, and before the journals are read. */
async function restored(
  store,
  { beforeCut = async () => {}, afterCut = async () => {}, beforeRuns = async () => {}, onRecord = async () => {} },
) {
  let cuts = 0;
  const client = await connect(store, (backend) => ({
    async snapshot() {
      const snapshot = await backend.snapshot();
      async function cut() {
        if (++cuts > 1) return snapshot.stream.cut();
        await beforeCut();
        return snapshot.stream.cut().finally(afterCut);
      }
      async function* runs() {
        await beforeRuns();
        yield* snapshot.runs();
      }
      async function* read(run, after) {
        for await (const record of snapshot.journal.read(run, after)) yield (await onRecord(after), record);
      }
      return { ...snapshot, runs, journal: { read }, stream: { ...snapshot.stream, cut } };
    },
  }));
  const file = newFile();
  await client.backup(file);
  const target = await connect(newStore("embedded"));
  await target.restore(file);
  return target;
}

/** A run that calls an actor, on a node that can hold back the commands of one type. */
async function setUp() {
  const store = newStore("nats");
  let draws = 0;
  const counter = executor({
    id: "counter",
    key: () => "only",
    state: () => ({ seen: [] }),
    execute: async (message, ctx) => (ctx.state.seen.push(message), ctx.step("draw", () => `draw ${++draws}`)),
  });
  const ask = executor({
    id: "ask",
    async execute(_, ctx) {
      await ctx.receive("go");
      return ctx.call(counter, await ctx.step("draw", () => `draw ${++draws}`));
    },
  });
  const asking = workflow("asking").start(ask).build();

  const held = { type: undefined, deliveries: [] };
  const isHeld = ({ bytes }) =>
    held.type !== undefined &&
    Buffer.from(bytes).includes(`\xa4type${String.fromCharCode(0xa0 + held.type.length)}${held.type}`, 0, "latin1");
  const node = await connect(store, ({ commands: own }) => ({
    commands: {
      ...Object.fromEntries(
        Object.getOwnPropertyNames(Object.getPrototypeOf(own)).map((name) => [name, own[name].bind(own)]),
      ),
      consume: (queue, consumer) =>
        own.consume(queue, {
          ...consumer,
          receive: (each) =>
            isHeld(each) ? held.deliveries.push(() => consumer.receive(each)) : consumer.receive(each),
        }),
    },
  }));
  await node.host(asking, counter);
  const run = await node.start(asking, undefined, { id: "asker" });
  await run.settled();

  const { snapshot } = await openBackend(store.options);
  async function queueLength() {
    const queued = [];
    for await (const each of (await snapshot()).queued()) queued.push(each);
    return queued.length;
  }
  return {
    store,
    node,
    run,
    counter,
    /** Lets the run go on until a letter of this type is in the queue, and its sender has stored that it is. */
    async goUntil(type) {
      held.type = type;
      await run.signal("go");
      await expect.poll(() => held.deliveries.length).toBeGreaterThan(0);
      const sender = type === "message" ? run : node.actor(counter, "only");
      await expect.poll(async () => (await sender.status()).status).toBe("waiting");
    },
    /** Lets everything end, and leave the queue. */
    async finish() {
      held.type = undefined;
      for (const deliver of held.deliveries.splice(0)) deliver();
      await run.result();
      await expect.poll(queueLength).toBe(0);
    },
    async outcomeIn(target) {
      await target.host(asking, counter);
      return [await target.run("asker").output(), (await target.actor(counter, "only").state()).seen];
    },
  };
}

describe("a letter that is posted after the queue was read, and before the cut,", () => {
  test.each([
    ["message", "has left the queue", ["draw 3", ["draw 1"]]],
    ["reply", "has left the queue", ["draw 2", ["draw 1"]]],
  ])("is kept if it is a %s that %s by the second read", async (type, _, expected) => {
    const { store, goUntil, finish, outcomeIn } = await setUp();
    const target = await restored(store, { beforeCut: () => goUntil(type), afterCut: finish });
    expect(await outcomeIn(target)).toEqual(expected);
  });

  test("is kept if it is still in the queue", async () => {
    const { store, goUntil, outcomeIn } = await setUp();
    expect(await outcomeIn(await restored(store, { beforeCut: () => goUntil("message") }))).toEqual([
      "draw 2",
      ["draw 1"],
    ]);
  });

  test("is not waited for if its receiver is cancelled after the cut, and drops it", async () => {
    const { store, run, goUntil, finish } = await setUp();
    const afterCut = async () => (await run.cancel(), finish());
    const target = await restored(store, { beforeCut: () => goUntil("reply"), afterCut });
    expect((await target.run("asker").status()).status).toBe("cancelled");
  });
});

test("a letter from before the cut keeps a large value that was copied for it after the cut", async () => {
  const store = newStore("nats");
  const measure = executor({ id: "measure", key: () => "only", execute: (text) => text.length });
  const ask = executor({ id: "ask", execute: (size, ctx) => ctx.call(measure, "x".repeat(size)) });
  const asking = workflow("asking").start(ask).build();
  const [reached, allowed] = [latch(), latch()];
  const node = await connect(store, ({ blobs }) => ({
    blobs: {
      get: (...given) => blobs.get(...given),
      async put(run, ...rest) {
        if (run !== "asker") await (reached.open(), allowed.opened);
        return blobs.put(run, ...rest);
      },
    },
  }));
  await node.host(asking, measure);
  const run = await node.start(asking, 200_000, { id: "asker" });
  await reached.opened;

  const target = await restored(store, { afterCut: () => (allowed.open(), run.result()) });
  await target.host(asking, measure);
  await expect.poll(async () => (await target.run("asker").status()).outputs).toEqual([200_000]);
});

test("letters from after the cut are left out", async () => {
  const { store, run, finish, outcomeIn } = await setUp();
  const target = await restored(store, { afterCut: async () => (await run.signal("go"), finish()) });
  expect(await target.runs({ actors: true })).toEqual([]);
  await target.run("asker").signal("go");
  expect(await outcomeIn(target)).toEqual(["draw 4", ["draw 3"]]);
});

test("ids that an actor stores after the cut are not remembered", { tags: "slow" }, async () => {
  const { store, node, counter } = await setUp();
  await node.call(counter, "before", { id: "before" });
  const { receipts } = await openBackend(store.options);
  const isStored = async () => !(await receipts.list()[Symbol.asyncIterator]().next()).done;
  const flood = (prefix) =>
    Promise.all(Array.from({ length: 70 }, (_, n) => node.call(counter, n, { id: prefix + n })));
  await flood("early");
  await expect.poll(isStored).toBe(true);

  // The receipts are stored between the cut of the journals and that of the other streams.
  const client = await connect(store, (backend) => ({
    async snapshot() {
      const snapshot = await backend.snapshot();
      async function cut() {
        const position = await snapshot.stream.end();
        await flood("late");
        await flood("later");
        await expect.poll(async () => (await node.actor(counter, "only").status()).status).toBe("waiting");
        await snapshot.stream.cut();
        return position;
      }
      return { ...snapshot, stream: { ...snapshot.stream, cut } };
    },
  }));
  const [file, target] = [newFile(), await connect(newStore("embedded"))];
  await client.backup(file);
  await target.restore(file);
  await target.host(counter);
  for (const id of ["before", "early0", "late0"]) await target.call(counter, `again ${id}`, { id });
  expect((await target.actor(counter, "only").state()).seen.slice(71)).toEqual(["again late0"]);
});

test("an actor's own trimming and a prune wait until the backup is over", { tags: "slow" }, async () => {
  const { store, node, run, counter } = await setUp();
  await node.call(counter, "before");
  const { journal } = await openBackend(store.options);
  let pruning;
  const target = await restored(store, {
    async beforeRuns() {
      for (let count = 0; count < 24; count++) await node.call(counter, "x".repeat(100_000));
      await run.cancel();
      pruning = node.prune({ status: "cancelled" });
      await expect.poll(async () => (await run.status()).pruned).toBe(true);
    },
  });
  expect((await target.actor(counter, "only").state()).seen).toEqual(["before"]);
  expect((await target.run("asker").status()).status).toBe("waiting");
  expect((await pruning).removed).toEqual(["asker"]);
  const records = [];
  for await (const record of journal.read("asker", 0)) records.push(record);
  expect(records).toHaveLength(1);
});

test("a run whose trim was under way as the backup began is copied again", async () => {
  const { store, node, run, counter } = await setUp();
  await run.cancel();
  await node.prune({ status: "cancelled" });
  for (let count = 0; count < 6; count++) await node.call(counter, count);
  await node.close();
  const [reached, allowed] = [latch(), latch()];
  const pruner = await connect(store, ({ checkpoints }) => ({
    checkpoints: {
      ...checkpoints,
      save: async (...given) => (reached.open(), await allowed.opened, checkpoints.save(...given)),
    },
  }));
  const pruning = pruner.prune({ workflow: "counter" });
  await reached.opened;

  const target = await restored(store, {
    onRecord: async (after) => void (after > 0 && (allowed.open(), await pruning)),
  });
  expect((await target.actor(counter, "only").state()).seen).toEqual([0, 1, 2, 3, 4, 5]);
  expect(await target.actor(counter, "only").history()).toEqual(await pruner.actor(counter, "only").history());
});

test("a backup whose hold on pruning has lapsed fails", async () => {
  const { store } = await setUp();
  const { registers } = await openBackend(store.options);
  const name = storageKey("permit-troupe:backup");
  const lapse = async () =>
    void (await registers.write(name, (await registers.read(name)).position, encodeRecord({ holders: [] })));
  await expect(restored(store, { beforeRuns: lapse })).rejects.toMatchObject(
    failure("STORE_UNAVAILABLE", /pruning went on/),
  );
});

test("a backup reads only a little ahead of what it has written", async () => {
  const store = newStore("embedded");
  const { journal } = await openBackend(store.options);
  const [size, count] = [50_000, 160];
  for (let position = 0; position < count; position++) await journal.append("long", position, randomBytes(size));
  let [read, written, mostAhead] = [0, 0, 0];
  const client = await connect(store, (backend) => ({
    async snapshot() {
      const snapshot = await backend.snapshot();
      async function* counted(run, after) {
        for await (const record of snapshot.journal.read(run, after)) yield ((read += size), record);
      }
      return { ...snapshot, journal: { read: counted } };
    },
  }));
  const write = (chunk) => void (mostAhead = Math.max(mostAhead, read - (written += chunk.length)));
  await client.backup(new WritableStream({ write }));
  expect(written).toBeGreaterThan(size * count);
  expect(mostAhead).toBeLessThan((size * count) / 4);
});

test("an erase waits until the backup is over, and one that it has cut short goes on after a restore", async () => {
  const { store, node, counter } = await setUp();
  await node.call(counter, "kept");
  const { journal } = await openBackend(store.options);
  const erasing = [];
  async function beginErasing(id) {
    erasing.push(node.erase({ ids: [id] }));
    const status = () =>
      node
        .run(id)
        .status()
        .catch((error) => error.code);
    await expect.poll(status).toBe("UNKNOWN_RUN");
  }
  const actor = node.actor(counter, "only").id;
  const target = await restored(store, {
    beforeCut: () => beginErasing("asker"),
    beforeRuns: () => beginErasing(actor),
  });
  await Promise.all(erasing);
  expect([await journal.end("asker"), await journal.end(storageKey(actor))]).toEqual([0, 0]);

  expect((await target.actor(counter, "only").state()).seen).toEqual(["kept"]);
  expect(await target.runs()).toEqual([]);
  const anew = workflow("anew")
    .start(executor({ id: "echo", execute: (input) => input }))
    .build();
  expect(await (await target.start(anew, "again", { id: "asker" })).output()).toBe("again");
});
