import { agent, callModel, forEach, workflow } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { latch, line, never, node } from "../support/graphs.ts";
import { modelServer } from "../support/model-servers.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";

const count = (length) => Array.from({ length }, (_, n) => n);

/** An executor whose step reserves 100 coins and spends as many. */
function spender(options = {}, whileSpending = async () => {}) {
  const calls = [];
  async function spend(n, ctx) {
    await ctx.reserve({ coins: 100 });
    calls.push(n);
    await whileSpending(calls);
    ctx.charge({ coins: 100 });
    return n;
  }
  const worker = node("spend", (n, ctx) => ctx.step("spend", () => spend(n, ctx)), options);
  return { calls, worker, graph: line(forEach({ id: "all", worker })) };
}

const kinds = { "parallel branches": {}, "keyed actors": { key: String } };

describe.each(BACKENDS)("a budget, %s", (backend) => {
  async function onTwoNodes(graph, options = {}) {
    const store = newStore(backend);
    const [first] = await Promise.all([store.node(graph, options), store.node(graph, options)]);
    return first;
  }

  describe.each(Object.keys(kinds))("across %s", (kind) => {
    test.each([
      [150, 2],
      [300, 3],
      [0, 0],
    ])("of %d allows %d calls, and counts them all", async (coins, allowed) => {
      const { calls, graph } = spender(kinds[kind]);
      const troupe = await onTwoNodes(graph);
      const { error, usage } = await (await troupe.start(graph, count(30), { budget: { coins } })).result();
      await expect.poll(() => troupe.runs({ actors: true, status: "running" })).toEqual([]);
      expect([error.code, calls.length, usage.coins ?? 0]).toEqual(["BUDGET_EXCEEDED", allowed, allowed * 100]);
    });

    test("that is roomy lets all calls be under way at once", async () => {
      const all = latch();
      const { graph } = spender(kinds[kind], (calls) => (calls.length === 30 && all.open(), all.opened));
      const run = await (await onTwoNodes(graph)).start(graph, count(30), { budget: { coins: 3000 } });
      expect(await run.result()).toMatchObject({ status: "done", usage: { coins: 3000 } });
    });
  });

  const ask = (ctx) => ctx.step("outer", () => callModel(ctx, "ask", { model: "local/m", messages: "x".repeat(400) }));

  test.each(["a cancel", "a neighbour's failure", "its own handler's failure"])(
    "counts a model's call that %s overtook",
    async (cause) => {
      const server = await modelServer("local", never);
      const asked = () => expect.poll(() => server.requests).toHaveLength(1);
      const fail = async () => (await asked(), Promise.reject(new Error("no")));
      const handlers = {
        "a cancel": (_, ctx) => ask(ctx),
        "a neighbour's failure": (_, ctx) =>
          Promise.all([
            ctx.call(
              node("asks", (_, ctx) => ask(ctx)),
              0,
            ),
            ctx.call(node("fails", fail), 0),
          ]),
        "its own handler's failure": (_, ctx) => Promise.all([ask(ctx), ctx.step("fail", fail)]),
      };
      const graph = line(node("a", handlers[cause]));
      const run = await (await onTwoNodes(graph, server.settings)).start(graph, 0);
      await asked();
      if (cause === "a cancel") await run.cancel();
      expect((await run.result()).usage).toMatchObject({ inputTokens: 100, totalTokens: 100 });
    },
  );

  test("counts a model's call that a timeout overtook", async () => {
    await withEnoughTime(500, async (timeoutMs) => {
      const server = await modelServer("local", never);
      const graph = line(node("a", (_, ctx) => ask(ctx), { timeoutMs }));
      const { error, usage } = await (await (await onTwoNodes(graph, server.settings)).start(graph, 0)).result();
      expect(error.code).toBe("TIMEOUT");
      if (server.requests.length === 0) return TOO_SLOW;
      expect([server.requests.length, usage]).toMatchObject([1, { inputTokens: 100, totalTokens: 100 }]);
    });
  });
});

test("a child's own budget holds, and a crash after any commit neither frees nor keeps a reservation", async () => {
  function play(options) {
    const { worker, calls } = spender();
    const child = workflow("child", { budget: { coins: 250 } })
      .start(forEach({ id: "all", worker }))
      .build();
    const top = node("top", (_, ctx) => ctx.call(child, count(6)).catch(({ code }) => code));
    return { calls, run: simulate(line(top), 0, options) };
  }
  const calm = play({});
  expect([await calm.run.output(), calm.calls.length]).toEqual(["BUDGET_EXCEEDED", 3]);
  for (let crashAt = 1; crashAt <= calm.run.commits; crashAt++) {
    const { run, calls } = play({ crashAt });
    expect([await run.output(), new Set(calls).size]).toEqual(["BUDGET_EXCEEDED", 3]);
  }
});

test.each([
  [{ totalTokens: 240 }, {}, 2],
  [{ totalTokens: 0 }, {}, 0],
  [{ costUsd: 0 }, { prices: { m: { input: 1, output: 1 } } }, 0],
  [{ costUsd: 1 }, { prices: () => undefined }, 0],
])("agents under a budget of %o make only the calls that it allows: %#", async (budget, settings, allowed) => {
  const server = await modelServer("openai", () => "ok");
  const worker = agent({ id: "a", model: "openai/m" });
  const graph = line(forEach({ id: "all", worker }));
  const troupe = await newStore("embedded").client({ ...server.settings, ...settings });
  const { error, usage } = await (await troupe.start(graph, count(20).map(String), { budget })).result();
  expect([error.code, server.requests.length, usage.totalTokens ?? 0]).toEqual([
    "BUDGET_EXCEEDED",
    allowed,
    allowed * 120,
  ]);
});

describe.each(Object.keys(kinds))("a step that reserves more than once, in %s", (kind) => {
  async function outcomeOf(spend, coins) {
    const worker = node("spend", (n, ctx) => ctx.step("outer", () => spend(ctx).then(() => n)), kinds[kind]);
    const graph = line(forEach({ id: "all", worker }));
    const troupe = await newStore("embedded").node(graph);
    const { output, error } = await (await troupe.start(graph, count(3), { budget: { coins } })).result();
    return error?.code ?? output;
  }
  const pay = async (ctx, likely, coins) => (await ctx.reserve({ coins: likely }), ctx.charge({ coins }));

  test("is granted requests that overlap", async () => {
    expect(await outcomeOf((ctx) => Promise.all([pay(ctx, 1, 1), pay(ctx, 1, 1)]), 100)).toEqual([0, 1, 2]);
  });

  test("does not wait for itself in a step inside it", async () => {
    const nested = async (ctx) => (await pay(ctx, 40, 1), ctx.step("inner", () => pay(ctx, 70, 1)));
    expect(await outcomeOf(nested, 100)).toEqual([0, 1, 2]);
  });

  test("is stopped once it has spent the budget", async () => {
    let calls = 0;
    async function loop(ctx) {
      for (let n = 0; n < 50; n++) await pay(ctx, 30, 30).then(() => calls++);
    }
    expect([await outcomeOf(loop, 100), calls]).toEqual(["BUDGET_EXCEEDED", 4]);
  });
});

describe("what a cancelled call has spent", () => {
  /** A step that spends 100 coins, and is then overtaken by its neighbour's failure. */
  function overtaken() {
    const calls = [];
    let spent = latch();
    async function spend(ctx) {
      await ctx.reserve({ coins: 100 });
      calls.push(ctx.charge({ coins: 100 }));
      spent.open();
      await never();
    }
    const fail = async () => (await spent.opened, (spent = latch()), Promise.reject(new Error("no")));
    const split = node("split", (n) => n);
    const branches = [node("spends", (_, ctx) => ctx.step("spend", () => spend(ctx))), node("fails", fail)];
    return { calls, child: (options) => workflow("child", options).start(split).fanOut(split, branches).build() };
  }
  const budget = { coins: 150 };
  const insist = (child) => async (_, ctx) => {
    for (const n of count(6)) await ctx.call(child, n).catch(() => {});
  };
  const cases = {
    "the workflow around it": (child) => [
      workflow("top", { budget })
        .start(node("a", insist(child())))
        .build(),
    ],
    "a child that is taken up again": (child) => {
      const own = child({ budget });
      return [line(node("a", (_, ctx) => ctx.call(own, 0), { retry: { attempts: 6 } }))];
    },
    "a keyed actor's caller": (child) => [line(node("a", insist(child()), { key: String })), { budget }],
  };

  test.each(Object.keys(cases))("counts against the budget of %s", async (name) => {
    const { calls, child } = overtaken();
    const [graph, options] = cases[name](child);
    const troupe = await newStore("embedded").node(graph);
    const { error, usage } = await (await troupe.start(graph, 0, options)).result();
    expect([error?.code, calls.length, usage.coins]).toEqual(["BUDGET_EXCEEDED", 2, 200]);
  });
});

test("what a keyed actor spent on a call that timed out is counted once", async () => {
  const slow = node("slow", async (_, ctx) => (await ctx.sleep(100), ctx.charge({ coins: 1 })), { key: () => "k" });
  async function execute(_, ctx) {
    await ctx.call(slow, 0, { timeoutMs: 10 }).catch(() => undefined);
    await ctx.call(slow, 0);
  }
  const run = await (await newStore("embedded").node(slow)).start(line(node("a", execute)), 0);
  expect((await run.result()).usage.coins).toBe(2);
});
