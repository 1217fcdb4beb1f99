import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { agent, open, storage } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { startNatsCluster } from "../../scripts/nats-cluster.mjs";
import { findNatsServer, startNatsServer } from "../../scripts/nats-server.mjs";
import { provider } from "../agents/conversation-support.ts";
import { cli } from "../support/processes.ts";
import { rawNats, tracesIn } from "../support/storage.ts";
import { newStore, temporaryFolder } from "../support/stores.ts";

const TRACES = ["ann-key", "ann-tag", "ann-said", "ann-file", "ann-turn"];

const chat = agent({
  id: "traced-chat",
  key: true,
  window: 6,
  tags: (content) => ({ customer: `${String(content).slice(0, 3)}-tag` }),
  model: provider(({ last }) => `Re: ${String(last.content).slice(0, 2000)}`),
});

/** Two long conversations side by side, with summaries, receipts, checkpoints, a large value and trimmed history. */
async function talk(troupe) {
  const conversations = ["ann", "bob"].map(async (name) => {
    const conversation = troupe.conversation(chat, `${name}-key`);
    for (let turn = 0; turn < 8; turn++) {
      await conversation.send(`${name}-said ${turn} `.repeat(150), { id: `${name}-turn-${turn}` });
      if (turn === 4) await troupe.prune({ olderThanMs: 0 });
    }
    await troupe.service(storage).putObject(conversation.run.id, "file", Buffer.from(`${name}-file `.repeat(20_000)));
    return conversation;
  });
  return Promise.all(conversations);
}

const found = (folders) =>
  [...new Set(folders.flatMap((folder) => tracesIn(folder, TRACES)).map((trace) => trace.split(" ")[0]))].sort();

async function expectBobWhole(troupe) {
  const bob = troupe.conversation(chat, "bob-key");
  expect(await bob.send("bob again")).toBe("Re: bob again");
  expect((await bob.messages()).length).toBe(18);
  expect(await troupe.conversation(chat, "ann-key").messages()).toEqual([]);
}

test("embedded, no trace of a conversation is in the store's files when erase() resolves", async () => {
  const store = newStore("embedded");
  const troupe = await store.node(chat);
  const [ann] = await talk(troupe);
  expect(found([store.options.data])).toEqual([...TRACES].sort());
  await ann.erase();
  expect(tracesIn(store.options.data, TRACES)).toEqual([]);
  await ann.erase();
  await expectBobWhole(troupe);
});

async function expectWiped(servers) {
  const [nats, folders] = [servers.map(({ url }) => url).join(), servers.map(({ folder }) => folder)];
  const node = async () => {
    const troupe = await open({ nats, logLevel: "error" });
    onTestFinished(() => troupe.close({ graceMs: 0 }));
    await troupe.host(chat);
    return troupe;
  };
  const troupe = await node();
  await talk(troupe);
  await expect.poll(() => found(folders)).toEqual([...TRACES].sort());
  expect(await troupe.erase({ tags: { customer: "ann-tag" } })).toEqual({ erased: ["actor:traced-chat/ann-key"] });
  if (servers.length === 1) await expect.poll(() => found(folders)).not.toContain("ann-file");

  const file = join(temporaryFolder(), "copy");
  expect((await cli(["wipe", file, "--nats", nats])).stderr).toContain("Stop every node");
  await troupe.close();
  expect(await cli(["wipe", file, "--nats", nats])).toMatchObject({ code: 0, stderr: "" });
  await expect.poll(() => folders.flatMap((folder) => tracesIn(folder, TRACES))).toEqual([]);
  expect(existsSync(file)).toBe(false);
  await expectBobWhole(await node());
}

async function server(which) {
  const started = await startNatsServer({ program: findNatsServer(which) });
  onTestFinished(() => started.stop());
  return started;
}

test("on NATS, none is in the server's files after troupe wipe", async () => expectWiped([await server("newest")]));

test("nor on a lone server of 2.10.27", { tags: "slow" }, async () => expectWiped([await server("oldestCluster")]));

test.each(["newest", "oldestCluster"])(
  "nor in those of a cluster of the %s servers",
  { tags: "slow" },
  async (which) => {
    const cluster = await startNatsCluster({ program: findNatsServer(which) });
    onTestFinished(() => cluster.stop());
    await expectWiped(cluster.servers);
  },
);

test("a wipe keeps the streams' limits, and one that was cut short goes on from its file only when told to", async () => {
  const store = newStore("nats");
  const troupe = await store.node(chat);
  await troupe.conversation(chat, "bob-key").send("bob was here");
  const [file, damaged] = ["copy", "damaged"].map((name) => join(temporaryFolder(), name));
  await troupe.close();
  await (await store.client()).backup(file);
  const { manager, stream } = await rawNats(store.options);
  await manager.streams.update(stream("JOURNAL"), { max_bytes: 2 ** 30 });
  await manager.streams.delete(stream("LATEST"));

  writeFileSync(damaged, "no backup");
  expect((await cli(["wipe", damaged, "--resume", ...store.flags])).stderr).toContain("INVALID_BACKUP");
  expect((await cli(["wipe", file, ...store.flags])).stderr).toContain("--resume");
  expect((await cli(["wipe", file, "--resume", ...store.flags])).code).toBe(0);
  expect((await manager.streams.info(stream("JOURNAL"))).config.max_bytes).toBe(2 ** 30);
  expect(await (await store.client()).conversation(chat, "bob-key").messages()).toHaveLength(2);
});
