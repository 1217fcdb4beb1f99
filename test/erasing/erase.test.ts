import { executor, storage } from "troupe";
import { serveApi } from "troupe/server";
import { describe, expect, test } from "vitest";
import { familyOf } from "#core";
import { openBackend } from "../support/backends.ts";
import { latch, line, node, pass } from "../support/graphs.ts";
import { cli } from "../support/processes.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const UNKNOWN = { code: "UNKNOWN_RUN" };
const echo = line(pass("echo"));
const outcomeOf = (promise) =>
  promise.then(
    (value) => ({ value }),
    ({ code }) => ({ code }),
  );

async function drained(events) {
  for await (const event of events) void event;
}

/** An executor that works until it is aborted. */
function blocking(id, options = {}) {
  const [begun, aborted] = [latch(), latch()];
  const work = ({ signal }) => new Promise(() => (signal.addEventListener("abort", aborted.open), begun.open()));
  const execute = (message, ctx) => (message === "quick" ? (ctx.state?.push(message) ?? 0) : ctx.step("work", work));
  return { blocked: node(id, execute, options), begun: begun.opened, aborted: aborted.opened };
}

describe.each(BACKENDS)("erasing on %s", (backend) => {
  test("takes an ended run with all that it stored, and frees its id", async () => {
    const store = newStore(backend);
    const keeping = line(
      node("keeping", async (message, ctx) => {
        await ctx.service(storage).putObject(ctx.runId, "note", Buffer.from("note"));
        await ctx.service(storage).update("value", () => 1, { run: ctx.runId });
        return message;
      }),
    );
    const troupe = await store.node(keeping);
    const large = Buffer.alloc(200_000, "x");
    for (const id of ["a", "b"]) await (await troupe.start(keeping, large, { id })).output();
    await troupe.run("a").erase();

    await expect(troupe.run("a").status()).rejects.toMatchObject(UNKNOWN);
    await expect(troupe.run("a").erase()).rejects.toMatchObject(UNKNOWN);
    expect((await troupe.runs()).map(({ id }) => id)).toEqual(["b"]);
    const { blobs, journal } = await openBackend(store.options);
    const values = ["a", "b"].map((run) => troupe.service(storage).read("value", { run }));
    expect([await journal.end("a"), await blobs.list("a"), await Promise.all(values)]).toEqual([0, [], [undefined, 1]]);
    expect(large.equals(await troupe.run("b").output())).toBe(true);
    expect(await (await troupe.start(keeping, "another input", { id: "a" })).output()).toBe("another input");
  });

  test("from another process aborts the work in flight, and tells those who wait", async () => {
    const store = newStore(backend);
    const { blocked, begun, aborted } = blocking("blocked");
    const graph = line(blocked);
    const [host, eraser, watcher] = [await store.node(graph), await store.client(), await store.client()];
    const run = await host.start(graph, "slow", { id: "a" });
    await begun;
    const waits = [run.result(), watcher.run("a").result(), drained(watcher.run("a").events())].map(outcomeOf);
    await eraser.run("a").erase();
    await aborted;
    expect(await Promise.all(waits)).toEqual([UNKNOWN, UNKNOWN, UNKNOWN]);
    expect(await (await host.start(graph, "quick", { id: "a" })).output()).toBe(0);
  });

  test("a keyed actor fails the calls that wait for it, and the next message finds a new one", async () => {
    const store = newStore(backend);
    const { blocked, begun, aborted } = blocking("desk", { key: () => "k", state: () => [] });
    const calling = line(node("calling", (message, ctx) => ctx.call(blocked, message), { uses: [blocked] }));
    const troupe = await store.node([calling, blocked]);
    expect(await troupe.call(blocked, "quick", { id: "once" })).toBe(1);
    const direct = outcomeOf(troupe.call(blocked, "slow"));
    await begun;
    const caller = await troupe.start(calling, "quick");
    const received = async () =>
      (await troupe.actor(blocked, "k").history()).filter(({ type }) => type === "message.received");
    await expect.poll(received).toHaveLength(3);

    await troupe.actor(blocked, "k").erase();
    await aborted;
    expect([await direct, (await caller.result()).error.code]).toEqual([{ code: "CANCELLED" }, "CANCELLED"]);
    await expect(troupe.actor(blocked, "k").status()).rejects.toMatchObject(UNKNOWN);
    expect([await troupe.call(blocked, "quick"), await troupe.call(blocked, "quick", { id: "once" })]).toEqual([1, 2]);
  });

  test("a run stops the actor that follows it, whose reply then leaves the queue", async () => {
    const store = newStore(backend);
    const { blocked, begun, aborted } = blocking("follower", { key: () => "k", followsCaller: true });
    const calling = line(node("calling", (message, ctx) => ctx.call(blocked, message), { uses: [blocked] }));
    const troupe = await store.node([calling, blocked]);
    const run = await troupe.start(calling, "slow");
    await begun;
    await run.erase();
    await aborted;
    expect(await troupe.call(blocked, "quick")).toBe(0);
    await expect.poll(async () => (await troupe.actor(blocked, "k").status()).status).toBe("waiting");
    const { commands } = await openBackend(store.options);
    await expect.poll(() => commands.queues(familyOf("calling"))).toEqual([]);
    await expect(run.status()).rejects.toMatchObject(UNKNOWN);
  });

  test("is refused for a run that a fork needs, unless both go", async () => {
    const troupe = await newStore(backend).node(echo);
    const run = await troupe.start(echo, 1, { id: "parent" });
    await run.result();
    const child = await run.fork({ at: 2, id: "child" });
    await child.result();
    await (await child.fork({ at: (await child.status()).seq, id: "grandchild" })).result();

    const refusal = { code: "RUN_IN_USE", message: expect.stringContaining('"child"') };
    await expect(run.erase()).rejects.toMatchObject(refusal);
    await expect(troupe.erase({ ids: ["parent", "child"] })).rejects.toThrow('"grandchild"');
    expect([await run.output(), await troupe.run("grandchild").output()]).toEqual([1, 1]);
    await troupe.run("grandchild").erase();
    expect(await troupe.erase({ ids: ["parent", "child", "unknown"] })).toEqual({ erased: ["parent", "child"] });
    expect(await troupe.runs()).toEqual([]);
  });

  test("by tags takes the runs, forks and actors that have them all, and no other", async () => {
    const store = newStore(backend);
    const desk = node("tagged-desk", () => 0, {
      key: (name) => name,
      tags: (customer) => ({ customer, plan: "free" }),
    });
    const troupe = await store.node([echo, desk]);
    const start = async (id, tags) => (await troupe.start(echo, 1, { id, tags })).result();
    await start("both", { customer: "ann", plan: "free" });
    await start("one", { customer: "ann" });
    await (await troupe.run("both").fork({ at: 2, id: "fork" })).result();
    for (const name of ["ann", "bob"]) await troupe.call(desk, name);

    const { stdout } = await cli(["erase", "--tag", "customer=ann", "--tag", "plan=free", "--json", ...store.flags]);
    expect(JSON.parse(stdout).erased.sort()).toEqual(["actor:tagged-desk/ann", "both", "fork"]);
    expect(await troupe.erase({ tags: { customer: "ann" } })).toEqual({ erased: ["one"] });
    expect(await troupe.erase({ tags: { customer: "ann" } })).toEqual({ erased: [] });
    expect([await troupe.count(), await troupe.count({ actors: true })]).toEqual([0, 1]);
  });

  test("takes a pruned run's tombstone, and a run whose journal is damaged", async () => {
    const store = newStore(backend);
    const troupe = await store.node(echo);
    for (const id of ["pruned", "damaged"]) await (await troupe.start(echo, 1, { id })).result();
    await troupe.prune({ olderThanMs: 0 });
    const { journal } = await openBackend(store.options);
    await journal.append("damaged", await journal.end("damaged"), Buffer.from("not a record"));
    await troupe.erase({ ids: ["pruned", "damaged"] });
    for (const id of ["pruned", "damaged"]) expect(await (await troupe.start(echo, 2, { id })).output()).toBe(2);
  });

  test("from the command line and over HTTP", async () => {
    const store = newStore(backend);
    const troupe = await store.node(echo, { http: 0 });
    for (const id of ["a", "b", "c", "d"]) await (await troupe.start(echo, 1, { id })).result();
    const erase = (...args) => cli(["erase", ...args, ...store.flags]);
    expect((await erase("a", "--dry-run")).stdout).toBe("a\nWould erase 1 run.\n");
    expect((await erase("a")).stdout).toBe("Erased 1 run.\n");
    expect(await erase("a")).toMatchObject({ code: 2, stderr: expect.stringContaining('There is no run "a".') });
    expect(await erase()).toMatchObject({ code: 2, stderr: expect.stringContaining("Give the id of a run") });

    serveApi(troupe);
    const { url } = troupe.http;
    const post = async (path, body = {}) => {
      const headers = { "content-type": "application/json" };
      const response = await fetch(`${url}/api${path}`, { method: "POST", headers, body: JSON.stringify(body) });
      return [response.status, await response.json()];
    };
    expect(await post("/runs/b/erase")).toEqual([200, { erased: ["b"] }]);
    expect(await post("/runs/b/erase")).toMatchObject([404, { error: UNKNOWN }]);
    expect(await post("/erase", { ids: ["b", "c"] })).toEqual([200, { erased: ["c"] }]);
    expect(await post("/erase")).toMatchObject([400, { error: { code: "INVALID_ARGUMENT" } }]);
    expect((await troupe.runs()).map(({ id }) => id)).toEqual(["d"]);
  });
});

test("an actor's messages are erased even if no node has begun it", async () => {
  const store = newStore("nats");
  const troupe = await store.client();
  const log = executor({
    id: "log",
    key: () => "k",
    state: () => [],
    execute: (text, ctx) => (ctx.state.push(text), [...ctx.state]),
  });
  await troupe.send(log, "old");
  await troupe.actor(log, "k").erase();
  await troupe.host(log);
  expect(await troupe.call(log, "new")).toEqual(["new"]);
});

test.each([
  undefined,
  {},
  { ids: [] },
  { ids: [""] },
  { tags: {} },
  { tags: { customer: undefined } },
  { dryRun: true },
])("erase(%j) is refused", async (options) => {
  const troupe = await newStore("embedded").client();
  await expect(troupe.erase(options)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
});
