import { executor, forEach, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { BACKENDS, newStore } from "../support/stores.ts";

/** A workflow whose handlers stay at work until the test lets them go. `began` has their messages, in order. */
function turnstile(options = {}) {
  const [began, atWork] = [[], []];
  let isOpen = false;
  const execute = async (name) => {
    began.push(name);
    if (!isOpen) await new Promise((leave) => atWork.push({ name, leave }));
    return name;
  };
  const work = executor({ id: "work", execute, ...options });
  return {
    work,
    graph: workflow("turnstile").start(work).build(),
    began,
    atWork: () => atWork.map(({ name }) => name).sort(),
    /** Lets one handler go at a time, and gives those that began in their places. */
    async turns(count) {
      for (let turn = 0; turn < count; turn++) {
        const before = began.length;
        atWork.shift().leave();
        await expect.poll(() => began.length, { interval: 2 }).toBeGreaterThan(before);
      }
      return began.slice(-count);
    },
    open() {
      isOpen = true;
      for (const { leave } of atWork.splice(0)) leave();
    },
  };
}

const times = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));
const inTurn = async (count, work) => {
  const all = [];
  for (let index = 0; index < count; index++) all.push(await work(index));
  return all;
};
const isClaimed = async (run) => (await run.history()).some(({ type }) => type === "run.claimed");
const owned = new Set();
const interceptors = [{ event: ({ type, runId }) => void (type === "run.claimed" && owned.add(runId)) }];

/** Waits until a node with those interceptors has the runs. It offers their tasks before the event loop's next turn. */
async function claimed(...runs) {
  await expect.poll(() => runs.every(({ id }) => owned.has(id))).toBe(true);
  await new Promise(setImmediate);
}

const allDone = (troupe, count) => expect.poll(() => troupe.count({ status: "done" }), { interval: 100 }).toBe(count);

describe.each(BACKENDS)("on %s", (backend) => {
  test.each([
    ["a slot", {}, { slots: 1 }],
    ["a limit", { concurrency: 1 }, {}],
  ])("tenants take turns at %s, however many runs one has queued", async (_, limits, node) => {
    const { graph, began, turns, open } = turnstile(limits);
    const troupe = await newStore(backend).node(graph, { ...node, interceptors });
    await times(60, () => troupe.start(graph, "big", { tenant: "big" }));
    await expect.poll(() => began).toEqual(["big"]);
    await claimed(...(await times(2, () => troupe.start(graph, "small", { tenant: "small" }))));
    expect((await turns(5)).join()).toMatch(/^(big,)?small,big,small,big/);
    open();
    await allDone(troupe, 62);
  });

  test("a higher priority goes first, and leaves a lower one every tenth turn", async () => {
    const { graph, began, turns, open } = turnstile({ concurrency: 1 });
    const troupe = await newStore(backend).node(graph, { interceptors });
    await troupe.start(graph, "first");
    await expect.poll(() => began).toEqual(["first"]);
    await claimed(...(await times(3, () => troupe.start(graph, "-"))));
    await claimed(...(await times(20, () => troupe.start(graph, "H", { priority: 5 }))));
    expect((await turns(20)).join("")).toBe("HHHHHHHHH-HHHHHHHHH-");
    open();
    await allDone(troupe, 24);
  });

  test("each key has its own concurrency, across nodes and inside a batch", async () => {
    const { work, atWork, began, open } = turnstile({ concurrency: { count: 2, key: (name) => name } });
    const graph = workflow("batch")
      .start(forEach({ id: "each", worker: work }))
      .build();
    const store = newStore(backend);
    const [one, two] = [await store.node(graph), await store.node(graph)];
    const runs = [await one.start(graph, [..."aaaab"]), await two.start(graph, [..."aabbc"])];
    await expect.poll(atWork).toEqual([..."aabbc"]);
    await one.start(graph, ["d"]);
    await expect.poll(atWork).toEqual([..."aabbcd"]);
    open();
    expect([await Promise.all(runs.map((run) => run.output())), began.length]).toEqual([
      [[..."aaaab"], [..."aabbc"]],
      11,
    ]);
  });

  test("each key has its own rate, and a key that is no text fails its message", async () => {
    const { graph, began, open } = turnstile({ rate: { count: 1, perMs: 3_600_000, key: (name) => name } });
    open();
    const troupe = await newStore(backend).node(graph, { slots: 1 });
    await times(5, (index) => troupe.start(graph, "aabac"[index]));
    await expect.poll(() => began.toSorted()).toEqual([..."abc"]);
    const { error } = await (await troupe.start(graph, 7)).result();
    expect([error.message, began.length]).toEqual(['The rate key of "work" must be a string, not number.', 3]);
  });

  test("a backlog waits in the store, in order, and a node that joins gets its share", async () => {
    const [first, second] = [turnstile(), turnstile()];
    const store = newStore(backend);
    const troupe = await store.node(first.graph, { slots: 1 });
    const client = await store.client();
    const runs = await inTurn(80, (index) => client.start(first.graph, index, { detach: true, tenant: "one" }));
    await expect.poll(() => first.began).toHaveLength(1);
    expect(await isClaimed(runs.at(-1))).toBe(false);
    expect(await troupe.count({ status: "running" })).toBe(80);

    await store.node(second.graph, { slots: 8 });
    await expect.poll(() => second.began).toHaveLength(8);
    expect(Math.max(...second.began)).toBeLessThan(60);
    await runs.at(-1).cancel();
    for (const { open } of [first, second]) open();
    await allDone(troupe, 79);
    expect([...first.began, ...second.began].sort((a, b) => a - b)).toEqual([...Array(79).keys()]);
  });

  test("a node sets aside the starts that it has no room for, and the next node takes them", async () => {
    const [first, second] = [turnstile(), turnstile()];
    const store = newStore(backend);
    const troupe = await store.node(first.graph, { slots: 1, interceptors });
    // One is at work, and sixteen wait.
    await inTurn(17, async (index) => claimed(await troupe.start(first.graph, index)));
    const late = await inTurn(20, (index) => troupe.start(first.graph, 17 + index));
    expect(await Promise.all(late.map(isClaimed))).not.toContain(true);
    await troupe.close({ graceMs: 0 });
    second.open();
    await allDone(await store.node(second.graph), 37);
    expect(new Set(second.began).size).toBe(37);
  });

  test("runs that wait for an absent node hold up no others", async () => {
    const far = executor({ id: "far", place: { node: "absent" }, execute: () => "far" });
    const route = executor({ id: "route", execute: (isFar, ctx) => (isFar ? ctx.call(far, 0) : "near"), uses: [far] });
    const graph = workflow("routed").start(route).build();
    const troupe = await newStore(backend).node(graph, { slots: 1 });
    await inTurn(40, () => troupe.start(graph, true));
    expect(await (await troupe.start(graph, false)).output()).toBe("near");
  });
});

test("embedded, a process that hosts nothing works off its own backlog, and leaves another's", async () => {
  const { graph, began, open } = turnstile();
  const store = newStore("embedded");
  const other = await store.client();
  const left = await inTurn(30, () => other.start(graph, "other", { detach: true }));
  const troupe = await store.client({ slots: 1 });
  const own = await inTurn(40, () => troupe.start(graph, "own"));
  open();
  await Promise.all(own.map((run) => run.result()));
  expect(began).toEqual(Array(40).fill("own"));
  expect(await troupe.run(left.at(-1).id).output()).toBe("other");
});
