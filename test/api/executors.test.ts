import { NonRetryableError, TroupeError, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { latch, line, never, node, pass } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { eventsOf } from "../support/world.ts";

describe.each(BACKENDS)("%s", (backend) => {
  const start = async (graph, input?, options?) => (await newStore(backend).node(graph)).start(graph, input, options);
  const result = async (graph, input?, options?) => (await start(graph, input, options)).result();
  const each = node("each", (items, ctx) => void items.forEach((item) => ctx.send(item)));

  describe("state", () => {
    test("is one actor's, which takes one message at a time, also while it waits", async () => {
      async function add(n, ctx) {
        const before = ctx.state.total;
        await ctx.sleep(5 - n);
        ctx.state.total = before + n;
        return ctx.state.total;
      }
      const graph = line(each, node("sum", add, { state: () => ({ total: 0 }) }));
      const troupe = await newStore(backend).node(graph);
      const runs = await Promise.all([troupe.start(graph, [1, 2, 3]), troupe.start(graph, [4, 1])]);
      expect(await Promise.all(runs.map(async (run) => (await run.result()).outputs))).toEqual([
        [1, 3, 6],
        [4, 5],
      ]);
    });

    test("is absent from an executor that takes many messages at once", async () => {
      const { opened, open } = latch();
      const together = node("together", (n) => (n === 3 && open(), opened.then(() => n)));
      expect((await result(line(each, together), [1, 2, 3])).outputs.sort()).toEqual([1, 2, 3]);
    });

    test("can be replaced, and is rolled back by a failed attempt", async () => {
      function count(_, ctx) {
        ctx.state += 1;
        if (ctx.attempt === 1) throw new Error("once more");
        return ctx.state;
      }
      const counter = node("counter", count, { state: () => 0, retry: { attempts: 2 } });
      expect((await result(line(each, counter), [0, 0])).outputs).toEqual([1, 2]);
    });

    test("is converted by snapshot and restore, and a failed restore changes nothing stored", async () => {
      class Tally {
        #counts;
        constructor(counts = {}) {
          this.#counts = counts;
        }
        add = (word) => (this.#counts[word] = (this.#counts[word] ?? 0) + 1);
        save = () => this.#counts;
      }
      let restores = 0;
      const tally = node("tally", (word, ctx) => ctx.state.add(word), {
        state: () => new Tally(),
        snapshot: async (state) => state.save(),
        async restore(saved) {
          if (restores++ > 0) return new Tally(saved);
          saved.a = 100;
          throw new Error("not yet");
        },
        retry: { attempts: 2 },
      });
      const feed = node("feed", async (_, ctx) => (ctx.send("a"), ctx.send("a"), ctx.receive("word")));
      const [store, graph] = [newStore(backend), line(feed, tally)];
      const first = await store.node(graph);
      await (await first.start(graph, 0, { id: "r" })).settled();
      await first.close();

      const run = (await store.node(graph)).run("r");
      await run.signal("word", "a");
      expect((await run.result()).outputs).toEqual([1, 2, 3]);
      expect(restores).toBe(2);
    });

    test.each([
      ["directly", (ctx) => ctx.step("s", () => (ctx.state.list = []))],
      ["through a reference", (ctx, { list }) => ctx.step("s", async () => (await null, list.push(1)))],
      ["in a Map", (ctx) => ctx.step("s", () => void ctx.state.map.set(1, 1))],
      ["by replacing it", (ctx) => ctx.step("s", () => (ctx.state = {}))],
    ])("cannot be changed inside a step %s", async (_, change) => {
      const state = () => ({ list: [], map: new Map() });
      const { error } = await result(line(node("a", (_, ctx) => change(ctx, ctx.state), { state })));
      expect(error.code).toBe("INSIDE_STEP");
    });

    test("can be changed beside a running step", async () => {
      const { opened, open } = latch();
      async function beside(_, ctx) {
        const slow = ctx.step("slow", () => opened.then(() => ctx.state.length));
        ctx.state.push(await ctx.step("quick", () => 1));
        open();
        return slow;
      }
      expect((await result(line(node("a", beside, { state: () => [] })))).output).toBe(1);
    });
  });

  test("no handler can change another's copy of a message", async () => {
    const source = node("source", (_, ctx) => {
      const list = [1];
      ctx.send(list);
      list.push("after sending");
    });
    const [a, b] = ["a", "b"].map((id) => node(id, (list) => (list.push(id), list)));
    const graph = workflow("copies")
      .start(source)
      .edge(source, a, { when: (list) => list.push("when") })
      .edge(source, b);
    expect((await result(graph.build())).outputs.sort()).toEqual([
      [1, "a"],
      [1, "b"],
    ]);
  });

  describe("schemas", () => {
    const input = z.object({ n: z.number().default(7) });

    test("refuse a run's input before anything is stored, and parse what passes", async () => {
      const graph = line(node("a", ({ n }) => n, { input }));
      const troupe = await newStore(backend).node(graph);
      const refusal = { code: "INVALID_INPUT", message: expect.stringContaining("n: Invalid input") };
      await expect(troupe.start(graph, { n: "1" })).rejects.toMatchObject(refusal);
      expect(await troupe.runs()).toEqual([]);
      expect(await (await troupe.start(graph, {})).output()).toBe(7);
    });

    test.each([
      ["INVALID_INPUT", node("a", () => 1, { input })],
      ["INVALID_OUTPUT", node("a", () => 1, { output: z.string() })],
      ["INVALID_OUTPUT", node("a", (_, ctx) => ctx.send(1), { output: z.string() })],
    ])("check messages: %s", async (code, checked) => {
      expect((await result(line(pass("first"), checked), "text")).error).toMatchObject({ code, executor: "a" });
    });
  });

  describe("retries", () => {
    test("keep stored steps and committed sends, and try again what failed", async () => {
      const calls = [];
      async function flaky(_, ctx) {
        await ctx.step("good", () => calls.push("good"));
        ctx.send("before the wait");
        await ctx.sleep(1);
        ctx.send(`attempt ${ctx.attempt}`);
        await ctx.step("bad", ({ key }) => {
          if (calls.push(key) < 4) throw new Error("again");
        });
      }
      const run = await start(line(node("flaky", flaky, { retry: { attempts: 3, delayMs: 10, factor: 3 } })));
      expect((await run.result()).outputs).toEqual(["before the wait", "attempt 3"]);
      expect(calls).toEqual(["good", calls[1], calls[1], calls[1]]);
      expect((await eventsOf(run, "executor.retrying")).map(({ at, until }) => until - at)).toEqual([10, 30]);
    });

    test.each([
      [new Error("down"), 3],
      [new NonRetryableError("never"), 1],
    ])("end with %s after %i", async (error, expected) => {
      const attempts = { handler: 0, step: 0 };
      const fail = (which) => () => {
        attempts[which]++;
        throw error;
      };
      const retry = { attempts: 3 };
      const handler = await result(line(node("handler", fail("handler"), { retry })));
      const step = await result(line(node("step", (_, ctx) => ctx.step("s", fail("step"), { retry }))));
      expect(attempts).toEqual({ handler: expected, step: expected });
      for (const { error: stored } of [handler, step])
        expect(stored).toMatchObject({ message: error.message, name: error.name });
    });

    test("a step's timeout aborts its signal and counts as a failure", async () => {
      const reasons = [];
      const hangOnce = ({ attempt, signal }) =>
        attempt === 2 ? "second" : (signal.addEventListener("abort", () => reasons.push(signal.reason.code)), never());
      const graph = line(node("a", (_, ctx) => ctx.step("s", hangOnce, { timeoutMs: 100, retry: { attempts: 2 } })));
      expect((await result(graph)).output).toBe("second");
      expect(reasons).toEqual(["TIMEOUT"]);
    });

    test("time in a wait does not count toward timeoutMs", async () => {
      const patient = node("patient", (_, ctx) => ctx.sleep(700).then(() => "rested"), { timeoutMs: 500 });
      expect((await result(line(patient))).output).toBe("rested");
    });
  });

  describe("errors", () => {
    test("from a step keep their code and plain fields", async () => {
      const thrown = Object.assign(new TypeError("no"), { code: "E_NO", status: 429 });
      const inspect = (error) => [error instanceof TypeError, error.message, error.code, error.status];
      const graph = line(node("a", (_, ctx) => ctx.step("s", () => Promise.reject(thrown)).catch(inspect)));
      expect((await result(graph)).output).toEqual([true, "no", "E_NO", 429]);
    });

    test("fail the run, abort its other work, and are thrown by output()", async () => {
      const [began, aborted] = [latch(), latch()];
      const other = node(
        "other",
        (_, ctx) => (ctx.signal.addEventListener("abort", aborted.open), began.open(), never()),
      );
      const bad = node("bad", () => began.opened.then(() => Promise.reject("just text")));
      const first = pass("first");
      const run = await start(workflow("w").start(first).fanOut(first, [other, bad]).build(), 0, { id: "r" });
      const error = await run.output().catch((thrown) => thrown);
      expect(error).toBeInstanceOf(TroupeError);
      expect(error).toMatchObject({ code: "EXECUTOR_FAILED", message: 'Run "r" failed in "bad": just text' });
      await aborted.opened;
    });

    test("from a step that is awaited late do not bring down the process", async () => {
      async function late(_, ctx) {
        const failing = ctx.step("fail", () => Promise.reject(new Error("early")));
        await ctx.sleep(30);
        return failing.catch((error) => error.message);
      }
      expect((await result(line(node("late", late)))).output).toBe("early");
    });
  });

  test("steps inside a step are stored, so a retry of the outer one skips them", async () => {
    const calls = [];
    const inner = (ctx, name, fails) =>
      ctx.step(name, () => (calls.push(name), fails ? Promise.reject(new Error(name)) : name));
    const outer =
      (ctx) =>
      async ({ attempt }) => [await inner(ctx, "one"), await inner(ctx, "two", attempt === 1)];
    const graph = line(node("a", (_, ctx) => ctx.step("outer", outer(ctx), { retry: { attempts: 2 } })));
    expect((await result(graph)).output).toEqual(["one", "two"]);
    expect(calls).toEqual(["one", "two", "two"]);
  });

  test.each(["send", "output", "sleep", "ask"])(
    "ctx.%s is refused inside a step, where replay would skip it",
    async (method) => {
      const graph = line(node("a", (_, ctx) => ctx.step("s", () => ctx[method](1))));
      expect((await result(graph)).error.code).toBe("INSIDE_STEP");
    },
  );

  test("the context tells of the run, and adds up usage", async () => {
    const about = node("about", async (_, { id, from, runId, attempt, params, charge, step }) => {
      charge({ tokens: 1 });
      await step(
        "paid",
        ({ attempt }) => (charge({ tokens: 10, usd: 0.5 }), attempt === 2 || Promise.reject(new Error())),
        {
          retry: { attempts: 2 },
        },
      );
      return { id, from, runId, attempt, params };
    });
    expect(await result(line(pass("first"), about), 0, { id: "r", params: { tone: "dry" } })).toMatchObject({
      output: { id: "about", from: ["first"], runId: "r", attempt: 1, params: { tone: "dry" } },
      usage: { tokens: 21, usd: 1 },
    });
  });

  test("a pure chain gives the same result and history as any other", async () => {
    async function outcome(pure) {
      const count = node("count", (n, ctx) => (ctx.state.push(n), n < 300 ? n + 1 : ctx.output(ctx.state)), {
        pure,
        state: () => [],
      });
      const run = await start(workflow("w").start(count).edge(count, count).build(), 0);
      return [await run.output(), (await run.history()).map(({ type, data }) => [type, data])];
    }
    expect(await outcome(true)).toEqual(await outcome(false));
  });

  test("interceptors wrap handlers and steps, the first outermost", async () => {
    const wrap = (label) => ({
      handler: async ({ executor, message }, next) => `${label}(${executor}:${message}:${await next()})`,
      step: async ({ step }, next) => `${label}[${step}:${await next()}]`,
    });
    const graph = line(node("a", (_, ctx) => ctx.step("s", () => "x")));
    const troupe = await newStore(backend).node(graph, { interceptors: [wrap("1"), wrap("2")] });
    expect(await (await troupe.start(graph, "m")).output()).toBe("1(a:m:2(a:m:1[s:2[s:x]]))");
  });
});
