import { createHash, randomBytes } from "node:crypto";
import { unpack } from "msgpackr";
import { describe, expect, onTestFinished, test } from "vitest";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { counting, jobs } from "../fixtures/cluster.mjs";
import { rawNats } from "../support/storage.ts";
import { newStore, shortenLease } from "../support/stores.ts";
import { eventOf, eventsOf, newWorld } from "../support/world.ts";

const upTo = (n) => Array.from({ length: n + 1 }, (_, index) => index);

/** Three nodes, each in the middle of one step of the same run. */
async function threeAtWork() {
  const world = await newWorld("nats", "cluster.mjs");
  const nodes = await Promise.all([1, 2, 3].map(() => world.startNode()));
  const run = await world.start(jobs, ["a", "b", "c"]);
  const began = () => world.marks().filter((line) => line.startsWith("began"));
  await expect.poll(() => new Set(began().map((line) => line.split(" ")[2])).size).toBe(3);

  const { node: name } = await eventOf(run, { type: "run.claimed" });
  const jobOf = (node) =>
    began()
      .find((line) => line.endsWith(` ${node.child.pid}`))
      .split(" ")[1];
  const attempts = () =>
    began()
      .map((line) => line.split(" ")[1])
      .sort();
  async function finish() {
    for (const gate of ["a", "b", "c"]) world.openGate(gate);
    expect((await run.result()).outputs).toEqual([["a", "b", "c"]]);
    expect(await eventsOf(run, "step.completed")).toHaveLength(3);
  }
  const [owner, worker] = [nodes.find((node) => node.name === name), nodes.find((node) => node.name !== name)];
  return { ...world, run, owner, worker, jobOf, attempts, finish };
}

describe("with three nodes at work", () => {
  test.each(["owner", "worker"])("killing the %s repeats its own step and no other", async (role) => {
    const { [role]: victim, run, jobOf, attempts, finish } = await threeAtWork();
    const expected = ["a", "b", "c", jobOf(victim)].sort();
    await victim.kill();
    await expect.poll(attempts).toEqual(expected);
    await finish();
    expect(attempts()).toEqual(expected);
    expect(await eventsOf(run, "run.claimed")).toHaveLength(role === "owner" ? 2 : 1);
  });

  test("results that come while the run has no owner reach the next one", { tags: "slow" }, async () => {
    const { owner, jobOf, attempts, finish } = await threeAtWork();
    await owner.kill();
    await finish();
    expect(attempts()).toEqual(["a", "b", "c", jobOf(owner)].sort());
  });

  test("a frozen owner is replaced, and writes nothing when it wakes", async () => {
    const { owner, run, jobOf, attempts, finish, troupe } = await threeAtWork();
    owner.child.kill("SIGSTOP");
    await expect.poll(attempts).toEqual(["a", "b", "c", jobOf(owner)].sort());
    owner.child.kill("SIGCONT");
    await finish();
    const claims = await eventsOf(run, "run.claimed");
    expect(claims.map(({ node }) => node === owner.name)).toEqual([true, false]);
    await expect.poll(async () => (await troupe.nodes()).map(({ runs, busy }) => runs + busy)).toEqual([0, 0, 0]);
  });

  test("an owner that is told to stop finishes its step and hands the run over", { tags: "slow" }, async () => {
    const { owner, jobOf, attempts, finish, openGate, troupe } = await threeAtWork();
    const exited = owner.kill("SIGTERM");
    await expect.poll(async () => (await troupe.nodes()).some(({ draining }) => draining)).toBe(true);
    openGate(jobOf(owner));
    expect(await exited).toMatchObject({ code: 0, stderr: "" });
    await finish();
    expect(attempts()).toEqual(["a", "b", "c"]);
  });

  test.each(["alive", "dead"])(
    "cancel reaches the steps on other nodes when the owner is %s",
    { tags: "slow" },
    async (state) => {
      const { owner, worker, run, jobOf, attempts, marked } = await threeAtWork();
      if (state === "dead") await owner.kill();
      await run.cancel();
      await marked(`stopped ${jobOf(worker)}`);
      expect((await run.status()).status).toBe("cancelled");
      if (state === "alive") expect(attempts()).toEqual(["a", "b", "c"]);
    },
  );
});

test("a plain subscriber decodes the messages between executors with msgpackr", async () => {
  const { store, startNode, start, openGate } = await newWorld("nats", "cluster.mjs");
  const { connection } = await rawNats(store.options);
  const seen = [];
  connection.subscribe(`troupe.${store.options.namespace}.*.bus.node.*`, {
    callback: (_, { data }) => seen.push(unpack(data)),
  });
  await connection.flush();

  await startNode();
  for (const gate of ["a", "b"]) openGate(gate);
  await (await start(jobs, ["a", "b"], { id: "r" })).result();
  await connection.flush();
  expect(seen.filter(({ type }) => type === "dispatch")).toMatchObject([
    { v: 2, runId: "r", from: ["all"], executor: "job", value: "a" },
    { v: 2, runId: "r", from: ["all"], executor: "job", value: "b" },
  ]);
});

test("a run resumes from its checkpoint without the journal before it", { tags: "slow" }, async () => {
  shortenLease();
  const { store, startNode, start, killAll, marked, marks, openGate } = await newWorld("nats", "cluster.mjs");
  await startNode();
  const run = await start(counting, { n: 0, to: 300, holdAt: 290 }, { id: "r" });
  await marked("holding");
  await killAll();

  const { manager, stream } = await rawNats(store.options);
  const saved = await manager.streams.getMessage(stream("LATEST"), { last_by_subj: "troupe.*.*.latest.checkpoint.r" });
  const { purged } = await manager.streams.purge(stream("JOURNAL"), { seq: unpack(saved.data).position });
  expect(purged).toBeGreaterThan(400);

  openGate("go");
  await startNode();
  expect(await run.output()).toEqual(upTo(300));
  expect(marks().filter((line) => line.startsWith("count"))).toEqual(upTo(300).map((n) => `count ${n}`));
});

test("a run goes on when its server is killed and comes back", async () => {
  const server = await startNatsServer();
  onTestFinished(() => server.stop());
  const { startNode, start, marked, marks, openGate } = await newWorld("nats", "cluster.mjs", { nats: server.url });
  const node = await startNode();
  const run = await start(counting, { n: 0, to: 20, holdAt: 10 });
  const output = run.output();
  await marked("holding");

  await server.kill();
  openGate("go");
  await node.printed("Lost the connection");
  await server.start();
  expect(await output).toEqual(upTo(20));
  expect(marks().filter((line) => line !== "holding")).toEqual(upTo(20).map((n) => `count ${n}`));
});

test("a plain client reads a large value from the object store, under its content's hash", async () => {
  const store = newStore("nats");
  const input = randomBytes(1_500_000);
  await (await store.client()).start(jobs, input, { id: "r" });

  const bucket = await (
    await rawNats(store.options)
  ).connection
    .jetstream()
    .views.os(`TROUPE_${store.options.namespace}`);
  const [{ name }] = await bucket.list();
  const stored = await bucket.getBlob(name);
  expect([name, input.equals(unpack(stored))]).toEqual([
    `r/${createHash("sha256").update(stored).digest("base64url")}`,
    true,
  ]);
});
