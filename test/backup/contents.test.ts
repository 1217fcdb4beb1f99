// All that a store holds is there again after a restore.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { agent, executor, open, storage, trigger, workflow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { actorQueue, actorRunId, encodeRecord, pack, storageKey } from "#core";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { account, HAS_FLOWS, hosted, model, VALUES } from "../compatibility/workflows.mjs";
import { openBackend } from "../support/backends.ts";
import { line, node } from "../support/graphs.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { newFile } from "./support.ts";

const otherThan = (backend) => (backend === "nats" ? "embedded" : "nats");

describe.each(BACKENDS)("from %s to the other back end", (from) => {
  async function moved(source, options = {}) {
    const file = newFile();
    await source.backup(file);
    await source.close();
    expect([statSync(file).mode & 0o777, readdirSync(dirname(file))]).toEqual([0o600, ["store.backup"]]);
    const target = await newStore(otherThan(from)).client(options);
    await target.restore(file);
    return target;
  }

  test("an actor keeps its state, its trimmed history, its remembered ids and its queue", async () => {
    const list = executor({
      id: "list",
      key: ({ key }) => key,
      state: () => ({ items: [] }),
      execute: ({ item }, ctx) => ctx.state.items.push(item),
    });
    const store = newStore(from);
    const first = await store.node(list);
    const add = (troupe, item) => troupe.call(list, { key: "a", item, padding: "x".repeat(500) }, { id: `id${item}` });
    // Enough for checkpoints on both sides of the trim, and for ids to leave the state.
    const items = Array.from({ length: 150 }, (_, index) => index);
    await Promise.all(items.slice(0, 70).map((item) => add(first, item)));
    await first.prune({ workflow: list });
    await Promise.all(items.slice(70).map((item) => add(first, item)));
    await first.close();

    const client = await store.client();
    const history = await client.actor(list, "a").history();
    // As a client without the actor's code leaves them. This process has it, and would take them itself.
    const { commands } = await openBackend(store.options);
    for (const [key, item] of [
      ["a", "queued"],
      ["new", "first"],
      ["new", "second"],
    ]) {
      const actor = actorRunId("list", key);
      const after = item === "second" ? { after: "first" } : {};
      const command = {
        command: item,
        type: "message",
        actor,
        id: item,
        value: pack({ key, item }, "message"),
        ...after,
      };
      await commands.post({ queue: actorQueue("list"), run: storageKey(actor), bytes: encodeRecord(command) });
    }
    const target = await moved(client);

    expect(await target.actor(list, "a").history()).toEqual(history);
    await target.host(list);
    const itemsOf = async (key) =>
      (
        await target
          .actor(list, key)
          .state()
          .catch(() => undefined)
      )?.items;
    await expect.poll(() => itemsOf("new")).toEqual(["first", "second"]);
    await expect.poll(() => itemsOf("a")).toEqual([...items, "queued"]);
    expect([await add(target, 0), await add(target, 149), await add(target, 150)]).toEqual([1, 150, 152]);
  });

  test("a conversation, a trigger's counts and named values are kept, with tombstones, and permits are not", async () => {
    const scripted = scriptedModel(["Hello, Ada.", "Ada."]);
    const helper = agent({ id: "helper", key: true });
    let fire;
    const events = trigger({ id: "events", listen: (ctx) => void (fire = ctx.fire) });
    const echo = workflow("echo")
      .start(node("echo", (event) => event))
      .trigger(events)
      .build();
    const source = await newStore(from).node([helper, echo], scripted.settings);
    await source.conversation(helper, "ada").send("I am Ada.");
    const { runId } = await fire("once", { id: "event" });
    await expect.poll(async () => (await source.triggers())[0]).toMatchObject({ fired: 1 });
    await source.run(runId).output();
    await source.service(storage).update("a name, with marks", () => ({ count: 3 }));
    await source.permit("door", { ttlMs: 3_600_000 });
    const old = line(node("old", () => 1));
    await source.host(old);
    await (await source.start(old, 0, { id: "old" })).output();
    await source.prune({ workflow: old });

    const target = await moved(source, scripted.settings);
    expect(await target.service(storage).read("a name, with marks")).toEqual({ count: 3 });
    expect(await target.permit("door", { ttlMs: 1000 })).toBeDefined();
    expect(await target.run("old").status()).toMatchObject({ status: "done", pruned: true });
    await target.host(helper, echo);
    await fire("once", { id: "event" });
    await fire("other", { id: "other" });
    await expect.poll(async () => (await target.triggers())[0]).toMatchObject({ fired: 2 });
    expect(await target.runs({ workflow: "echo" })).toHaveLength(2);
    await target.conversation(helper, "ada").send("Who am I?");
    expect((await target.conversation(helper, "ada").messages()).map(({ content }) => content)).toEqual([
      "I am Ada.",
      "Hello, Ada.",
      "Who am I?",
      "Ada.",
    ]);
  });

  test("runs that wait in the backlog begin, and are found by their tags", async () => {
    const double = line(node("double", (number) => 2 * number));
    const source = await newStore(from).client();
    const numbers = [1, 2, 3];
    for (const number of numbers)
      await source.start(double, number, {
        id: `r${number}`,
        tenant: "acme",
        tags: { odd: String(number % 2) },
        detach: true,
      });
    const target = await moved(source);
    expect((await target.runs({ tags: { odd: "1" } })).map(({ id }) => id).sort()).toEqual(["r1", "r3"]);
    await target.host(double);
    expect(await Promise.all(numbers.map((number) => target.run(`r${number}`).output()))).toEqual([2, 4, 6]);
  });

  const STORES = join(import.meta.dirname, "../compatibility/stores");

  async function unpack(name) {
    const extract = (folder) => (
      execFileSync("tar", ["-xzf", join(STORES, name, `${from}.tar.gz`), "-C", folder]),
      folder
    );
    if (from === "embedded") return { data: extract(temporaryFolder()) };
    const server = await startNatsServer();
    onTestFinished(() => server.stop());
    await server.kill();
    extract(server.folder);
    await server.start();
    return { nats: server.url };
  }

  test(
    "a store that 0.1.0 was killed on moves whole, with its forks, timers, recipes and large values",
    { tags: "slow" },
    async () => {
      const source = await open({ ...(await unpack("format-1")), logLevel: "error" });
      onTestFinished(() => source.close());
      const troupe = await moved(source, model.settings);
      const run = (id) => troupe.run(id);
      const answer = async (id, value) => run(id).answer((await run(id).status()).questions[0].id, value);

      const found = {};
      for (const { id, status } of await troupe.runs())
        found[id] = { status, events: (await run(id).history()).map(({ type }) => type).join(" ") };
      expect(found).toEqual(JSON.parse(readFileSync(join(STORES, "format-1", `${from}.json`), "utf8")));
      expect(await run("done").output()).toStrictEqual({ message: VALUES, ran: "then" });

      await troupe.host(...hosted);
      await troupe.hostFiles();
      await Promise.all([answer("question", 1), run("signal").signal("go", 3), answer("approval", true)]);
      // "then" is the result of a step that the old build stored.
      const expected = {
        question: ["then", 1, "now"],
        signal: ["then", 3, "now"],
        timer: ["then", undefined, "now"],
        alarm: "rang",
        approval: "paid now",
        chain: { then: 300, all: 302 },
        fan: [["then then", "then now", "now now"], "then"],
      };
      for (const [id, output] of Object.entries(expected)) expect(await run(id).output(), id).toEqual(output);
      if (HAS_FLOWS) {
        await run("flow").resume();
        expect(await run("flow").output()).toBe("hello!");
      }
      expect(await troupe.call(account, { name: "shop", amount: 5 }, { id: "first-payment" })).toBe(5);
      expect(await troupe.call(account, { name: "shop", amount: 2 })).toBe(7);

      expect((await troupe.prune({ status: "done" })).kept.map(({ id }) => id)).toEqual(["question"]);
      await answer("fork", 2);
      expect(await run("fork").output()).toEqual(["then", 2, "now"]);
    },
  );
});
