import { describe, expect, test } from "vitest";
import { account, jobs, oneAtATime, poisoned, remote } from "../fixtures/cluster.mjs";
import { BACKENDS } from "../support/stores.ts";
import { eventOf, eventsOf, newWorld } from "../support/world.ts";

const pidOf = (line) => Number(line.split(" ")[2]);

async function cluster(...options) {
  const world = await newWorld("nats", "cluster.mjs");
  const nodes = await Promise.all(options.map((each) => world.startNode(each)));
  const began = () => world.marks().filter((line) => line.startsWith("began"));
  return { ...world, all: nodes, began, nodeWith: (pid) => nodes.find(({ child }) => child.pid === pid) };
}

test(
  "a step that lasts five leases runs once while its node lives, and moves when that is killed",
  { tags: "slow" },
  async () => {
    const { start, began, nodeWith, openGate } = await cluster({}, {});
    const run = await start(jobs, ["long"]);
    await expect.poll(began).toHaveLength(1);
    const since = Date.now();
    await expect.poll(() => began().length > 1 || Date.now() - since > 5 * 2500).toBe(true);
    expect(began()).toHaveLength(1);

    await nodeWith(pidOf(began()[0])).kill();
    await expect.poll(began).toHaveLength(2);
    openGate("long");
    expect(await run.output()).toEqual(["long"]);
  },
);

test("a node takes only what it can start, and one that joins takes its share", async () => {
  const { start, began, openGate, startNode } = await cluster({ slots: 1 });
  const names = Array.from({ length: 10 }, (_, n) => `job${n}`);
  const run = await start(jobs, names);
  await expect.poll(began).toHaveLength(1);
  await startNode({ slots: 1 });

  for (let round = 1; round <= 5; round++) {
    await expect.poll(began).toHaveLength(2 * round);
    const current = began().slice(-2);
    expect(new Set(current.map(pidOf)).size).toBe(2);
    for (const line of current) openGate(line.split(" ")[1]);
  }
  expect([await run.output(), began().length]).toEqual([names, 10]);
});

test("a dead node gives back its permit", async () => {
  const { start, began, openGate, all } = await cluster({}, {});
  const run = await start(oneAtATime, ["a", "b"]);
  const { node: owner } = await eventOf(run, { type: "run.claimed" });
  await expect.poll(began).toHaveLength(1);
  await all.find(({ name }) => name === owner).kill();
  for (const gate of ["a", "b"]) openGate(gate);
  expect(await run.output()).toEqual(["a", "b"]);
});

test(
  "cancel aborts a child on another node, starts nothing new, and holds after a restart",
  { tags: "slow" },
  async () => {
    const { start, startNode, began, marked, marks, killAll, openGate, troupe } = await cluster({});
    const run = await start(remote, "x");
    await eventOf(run, { type: "call.started" });
    const far = await startNode({ labels: { side: "far" } });
    await expect.poll(began).toEqual([`began x ${far.child.pid}`]);
    await run.cancel();
    await marked("stopped x");

    await killAll();
    openGate("x");
    await startNode({ labels: { side: "far" } });
    expect(await (await start(remote, "x")).result()).toMatchObject({ status: "done" });
    expect((await troupe.run(run.id).status()).status).toBe("cancelled");
    expect(marks().filter((line) => line === "after")).toHaveLength(1);
  },
);

test(
  "1,000 concurrent calls to 10 keys through three nodes, one of which is killed, leave the exact totals",
  { tags: "slow" },
  async () => {
    const { troupe, all } = await cluster({}, {}, {});
    let replies = 0;
    async function call(n) {
      const total = await troupe.call(account, { name: `key${n % 10}`, amount: 1 });
      if (++replies === 100) {
        const [busiest] = (await troupe.actor(account, "key9").history())
          .filter(({ type }) => type === "run.claimed")
          .slice(-1);
        await all.find(({ name }) => name === busiest.node).kill();
      }
      return total;
    }
    const totals = await Promise.all(Array.from({ length: 1000 }, (_, n) => call(n)));
    for (let key = 0; key < 10; key++) {
      const own = totals.filter((_, n) => n % 10 === key).sort((a, b) => a - b);
      expect(own).toEqual(Array.from({ length: 100 }, (_, n) => n + 1));
      expect(await troupe.actor(account, `key${key}`).state()).toBe(100);
    }
  },
);

describe.each(BACKENDS)("%s", (backend) => {
  test(
    "a run that keeps killing its node is set aside with the reason, and can be resumed",
    { tags: "slow" },
    async () => {
      const { start, startNode, openGate } = await newWorld(backend, "cluster.mjs");
      await startNode();
      const run = await start(poisoned);
      const settled = run.settled();
      // Each node is replaced as it dies, as a supervisor would.
      for (let deaths = 0; deaths < 5; deaths++) {
        await expect.poll(async () => (await eventsOf(run, "run.claimed")).length).toBeGreaterThan(deaths);
        await startNode();
      }
      expect(await settled).toMatchObject({
        status: "paused",
        error: { code: "CRASH_LOOP", message: expect.stringContaining('"poison"') },
      });
      openGate("cured");
      await run.resume();
      expect(await run.result()).toMatchObject({ status: "done", output: "cured" });
    },
  );
});
