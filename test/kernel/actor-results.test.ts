import { describe, expect, test } from "vitest";
import { actorQueue, encodeRecord, executor, pack, storageKey, unpack } from "#core";
import { countingClient } from "../support/counting.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const ACTOR = "actor:doc/k";
const count = (length) => Array.from({ length }, (_, n) => n);
const textOf = (n) => String(n).padEnd(50_000, "x");
const doc = () =>
  executor({ id: "doc", key: () => "k", state: () => 0, execute: (n, ctx) => (ctx.state++, textOf(n)) });

describe.each(BACKENDS)("a keyed actor's results, %s", (backend) => {
  const spilled = async (store) => {
    const stateOf = async () => (await store.load(storageKey(ACTOR))).state;
    await expect.poll(async () => (await stateOf())?.inbox.finished).toBeGreaterThanOrEqual(60);
    await expect.poll(async () => (await stateOf()).inbox.outcomes.size).toBeLessThan(3);
    return stateOf();
  };

  test("leave its state, and reach a caller who hears no notice, after its history has been pruned too", async () => {
    const [actor, options] = [doc(), newStore(backend)];
    const node = await countingClient(options);
    await node.troupe.host(actor);

    let mayRead;
    const reading = new Promise((resolve) => (mayRead = resolve));
    const { troupe } = await countingClient(options, ({ bus, checkpoints, commands }) => ({
      bus: { publish: (...args) => bus.publish(...args), subscribe: () => () => {} },
      checkpoints: { ...checkpoints, load: (run) => reading.then(() => checkpoints.load(run)) },
      // Embedded, a caller would otherwise do the work itself.
      commands: {
        post: (command) => commands.post(command),
        consume: async () => ({ reconsider() {}, async stop() {} }),
      },
    }));
    const results = Promise.all(count(60).map((n) => troupe.call(actor, n)));
    expect(node.store.snapshot(await spilled(node.store)).length).toBeLessThan(160_000);
    await node.troupe.prune({ workflow: actor, olderThanMs: 0 });
    mayRead();
    expect((await results).map((text, n) => text === textOf(n))).toEqual(Array(60).fill(true));
  });

  test("still answer a message that is delivered again, which is not handled twice", async () => {
    const [actor, options] = [doc(), newStore(backend)];
    const { troupe, store, backend: ports } = await countingClient(options);
    await troupe.host(actor);
    const replyTo = { run: "caller", queue: actorQueue("nobody"), caller: { task: 1, key: "call:doc#0", index: 0 } };
    const messageOf = (n) => ({ type: "message", actor: ACTOR, id: `m${n}`, value: pack(n, "message") });
    const post = (command, [first, ...more]) =>
      ports.commands.post({
        queue: actorQueue("doc"),
        run: storageKey(ACTOR),
        bytes: encodeRecord({ ...first, more, command }),
      });
    await post("first", count(60).map(messageOf));
    await spilled(store);
    await post("again", [{ ...messageOf(0), replyTo }, messageOf(60), { ...messageOf(7), replyTo }]);

    async function replies() {
      const found = {};
      for await (const bytes of ports.commands.waiting(replyTo.queue, "caller")) {
        const { id, outcome } = unpack(bytes);
        found[id] = outcome.error?.code ?? unpack(outcome.result).slice(0, 3);
      }
      return found;
    }
    await expect.poll(replies).toEqual({ m0: "0xx", m7: "7xx" });
    await expect.poll(() => troupe.run(ACTOR).state()).toBe(61);
  });
});
