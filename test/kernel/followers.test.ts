import { describe, expect, test } from "vitest";
import { latch, line, never, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const aborted = (signal) => new Promise((resolve) => signal.addEventListener("abort", resolve));
const typesOf = async (run, prefix) =>
  (await run.history()).map(({ type }) => type).filter((type) => type.startsWith(prefix));

/** A keyed actor that asks before it refunds, and notes in its state how each message ended. */
function clerk(options = {}) {
  const refunds = [];
  const actor = node(
    "clerk",
    async (order, ctx) => {
      try {
        if (await ctx.ask(`Refund ${order}?`, { schema: { type: "boolean" } }))
          await ctx.step("refund", () => refunds.push(order));
        ctx.state.push(`${order} settled`);
      } catch ({ code }) {
        ctx.state.push(`${order} ${code}`);
      }
      return ctx.state.at(-1);
    },
    { key: () => "one", state: () => [], followsCaller: true, ...options },
  );
  return { actor, refunds };
}

describe.each(BACKENDS)("on %s", (backend) => {
  async function asked(graphOf, options) {
    const { actor, refunds } = clerk(options);
    const graph = graphOf(actor);
    const store = newStore(backend);
    const troupe = await store.node([graph, actor]);
    const run = await troupe.start(graph, "A");
    const handle = troupe.actor(actor, "one");
    return { store, troupe, graph, run, handle, refunds };
  }

  test("a run shows its actor's question as its own, and checks and passes on the answer", async () => {
    const { run, handle, refunds } = await asked(line);
    const { questions, waiting } = await run.settled();
    expect(questions).toEqual([{ id: "q1", question: "Refund A?" }]);
    expect(waiting[0]).toMatchObject({ kind: "question", executor: "clerk", schema: { type: "boolean" } });
    expect((await handle.status()).waiting).toMatchObject([{ kind: "question", shownBy: run.id }]);

    await expect(run.answer("q1", "yes")).rejects.toMatchObject({ code: "INVALID_ANSWER" });
    await run.answer("q1", true);
    expect((await run.status()).questions).toEqual([]);
    await expect(run.answer("q1", true)).rejects.toMatchObject({ code: "ALREADY_ANSWERED" });
    expect([await run.output(), refunds]).toEqual(["A settled", ["A"]]);
    expect(await typesOf(run, "question")).toEqual(["question.asked", "question.answered"]);
  });

  test("of an answer to the run and one to the actor, one is refused", async () => {
    const { run, handle } = await asked(line);
    await run.settled();
    const outcomes = await Promise.allSettled([run.answer("q1", true), handle.answer("q1", false)]);
    expect(outcomes.map(({ reason }) => reason?.code ?? "taken").sort()).toEqual(["ALREADY_ANSWERED", "taken"]);
    expect(await run.output()).toBe("A settled");
  });

  test("a question passes through a chain of such actors, and so does a cancel", async () => {
    const desk = (actor) =>
      node("desk", (order, ctx) => ctx.call(actor, order), { key: () => "k", followsCaller: true });
    const { troupe, graph, run, handle, refunds } = await asked((actor) => line(desk(actor)));
    await run.answer((await run.settled()).questions[0].id, true);
    expect(await run.output()).toBe("A settled");

    const second = await troupe.start(graph, "B");
    await second.settled();
    await second.cancel();
    await expect.poll(() => handle.state()).toEqual(["A settled", "B INTERRUPTED"]);
    expect(refunds).toEqual(["A"]);
  });

  test("cancelling the run withdraws the question, and the actor commits what it made of that", async () => {
    const { run, handle, refunds } = await asked(line);
    await run.settled();
    await run.cancel();
    await expect(handle.answer("q1", true)).rejects.toMatchObject({ code: "ALREADY_ANSWERED" });
    await expect.poll(() => handle.state()).toEqual(["A INTERRUPTED"]);
    expect([refunds, await typesOf(run, "question")]).toEqual([[], ["question.asked", "question.withdrawn"]]);
  });

  test("a cancel with no node alive leaves nothing to approve, and reaches the actor when a node is back", async () => {
    const { store, troupe, graph, run, handle, refunds } = await asked(line);
    await run.settled();
    await troupe.close();
    const client = await store.client();
    await client.run(run.id).cancel();
    await expect(client.run(handle.id).answer("q1", true)).rejects.toMatchObject({ code: "ALREADY_ANSWERED" });
    await store.node(graph);
    await expect.poll(() => client.run(handle.id).state()).toEqual(["A INTERRUPTED"]);
    expect(refunds).toEqual([]);
  });

  test.each([
    ["fails", (gave) => gave.then(() => Promise.reject(new Error("Broken"))), "failed"],
    ["ends without the reply", (gave) => gave, "done"],
  ])("a run that %s interrupts the actor", async (_, rival, status) => {
    const seen = latch();
    const caller = (actor) =>
      node("caller", (order, ctx) =>
        Promise.race([ctx.call(actor, order), ctx.step("rival", () => rival(seen.opened))]),
      );
    const { run, handle } = await asked((actor) => line(caller(actor)));
    await expect.poll(async () => (await run.status()).questions).toHaveLength(1);
    seen.open();
    expect((await run.result()).status).toBe(status);
    await expect.poll(() => handle.state()).toEqual(["A INTERRUPTED"]);
  });

  test("a call that times out is interrupted while its run goes on", async () => {
    const caller = (actor) =>
      node("caller", (order, ctx) => ctx.call(actor, order, { timeoutMs: 50 }).catch(() => ctx.receive("go")));
    const { run, handle } = await asked((actor) => line(caller(actor)));
    await expect.poll(() => handle.state().catch(() => [])).toEqual(["A INTERRUPTED"]);
    expect(await run.status()).toMatchObject({ questions: [], status: expect.stringMatching(/waiting|running/) });
  });

  test("a caller that is tried again takes up the same question", async () => {
    const seen = latch();
    const fail = (ctx) =>
      ctx.step("rival", () => ctx.attempt === 1 && seen.opened.then(() => Promise.reject(new Error("Once"))));
    const caller = (actor) =>
      node("caller", async (order, ctx) => (await Promise.all([ctx.call(actor, order), fail(ctx)]))[0], {
        retry: { attempts: 2 },
      });
    const { run, refunds } = await asked((actor) => line(caller(actor)));
    await expect.poll(async () => (await run.status()).questions).toHaveLength(1);
    seen.open();
    await expect.poll(() => typesOf(run, "call.started")).toHaveLength(2);
    await run.answer("q1", true);
    expect([await run.output(), refunds]).toEqual(["A settled", ["A"]]);
  });

  test("cancelling a fork leaves the original's question alone", async () => {
    const { run, refunds } = await asked(line);
    const { seq } = await run.settled();
    const fork = await run.fork({ at: seq, actors: true });
    await fork.cancel();
    await run.answer("q1", true);
    expect([await run.output(), refunds]).toEqual(["A settled", ["A"]]);
  });

  test("an actor without followsCaller keeps its message and its question", async () => {
    const { run, handle, refunds } = await asked(line, { followsCaller: false });
    await expect
      .poll(() =>
        handle.status().then(
          ({ questions }) => questions,
          () => [],
        ),
      )
      .toHaveLength(1);
    expect((await run.status()).questions).toEqual([]);
    await run.cancel();
    await handle.answer("q1", true);
    await expect.poll(() => refunds).toEqual(["A"]);
  });

  describe("interrupt()", () => {
    async function working(work) {
      const [began, later] = [latch(), []];
      const actor = node(
        "writer",
        async (text, ctx) => {
          const outcomes = [
            await ctx
              .step("write", ({ signal }) => (began.open(), work(signal)), { retry: { attempts: 3 } })
              .catch(({ code }) => code),
          ];
          outcomes.push(await ctx.step("send", () => later.push(text)).catch(({ code }) => code));
          return [...outcomes, await ctx.sleep(60_000).catch(({ code }) => code)];
        },
        { key: () => "one" },
      );
      const store = newStore(backend);
      const troupe = await store.node(actor);
      const reply = troupe.call(actor, "first");
      await began.opened;
      return { troupe, actor, reply, later, handle: (await store.client()).actor(actor, "one") };
    }

    test.each([
      ["gives what it has", (signal) => aborted(signal).then(() => "half"), "half"],
      [
        "throws its own error",
        (signal) => aborted(signal).then(() => Promise.reject(new Error("Aborted"))),
        "INTERRUPTED",
      ],
      ["ignores its signal", never, "INTERRUPTED"],
    ])("ends a step that %s, and starts nothing further", async (_, work, outcome) => {
      const { reply, later, handle } = await working(work);
      expect(await handle.interrupt()).toBe(true);
      expect([await reply, later]).toEqual([[outcome, "INTERRUPTED", "INTERRUPTED"], []]);
      expect(await handle.interrupt()).toBe(false);
    });

    test("reaches a message that is queued, or has not come yet, by its id", async () => {
      const { troupe, actor, reply, handle } = await working(aborted);
      await troupe.send(actor, "second", { id: "queued" });
      expect([await handle.interrupt({ id: "queued" }), await handle.interrupt({ id: "late" })]).toEqual([true, false]);
      await handle.interrupt();
      await reply;
      const stopped = ["INTERRUPTED", "INTERRUPTED", "INTERRUPTED"];
      expect(await troupe.call(actor, "second", { id: "queued" })).toEqual(stopped);
      expect(await troupe.call(actor, "third", { id: "late" })).toEqual(stopped);
    });
  });
});

test("only a keyed actor can be interrupted, or follow its caller", async () => {
  const graph = line(node("waits", (_, ctx) => ctx.receive("never")));
  const run = await (await newStore("embedded").node(graph)).start(graph, 0);
  await expect(run.interrupt()).rejects.toThrow("is no keyed actor");
  expect(() => line(node("plain", () => 1, { followsCaller: true }))).toThrow("followsCaller needs key");
});
