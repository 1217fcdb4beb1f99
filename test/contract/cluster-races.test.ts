// @module-tag slow
// While one write is being replicated, a cluster turns its rivals away with a code of its own.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openNats } from "#nats";
import { startNatsCluster } from "../../scripts/nats-cluster.mjs";
import { findNatsServer } from "../../scripts/nats-server.mjs";
import { expectToWork } from "../production/support.ts";

const ROUNDS = Array.from({ length: 15 }, (_, round) => round);
const text = (data) => Buffer.from(data).toString();

describe.each(["newest", "oldestCluster"])("on a cluster of the %s server", (version) => {
  let cluster, rivals;
  beforeAll(async () => {
    cluster = await startNatsCluster({ program: findNatsServer(version) });
    const connect = (url) => openNats({ servers: [url], warn: () => {} });
    rivals = await Promise.all([...cluster.urls, ...cluster.urls].map(connect));
  }, 120_000);
  afterAll(async () => {
    await Promise.all(rivals?.map((backend) => backend.close()) ?? []);
    await cluster?.stop();
  });
  const race = (write) => Promise.all(rivals.map((backend, n) => write(backend, Buffer.from(`rival ${n}`), n)));

  test("a workflow runs, with a timer and a large value", async () => {
    const { warnings } = await expectToWork({ nats: cluster.urls }, 1500);
    expect(warnings).toEqual([]);
  });

  test("one of rival appends is stored, and the others hear that they lost", async () => {
    let position = 0;
    for (let round = 0; round < ROUNDS.length; round++) {
      const positions = await race(({ journal }, bytes) => journal.append("raced", position, bytes));
      expect(positions.filter(Boolean)).toHaveLength(1);
      position = positions.find(Boolean);
    }
  });

  test("one of rival writes to a register is stored", async () => {
    for (const round of ROUNDS) {
      const written = await race(({ registers }, bytes) => registers.write(`r${round}`, 0, bytes));
      expect(written.filter(Boolean)).toHaveLength(1);
      expect(text((await rivals[0].registers.read(`r${round}`)).bytes)).toBe(`rival ${written.indexOf(true)}`);
    }
  });

  test("the latest of rival checkpoints stays", async () => {
    for (const round of ROUNDS) {
      await race(({ checkpoints }, bytes, n) => checkpoints.save(`c${round}`, n + 1, bytes));
      expect(text(await rivals[0].checkpoints.load(`c${round}`))).toBe(`rival ${rivals.length - 1}`);
    }
  });

  test("rivals that store one object all succeed", async () => {
    for (const round of ROUNDS) {
      await race(({ blobs }) => blobs.put("raced", `h${round}`, Buffer.from("same")));
      expect(text(await rivals[0].blobs.get("raced", `h${round}`))).toBe("same");
    }
    expect(await rivals[0].blobs.list("raced")).toHaveLength(ROUNDS.length);
  });
});
