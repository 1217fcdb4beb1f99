// @module-tag slow
import { connect } from "nats";
import { executor, workflow } from "troupe";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startProxy } from "../../chaos/proxy.mjs";
import { boardVariables, DEPLOY, startDeployedCluster } from "../../scripts/nats-deployed.mjs";
import { expectToWork, opened, refusalOf } from "../production/support.ts";
import { node } from "../support/graphs.ts";
import { cli, startCli } from "../support/processes.ts";

let cluster, hub;
beforeAll(async () => {
  cluster = await startDeployedCluster();
  hub = { nats: cluster.urls, ...cluster.access };
}, 120_000);
afterAll(() => cluster?.stop());

async function connectedAs(user, servers = cluster.urls) {
  const connection = await connect({ servers, ...cluster.loginOf(user) });
  onTestFinished(() => connection.close());
  return connection;
}

const environmentOf = ({ nats, user, password, tls = undefined }) => ({
  TROUPE_NATS: String(nats),
  TROUPE_USER: user,
  TROUPE_PASSWORD: password,
  TROUPE_TLS_CA: tls?.ca,
  TROUPE_KEYRING: "off",
});

async function doctorAt(options) {
  const { stdout } = await cli(["doctor", "--json"], { env: environmentOf(options) });
  const { checks } = JSON.parse(stdout);
  return Object.fromEntries(checks.map(({ check, status, message }) => [check, `${status}: ${message}`]));
}

test("the user node can do all of Troupe's work, on three replicas", async () => {
  const { troupe, warnings } = await expectToWork(hub, 1500);
  const counter = executor({
    id: "count",
    key: () => "one",
    state: () => ({ n: 0 }),
    execute: (_, ctx) => ++ctx.state.n,
  });
  await troupe.host(counter);
  expect([await troupe.call(counter, null), await troupe.call(counter, null)]).toEqual([1, 2]);

  const [{ id }] = await troupe.runs();
  expect((await (await troupe.run(id)).history()).length).toBeGreaterThan(3);
  expect((await troupe.prune({ olderThanMs: 0, status: "done" })).removed).toEqual([id]);
  expect(warnings).toEqual([]);

  const streams = await (await (await connectedAs("admin")).jetstreamManager()).streams.list().next();
  expect(streams.map(({ config }) => config.num_replicas)).toEqual(Array(8).fill(3));
});

test("the user node cannot delete or alter a stream, or leave Troupe's subjects", async () => {
  const connection = await connectedAs("node");
  const journal = "TROUPE_default__hub_JOURNAL";
  const denied = ["DELETE", "UPDATE", "SNAPSHOT", "LEADER.STEPDOWN"].flatMap((verb) =>
    ["$JS.API", "$JS.hub.API"].map((api) => `${api}.STREAM.${verb}.${journal}`),
  );
  const complaints = connection.status()[Symbol.asyncIterator]();
  for (const subject of [...denied, "$SYS.REQ.SERVER.PING.VARZ", "orders.new"]) {
    connection.publish(subject);
    const { value } = await complaints.next();
    expect(value.permissionContext.subject).toBe(subject.replace("$JS.hub", "$JS"));
  }
  await expect(connection.subscribe(">")[Symbol.asyncIterator]().next()).rejects.toThrow(/Permissions Violation/);
});

test("the cluster lets nobody in without its authority and a client's password", async () => {
  await cluster.enroll("barn");
  await cluster.reload();
  const link = new URL(JSON.parse(boardVariables(cluster.folder, "barn", "leaf.env").NATS_HUB_URLS)[0]);
  expect((await refusalOf({ ...hub, tls: undefined })).code).toBe("TLS_FAILED");
  expect((await refusalOf({ ...hub, user: undefined, password: undefined })).code).toBe("ACCESS_DENIED");
  expect((await refusalOf({ ...hub, user: link.username, password: link.password })).code).toBe("ACCESS_DENIED");
});

test("a node as the image starts it gets ready, reports waiting work, and drains on SIGTERM", async () => {
  const options = { cwd: `${DEPLOY}app`, env: { ...environmentOf(hub), TROUPE_NAMESPACE: "image" } };
  const worker = startCli(["node", "--http", "0", "--slots", "2"], options);
  await worker.printed(/Serving http/);
  const url = /Serving (http:[\w/.]+:\d+)/.exec(worker.output.stderr)[1];
  expect((await fetch(`${url}/readyz`)).status).toBe(200);

  await cli(["run", "--detach", "--input", JSON.stringify(Array(40).fill(1))], options);
  const metrics = () => fetch(`${url}/metrics`).then((reply) => reply.text());
  await expect.poll(metrics).toMatch(/^troupe_waiting_work\{.*reason="slots".*\} [1-9][^]*^troupe_slots_busy 2/m);
  expect((await worker.kill("SIGTERM")).code).toBe(0);
}, 120_000);

test("a board works with its link down, and its messages cross the link once it is up", async () => {
  const link = await startProxy(cluster.servers[0].leafPort);
  onTestFinished(() => link.close());
  link.cut();
  const leaf = await cluster.startLeaf("shed", [link.port]);

  const read = node("read", (size) => "x".repeat(size));
  const measure = node("measure", (text) => text.length, { place: { node: "cloud" } });
  const watering = workflow("watering", { home: { node: "shed" } })
    .start(read)
    .edge(read, measure)
    .build();
  const tally = executor({ id: "tally", key: () => "all", place: { node: "cloud" }, execute: (n) => n + 1 });
  const cloud = await opened({ ...hub, name: "cloud" });
  const shed = await opened({ ...leaf.options, name: "shed" });
  await Promise.all([cloud, shed].map(({ troupe }) => troupe.host(watering, tally)));

  const runs = [await shed.troupe.start(watering, 5), await shed.troupe.start(watering, 2_000_000)];
  await expectToWork(leaf.options);
  link.mend();
  expect(await Promise.all(runs.map((run) => run.output()))).toEqual([5, 2_000_000]);

  // The board calls the hub's actor, and the hub uses the board's store.
  expect(await shed.troupe.call(tally, 1)).toBe(2);
  const fromCloud = await cloud.troupe.start(watering, 7);
  expect(await fromCloud.output()).toBe(7);
  expect((await fromCloud.history()).length).toBeGreaterThan(3);
  expect([...cloud.warnings, ...shed.warnings].filter((text) => /denies/.test(text))).toEqual([]);

  expect(await doctorAt(leaf.options)).toMatchObject({
    server: expect.stringMatching(/^ok: .*domain shed/),
    replicas: expect.stringMatching(/^ok/),
    sync: "ok: Every write is on disk before it is acknowledged, on shed.",
  });
}, 120_000);

test("doctor finds the cluster sound, and then misses a server that has drained, while work goes on", async () => {
  await opened(hub);
  await expect
    .poll(() => doctorAt(hub))
    .toMatchObject({
      server: expect.stringMatching(/^ok/),
      store: expect.stringMatching(/^ok/),
      replicas: expect.stringMatching(/^ok: .*3 servers/),
      sync: "ok: Every write is on disk before it is acknowledged, on nats-0, nats-1, nats-2.",
    });
  for (const path of ["", "?js-server-only=true", "?js-enabled-only=true"]) {
    await expect.poll(async () => (await fetch(`${cluster.servers[2].monitor}/healthz${path}`)).status).toBe(200);
  }

  await cluster.servers[2].kill("SIGUSR2");
  await expectToWork(hub);
  await expect.poll(async () => (await doctorAt(hub)).replicas).toMatch(/^warn: .*nats-2/);
}, 120_000);
