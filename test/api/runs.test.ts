import { workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { latch, line, never, node, pass } from "../support/graphs.ts";
import { storedBytes } from "../support/storage.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";
import { eventOf, eventsOf } from "../support/world.ts";

const code = (expected) => ({ code: expected });

describe.each(BACKENDS)("%s", (backend) => {
  async function running(graph, input?, options?) {
    const store = newStore(backend);
    const troupe = await store.node(graph);
    return { store, troupe, run: await troupe.start(graph, input, options) };
  }
  const asking = (options?) => line(node("ask", (_, ctx) => ctx.ask({ text: "How many?" }, options)));

  describe("starting", () => {
    test("again with the same id and input attaches, and anything else is a conflict", async () => {
      let handled = 0;
      const graph = line(node("once", () => ++handled));
      const { troupe, run } = await running(graph, { a: 1, b: 2 }, { id: "r", params: { p: 1 } });
      const again = await Promise.all([1, 2].map(() => troupe.start(graph, { b: 2, a: 1 }, { id: "r" })));
      expect(await Promise.all([run, ...again].map((each) => each.output()))).toEqual([1, 1, 1]);
      await expect(troupe.start(graph, { a: 2 }, { id: "r" })).rejects.toMatchObject(code("ID_CONFLICT"));
      await expect(troupe.start(graph, { a: 1, b: 2 }, { id: "r", params: {} })).rejects.toMatchObject(
        code("ID_CONFLICT"),
      );
      await expect(troupe.start(line(pass("other")), { a: 1, b: 2 }, { id: "r" })).rejects.toMatchObject(
        code("ID_CONFLICT"),
      );
    });

    test("takes any text as an id, and none of it becomes syntax", async () => {
      const ids = [
        "a.b",
        "a_b",
        "a b",
        "*",
        ">",
        "a.*",
        "../../up",
        "C:\\x",
        "запуск-運行-🎭",
        "__proto__",
        "x".repeat(1024),
      ];
      const graph = workflow("a.b *>/")
        .start(node("__proto__", (id, ctx) => ctx.step("* >", () => id)))
        .build();
      const troupe = await newStore(backend).node(graph);
      for (const id of ids) expect(await (await troupe.start(graph, id, { id })).output()).toBe(id);
      expect((await troupe.runs()).map(({ id }) => id).sort()).toEqual(ids.sort());
      for (const id of ["", "a\nb", "\ud800", "x".repeat(1025), 7]) {
        await expect(troupe.start(graph, 0, { id })).rejects.toMatchObject(code("INVALID_ARGUMENT"));
      }
    });

    test("carries a value of 64 MB, and stores it once", { tags: "slow" }, async () => {
      const { store, troupe, run } = await running(
        line(
          pass("a"),
          pass("b"),
          node("c", (bytes) => bytes.at(-1)),
        ),
        Buffer.alloc(64 * 2 ** 20, 7),
      );
      expect(await run.output()).toBe(7);
      await troupe.close();
      expect((await storedBytes(store.options)) / 2 ** 20).toBeCloseTo(64, 0);
    });

    test("by a client leaves the work to a node that comes later", async () => {
      const [store, graph] = [newStore(backend), line(pass("a"))];
      const run = await (await store.client()).start(graph, 1, { detach: true });
      expect((await run.history()).map(({ type }) => type)).toEqual(["run.started"]);
      await store.node(graph, { name: "late" });
      expect(await run.output()).toBe(1);
      expect(await eventsOf(run, "executor.completed")).toMatchObject([{ node: "late" }]);
    });
  });

  test("refused requests leave the store as it was", async () => {
    const { store, troupe, run } = await running(asking({ schema: z.number() }), 1, { id: "r" });
    const [{ id }] = (await run.settled()).questions;
    await troupe.close();
    const [client, before] = [await store.client(), await storedBytes(store.options)];

    for (const method of ["status", "result", "settled", "history", "pause", "resume", "cancel"]) {
      await expect(client.run("absent")[method]()).rejects.toMatchObject(code("UNKNOWN_RUN"));
    }
    await expect(client.run("absent").events().next()).rejects.toMatchObject(code("UNKNOWN_RUN"));
    await expect(client.run("r").answer("q9", 1)).rejects.toMatchObject(code("UNKNOWN_QUESTION"));
    await expect(client.run("r").answer(id, "one")).rejects.toMatchObject(code("INVALID_ANSWER"));
    await expect(client.run("r").signal("s", () => {})).rejects.toMatchObject(code("UNSTORABLE_VALUE"));
    await expect(client.start(asking(), Buffer.alloc(2 ** 20), { id: "r" })).rejects.toMatchObject(code("ID_CONFLICT"));
    await expect(client.start(asking(), { f() {} })).rejects.toMatchObject(code("UNSTORABLE_VALUE"));
    expect(await storedBytes(store.options)).toBe(before);
  });

  describe("questions", () => {
    test.each(["alive", "gone"])("take exactly one of several answers when the node is %s", async (state) => {
      const { store, troupe, run } = await running(asking(), 0, { id: "r" });
      const { questions } = await run.settled();
      expect(questions).toEqual([{ id: expect.any(String), question: { text: "How many?" } }]);
      if (state === "gone") await troupe.close();

      const clients = await Promise.all([1, 2, 3].map(() => store.client()));
      const outcomes = await Promise.allSettled(clients.map((client, n) => client.run("r").answer(questions[0].id, n)));
      expect(outcomes.map(({ reason }) => reason?.code).sort()).toEqual([
        "ALREADY_ANSWERED",
        "ALREADY_ANSWERED",
        undefined,
      ]);
      expect(await (await store.node(asking())).run("r").output()).toBe(outcomes.findIndex(({ reason }) => !reason));
    });

    test("are asked again when an answer passes only the schema's JSON form", async () => {
      const graph = asking({ schema: z.number().refine((n) => n % 2 === 0, "must be even") });
      const { store, run } = await running(graph, 0, { id: "r" });
      const [first] = (await run.settled()).questions;
      await expect(run.answer(first.id, 1)).rejects.toMatchObject(code("INVALID_ANSWER"));

      await (await store.client()).run("r").answer(first.id, 1);
      const { questions, waiting } = await run.settled();
      expect(waiting).toMatchObject([{ problem: expect.stringContaining("must be even"), schema: { type: "number" } }]);
      await run.answer(questions[0].id, 2);
      expect(await run.output()).toBe(2);
    });

    test("remind, time out, and then refuse an answer", async () => {
      await withEnoughTime(300, async (timeoutMs) => {
        const { run } = await running(asking({ timeoutMs, remind: 50 }));
        expect((await run.result()).error.code).toBe("TIMEOUT");
        const [reminder] = await eventsOf(run, "question.reminder");
        if (!reminder) return TOO_SLOW;
        await expect(run.answer(reminder.questionId, 1)).rejects.toMatchObject(code("ALREADY_ANSWERED"));
      });
    });
  });

  test("signals queue in order, count once for an id, and are not eaten by a wait that timed out", async () => {
    const { opened, open } = latch();
    const listen = node("listen", async (_, ctx) => {
      const missed = await ctx.receive("s", { timeoutMs: 1 }).catch((error) => error.code);
      await ctx.step("busy", () => opened);
      return [missed, await ctx.receive("s"), await ctx.receive("s"), await ctx.receive("s")];
    });
    const { run } = await running(line(listen));
    await eventOf(run, { type: "wait.timeout" });
    for (const [value, id] of [
      [1, "first"],
      [9, "first"],
      [2, undefined],
    ])
      await run.signal("s", value, { id });
    open();
    expect((await run.settled()).waiting).toMatchObject([{ kind: "signal", name: "s", executor: "listen" }]);
    await run.signal("s", 3);
    expect(await run.output()).toEqual(["TIMEOUT", 1, 2, 3]);
    await expect(run.signal("s", 4)).rejects.toMatchObject(code("RUN_ENDED"));
  });

  test("deliver starts a run if it is absent, and stores each message once", async () => {
    const graph = line(node("collect", async (label, ctx) => [label, await ctx.receive("n"), await ctx.receive("n")]));
    const troupe = await newStore(backend).node(graph);
    const deliver = (input, value) => troupe.deliver(graph, { run: "r", input, signal: "n", value, id: `m${value}` });
    await Promise.all([deliver("first", 1), deliver("first", 1)]);
    expect(await (await deliver("ignored", 2)).output()).toEqual(["first", 1, 2]);
  });

  test("a long sleep holds no memory, and is woken from the store", async () => {
    await withEnoughTime(2000, async (ms) => {
      const [signals, since] = [[], Date.now()];
      const { troupe, run } = await running(
        line(node("nap", (_, ctx) => (signals.push(ctx.signal), ctx.sleep(ms).then(() => "up")))),
      );
      await expect.poll(() => signals[0]?.aborted).toBe(true);
      const waiting = await troupe.runs({ status: "waiting" });
      // A run stays in memory for the last second before its deadline.
      if (Date.now() - since > ms - 1000) return TOO_SLOW;
      expect(waiting).toHaveLength(1);
      expect(await run.settled()).toMatchObject({ status: "done", output: "up" });
      const [[began], [ended]] = [await eventsOf(run, "sleep.started"), await eventsOf(run, "sleep.ended")];
      expect([signals.length, ended.at - began.at >= ms]).toEqual([2, true]);
    });
  });

  test("pause lets the step in flight finish and starts no other, until resume", async () => {
    const [began, finish, putAway, calls] = [latch(), latch(), latch(), []];
    const work = node("work", async (_, ctx) => {
      ctx.signal.addEventListener("abort", putAway.open);
      await ctx.step("one", () => (calls.push("one"), began.open(), finish.opened));
      return ctx.step("two", () => calls.push("two"));
    });
    const { store, run } = await running(line(work), 0, { id: "r" });
    await began.opened;
    await (await store.client()).run("r").pause();
    expect((await run.settled()).status).toBe("paused");
    finish.open();
    await putAway.opened;
    expect(calls).toEqual(["one"]);
    await run.resume();
    expect([await run.output(), calls]).toEqual([2, ["one", "two"]]);
  });

  test("cancel interrupts work in flight, and needs no node", async () => {
    const [began, aborted] = [latch(), latch()];
    const hang = ({ signal }) => (signal.addEventListener("abort", aborted.open), began.open(), never());
    const graph = line(node("hang", (_, ctx) => ctx.step("s", hang)));
    const { store, troupe, run } = await running(graph, 0, { id: "r" });
    await began.opened;
    const client = await store.client();
    await client.run("r").cancel();
    await aborted.opened;
    await expect(run.output()).rejects.toMatchObject(code("CANCELLED"));

    await troupe.close();
    const unattended = await client.start(graph, 0, { detach: true });
    await unattended.cancel();
    expect((await unattended.result()).status).toBe("cancelled");
  });

  test("events follow a run from any process and any place, and live ones are not stored", async () => {
    const { opened, open } = latch();
    const talk = node("talk", async (_, ctx) => {
      ctx.emit("note", new Date(5));
      await ctx.step("speak", async () => (await opened, ctx.live("token", "hi")));
      return "bye";
    });
    const { store, run } = await running(line(talk), 0, { id: "r" });
    const remote = (await store.client()).run("r");
    const follow = async (stream) => {
      const events = [];
      for await (const event of stream) if (events.push(event) && event.name === "note" && stream === local) open();
      return events;
    };
    const local = run.events();
    const [all, later] = await Promise.all([follow(local), follow(remote.events({ from: 3 }))]);

    const history = await remote.history();
    expect(history.map(({ seq, type }) => `${seq} ${type}`)).toEqual([
      "1 run.started",
      "2 run.claimed",
      "3 custom",
      "4 step.completed",
      "5 executor.completed",
      "6 output",
      "7 run.done",
    ]);
    expect(history[2]).toMatchObject({ executor: "talk", name: "note", data: new Date(5), at: expect.any(Number) });
    expect(all.toSpliced(3, 1)).toEqual(history);
    expect(all[3]).toMatchObject({ seq: 3, type: "live", name: "token", data: "hi" });
    expect(later.filter(({ type }) => type !== "live")).toEqual(history.slice(2));
  });

  test("runs and nodes are listed", async () => {
    const [quick, slow] = [line(pass("quick")), asking()];
    const troupe = await newStore(backend).node([quick, slow], { name: "lister", slots: 3 });
    const { createdAt } = await (await troupe.start(quick, 0, { id: "done" })).result();
    await expect.poll(Date.now).toBeGreaterThan(createdAt);
    await (await troupe.start(slow, 0, { id: "waits" })).settled();
    const ids = async (filter) => (await troupe.runs(filter)).map(({ id, status }) => `${id} ${status}`);
    expect(await ids()).toEqual(["waits waiting", "done done"]);
    expect(await ids({ status: "done" })).toEqual(["done done"]);
    expect(await ids({ workflow: "ask" })).toEqual(["waits waiting"]);
    // It also hosts the keyed executors that this process has made.
    const workflows = expect.arrayContaining(["quick", "ask"].map((name) => expect.objectContaining({ name })));
    await expect.poll(() => troupe.nodes()).toMatchObject([{ name: "lister", slots: 3, workflows }]);
  });

  test("a fork shares its parent's past, and differs from there on", async () => {
    const calls = [];
    const work = node("work", async (_, ctx) => {
      const first = await ctx.step("first", () => (calls.push("first"), "x".repeat(200_000)));
      const second = await ctx.step("second", ({ key }) => (calls.push(key), ctx.params.tone));
      return [first.length, second, ctx.params.kept, ctx.uuid()];
    });
    const { run } = await running(line(work), 0, { params: { tone: "dry", kept: 1 } });
    const [output, history] = [await run.output(), await run.history()];
    const at = history.find(({ step }) => step === "second").seq;

    const fork = await run.fork({ at, params: { tone: "warm" } });
    expect(await fork.output()).toEqual(output.with(1, "warm"));
    expect(await (await fork.fork({ at })).output()).toEqual(output);
    expect([calls.length, new Set(calls).size]).toEqual([4, 4]);
    expect((await fork.history()).slice(0, at - 1)).toEqual(history.slice(0, at - 1));
    expect(await run.history()).toEqual(history);
    await expect(run.fork({ at: 99 })).rejects.toMatchObject(code("INVALID_ARGUMENT"));
  });

  test("a permit has a capacity across processes, and lapses unless renewed", async () => {
    const store = newStore(backend);
    const clients = await Promise.all([1, 2, 3].map(() => store.client()));
    const permits = await Promise.all(clients.map((client) => client.permit("line 1", { capacity: 2, ttlMs: 60_000 })));
    const [first] = permits.filter(Boolean);
    expect([permits.filter(Boolean).length, await first.renew()]).toEqual([2, true]);

    await first.release();
    const brief = await clients[0].permit("line 1", { capacity: 2, ttlMs: 50 });
    await expect.poll(() => clients[1].permit("line 1", { capacity: 2, ttlMs: 60_000 })).toBeDefined();
    expect(await brief.renew()).toBe(false);
  });

  test("close stores the step in flight, and ends the waits on its handles", async () => {
    const [began, finish, calls] = [latch(), latch(), []];
    const work = node("work", async (_, ctx) => {
      await ctx.step("one", () => (calls.push("one"), began.open(), finish.opened));
      return ctx.step("two", () => calls.push("two"));
    });
    const { store, troupe, run } = await running(line(work), 0, { id: "r" });
    const waiting = run.result().catch((error) => error.code);
    await began.opened;
    const closing = troupe.close({ graceMs: 30_000 });
    finish.open();
    await closing;
    expect([await waiting, calls]).toEqual(["CLOSED", ["one"]]);
    expect([await (await store.node(line(work))).run("r").output(), calls]).toEqual([2, ["one", "two"]]);
  });
});
