import { randomBytes } from "node:crypto";
import { Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { workflow } from "troupe";
import { describe, expect, onTestFinished, test } from "vitest";
import { runInline } from "#core";
import { openEmbedded } from "#embedded";
import { openNats } from "#nats";
import { Session, Troupe } from "#runtime";
import { latch, line, node, pass } from "../support/graphs.ts";
import { storedBytes } from "../support/storage.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";
import { eventOf, eventsOf } from "../support/world.ts";

describe.each(BACKENDS)("%s", (backend) => {
  const run = async (graph, input?) => (await newStore(backend).node(graph)).start(graph, input);
  const tag = (id) => node(id, (trail) => trail + id);

  test("branches of different lengths meet at a join once, in declared order", async () => {
    const [start, a1, a2, b1, b2, b3] = ["", "a", "A", "b", "B", "β"].map((id) => (id ? tag(id) : pass("start")));
    const graph = workflow("uneven").start(start).fanOut(start, [a1, b1]).edge(a1, a2).edge(b1, b2).edge(b2, b3);
    const meet = node("meet", (both, ctx) => [both, ctx.from]);
    const { outputs } = await (await run(graph.join([b3, a2], meet).build(), "")).result();
    expect(outputs).toEqual([
      [
        ["bBβ", "aA"],
        ["β", "A"],
      ],
    ]);
  });

  test("a join that cannot fire fails the run, unless it is partial", async () => {
    const [start, a, b, meet] = [pass("start"), tag("a"), tag("b"), pass("meet")];
    const graph = (partial) =>
      workflow("either")
        .start(start)
        .switch(start, [{ when: () => true, to: a }], b)
        .join([a, b], meet, { partial })
        .build();

    const { status, error } = await (await run(graph(false), "")).result();
    expect([status, error.code]).toEqual(["failed", "JOIN_STUCK"]);
    expect(error.message).toContain('join ["a", "b"] -> "meet" can no longer fire: nothing came from "b"');
    expect(await (await run(graph(true), "")).output()).toEqual(["a", undefined]);
  });

  test("a slow branch does not hold up a fast one", async () => {
    const { opened, open } = latch();
    const [start, quick, successor] = [pass("start"), pass("quick"), node("successor", () => open("held"))];
    const held = node("held", () => opened);
    const graph = workflow("eager").start(start).fanOut(start, [held, quick]).edge(quick, successor).build();
    expect(await (await run(graph, 0)).output()).toBe("held");
  });

  test("storage grows in step with a growing state", { tags: "slow" }, async () => {
    const append = (left, ctx) => (
      ctx.state.push(randomBytes(768).toString("base64")),
      left > 1 ? left - 1 : undefined
    );
    const grow = node("grow", append, { state: () => [] });
    const graph = workflow("grow").start(grow).edge(grow, grow).build();
    async function bytesAfter(steps) {
      const store = newStore(backend);
      const troupe = await store.node(graph);
      await (await troupe.start(graph, steps)).output();
      await troupe.close();
      return storedBytes(store.options);
    }
    const [half, whole] = [await bytesAfter(500), await bytesAfter(1000)];
    expect(whole / half).toBeCloseTo(2, 1);
    expect(whole / (1000 * 1024)).toSatisfy((ratio) => ratio > 1 && ratio < 1.5);
  });

  test.each([
    ["message", node("bad", (_, ctx) => ctx.send({ list: [() => {}] })), "$.list[0] is a function"],
    ["result", node("bad", () => ({ link: new Socket() })), "$.link is an instance of Socket"],
    ["step's result", node("bad", (_, ctx) => ctx.step("s", () => [Symbol()])), "$[0] is a symbol"],
    [
      "state",
      node("bad", (_, ctx) => void (ctx.state.a.f = Math.abs), { state: () => ({ a: {} }) }),
      "$.a.f is a function",
    ],
  ])("a %s that cannot be stored is refused with its path", async (_, bad, path) => {
    const { error } = await (await run(line(bad))).result();
    expect(error).toMatchObject({ code: "UNSTORABLE_VALUE", executor: "bad", message: expect.stringContaining(path) });
  });

  test("a question is announced only once it is stored", async () => {
    const store = newStore(backend);
    const { data, nats, namespace } = store.options;
    const real = await (data ? openEmbedded({ data, warn() {} }) : openNats({ servers: [nats], namespace, warn() {} }));
    const append = async (...args) => (await delay(150), real.journal.append(...args));
    const slowed = { ...real, journal: { ...real.journal, append } };
    const options = {
      name: "slow",
      slots: 8,
      lingerMs: 250,
      interceptors: [],
      runOnThread: runInline,
      logger: () => console,
    };
    const troupe = new Troupe(new Session({ backend: slowed, ...options }));
    onTestFinished(() => troupe.close());

    const graph = line(node("ask", (_, ctx) => ctx.ask("Now?")));
    await troupe.host(graph);
    const started = await troupe.start(graph, 0);
    const other = await store.client();
    const { questionId } = await eventOf(started, { type: "question.asked" });
    await other.run(started.id).answer(questionId, "at once");
    expect(await started.output()).toBe("at once");
  });

  test("a changed graph is refused, and the refusal names the difference", async () => {
    const wait = node("wait", (_, ctx) => ctx.receive("go"));
    const version = (...more) =>
      workflow("outer")
        .start(line(wait, ...more))
        .build();
    const store = newStore(backend);
    const before = await store.node(version());
    const started = await before.start(version(), 1, { id: "r" });
    await started.settled();
    await started.pause();
    await before.close();

    const changed = version(pass("extra"));
    const after = await store.node(changed);
    const refusal = {
      code: "GRAPH_CHANGED",
      message: expect.stringContaining('added executor "extra" in child workflow "wait"'),
    };
    await expect(after.run("r").resume()).rejects.toMatchObject(refusal);
    await expect(after.run("r").resume(changed)).rejects.toMatchObject(refusal);
    await expect(after.start(changed, 1, { id: "r" })).rejects.toMatchObject(refusal);

    await after.host(version());
    await after.run("r").resume();
    await after.run("r").signal("go", "unharmed");
    expect(await after.run("r").output()).toBe("unharmed");
  });

  test.each([1, 2])(
    "a hung handler times out, frees its actor, and its late result is ignored (attempts: %i)",
    async (attempts) => {
      await withEnoughTime(500, async (timeoutMs) => {
        const [late, prompt] = [latch(), []];
        const both = node("both", (_, ctx) => void ["hang", "next"].forEach((message) => ctx.send(message)));
        async function handle(message, ctx) {
          ctx.state.push(message);
          if (message === "hang" && ctx.attempt === 1) await late.opened;
          else prompt.push(ctx.signal);
          if (message === "next") late.open();
          return ctx.step("tell", () => [...ctx.state]);
        }
        const actor = node("actor", handle, { state: () => [], timeoutMs, retry: { attempts } });
        const caught = node("caught", ({ error, message }) => `${error.code} on ${message}`);
        const graph = workflow("hung").start(both).edge(both, actor).edge(actor, caught, { on: "error" }).build();

        const started = await run(graph);
        const { status, outputs } = await started.result();
        if (prompt.some(({ reason }) => reason?.code === "TIMEOUT")) return TOO_SLOW;
        expect(status).toBe("done");
        expect(new Set(outputs)).toEqual(
          new Set(attempts === 1 ? ["TIMEOUT on hang", ["next"]] : [["hang"], ["hang", "next"]]),
        );
        expect(await eventsOf(started, "step.completed")).toHaveLength(attempts);
      });
    },
  );
});
