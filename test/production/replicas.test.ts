import { describe, expect, test } from "vitest";
import { findNatsServer } from "../../scripts/nats-server.mjs";
import { clusterWith, errand, expectToWork, managerOf, opened, refusalOf, serverWith } from "./support.ts";

async function replicasOn(servers, namespace = "default") {
  const streams = await (await managerOf(servers)).streams.list().next();
  return streams
    .filter(({ config }) => config.name.includes(`TROUPE_${namespace}`))
    .map(({ config }) => config.num_replicas);
}

/** Six streams and the bucket. */
const each = (replicas) => Array(7).fill(replicas);

// Found outside any test and its time limit, since the first search downloads it.
const OLDEST = findNatsServer("oldest");

describe("replicas", { tags: "slow" }, () => {
  test("are three on a cluster, however many processes create the streams", async () => {
    const { urls } = await clusterWith({ cluster: "no_advertise: true" });
    await Promise.all([...urls, ...urls].map((nats) => expectToWork({ nats })));
    expect(await replicasOn(urls)).toEqual(each(3));

    await expectToWork({ nats: urls, namespace: "lean", replicas: 1 });
    const { warnings } = await opened({ nats: urls, namespace: "lean", replicas: 3 });
    expect(warnings).toEqual([expect.stringContaining("1, not 3")]);
    expect(await replicasOn(urls, "lean")).toEqual(each(1));
  });

  test("are one on a cluster of two, which says so", async () => {
    const { urls } = await clusterWith({ size: 2 });
    const { warnings } = await expectToWork({ nats: urls });
    expect(warnings).toEqual([expect.stringContaining("fewer than 3")]);
    expect(await replicasOn(urls)).toEqual(each(1));
  });

  test("cannot be more than the servers", async () => {
    const { url } = await serverWith();
    expect(await refusalOf({ nats: url, replicas: 3 })).toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringContaining("cannot keep 3 replicas"),
    });
  });

  test("are three although a server is down", async () => {
    const { urls, servers } = await clusterWith();
    await servers[2].kill("SIGTERM");
    await expectToWork({ nats: urls });
    expect(await replicasOn(urls)).toEqual(each(3));
  }, 90_000);

  test("do not drop to one on 2.10.27, which creates no stream while a server is down", async () => {
    const { urls, servers } = await clusterWith({ program: findNatsServer("oldestCluster") });
    await expectToWork({ nats: urls, namespace: "first" });
    const manager = await managerOf(urls);
    await servers[2].kill("SIGTERM");
    const trial = () => manager.streams.add({ name: crypto.randomUUID(), num_replicas: 3 }).then(() => "", String);
    await expect.poll(trial, { interval: 200 }).toMatch(/peer offline/);
    expect(await refusalOf({ nats: urls })).toMatchObject({
      code: "STORE_UNAVAILABLE",
      message: expect.stringMatching(/peer offline.*a live server for each replica/),
    });
  }, 90_000);
});

describe("nats-server 2.9.10", () => {
  const tooOld = (whose) => ({
    code: "SERVER_TOO_OLD",
    message: expect.stringMatching(`${whose} 3 replicas.* 2.9.10.*2.10.27.*committed twice`),
  });

  test("runs a workflow on its own", async () => {
    const { url } = await serverWith({ program: OLDEST });
    const { troupe } = await expectToWork({ nats: url }, 1500);
    expect(await troupe.runs()).toMatchObject([{ workflow: errand.name, status: "done" }]);
    expect(await troupe.nodes()).toHaveLength(1);
  });

  test("as a cluster gets one replica, and is refused more, asked for or found", { tags: "slow" }, async () => {
    const { urls } = await clusterWith({ program: OLDEST });
    expect(await refusalOf({ nats: urls, replicas: 3 })).toMatchObject(tooOld("asked for"));
    await (await opened({ nats: urls })).troupe.close();
    expect(new Set(await replicasOn(urls))).toEqual(new Set([1]));

    const manager = await managerOf(urls);
    const journal = { name: "TROUPE_found_JOURNAL", subjects: ["troupe.found._.journal.>"], num_replicas: 3 };
    await expect.poll(() => manager.streams.add(journal)).toBeDefined();
    expect(await refusalOf({ nats: urls, namespace: "found" })).toMatchObject(tooOld("TROUPE_found_JOURNAL has"));
  });
});
