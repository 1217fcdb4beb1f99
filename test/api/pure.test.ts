import { setTimeout as delay } from "node:timers/promises";
import { workflow } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { latch, line, never, node, pass } from "../support/graphs.ts";
import { start } from "../support/processes.ts";
import { rawNats } from "../support/storage.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

/** Gives `execute` its own results for as long as they are numbers. */
function loop(execute, options = { pure: true }) {
  const step = node("step", execute, options);
  const caught = node("caught", ({ error, message }) => `${error.message} at ${message}`);
  return workflow("loop", { maxMessages: 1e9 })
    .start(step)
    .edge(step, step, { when: (message) => typeof message === "number" })
    .edge(step, caught, { on: "error" })
    .build({ output: step });
}

function refuse() {
  throw new Error("Refused");
}

const FUNCTIONS = {
  "a plain function": (n) => (n < 200 ? n + 1 : { at: new Date(n) }),
  "an async one": async (n) => (n < 200 ? n + 1 : "end"),
  "one that waits for I/O": (n) => new Promise((resolve) => setImmediate(resolve, n < 20 ? n + 1 : "end")),
  "one that ends with nothing": (n) => (n < 20 ? n + 1 : undefined),
  "one that throws": (n) => (n < 20 ? n + 1 : refuse()),
  "one that rejects": async (n) => (n < 20 ? n + 1 : refuse()),
  "one whose result cannot be stored": (n) => (n < 20 ? n + 1 : refuse),
  "one whose result is large": (n) => (n < 20 ? n + 1 : "x".repeat(2_000_000)),
  "one that stores a step": async (n, ctx) => (n < 20 ? n + 1 : ctx.step("last", () => "end")),
  "one that sleeps": async (n, ctx) => (n < 20 ? n + 1 : ctx.sleep(1).then(() => "end")),
  "one that calls another": async (n, ctx) => (n < 20 ? n + 1 : ctx.call(pass("other"), "end")),
  "one that uses shared state": async (n, ctx) => (
    ctx.shared.add("sum", n),
    n < 20 ? n + 1 : [await ctx.shared.get("sum")]
  ),
  "one that emits": (n, ctx) => (ctx.emit("at", n), n < 20 ? n + 1 : "end"),
  "one that reaches its context by a rest parameter": (...args) => (args[0] < 20 ? args[0] + 1 : args[1].output("end")),
};

describe.each(BACKENDS)("a pure chain on %s", (backend) => {
  test.each(Object.entries(FUNCTIONS))("of %s has the history of any other", async (_, execute) => {
    async function outcome(pure) {
      const graph = loop(execute, { pure });
      const run = await (await newStore(backend).node(graph)).start(graph, 0);
      const { status, outputs } = await run.result();
      return [status, outputs, (await run.history()).map(({ type, data, error }) => [type, data, error?.code])];
    }
    const plain = await outcome(false);
    expect(plain[0]).toBe("done");
    expect(await outcome(true)).toEqual(plain);
  });

  test("that never ends is stored as it goes, shares its slot, and can be paused and cancelled", async () => {
    let calls = 0;
    const [endless, short] = [loop((n) => (calls++, n + 1)), line(pass("a"), pass("b"))];
    const troupe = await newStore(backend).node([endless, short], { slots: 1 });
    const run = await troupe.start(endless, 0);
    await expect.poll(async () => (await run.status()).seq).toBeGreaterThan(100);
    expect(await (await troupe.start(short, "through")).output()).toBe("through");

    await run.pause();
    const [{ seq }, before] = [await run.settled(), calls];
    expect(await (await troupe.start(short, "again")).output()).toBe("again");
    expect(calls).toBe(before);
    await run.resume();
    await expect.poll(async () => (await run.status()).seq).toBeGreaterThan(seq + 100);
    await run.cancel();
    expect((await run.result()).status).toBe("cancelled");
  });

  test("of functions that wait for I/O shares its slot", async () => {
    const going = latch();
    const [endless, short] = [loop((n) => (n === 3 && going.open(), delay(1, n + 1))), line(pass("a"))];
    const troupe = await newStore(backend).node([endless, short], { slots: 1 });
    await troupe.start(endless, 0);
    await going.opened;
    expect(await (await troupe.start(short, "through")).output()).toBe("through");
  });

  test.each(["pause", "close"])("stores the function that is under way at a %s", async (how) => {
    const [reached, calls] = [latch(), []];
    // It takes longer than an idle run stays in memory.
    const slow = () => (reached.open(), delay(600, "end"));
    const graph = loop((n) => (calls.push(n), n < 2 ? n + 1 : slow()));
    const store = newStore(backend);
    const troupe = await store.node(graph);
    const run = await troupe.start(graph, 0);
    await reached.opened;
    await (how === "pause" ? run.pause() : troupe.close());
    const seen = (await store.client()).run(run.id);
    await expect.poll(async () => (await seen.history()).filter(({ data }) => data === "end")).not.toHaveLength(0);
    expect(calls).toEqual([0, 1, 2]);
  });

  test("gives its slot back when it is cancelled in a function that never returns", async () => {
    const stuck = latch();
    const [hanging, short] = [loop((n) => (n < 5 ? n + 1 : (stuck.open(), never()))), line(pass("a"))];
    const troupe = await newStore(backend).node([hanging, short], { slots: 1 });
    const run = await troupe.start(hanging, 0);
    await stuck.opened;
    await run.cancel();
    expect(await (await troupe.start(short, "through")).output()).toBe("through");
  });

  test("is stored before a handler with effects sees its result", async () => {
    const count = node("count", (n) => (n < 50 ? n + 1 : "end"), { pure: true });
    const store = newStore(backend);
    const reader = await store.client();
    const look = node("look", async (_, ctx) => (await reader.run(ctx.runId).history()).at(-1).data);
    const graph = workflow("w")
      .start(count)
      .switch(count, [{ when: (message) => message === "end", to: look }], count)
      .build();
    expect(await (await (await store.node(graph)).start(graph, 0)).output()).toBe("end");
  });

  test("keeps its timeout, and aborts the handler's signal", async () => {
    let reason;
    const hang = ({ signal }) => (signal.addEventListener("abort", () => (reason = signal.reason.code)), never());
    const graph = loop((n, ctx) => (n < 5 ? n + 1 : hang(ctx)), { pure: true, timeoutMs: 20 });
    const run = await (await newStore(backend).node(graph)).start(graph, 0);
    await run.result();
    const failed = (await run.history()).find(({ type }) => type === "executor.failed");
    expect([failed.error.code, reason]).toEqual(["TIMEOUT", "TIMEOUT"]);
  });

  test("shows each turn to interceptors", async () => {
    const seen = [];
    const interceptors = [{ handler: ({ message }, next) => (seen.push(message), next()) }];
    const graph = loop((n) => (n < 200 ? n + 1 : "end"));
    expect(await (await (await newStore(backend).node(graph, { interceptors })).start(graph, 0)).output()).toBe("end");
    expect(seen).toEqual(Array.from({ length: 201 }, (_, n) => n));
  });

  test("stops at a breakpoint", async () => {
    const [a, b, c] = ["a", "b", "c"].map((id) => node(id, (text) => text + id, { pure: true }));
    const graph = line(a, b, c);
    const run = await (await newStore(backend).node(graph)).start(graph, "", { breakAt: ["c"] });
    expect((await run.settled()).status).toBe("paused");
    expect((await run.history()).at(-1)).toMatchObject({ type: "run.paused", executor: "c", data: "ab" });
    await run.resume();
    expect(await run.output()).toBe("abc");
  });
});

test.each([
  ["in the owner", {}],
  ["in a worker", { concurrency: 1 }],
])("a pure chain %s stops running ahead of a store that is full", { tags: "slow" }, async (_, options) => {
  let calls = 0;
  const padding = new Uint8Array(100_000);
  const step = node("step", ({ n }) => (calls++, n < 300 ? { n: n + 1, padding } : "end"), { pure: true, ...options });
  const graph = workflow("w")
    .start(step)
    .edge(step, step, { when: (message) => message !== "end" })
    .build({ output: step });
  const store = newStore("nats");
  const troupe = await store.node(graph);
  const { manager, stream } = await rawNats(store.options);
  await manager.streams.update(stream("JOURNAL"), { max_msgs: 2 });

  const run = await troupe.start(graph, { n: 0 });
  for (let tries = 0; tries < 3; tries++) await expect(run.result()).rejects.toMatchObject({ code: "STORE_FULL" });
  expect(calls).toBeLessThan(50);
  await manager.streams.update(stream("JOURNAL"), { max_msgs: -1 });
  await expect.poll(async () => (await run.status()).status).toBe("done");
  expect(calls).toBe(301);
});

test.each(["before", "after"])(
  "a crash %s a pure chain's append leaves each step in the history once",
  async (when) => {
    const simulation = simulate(loop(FUNCTIONS["a plain function"]), 0, { crashAt: [{ commit: 2, when }] });
    expect(await simulation.output()).toEqual({ at: new Date(200) });
    expect(simulation.crashes).toBe(1);
    expect((await simulation.history()).filter(({ type }) => type === "executor.completed")).toHaveLength(201);
  },
);

test("a process that is killed in a chain that its owner runs leaves each step in the history once", async () => {
  const { options, client } = newStore("embedded");
  const script = `
    import { executor, open, workflow } from "troupe";
    const step = executor({ id: "step", pure: true, execute: (n) => n + 1 });
    const graph = workflow("w", { maxMessages: 1e9 }).start(step).edge(step, step, { when: () => true }).build();
    await (await open(${JSON.stringify(options)})).start(graph, 0, { id: "r" });
    console.log("started");`;
  const owner = start(process.execPath, ["--input-type=module", "--eval", script]);
  await owner.printed("started");
  const run = (await client()).run("r");
  await expect.poll(async () => (await run.status()).seq).toBeGreaterThan(100);
  await owner.kill();

  const last = (await run.status()).seq + 100;
  const step = node("step", (n) => (n < last ? n + 1 : undefined), { pure: true });
  const graph = workflow("w").start(step);
  await run.resume(graph.edge(step, step, { when: () => true }).build());
  expect((await run.result()).status).toBe("done");
  const results = (await run.history()).filter(({ type }) => type === "executor.completed").map(({ data }) => data);
  expect(results).toEqual([...Array.from({ length: last }, (_, index) => index + 1), undefined]);
});
