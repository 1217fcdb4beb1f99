// @module-tag slow
import { load } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { start, startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { AUDIT, audit, storedReads, tracedPackages } from "./support.ts";

const NAMES = ["one", "two", "three"];
const PACKAGES = 300;

test.for(["coordinator", "worker"])("on three nodes, the audit outlives its %s", { timeout: 180_000 }, async (role) => {
  const packages = tracedPackages(PACKAGES);
  const expected = await audit(packages.folder);
  const store = newStore("nats");
  const troupe = await store.client();
  const startNode = (name) => startCli(["node", AUDIT, "--name", name, ...store.flags], { env: packages.env });
  const nodes = new Map(NAMES.map((name) => [name, startNode(name)]));
  const hosts = async () => (await troupe.nodes()).filter(({ workflows }) => workflows.length > 0);
  await expect.poll(hosts).toHaveLength(NAMES.length);

  // Reads are held until every node has begun one, so that the node that starts first cannot take them all.
  const pids = [...nodes.values()].map(({ child }) => child.pid).sort();
  const readingAfter = (count) =>
    [
      ...new Set(
        packages
          .reads()
          .slice(count)
          .map(({ pid }) => pid),
      ),
    ].sort();
  packages.allow(0);
  const run = await troupe.start(await load(AUDIT), packages.folder);
  await expect.poll(() => readingAfter(0)).toEqual(pids);
  packages.allow(PACKAGES / 2);
  await expect.poll(() => readingAfter(PACKAGES / 2)).toEqual(pids);
  const inspected = ({ type, executor }) => type === "executor.completed" && executor === "inspect";
  const inspectors = async () => new Set((await run.history()).filter(inspected).map(({ node }) => node));
  await expect.poll(inspectors).toEqual(new Set(NAMES));

  const coordinator = async () => (await run.history()).findLast(({ type }) => type === "run.claimed").node;
  const first = await coordinator();
  const name = role === "coordinator" ? first : NAMES.find((each) => each !== first);
  const victim = nodes.get(name);
  expect(await victim.kill()).toMatchObject({ signal: "SIGKILL" });
  const stored = new Set((await storedReads(run)).map(({ data }) => data.path));
  const begun = packages.reads();
  const held = begun.slice(PACKAGES / 2).filter(({ pid }) => pid === victim.child.pid);
  packages.allow(Infinity);

  expect(await run.result()).toMatchObject({ status: "done", outputs: expected });
  expect(await coordinator()).not.toBe(name);
  if (role === "worker") expect(await coordinator()).toBe(first);
  expect(await storedReads(run)).toHaveLength(PACKAGES);

  const reads = packages.reads();
  const later = reads.slice(begun.length).map(({ path }) => path);
  expect(later.filter((path) => stored.has(path))).toEqual([]);
  expect(later).toEqual(expect.arrayContaining(held.map(({ path }) => path)));
  // The survivors' work in flight is kept, so between them they read nothing twice.
  const bySurvivors = reads.filter(({ pid }) => pid !== victim.child.pid).map(({ path }) => path);
  expect(bySurvivors).toEqual([...new Set(bySurvivors)]);
});

test("cluster.mjs kills one of two nodes, and prints who did what and the same report", async () => {
  const packages = tracedPackages(PACKAGES);
  const [, text] = await audit(packages.folder);
  packages.allow(0);
  const script = start(process.execPath, ["examples/audit/cluster.mjs", packages.folder], { env: packages.env });
  // Unlike SIGKILL, this lets it stop its nodes and its server.
  onTestFinished(async () => void (await script.kill("SIGTERM")));
  await expect.poll(() => new Set(packages.reads().map(({ pid }) => pid)).size).toBe(2);
  packages.allow(PACKAGES * 0.75);
  await script.printed("Killed");
  packages.allow(Infinity);

  const { code, stdout, stderr } = await script.exited;
  expect(code, stderr).toBe(0);
  expect(stdout).toContain(`\n\n${text}\n`);

  const [, killed] = /^Killed (\w+) after \d+ of \d+ packages\.$/m.exec(stdout);
  const coordinators = [...stdout.matchAll(/^(\w+) coordinates/gm)].map(([, name]) => name);
  expect(coordinators).toEqual([killed, killed === "ada" ? "bob" : "ada"]);
  const counts = [...stdout.matchAll(/^\w+ inspected (\d+) packages\.$/gm)].map(([, count]) => Number(count));
  expect(Math.min(...counts)).toBeGreaterThan(0);
  expect(counts[0] + counts[1]).toBe(PACKAGES);
}, 180_000);
