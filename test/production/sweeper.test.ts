// @module-tag slow
import { executor, workflow } from "troupe";
import { expect, test } from "vitest";
import { clusterWith, managerOf, opened } from "./support.ts";

const single = (id, execute) => workflow(id).start(executor({ id, execute })).build();

test("a command and a timer that the server no longer delivers are queued again, and a held ticket is not", async () => {
  let release;
  const gate = new Promise((resolve) => (release = resolve));
  const nap = single("nap", (ms: number, ctx) => ctx.sleep(ms).then(() => "rested"));
  const toil = single("toil", (_, ctx) => ctx.step("toil", () => gate));
  const { urls: nats } = await clusterWith();
  const [{ troupe: first }, { troupe: client }] = [await opened({ nats }), await opened({ nats })];
  const manager = await managerOf(nats);

  await first.host(nap);
  const asleep = await client.start(nap, 8000);
  const count = async (kind) => (await manager.streams.info(`TROUPE_default_${kind}`)).state.messages;
  await expect.poll(async () => [await count("COMMANDS"), await count("TIMERS")]).toEqual([0, 1]);
  await first.close();
  const unstarted = await client.start(nap, 1);

  const [commands] = await manager.consumers.list("TROUPE_default_COMMANDS").next();
  // A nak for a day stands in for the skip, which takes a badly timed election.
  for (const [kind, consumer] of [
    ["COMMANDS", commands.name],
    ["TIMERS", "seconds"],
  ]) {
    const queue = await manager.jetstream().consumers.get(`TROUPE_default_${kind}`, consumer);
    // A pull can be lost in an election. If ten bring nothing, the server has skipped the message by itself.
    let message = null;
    for (let pulls = 0; pulls < 10 && !message; pulls++) message = await queue.next({ expires: 2000 });
    message?.nak(86_400_000);
  }

  const nodes = [await opened({ nats }), await opened({ nats })];
  await Promise.all(nodes.map(({ troupe }) => troupe.host(toil)));
  const held = await client.start(toil, null);
  await Promise.all(nodes.map(({ troupe }) => troupe.host(nap)));
  expect([await unstarted.output(), await asleep.output()]).toEqual(["rested", "rested"]);

  const ticket = await manager.streams.getMessage("TROUPE_default_COMMANDS", {
    last_by_subj: `*.*.*.*.*.*.${held.id}`,
  });
  expect(ticket.header?.has("Nats-Msg-Id") ?? false).toBe(false);
  release("done");
  expect(await held.output()).toBe("done");
  await expect.poll(async () => [await count("COMMANDS"), await count("TIMERS")]).toEqual([0, 0]);
}, 90_000);
