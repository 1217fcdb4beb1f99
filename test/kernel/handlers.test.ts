import { AsyncLocalStorage } from "node:async_hooks";
import { join } from "node:path";
import { workflow } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { latch, line, node } from "../support/graphs.ts";
import { ROOT, start } from "../support/processes.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

describe.each(BACKENDS)("what a handler sees, %s", (backend) => {
  test("no caller's async context, however it was reached, but its own in its steps", async () => {
    const request = new AsyncLocalStorage();
    const seen = new Map();
    const look = (where) => void seen.set(where, request.getStore() ?? seen.get(where));
    const actor = node("actor", () => look("actor"), { key: () => "k" });
    const pure = (id) => node(id, (n) => (look(id), n), { pure: true });
    const aborting = latch();
    async function execute(_, ctx) {
      look("handler");
      await ctx.receive("go");
      look("after a signal");
      await ctx.call(actor, 1);
      const retried = ({ attempt }) => (attempt === 1 ? Promise.reject(new Error("again")) : request.getStore());
      const own = await request.run("own", () => ctx.step("retried", retried, { retry: { attempts: 2 } }));
      ctx.signal.addEventListener("abort", () => (look("abort listener"), aborting.open(own)));
      await ctx.ask("Still there?");
    }
    const [a, b, c, last] = [pure("pure a"), pure("pure b"), pure("pure c"), node("last", execute)];
    const graph = workflow("w")
      .start(a)
      .edge(a, b)
      .edge(b, c)
      .edge(c, last, { when: () => (look("condition"), true) })
      .build();
    const interceptors = [{ event: () => look("interceptor") }];

    const troupe = await request.run("opener", () => newStore(backend).node([graph, actor], { interceptors }));
    const run = await request.run("starter", () => troupe.start(graph, 1));
    await request.run("sender", () => Promise.all([run.signal("go"), troupe.call(actor, 1)]));
    await expect.poll(async () => (await run.status()).questions).toHaveLength(1);
    await request.run("canceller", () => run.cancel());
    expect(await aborting.opened).toBe("own");
    expect([seen.size, [...seen].filter(([, store]) => store)]).toEqual([9, []]);
  });

  test("an error's causes, in the handler, on an error edge, in the result and in the history", async () => {
    const refused = Object.assign(new Error("connect"), { code: "ECONNREFUSED", port: 80 });
    const thrown = new TypeError("fetch failed", { cause: new AggregateError([refused], "all addresses") });
    let caught;
    const get = node("get", (_, ctx) =>
      ctx.step("get", () => Promise.reject(thrown)).catch((error) => Promise.reject((caught = error))),
    );
    const giveUp = node("give up", ({ error }) => Promise.reject(new Error("gave up", { cause: error })));
    const graph = workflow("w").start(get).edge(get, giveUp, { on: "error" }).build();
    const run = await (await newStore(backend).node(graph)).start(graph, 0);

    const chain = { message: "fetch failed", cause: { name: "AggregateError", cause: { code: "ECONNREFUSED" } } };
    expect((await run.result()).error).toMatchObject({ message: "gave up", cause: chain });
    expect((await run.history()).find(({ type }) => type === "step.failed").error).toMatchObject(chain);
    expect([caught instanceof TypeError, caught.cause.cause.port]).toEqual([true, 80]);
  });

  test("timers, alarms and rates that are set after the clock was a day ahead for a moment", async () => {
    const real = Date.now;
    let skew = 0;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => real() + skew);
    onTestFinished(() => clock.mockRestore());
    async function execute(ms, ctx) {
      if (ms > 1000) ctx.setAlarm(ctx.now() + ms);
      else if (ms > 0) await ctx.sleep(ms);
      return ctx.state;
    }
    const alarm = (ctx) => void (ctx.state = "rang");
    const actor = node("actor", execute, {
      key: () => "k",
      state: () => "quiet",
      alarm,
      rate: { count: 1, perMs: 20 },
    });
    const troupe = await newStore(backend).node(actor);
    skew = 86_400_000;
    await troupe.call(actor, 0);
    skew = 0;
    await troupe.call(actor, 3_600_000);
    expect(await troupe.call(actor, 20)).toBe("quiet");
  });

  test("a sleep that a node set its timer for while its clock was behind", async () => {
    const real = Date.now;
    let skew = -3_600_000;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => real() + skew);
    onTestFinished(() => clock.mockRestore());
    const over = latch();
    // The busy branch keeps the run in memory, where a timer of the process stands for the sleep.
    const [first, busy] = [node("first", () => 0), node("busy", () => over.opened)];
    const sleeper = node("sleeper", (_, ctx) => ctx.sleep(3_600_000).then(over.open));
    const graph = workflow("w").start(first).edge(first, busy).edge(first, sleeper).build();
    const run = await (await newStore(backend).node(graph)).start(graph, 0);
    await expect.poll(async () => (await run.status()).waiting).toHaveLength(1);
    skew = 0;
    expect((await run.result()).status).toBe("done");
  });
});

test("a handler sees no context that the package was loaded in", async () => {
  const program = `
    import { AsyncLocalStorage } from "node:async_hooks";
    const request = new AsyncLocalStorage();
    await request.run("tenant", async () => {
      const { createRequire } = await import("node:module");
      const { executor, open, workflow } = createRequire(process.cwd() + "/")("troupe");
      const troupe = await open({ data: ":memory:" });
      const graph = workflow("w").start(executor({ id: "e", execute: () => String(request.getStore()) })).build();
      console.log(await (await troupe.start(graph, 0)).output(), request.getStore());
    });`;
  const { stdout, stderr } = await start(process.execPath, ["--no-warnings", "--input-type=module", "--eval", program])
    .exited;
  expect(stdout + stderr).toBe("undefined tenant\n");
});

test("whatever is thrown fails only its run", async () => {
  const trap = () => {
    throw new Error("trap");
  };
  const revoked = Proxy.revocable({}, {});
  revoked.revoke();
  const cycle = new Error("cycle");
  cycle.cause = cycle;
  const endless = () => Object.defineProperty(new Error("endless"), "cause", { get: endless });
  const odd = [
    ...[undefined, null, Symbol("odd"), 10n, () => {}, Object.create(null), new Uint8Array(1e6), { toJSON() {} }],
    ...[revoked.proxy, new Proxy({}, { get: trap, has: trap, ownKeys: trap, getPrototypeOf: trap }), cycle, endless()],
    Object.defineProperty({}, "message", { get: trap, enumerable: true }),
    Object.assign(() => {}, { toString: trap }),
    { constructor: "x", toJSON: 1, $troupe: "Date", "\ud800": "\ud800", hash: "h", run: "r" },
  ];
  const throwOdd = (index) => {
    throw odd[index];
  };
  const graphs = [
    line(node("handler", throwOdd, { retry: { attempts: 2 } })),
    line(node("step", (index, ctx) => ctx.step("step", () => throwOdd(index)))),
    line(
      node("first", (index) => index, { pure: true }),
      node("pure", throwOdd, { pure: true }),
    ),
  ];
  const troupe = await newStore("embedded").client();
  for (const graph of graphs) {
    const results = await Promise.all(odd.map(async (_, index) => (await troupe.start(graph, index)).result()));
    expect(results.map(({ status, error }) => `${status} ${typeof error.message}`)).toEqual(
      odd.map(() => "failed string"),
    );
  }
});

describe("a change to state", () => {
  const initial = () => ({
    byKey: new Map([[{ n: 0 }, { n: 0 }]]),
    inner: { n: 0 },
    list: [],
    at: new Date(0),
    bytes: Buffer.alloc(1),
  });

  /** The state that the third message finds, after a restart, when the second has made the change; or the error's code. */
  async function afterChange(change, options = {}) {
    async function execute(n, ctx) {
      if (n === 1) await change(ctx);
      if (n < 2) return n + 1;
      await ctx.sleep(1);
      ctx.output(options.snapshot?.(ctx.state) ?? ctx.state);
    }
    const actor = node("actor", execute, { state: initial, ...options });
    const { output, error } = await simulate(workflow("w").start(actor).edge(actor, actor).build(), 0).result();
    return error?.code ?? output;
  }

  test.each([
    ["in a map's key", ({ state }) => [...state.byKey.keys()][0].n++, { byKey: new Map([[{ n: 1 }, { n: 0 }]]) }],
    ["under such a key", ({ state }) => [...state.byKey.values()][0].n++, { byKey: new Map([[{ n: 0 }, { n: 1 }]]) }],
    [
      "through a descriptor",
      ({ state }) => Object.getOwnPropertyDescriptor(state, "inner").value.n++,
      { inner: { n: 1 } },
    ],
    ["inside a date", ({ state }) => state.at.setTime(5), { at: new Date(5) }],
    [
      "in bytes, beside a step",
      (ctx) => Promise.all([ctx.step("s", () => {}), ctx.state.bytes[0]++]),
      { bytes: Buffer.of(1) },
    ],
  ])("%s is stored", async (_, change, changed) => {
    expect(await afterChange(change)).toEqual({ ...initial(), ...changed });
  });

  test.each([
    ["to a field of an array", ({ state }) => (state.list.total = 1), "UNSTORABLE_VALUE"],
    ["to a field of a map", ({ state }) => (state.byKey.total = 1), "UNSTORABLE_VALUE"],
    ["to a hidden field", ({ state }) => Object.defineProperty(state, "x", { value: 1 }), "UNSTORABLE_VALUE"],
    [
      "to a list that was just put in, by a step",
      (ctx) => ((ctx.state.added = []), ctx.step("s", () => ctx.state.added.push(1))),
      "INSIDE_STEP",
    ],
    [
      "to a state that was just replaced, by a step",
      (ctx) => ((ctx.state = { n: 0 }), ctx.step("s", () => ctx.state.n++)),
      "INSIDE_STEP",
    ],
    [
      "to a map's new value, by a step",
      (ctx) => (ctx.state.byKey.set(1, { n: 0 }), ctx.step("s", () => ctx.state.byKey.get(1).n++)),
      "INSIDE_STEP",
    ],
    ["inside a date, by a step", (ctx) => ctx.step("s", () => ctx.state.at.setTime(5)), "INSIDE_STEP"],
    [
      "to bytes that a step was handed",
      (ctx, { bytes } = ctx.state) => ctx.step("s", async () => (await 0, bytes[0]++)),
      "INSIDE_STEP",
    ],
  ])("%s is refused", async (_, change, code) => {
    expect(await afterChange(change)).toBe(code);
  });

  /** Runs the change in a step, while another step begins and ends. */
  function besideAnother(ctx, before, after) {
    const { opened, open } = latch();
    const slow = ctx.step("slow", async () => (before(), await opened, after()));
    return Promise.all([slow, ctx.step("quick", () => {}).then(() => ctx.step("open", () => open()))]);
  }
  const nothing = () => {};

  test.each([
    [
      "a date that was just put in",
      (ctx) => ((ctx.state.at = new Date(0)), ctx.step("s", () => ctx.state.at.setTime(5))),
    ],
    [
      "bytes that were just put in, by their own name",
      (ctx, bytes = Buffer.alloc(1)) => ((ctx.state.inner = { bytes }), ctx.step("s", () => bytes[0]++)),
    ],
    [
      "a date in a new object's new map",
      (ctx) => {
        ctx.state.inner = {};
        ctx.state.inner.map = new Map([[1, new Date(0)]]);
        return ctx.step("s", () => ctx.state.inner.map.forEach((at) => at.setTime(5)));
      },
    ],
    ["a date, before it fails", (ctx) => ctx.step("s", () => (ctx.state.at.setTime(5), Promise.reject(new Error())))],
    ["bytes, before another ends", (ctx, { bytes } = ctx.state) => besideAnother(ctx, () => bytes[0]++, nothing)],
    ["bytes, after another has ended", (ctx, { bytes } = ctx.state) => besideAnother(ctx, nothing, () => bytes[0]++)],
    [
      "a date, after a step of its own",
      (ctx, { at } = ctx.state) => ctx.step("s", async () => (await ctx.step("inner", nothing), at.setTime(5))),
    ],
  ])("by a step is refused in %s", async (_, change) => {
    expect(await afterChange(change)).toBe("INSIDE_STEP");
  });

  test("inside bytes is undone when it is refused, and stored when the handler makes it beside a step", async () => {
    const caught = (ctx) => ctx.step("s", () => ctx.state.bytes[0]++).catch(nothing);
    expect(await afterChange(caught)).toEqual(initial());

    async function beside(ctx) {
      const [{ opened, open }, { bytes }] = [latch(), ctx.state];
      const slow = ctx.step("slow", () => opened.then(() => ctx.state.bytes[0]));
      bytes[0] += await ctx.step("quick", () => 7);
      open();
      await slow;
    }
    expect(await afterChange(beside)).toEqual({ ...initial(), bytes: Buffer.of(7) });
  });

  test("by a method of restored state is refused inside a step, and stored beside one", async () => {
    class Tally {
      #n;
      constructor(n) {
        this.#n = n;
      }
      add = (amount) => (this.#n += amount);
    }
    const options = { state: () => new Tally(0), snapshot: (tally) => tally.add(0), restore: (n) => new Tally(n) };
    expect(await afterChange((ctx) => ctx.step("s", () => ctx.state.add(1)), options)).toBe("INSIDE_STEP");
    const branch = async (ctx, n) => ctx.state.add(await ctx.step(`s${n}`, () => n));
    expect(await afterChange((ctx) => Promise.all([branch(ctx, 1), branch(ctx, 2), ctx.state.add(4)]), options)).toBe(
      7,
    );
  });

  test("after its handler has ended is refused", async () => {
    let kept;
    await afterChange((ctx) => (kept = ctx.state));
    expect(() => kept.inner.n++).toThrow(expect.objectContaining({ code: "UNSTORABLE_VALUE" }));
  });

  test("that nests it too deeply is refused, though each patch is shallow", async () => {
    function grow(depth, ctx) {
      let deepest = ctx.state;
      while (deepest.next) deepest = deepest.next;
      deepest.next = {};
      ctx.output(depth);
      return depth + 1;
    }
    const actor = node("actor", grow, { state: () => ({}) });
    const result = await simulate(workflow("w").start(actor).edge(actor, actor).build(), 2).result();
    expect([result.error.code, result.output]).toEqual(["VALUE_TOO_LARGE", 256]);
  });
});

describe.each(BACKENDS)("a run that misbehaves, %s", (backend) => {
  const program = join(ROOT, "test/fixtures/neighbours.mjs");
  const runNode = (store, ...args) => start(process.execPath, [program, JSON.stringify(store.options), ...args]).exited;
  const statuses = async (store) =>
    (await (await store.client()).runs()).map(({ workflow, status }) => `${workflow} ${status}`).sort();

  test("fails alone if it leaves an error uncaught, and is named if it had already ended", async () => {
    const store = newStore(backend);
    const { code, stderr } = await runNode(store, "rejection", "timer", "late");
    expect([code, await statuses(store)]).toEqual([
      0,
      [...Array(3).fill("healthy done"), "late done", "rejection failed", "timer failed"],
    ]);
    expect(stderr).toMatch(/"run":"late".*too late.*left an error uncaught/);
  });

  test("does not hide an uncaught error of the application's own", async () => {
    const { code, stderr } = await runNode(newStore(backend), "application");
    expect([code, stderr]).toEqual([1, expect.stringContaining("the application's own")]);
  });

  test("is set aside alone if it ends the process", { tags: "slow" }, async () => {
    const store = newStore(backend);
    let deaths = 0;
    while ((await runNode(store, "exit")).code === 9) deaths++;
    expect([deaths, await statuses(store)]).toEqual([5, ["exit paused", ...Array(3).fill("healthy done")]]);
  });
});
