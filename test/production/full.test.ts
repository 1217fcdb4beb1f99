import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { executor, workflow } from "troupe";
import { expect, test } from "vitest";
import { clusterWith, managerOf, opened, serverWith } from "./support.ts";

const echo = workflow("echo")
  .start(executor({ id: "echo", execute: (text: string) => text }))
  .build();
const busy = executor({ id: "busy", execute: (left: number) => left - 1 });
const endless = workflow("busy", { maxMessages: 1e9 })
  .start(busy)
  .edge(busy, busy, { when: (left) => left > 0 })
  .build();

const account = (limit) =>
  `accounts { A { jetstream: { max_file: ${limit}, max_mem: 10MB }, users: [{ user: a, password: a }] } }
   no_auth_user: a`;

const limitOn = (stream, max_bytes) => async (nats) => (await managerOf(nats)).streams.update(stream, { max_bytes });

const LIMITS = {
  "the journal's max_bytes": { limit: limitOn("TROUPE_default_JOURNAL", 2 ** 20) },
  "the bucket's max_bytes": { limit: limitOn("OBJ_TROUPE_default", 2 ** 22), size: 300_000 },
  "the account's limit": { config: account("2MB") },
  "the account's limit, with large values": { config: account("8MB"), size: 900_000 },
  "the server's max_file_store": { jetstream: "max_file_store: 2MB" },
  "the server's max_file_store, with large values": { jetstream: "max_file_store: 8MB", size: 900_000 },
  "the journal's max_bytes, on a cluster": { limit: limitOn("TROUPE_default_JOURNAL", 2 ** 20), clustered: true },
  // The servers notice this limit up to 1.5 s late, and so small an account has a reserve for about eight of these runs.
  "the account's limit, on a cluster": { config: account("48MB"), clustered: true, size: 60_000, runsPerSecond: 4 },
};

/** Runs workflows until the store refuses one. */
async function fill(troupe, size, ended, runsPerSecond) {
  for (;;) {
    if (runsPerSecond) await delay(1000 / runsPerSecond);
    const id = randomUUID();
    const run = async () => (await troupe.start(echo, id.padEnd(size), { id })).result();
    try {
      await run();
      ended.push(id);
    } catch (error) {
      expect(error.code).toBe("STORE_FULL");
      return { ended, repeatRefused: run };
    }
  }
}

test.for(Object.keys(LIMITS))("a store at %s can be pruned, again and again", { tags: "slow" }, async (name) => {
  const { limit, size = 8000, clustered, runsPerSecond, ...settings } = LIMITS[name];
  const nats = clustered ? (await clusterWith(settings)).urls : (await serverWith(settings)).url;
  const { troupe } = await opened({ nats });
  await troupe.host(echo);
  const first = await troupe.start(echo, "first".padEnd(size));
  await first.result();
  await limit?.(nats);

  for (const earlier of [[first.id], []]) {
    const { ended, repeatRefused } = await fill(troupe, size, earlier, runsPerSecond);
    const { troupe: operator } = await opened({ nats });
    const { removed } = await operator.prune({ status: "done", olderThanMs: 0 });
    expect(removed).toEqual(expect.arrayContaining(ended));
    await expect.poll(repeatRefused).toMatchObject({ status: "done" });
  }
});

test("work that waits for room does not take it from pruning", { tags: "slow" }, async () => {
  const { url: nats } = await serverWith({ config: account("2MB") });
  const { troupe } = await opened({ nats });
  await troupe.host(echo, endless);
  const ended = [];
  while (ended.length < 100) {
    const run = await troupe.start(echo, "small");
    await run.result();
    ended.push(run.id);
  }
  const runs = await Promise.all(Array.from({ length: 20 }, () => troupe.start(endless, 1e8)));
  await Promise.all(runs.map((run) => expect(run.result()).rejects.toMatchObject({ code: "STORE_FULL" })));

  const { removed } = await (await opened({ nats })).troupe.prune({ status: "done", olderThanMs: 0 });
  expect(removed.sort()).toEqual(ended.sort());
});

test("a limit on the stream of registers refuses a new one, drops no old one, and lets pruning write", async () => {
  const { url: nats } = await serverWith();
  const { troupe } = await opened({ nats });
  await troupe.host(echo);
  await (await troupe.start(echo, "ended", { id: "ended" })).result();
  const take = (name) => troupe.permit(name, { ttlMs: 600_000 });
  expect(await take("first")).toBeDefined();
  await limitOn("TROUPE_default_LATEST", 12_000)(nats);
  const takeMany = async () => {
    for (let n = 0; n < 100; n++) await take(`p${n}`);
  };
  await expect(takeMany()).rejects.toMatchObject({ code: "STORE_FULL" });
  // Not even the smallest record fits.
  const { streams } = await managerOf(nats);
  await limitOn("TROUPE_default_LATEST", (await streams.info("TROUPE_default_LATEST")).state.bytes)(nats);
  expect((await troupe.prune({ status: "done" })).removed).toEqual(["ended"]);
  await limitOn("TROUPE_default_LATEST", -1)(nats);
  expect(await take("first")).toBeUndefined();
});
