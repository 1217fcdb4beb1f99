import { executor, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { checkout } from "../fixtures/rolling.mjs";
import { latch, node, pass } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { eventOf, eventsOf, newWorld } from "../support/world.ts";

/** Keeps a number in state, half fills a join, and waits for a signal. Version 2 keeps cents and has one more executor. */
function order(version, migrate?) {
  const first = node("first", (n, ctx) => (ctx.shared.set("unit", "euros"), ctx.send(n), n));
  async function keep(n, ctx) {
    if (ctx.state.seen++ === 0) return void (ctx.state.amount = n * (version > 1 ? 100 : 1));
    await ctx.receive("pay");
    return `v${version}: ${ctx.state.amount} ${await ctx.shared.get("unit")}`;
  }
  const till = node("till", keep, { state: () => ({ seen: 0 }) });
  const note = node("note", (_, ctx) => (ctx.state++ ? undefined : "noted"), { state: () => 0 });
  const meet = pass("meet");
  const graph = workflow("order", { version, migrate })
    .start(first)
    .fanOut(first, [till, note])
    .join([till, note], meet);
  return (
    version > 1
      ? graph.edge(
          meet,
          node("extra", (both) => both.join(", ")),
        )
      : graph
  ).build();
}

function toCents({ from, states, shared }) {
  states.till.amount *= 100;
  shared.unit = `cents since v${from}`;
}

describe.each(BACKENDS)("versions, %s", (backend) => {
  async function waitingOnV1() {
    const store = newStore(backend);
    const [client, old] = [await store.client(), await store.node(order(1), { name: "old" })];
    const run = await client.start(order(1), 5, { id: "r", detach: true });
    await run.settled();
    return { store, client, old, run };
  }

  test("old and new code run side by side", async () => {
    const { store, client, run } = await waitingOnV1();
    await store.node(order(2), { name: "new" });
    const later = await client.start(order(2), 5, { detach: true });
    for (const each of [run, later]) await each.signal("pay");
    expect([await run.output(), await later.output()]).toEqual([["v1: 5 euros", "noted"], "v2: 500 euros, noted"]);
  });

  test("migrate moves a waiting run, with its state and its half-filled join, once the old nodes are gone", async () => {
    const { store, old, run } = await waitingOnV1();
    await old.close();
    await run.signal("pay");
    expect((await run.status()).waiting).toMatchObject([
      { kind: "node", reason: expect.stringContaining("version 1") },
    ]);
    await store.node(order(2, toCents));
    expect(await run.result()).toMatchObject({ version: 2, output: "v2: 500 cents since v1, noted" });
    expect(await eventsOf(run, "run.migrated")).toHaveLength(1);
  });

  test.each([
    ["migrate throws", () => order(2, () => Promise.reject(new Error("not this one"))), "not this one"],
    [
      "its work has no place",
      () =>
        workflow("order", { version: 2, migrate() {} })
          .start(pass("other"))
          .build(),
      '"till", which is gone',
    ],
  ])("a run stays with its code, and says why, when %s", async (_, newer, reason) => {
    const { store, old, run } = await waitingOnV1();
    await old.close();
    await store.node(newer());
    await run.signal("pay");
    expect((await eventOf(run, { type: "run.unmovable" })).reason).toContain(reason);
    await store.node(order(1));
    expect(await run.output()).toEqual(["v1: 5 euros", "noted"]);
  });
});

test("a mended migrate is tried again, and may change a keyed actor's state in place", async () => {
  const purse = (version, migrate?) =>
    executor({
      id: "purse",
      key: () => "k",
      version,
      migrate,
      state: () => ({ n: 5 }),
      execute: (_, ctx) => ctx.state.n,
    });
  const store = newStore("embedded");
  const first = await store.client();
  await first.call(purse(1), 0);
  await first.close();

  const second = await store.client();
  await second.send(
    purse(2, () => JSON.parse("{")),
    0,
  );
  const { at } = await eventOf(second.actor("purse", "k"), { type: "run.unmovable" });
  await second.close();
  await expect.poll(Date.now).toBeGreaterThan(at);
  expect(
    await (
      await store.client()
    ).call(
      purse(2, (state) => void (state.n *= 100)),
      0,
    ),
  ).toBe(500);
});

test("embedded, resuming with a newer version migrates that run", async () => {
  const store = newStore("embedded");
  const before = await store.client();
  await (await before.start(order(1), 5, { id: "r" })).settled();
  await before.close();
  const run = await (await store.client()).start(order(2, toCents), 5, { id: "r" });
  await run.signal("pay");
  expect(await run.output()).toBe("v2: 500 cents since v1, noted");
});

describe("a keyed actor in a rolling deploy", () => {
  const wallet = (version, migrate?) =>
    executor({
      id: "wallet",
      key: () => "k",
      version,
      migrate,
      state: () => ({ total: 0, steps: [] }),
      execute: (n, ctx) => [version, (ctx.state.total += n), [...ctx.state.steps]],
    });
  const noting = (version) => (state, from) => ({ ...state, steps: [...state.steps, `${from}>${version}`] });

  test("moves while it is busy to the newest version that can migrate it, loses nothing, and never goes back", async () => {
    const store = newStore("nats");
    const [client, moved, versions] = [await store.client(), latch(), []];
    await store.node(wallet(1));
    await client.call(wallet(1), 0);
    const traffic = Promise.all(
      [1, 2, 3].map(async () => {
        while (!versions.includes(2)) versions.push((await client.call(wallet(1), 1))[0]);
        moved.open();
      }),
    );
    await store.node(
      wallet(3, () => Promise.reject(new Error("cannot"))),
      { logLevel: "silent" },
    );
    await eventOf(client.actor("wallet", "k"), { type: "run.unmovable" });
    const second = await store.node(wallet(2, noting(2)));
    await traffic;
    expect(await client.call(wallet(1), 0)).toEqual([2, versions.length, ["1>2"]]);

    await second.close();
    await client.send(wallet(1), 1);
    await expect(client.call(wallet(1), 0, { timeoutMs: 1500 })).rejects.toMatchObject({ code: "TIMEOUT" });
    await store.node(wallet(10, noting(10)));
    await expect.poll(() => client.call(wallet(1), 0)).toEqual([10, versions.length + 1, ["1>2", "2>10"]]);
  });
});

test("a rolling upgrade of real nodes ends with every old and new run done", { tags: "slow" }, async () => {
  const { start, startNode, openGate } = await newWorld("nats", "rolling.mjs");
  const old = await Promise.all([1, 2].map(() => startNode({}, { VERSION: "1" })));
  const runs = [];
  const startSome = async (version) => {
    for (let n = 0; n < 6; n++) runs.push(await start(checkout(version), runs.length + 1));
  };

  // Half of the runs wait for a signal, and half are in the middle of a step, when their nodes go.
  for (const [index, node] of old.entries()) {
    await startSome(1);
    await startNode({}, { VERSION: "2" });
    await startSome(2);
    await node.kill(index === 0 ? "SIGKILL" : "SIGINT");
  }
  await startSome(1);
  openGate("shipped");
  await Promise.all(runs.filter((_, n) => n % 2 === 0).map((run) => run.signal("paid")));
  expect(await Promise.all(runs.map((run) => run.output()))).toEqual(
    runs.map((_, n) => ({ euros: n + 1, version: 2 })),
  );
});
