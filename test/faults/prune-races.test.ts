import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { executor, runInline, storageKey, systemClock, workflow } from "#core";
import { MemoryStore } from "#embedded";
import { Session, Troupe } from "#runtime";
import { emptyCursor } from "../../packages/runtime/store/run-store.ts";

const LARGE = Buffer.alloc(200_000, "large");
const echo = workflow("echo")
  .start(executor({ id: "echo", execute: (message) => message }))
  .build();

/** `change` gives the ports that this process has in place of the store's own. */
function connect(store, change = () => ({}), lingerMs = 0) {
  const own = store.connect();
  const options = { name: "node", slots: 8, lingerMs, interceptors: [], runOnThread: runInline };
  const session = new Session({
    ...options,
    backend: { ...own, ...change(own) },
    logger: () => pino({ level: "error" }),
  });
  onTestFinished(() => session.close(0));
  return Object.assign(new Troupe(session), { store: session.env.store, feed: session.env.feed });
}

async function storeWithRun(input) {
  const store = new MemoryStore(systemClock);
  const troupe = connect(store);
  const run = await troupe.start(echo, input, { id: "original", source: input });
  await run.result();
  return { store, troupe, run };
}

async function allOf(events) {
  const types = [];
  for await (const { type } of events) types.push(type);
  return types;
}

const READS = {
  status: [async (run) => (await run.status()).pruned, true],
  result: [async (run) => (await run.result()).pruned, true],
  settled: [async (run) => (await run.settled()).pruned, true],
  history: [(run) => run.history(), []],
  events: [(run) => allOf(run.events()), ["run.claimed", "run.done"]],
  source: [(run) => run.source(), undefined],
  inspect: [(run) => run.inspect(3).catch(({ code }) => code), "RUN_PRUNED"],
  export: [(run) => run.export().catch(({ code }) => code), "RUN_PRUNED"],
};

test.each(Object.keys(READS))(
  "%s takes a large value that is pruned under it for pruned, not damaged",
  async (name) => {
    const [read, expected] = READS[name];
    const { store, troupe } = await storeWithRun(LARGE);
    const reader = connect(store, ({ blobs }) => ({
      blobs: { ...blobs, get: (...key) => troupe.prune({ olderThanMs: 0 }).then(() => blobs.get(...key)) },
    }));
    expect(await read(reader.run("original"))).toEqual(expected);
  },
);

test.each(Object.keys(READS))("%s still reports a large value that is really missing", async (name) => {
  const { store } = await storeWithRun(LARGE);
  const reader = connect(store, ({ blobs }) => ({ blobs: { ...blobs, get: async () => undefined } }));
  expect(await READS[name][0](reader.run("original")).catch(({ code }) => code)).toBe("STORE_CORRUPT");
});

test("a fork from the past that its parent shares names that parent, and one prune removes all three", async () => {
  const { troupe, run } = await storeWithRun(1);
  const child = await run.fork({ at: 3, id: "child" });
  await child.result();
  const grandchild = await child.fork({ at: 2, id: "grandchild" });
  expect((await grandchild.result()).forkedFrom).toBe("child");

  expect((await troupe.prune({ olderThanMs: 0 })).removed.sort()).toEqual(["child", "grandchild", "original"]);
  expect(await troupe.prune({ olderThanMs: 0 })).toEqual({ removed: [], trimmed: [], kept: [] });
});

test("such a fork of format 1, which names its grandparent, keeps the journal that it reads", async () => {
  const { troupe, run } = await storeWithRun(1);
  await (await run.fork({ at: 3, id: "child" })).result();
  const { state } = await troupe.store.load("child", { entries: 1 });
  const forked = { type: "forked", id: "grandchild", seed: "s", parent: { id: "child", entries: 1 }, at: Date.now() };
  await troupe.store.tryAppend("grandchild", { ...emptyCursor(), state }, forked);

  await troupe.prune({ status: "done" });
  expect(await troupe.run("grandchild").status()).toMatchObject({ status: "running", forkedFrom: "original" });
});

test("a fork that a prune has taken for abandoned fails as pruned", async () => {
  const { store } = await storeWithRun(1);
  const later = connect(store, () => ({ clock: { ...systemClock, now: () => Date.now() + 7_200_000 } }));
  const slow = connect(store, ({ journal }) => ({
    journal: {
      ...journal,
      append: (...record) => later.prune({ olderThanMs: 0 }).then(() => journal.append(...record)),
    },
  }));
  await expect(slow.run("original").fork({ at: 3 })).rejects.toMatchObject({ code: "RUN_PRUNED" });
});

const album = executor({
  id: "album",
  key: () => "ann",
  state: () => ({ pages: [] }),
  execute: (page, { state }) => state.pages.push(page),
});
const ALBUM = storageKey("actor:album/ann");
/** Enough journal for a checkpoint. */
const PAGES = Array.from({ length: 8 }, (_, page) => `${page}`.repeat(5000));
const isParked = async ({ store }) => !(await store.load(ALBUM)).state.owner;

test("a prune leaves an actor's owner the large values that its state is made of, and a later one frees them", async () => {
  const store = new MemoryStore(systemClock);
  const [owner, other] = [connect(store, undefined, 60_000), connect(store)];
  for (const page of [LARGE, "small"]) await owner.call(album, page);
  for (let prunes = 0; prunes < 2; prunes++) await other.prune({ workflow: album });
  for (const page of PAGES) await owner.call(album, page);
  await owner.close();
  expect((await other.actor(album, "ann").state()).pages).toEqual([LARGE, "small", ...PAGES]);

  await other.prune({ workflow: album });
  expect(await store.connect().blobs.list(ALBUM)).toEqual([]);
});

test.each(["blobs.get", "journal.append"])(
  "a node that claims an actor keeps its state, with a prune before %s",
  async (at) => {
    const store = new MemoryStore(systemClock);
    const first = connect(store);
    for (const page of [LARGE, "small"]) await first.call(album, page);
    await expect.poll(() => isParked(first)).toBe(true);
    await first.close();

    const [other, [port, method]] = [connect(store), at.split(".")];
    let pruning;
    const second = connect(store, (own) => {
      const late = (...args) => (pruning ??= other.prune({ workflow: album })).then(() => own[port][method](...args));
      return { [port]: { ...own[port], [method]: late } };
    });
    for (const page of PAGES) await second.call(album, page);
    expect((await pruning).trimmed).toEqual(["actor:album/ann"]);
    expect((await other.actor(album, "ann").state()).pages).toEqual([LARGE, "small", ...PAGES]);
  },
);

test.each(["done", "waiting"])("a failed run that is retried and %s when its turn comes is kept", async (status) => {
  let isBroken = true;
  const execute = (message, ctx) =>
    isBroken ? Promise.reject(new Error("No.")) : status === "done" || ctx.receive("go");
  const flaky = workflow("flaky")
    .start(executor({ id: "flaky", execute }))
    .build();
  const store = new MemoryStore(systemClock);
  const run = await connect(store).start(flaky, 1, { id: "flaky" });
  await run.result();

  const pruner = connect(store);
  const { forksOf } = pruner.store.pins;
  pruner.store.pins.forksOf = async function (...args) {
    if (isBroken) await ((isBroken = false), run.retry()).then(() => run.settled());
    return forksOf.apply(this, args);
  };
  expect(await pruner.prune({ status: "failed" })).toMatchObject({ removed: [], kept: [{ id: "flaky" }] });
  const left = await run.status();
  expect([left.status, left.pruned]).toEqual([status, undefined]);
});

test("a prune removes a parent even if another, which then stops, has begun on its fork", async () => {
  const { store, troupe, run } = await storeWithRun(1);
  await (await run.fork({ at: 3, id: "child" })).result();
  const interfere = async () => troupe.store.bury("child", await troupe.store.load("child"), false);
  let interfering;
  const pruner = connect(store, ({ sweep }) => ({
    sweep: (...args) => (interfering ??= interfere()).then(() => sweep(...args)),
  }));
  await pruner.prune({ olderThanMs: 0 });
  for (const id of ["child", "original"]) expect((await troupe.store.load(id)).state.pruned).toBe("swept");
});

test("a prune frees a run's large values even if another adds a tombstone before its sweep", async () => {
  const { store, troupe } = await storeWithRun(LARGE);
  const interfere = async () => troupe.store.bury("original", await troupe.store.load("original"), false);
  let interfering;
  const pruner = connect(store, ({ sweep }) => ({
    sweep: (...args) => (interfering ??= interfere()).then(() => sweep(...args)),
  }));
  expect(await store.connect().blobs.list("original")).not.toEqual([]);
  await pruner.prune({ olderThanMs: 0 });
  expect((await troupe.store.load("original")).state.pruned).toBe("swept");
  expect(await store.connect().blobs.list("original")).toEqual([]);
});

test("a late notice from an erased actor does not answer a later call with the same id", async () => {
  const troupe = connect(new MemoryStore(systemClock));
  const notices = [];
  const stop = troupe.feed.subscribe(storageKey("actor:parrot/ann"), (notice) => notices.push(notice));
  const repeat = () =>
    notices.splice(0).forEach((notice) => troupe.feed.tellLocal(storageKey("actor:parrot/ann"), notice));
  const parrot = executor({ id: "parrot", key: () => "ann", execute: (word) => (word === "two" && repeat(), word) });
  await troupe.call(parrot, "one", { id: "first" });
  stop();
  await troupe.actor(parrot, "ann").erase();
  expect(await troupe.call(parrot, "two", { id: "first" })).toBe("two");
});

test("a pruned fork whose tombstone is expiring does not hold its parent", async () => {
  const { troupe, run } = await storeWithRun(1);
  await (await run.fork({ at: 3, id: "child", tags: { kind: "fork" } })).result();
  await troupe.prune({ tags: { kind: "fork" } });
  await troupe.store.markErased("child", await troupe.store.load("child"), { expired: true });
  await troupe.prune({ olderThanMs: 0 });
  expect((await troupe.store.load("original")).state.pruned).toBe("swept");
});

test("a node that is held up as it begins an actor does not bring back a message that was erased meanwhile", async () => {
  const store = new MemoryStore(systemClock);
  const other = connect(store);
  let erasing;
  const slow = connect(store, ({ journal }) => {
    const append = (...args) => (erasing ??= other.actor(album, "ann").erase()).then(() => journal.append(...args));
    return { journal: { ...journal, append } };
  });
  await expect(slow.call(album, "secret")).rejects.toMatchObject({ code: "CANCELLED" });
  await expect.poll(() => store.connect().journal.end(ALBUM)).toBe(0);
  expect(await slow.call(album, "later")).toBe(1);
});

test("a run is counted even if its status changes between two reads of the index", async () => {
  const store = new MemoryStore(systemClock);
  const waits = workflow("waits")
    .start(executor({ id: "wait", execute: (message, ctx) => ctx.receive("go") }))
    .build();
  const troupe = connect(store);
  const run = await troupe.start(waits, 1);
  await run.settled();
  const moveOn = () => run.cancel().then(() => troupe.count());
  const counter = connect(store, ({ index }) => {
    const watched = (view) => ({ ...view, keys: (ranges) => view.keys(ranges).finally(moveOn) });
    return { index: { ...index, open: () => index.open().then(watched) } };
  });
  expect(await counter.count()).toBe(1);
});

test("a trim that comes late leaves what a later one has kept", async () => {
  const troupe = connect(new MemoryStore(systemClock), undefined, 60_000);
  const { store } = troupe;
  await troupe.call(album, "small");
  const early = await store.load(ALBUM);
  await troupe.call(album, LARGE);
  await troupe.prune({ workflow: album });
  await store.trim(ALBUM, early, store.checkpointAt(early, store.snapshot(early.state)), "all");
  for (const page of PAGES) await troupe.call(album, page);
  expect((await troupe.actor(album, "ann").state()).pages).toEqual(["small", LARGE, ...PAGES]);
});

test("a read of a trimmed actor that spans its erase and a new beginning finds no damage", async () => {
  const store = new MemoryStore(systemClock);
  const troupe = connect(store);
  await troupe.call(album, "old");
  await troupe.prune({ workflow: album });
  await troupe.call(album, "older");
  let renewing;
  const renew = () =>
    troupe
      .actor(album, "ann")
      .erase()
      .then(() => troupe.call(album, "new"));
  const reader = connect(store, ({ checkpoints }) => ({
    checkpoints: { ...checkpoints, load: (name) => (renewing ??= renew()).then(() => checkpoints.load(name)) },
  }));
  const { state } = await reader.store.catchUp(ALBUM, emptyCursor());
  expect(state.inbox.finished).toBe(1);
});
