import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { actorQueue, encodeRecord, pack, storageKey } from "#core";
import { openBackend } from "../support/backends.ts";
import { line, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const count = (length) => Array.from({ length }, (_, n) => n);

async function receiptsOf(options, id) {
  const backend = await openBackend(options);
  const keys = [];
  for await (const { key } of backend.receipts.list(storageKey(id))) keys.push(key);
  await backend.close();
  return keys.length;
}

describe.each(BACKENDS)("an id that a sender gives, %s", (backend) => {
  test("counts once, with its result or error, after it has left the actor's state and history", async () => {
    const large = randomBytes(1_500_000);
    function deposit(amount, ctx) {
      if (amount < 0) throw new Error("No overdraft.");
      return amount === 7 ? large : (ctx.state += amount);
    }
    const account = node("account", deposit, { key: () => "main", state: () => 0 });
    const store = newStore(backend);
    const first = await store.node(account);
    await first.call(account, 100, { id: "deposit" });
    await first.call(account, 7, { id: "large" });
    await expect(first.call(account, -1, { id: "refused" })).rejects.toThrow("No overdraft.");
    await Promise.all(count(200).map((n) => first.call(account, 1, { id: `m${n}` })));
    await first.prune({ workflow: account });
    await first.close();
    expect(await receiptsOf(store.options, "actor:account/main")).toBeGreaterThan(130);

    const second = await store.node(account);
    expect(await second.call(account, 999, { id: "deposit" })).toBe(100);
    expect(large.equals(await second.call(account, 1, { id: "large" }))).toBe(true);
    await expect(second.call(account, 1, { id: "refused" })).rejects.toThrow("No overdraft.");
    // Repeats among new messages, while the new ones are being moved to the store.
    const repeats = count(400).map((n) => second.call(account, 1, { id: `m${n % 2 ? 200 + (n >> 2) : n >> 1}` }));
    expect((await Promise.all(repeats)).slice(0, 4)).toEqual([101, 301, 102, 301]);
    expect(await second.actor(account, "main").state()).toBe(400);
  });

  test(
    "of a signal counts once, with or without a node, in a fork, after an import, and after the end",
    { tags: "slow" },
    async () => {
      async function collect(_, ctx) {
        let total = 0;
        for (let next; (next = await ctx.receive("add")) !== "stop";) total += next;
        return total;
      }
      const graph = line(node("collect", collect));
      const store = newStore(backend);
      const first = await store.node(graph);
      const run = await first.start(graph, 0, { id: "r" });
      await Promise.all(count(70).map((n) => run.signal("add", 1, { id: `s${n}` })));
      await expect.poll(() => receiptsOf(store.options, "r")).toBeGreaterThanOrEqual(64);
      const { seq } = await run.settled();
      await run.fork({ at: seq, id: "late" });
      await run.fork({ at: 2, id: "early" });
      await first.close();

      const client = await store.client();
      await client.run("r").signal("add", 1000, { id: "s0" });
      const imported = await (await newStore(backend).node(graph)).import(await client.run("r").export());
      const second = await store.node(graph);
      const runs = [second.run("r"), second.run("late"), second.run("early"), imported];
      for (const each of runs) await Promise.all([each.signal("add", 1000, { id: "s1" }), each.signal("add", "stop")]);
      expect(await Promise.all(runs.map((each) => each.output()))).toEqual([70, 70, 1000, 70]);
      await runs[0].signal("add", 1, { id: "s2" });
      await expect(runs[0].signal("add", 1, { id: "new" })).rejects.toMatchObject({ code: "RUN_ENDED" });
    },
  );
});

describe.each(BACKENDS)("one sender's messages keep their order, %s", (backend) => {
  /** Every tenth is large, and so takes longer to store. */
  const messageOf = (n) => ({ n, padding: n % 10 === 0 ? randomBytes(200_000) : undefined });
  const log = (options = {}) =>
    node("log", ({ n }, ctx) => ctx.state.push(n), { key: () => "k", state: () => [], ...options });
  const logged = (troupe, length) =>
    expect
      .poll(() =>
        troupe
          .actor("log", "k")
          .state()
          .catch(() => []),
      )
      .toEqual(count(length));

  test("when calls and sends are not awaited, and their checks take different times", { tags: "slow" }, async () => {
    const actor = log({ input: z.object({ n: z.number() }).refine(({ n }) => sleep(n % 3, true)) });
    const store = newStore(backend);
    const [client] = await Promise.all([store.client(), store.node(actor), store.node(actor)]);
    await Promise.all(count(300).map((n) => client[n % 7 ? "send" : "call"](actor, messageOf(n))));
    await logged(client, 300);
  });

  test("when they wait in the queue for several nodes", async () => {
    const actor = log();
    const store = newStore(backend);
    const client = await store.client();
    const sent = [];
    for (const n of count(40)) {
      sent.push(client.send(actor, messageOf(n)));
      // Spread over turns of the event loop, the messages go in several posts.
      await sleep(1);
    }
    await Promise.all(sent);
    await client.close();
    const [troupe] = await Promise.all(count(3).map(() => store.node(actor)));
    await logged(troupe, 40);
  });

  test.each(["calls", "an edge"])("from a handler, by %s", { tags: "slow" }, async (way) => {
    const actor = log();
    const sender = node("sender", async (_, ctx) => {
      if (way === "calls") await Promise.all(count(300).map((n) => ctx.call(actor, messageOf(n))));
      else for (const n of count(300)) ctx.send(messageOf(n));
    });
    const graph = workflow("w").start(sender).edge(sender, actor).build();
    const store = newStore(backend);
    const [troupe] = await Promise.all([store.node(graph), store.node(graph)]);
    expect((await (await troupe.start(graph, 0)).result()).status).toBe("done");
    await logged(troupe, 300);
  });

  test("a message waits for the one before it for as long as that is in the queue, and no longer", async () => {
    const store = newStore(backend);
    const { commands } = await openBackend(store.options);
    const actor = "actor:log/k";
    const post = (n, after) => {
      const message = { type: "message", command: `c${n}`, after, actor, id: `m${n}`, value: pack({ n }, "message") };
      return commands.post({ queue: actorQueue("log"), run: storageKey(actor), bytes: encodeRecord(message) });
    };
    for (const [n, after] of [
      [2, "c1"],
      [1, "c0"],
      [0, "applied long ago"],
    ])
      await post(n, after);
    await logged(await store.node(log()), 3);
  });

  test("and so do deliveries to a run", async () => {
    const graph = line(node("take", (_, ctx) => Promise.all(count(20).map(() => ctx.receive("n")))));
    const troupe = await newStore(backend).node(graph);
    const deliver = (n) => troupe.deliver(graph, { run: "r", input: 0, signal: "n", value: messageOf(n) });
    const [run] = await Promise.all(count(20).map(deliver));
    expect((await run.output()).map(({ n }) => n)).toEqual(count(20));
  });
});
