// @module-tag slow
import { connect } from "nats";
import { load } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { startDeployedCluster } from "../../scripts/nats-deployed.mjs";
import { clusterWith, opened } from "../production/support.ts";
import { startCli } from "../support/processes.ts";
import { AUDIT, audit, storedReads, tracedPackages } from "./support.ts";

const NAMES = ["one", "two"];
const PACKAGES = 200;
const patiently = { timeout: 90_000 };

const CLUSTERS = {
  "default settings": async () => ({ ...(await clusterWith()), access: {}, env: {}, admin: {} }),
  async "the settings of deploy/"() {
    const cluster = await startDeployedCluster();
    onTestFinished(() => cluster.stop());
    const { user, password, tls } = cluster.access;
    const env = { TROUPE_USER: user, TROUPE_PASSWORD: password, TROUPE_TLS_CA: tls.ca };
    return { ...cluster, env, admin: cluster.loginOf("admin") };
  },
};

async function journalOn(servers, admin) {
  const connection = await connect({ servers, ...admin });
  try {
    const streams = await (await connection.jetstreamManager()).streams.list().next();
    return streams.find(({ config }) => config.name.endsWith("_JOURNAL"));
  } finally {
    await connection.close();
  }
}

test.for(Object.keys(CLUSTERS))(
  "on three servers with %s, the audit outlives its coordinator and its journal's leader",
  { timeout: 240_000 },
  async (settings) => {
    const packages = tracedPackages(PACKAGES);
    const expected = await audit(packages.folder);
    const { urls, servers, access, env, admin } = await CLUSTERS[settings]();
    const { troupe } = await opened({ nats: urls, ...access });
    const startNode = (name) =>
      startCli(["node", AUDIT, "--name", name, "--nats", String(urls)], { env: { ...packages.env, ...env } });
    const nodes = new Map(NAMES.map((name) => [name, startNode(name)]));
    const hosts = async () => (await troupe.nodes()).filter(({ workflows }) => workflows.length > 0);
    await expect.poll(hosts, patiently).toHaveLength(NAMES.length);

    packages.allow(PACKAGES / 2);
    const run = await troupe.start(await load(AUDIT), packages.folder);
    await expect.poll(async () => (await storedReads(run)).length, patiently).toBeGreaterThan(PACKAGES / 4);
    const coordinator = async () => (await run.history()).findLast(({ type }) => type === "run.claimed").node;
    const [first, journal] = [await coordinator(), await journalOn(urls, admin)];
    expect(journal.config.num_replicas).toBe(3);
    const stored = new Set((await storedReads(run)).map(({ data }) => data.path));

    await Promise.all([nodes.get(first).kill(), servers[Number(journal.cluster.leader.at(-1))].kill()]);
    const begun = packages.reads().length;
    packages.allow(Infinity);

    expect(await run.result()).toMatchObject({ status: "done", outputs: expected });
    await expect.poll(coordinator, patiently).toBe(NAMES.find((name) => name !== first));
    await expect.poll(() => storedReads(run), patiently).toHaveLength(PACKAGES);
    const later = packages.reads().slice(begun);
    expect(later.filter(({ path }) => stored.has(path))).toEqual([]);
  },
);
