import { forEach, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { latch, line, never, node, pass } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";
import { eventsOf } from "../support/world.ts";

describe.each(BACKENDS)("%s", (backend) => {
  const start = async (graph, input?) => (await newStore(backend).node(graph)).start(graph, input);
  const result = async (graph, input?) => (await start(graph.build?.() ?? graph, input)).result();
  const each = node("each", (items, ctx) => void items.forEach((item) => ctx.send(item)));
  const [a, b, c] = ["a", "b", "c"].map((id) => node(id, (message) => `${id}${message}`));
  const from = (first, options?) => workflow("w", options).start(first);
  const double = node("double", (n) => n * 2);

  describe("edges", () => {
    test("conditions pick each edge by itself, and a message that none takes is an event", async () => {
      const graph = from(each)
        .edge(each, a, { when: (n) => n > 1 })
        .edge(each, b, { when: async (n) => n > 2 });
      const run = await start(graph.build(), [1, 2, 3]);
      expect((await run.result()).outputs.sort()).toEqual(["a2", "a3", "b3"]);
      expect(await eventsOf(run, "message.dropped")).toMatchObject([{ executor: "each", data: 1 }]);
    });

    test("a fan-out goes to the selected targets, and a switch to the first that matches", async () => {
      const select = (n, ids) => (n === 1 ? [a, "c"] : ids.slice(1, 2));
      expect((await result(from(each).fanOut(each, [a, b, c], { select }), [1, 2])).outputs.sort()).toEqual([
        "a1",
        "b2",
        "c1",
      ]);
      const cases = [
        { when: (n) => n > 2, to: a },
        { when: (n) => n > 1, to: b },
      ];
      expect((await result(from(each).switch(each, cases, c), [1, 2, 3])).outputs.sort()).toEqual(["a3", "b2", "c1"]);
    });

    test("`to` narrows a send to some of the edges", async () => {
      const pick = node("pick", (_, ctx) => (ctx.send(1, { to: "a" }), ctx.send(2, { to: [b, c] })));
      expect((await result(from(pick).fanOut(pick, [a, b, c]))).outputs.sort()).toEqual(["a1", "b2", "c2"]);
    });

    test("a route that does not exist, or a condition that throws, fails the sender", async () => {
      const stray = node("stray", (_, ctx) => ctx.send(1, { to: "b" }));
      expect((await result(from(stray).edge(stray, a))).error).toMatchObject({
        code: "INVALID_ROUTE",
        executor: "stray",
      });
      expect((await result(from(each).fanOut(each, [a], { select: () => [b] }), [1])).error.code).toBe("INVALID_ROUTE");
      const when = () => JSON.parse("{");
      expect((await result(from(each).edge(each, a, { when }), [1])).error).toMatchObject({
        name: "SyntaxError",
        executor: "each",
      });
    });

    test("an error edge carries the error and the message, if its condition agrees", async () => {
      const fail = node("fail", (code) => Promise.reject(Object.assign(new Error("broken"), { code })));
      const graph = from(fail)
        .edge(fail, pass("caught"), { on: "error", when: ({ error }) => error.code === "KNOWN" })
        .build();
      expect((await result(graph, "KNOWN")).output).toEqual({
        error: { code: "KNOWN", message: "broken", name: "Error", executor: "fail" },
        message: "KNOWN",
      });
      expect(await result(graph, "OTHER")).toMatchObject({ status: "failed", error: { code: "OTHER" } });
    });

    test("a join pairs its sources' messages in order, again and again", async () => {
      const [x, y] = ["x", "y"].map((id) => node(id, (n) => id + n, { state: () => 0 }));
      const meet = node("meet", (pair) => pair.join(), { state: () => 0 });
      expect((await result(from(each).fanOut(each, [x, y]).join([x, y], meet), [1, 2])).outputs).toEqual([
        "x1,y1",
        "x2,y2",
      ]);
    });

    test("a partial join fires as soon as its missing source is out of reach", async () => {
      const { opened, open } = latch();
      const [first, held, meet] = [pass("first"), node("held", () => opened), node("meet", (both) => open(both))];
      const graph = from(first)
        .fanOut(first, [a, b, held], { select: () => [a, held] })
        .join([a, b], meet, { partial: true });
      expect((await result(graph, 1)).output).toEqual(["a1", undefined]);
    });

    test("a message that expires before its turn is dropped with an event", async () => {
      const source = node(
        "source",
        (_, ctx) => (ctx.send(50), ctx.send(1, { expiresMs: 10 }), ctx.send(2, { expiresMs: 60_000 })),
      );
      const slow = node("slow", (ms, ctx) => ctx.sleep(ms).then(() => ms), { state: () => 0 });
      const run = await start(line(source, slow));
      expect((await run.result()).outputs).toEqual([50, 2]);
      expect(await eventsOf(run, "message.dropped")).toMatchObject([{ executor: "slow", data: 1 }]);
    });

    test("a cycle ends with a result, or with an error at maxMessages", async () => {
      const loop = (options) =>
        from(double, options)
          .edge(double, double, { when: (n) => n < 1000 })
          .build({ output: double });
      expect((await result(loop({}), 1)).outputs).toEqual([1024]);
      expect((await result(loop({ maxMessages: 50 }), 0)).error).toMatchObject({
        code: "MAX_MESSAGES",
        message: expect.stringContaining("50"),
      });
      expect(loop({}).shape.maxMessages).toBe(1_000_000);
    });
  });

  describe("child workflows", () => {
    test("stand in a graph, send on all their outputs, and have their own actors for each message", async () => {
      const counter = node("counter", (item, ctx) => `${item}${++ctx.state}`, { state: () => 0 });
      const child = workflow("child").start(each).edge(each, counter).build();
      expect((await result(line(each, child), [["x", "y"], ["z"]])).outputs.sort()).toEqual(["x1", "y2", "z1"]);
    });

    test("fail like an executor", async () => {
      const child = workflow("child")
        .start(node("inner", () => Promise.reject(new Error("deep"))))
        .build();
      const { output } = await result(from(child).edge(child, pass("caught"), { on: "error" }), 5);
      expect(output).toMatchObject({ error: { message: "deep", executor: "inner" }, message: 5 });
    });

    test.each([
      ["own", [undefined, 1]],
      ["inherit", [1, 11]],
    ])("can have %s shared state", async (shared, expected) => {
      const inner = node("inner", async (_, ctx) => {
        const seen = await ctx.shared.get("n");
        ctx.shared.add("n", 10);
        return [seen];
      });
      const child = workflow("child", { shared }).start(inner).build();
      const before = node("before", (_, ctx) => (ctx.shared.set("n", 1), 0));
      const after = node("after", async ([seen], ctx) => [seen, await ctx.shared.get("n")]);
      expect((await result(line(before, child, after))).output).toEqual(expected);
    });
  });

  describe("forEach", () => {
    test("keeps the items' order, with an executor or a workflow as worker", async () => {
      const slow = node("slow", (n, ctx) => ctx.sleep(30 - 10 * n).then(() => n || undefined));
      expect((await result(line(forEach({ id: "all", worker: slow })), [0, 1, 2])).output).toEqual([undefined, 1, 2]);
      expect((await result(line(forEach({ id: "all", worker: line(double, a) })), [1, 2])).output).toEqual([
        "a2",
        "a4",
      ]);
      expect((await result(line(forEach({ id: "all", worker: double })), [])).output).toEqual([]);
    });

    test.each([
      [3, 3],
      [undefined, 40],
    ])("with concurrency %s works on %i at once", async (concurrency, expected) => {
      const { opened, open } = latch();
      let [active, most] = [0, 0];
      const worker = node("worker", async () => {
        most = Math.max(most, ++active);
        if (active === expected) open();
        await opened;
        await new Promise(setImmediate);
        active--;
      });
      await result(line(forEach({ id: "all", worker, concurrency })), Array(40).fill(0));
      expect(most).toBe(expected);
    });

    test("cancels the other items when one fails, and refuses what is no array", async () => {
      const [began, aborted] = [latch(), latch()];
      const worker = node("worker", (n, ctx) =>
        n
          ? began.opened.then(() => Promise.reject(new Error("bad item")))
          : (ctx.signal.addEventListener("abort", aborted.open), began.open(), never()),
      );
      const all = forEach({ id: "all", worker });
      const graph = from(all).edge(
        all,
        node("caught", ({ error }) => aborted.opened.then(() => error.message)),
        { on: "error" },
      );
      expect((await result(graph, [0, 1])).output).toBe("bad item");
      expect((await result(line(all), "text")).error.code).toBe("INVALID_INPUT");
    });

    test("carries more items, and larger ones, than fit a message", async () => {
      const items = [...Array.from({ length: 3000 }, (_, n) => String(n).padEnd(500)), "x".repeat(3 * 2 ** 20)];
      const { output } = await result(line(forEach({ id: "all", worker: pass("same") })), items);
      expect(output.length === items.length && output.every((item, n) => item === items[n])).toBe(true);
    });
  });

  describe("ctx.call", () => {
    test("reaches one actor for the whole run, listed in the graph or not", async () => {
      for (const listed of [true, false]) {
        const counter = node("counter", (_, ctx) => ++ctx.state, { state: () => 0 });
        const caller = node("caller", (_, ctx) => ctx.call(counter, 0), { uses: listed ? [counter] : [] });
        expect((await result(line(each, caller), [0, 0, 0])).outputs.sort()).toEqual([1, 2, 3]);
      }
    });

    test("can recurse, and a waiting caller holds no slot", async () => {
      const factorial = node("factorial", async (n, ctx) => (n > 1 ? n * (await ctx.call(graph, n - 1)) : 1));
      const graph = line(factorial);
      const troupe = await newStore(backend).node(graph, { slots: 1 });
      expect(await (await troupe.start(graph, 6)).output()).toBe(720);
    });

    test("fails a cycle through a stateful actor with DEADLOCK", async () => {
      const ping = node("ping", (_, ctx) => ctx.call(pong, 0), { state: () => 0 });
      const pong = node("pong", (_, ctx) => ctx.call(ping, 0));
      expect((await result(line(ping))).error.code).toBe("DEADLOCK");
    });

    test("fails with DEADLOCK when two actors call each other at once", async () => {
      const crossing = (id, other) =>
        node(
          id,
          (message, ctx) => (message === "call" ? ctx.call(other(), "hello").catch((error) => error.code) : "answered"),
          { state: () => 0 },
        );
      const [x, y, first] = [crossing("x", () => y), crossing("y", () => x), pass("first")];
      expect((await result(from(first).fanOut(first, [x, y]), "call")).outputs.sort()).toEqual([
        "DEADLOCK",
        "answered",
      ]);
    });

    test("times out, and withdraws what the callee waits for", async () => {
      await withEnoughTime(250, async (timeoutMs) => {
        const asker = line(node("asker", (_, ctx) => ctx.ask("Anyone?")));
        const run = await start(
          line(node("caller", (_, ctx) => ctx.call(asker, 0, { timeoutMs }).catch((error) => error.code))),
        );
        expect(await run.result()).toMatchObject({ output: "TIMEOUT", questions: [] });
        if ((await eventsOf(run, "question.asked")).length === 0) return TOO_SLOW;
        expect(await eventsOf(run, "question.withdrawn")).toHaveLength(1);
      });
    });
  });

  describe("shared state", () => {
    test("applies every operation, from concurrent handlers too, and shows a handler its own writes", async () => {
      const write = node("write", async (n, { shared }) => {
        shared.add("sum", n);
        shared.append("list", n);
        shared.merge("fields", { [`k${n}`]: n });
        shared.set("gone", n);
        shared.delete("gone");
        return (await shared.get("list")).includes(n);
      });
      const read = node("read", async (own, { shared }) => {
        const [sum, list, fields, gone] = await Promise.all(
          ["sum", "list", "fields", "gone"].map((key) => shared.get(key)),
        );
        return { own, sum, list: list.sort(), fields, gone };
      });
      expect((await result(line(forEach({ id: "all", worker: write }), read), [1, 2])).output).toEqual({
        own: [true, true],
        sum: 3,
        list: [1, 2],
        fields: { k1: 1, k2: 2 },
        gone: undefined,
      });
    });

    test("fails an operation on the wrong kind of value", async () => {
      const mixed = node("mixed", (_, { shared }) => (shared.set("k", "text"), shared.add("k", 1)));
      expect((await result(line(mixed))).error).toMatchObject({ code: "SHARED_TYPE", executor: "mixed" });
    });
  });

  test("supersteps go in rounds of a fixed order, with shared writes seen from the next round", async () => {
    const quickDone = latch();
    const writer = (id, before) =>
      node(id, async (_, ctx) => {
        await before(ctx);
        const seen = await ctx.shared.get("order");
        ctx.shared.append("order", id);
        return [id, seen];
      });
    const slow = writer("slow", (ctx) => quickDone.opened.then(() => ctx.sleep(30)));
    const quick = writer("quick", quickDone.open);
    const [first, last] = [
      pass("first"),
      node("last", async (message, ctx) => [...message, await ctx.shared.get("order")]),
    ];
    const graph = from(first, { schedule: "supersteps" })
      .fanOut(first, [slow, quick])
      .edge(quick, last)
      .edge(slow, last);
    expect((await result(graph, 0)).outputs).toEqual([
      ["slow", undefined, ["slow", "quick"]],
      ["quick", undefined, ["slow", "quick"]],
    ]);
  });
});
