import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { mosquitto } from "../../support/devices.ts";
import { cli, ROOT, startCli } from "../../support/processes.ts";
import { newStore, temporaryFolder } from "../../support/stores.ts";
import { board, drive, holding, LEVEL, mapping } from "./board.ts";
import {
  chain,
  EMIT,
  engineWith,
  expr,
  file,
  loaded,
  node,
  saved,
  serverOf,
  set,
  valueIn,
  variable,
} from "./support.ts";

const SECRET = "engine-secret";

const clientOf =
  (url) =>
  async (route, body = undefined, secret = SECRET) => {
    const [method, path] = route.split(" ");
    const init = {
      method,
      headers: { authorization: `Bearer ${secret}` },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    };
    const response = await fetch(url + path, init);
    return [response.status, await response.text()];
  };

async function startNode(args, env) {
  const started = startCli(["node", ...args], { env: { ENGINE_SECRET: SECRET, ...env } });
  await started.printed(/Serving \S+\n/);
  return { ...started, ask: clientOf(/Serving (\S+)/.exec(started.output.stderr)[1]) };
}

test(
  "troupe node swaps in a good deploy, keeps it through a bad one and a SIGKILL, and forgets it when stopped",
  { tags: "slow" },
  async () => {
    const [{ devices, level }, data, broker] = [
      board(),
      temporaryFolder(),
      await mosquitto({ users: { pump: "hunter2-hunter2" } }),
    ];
    let refusals = 1;
    const backend = await serverOf(({ route }) =>
      route === "POST /agents/bootCallback" && refusals-- > 0 ? 503 : 204,
    );
    const env = {
      FH_BACKEND_URL: backend.url,
      ENGINE_ADDR: ":0",
      ENGINE_PUBLIC_ADDRESS: "http://pi.test:8081",
      ENGINE_DEVICE_MANIFEST_FILE: saved({ devices }).devices,
    };
    const first = await startNode(["--data", data], env);
    await first.printed(/Serving http:\/\/127\.0\.0\.1:\d+\nOnly this machine can reach it/);
    expect(await first.ask("GET /healthz")).toEqual([200, '{"status":"idle"}']);
    expect(await first.ask("POST /deploy", { workflow: holding(100), mapping })).toEqual([204, ""]);
    await expect.poll(level).toBe("100");

    const adding = file(
      [
        node("got", "OnMqttMessage", { channelReference: "in", dataType: "int", output: EMIT }),
        set("add", "sum", expr("int", "${} + ${}", "sum", "got.output")),
        drive(expr("float", "${}", "sum")),
      ],
      chain("got", "add", "drive"),
      {
        channels: [LEVEL, { type: "MQTT", id: "in", topic: "in" }],
        declaredVariables: [variable("sum", "int")],
      },
    );
    const login = { username: "pump", password: "hunter2-hunter2" };
    const good = {
      workflow: adding,
      mapping: { ...mapping, in: { ref: "site" } },
      externalResources: { site: { type: "mqtt", brokerUrl: broker.url, ...login } },
    };
    expect([await first.ask("POST /deploy", good), level()]).toEqual([[204, ""], "0"]);
    const sender = await broker.client(undefined, login);
    await sender.publish("in", "7");
    await expect.poll(level).toBe("7");
    expect(await first.ask("POST /deploy", { workflow: holding(1) })).toEqual([
      422,
      expect.stringMatching(/^{"error":"deploy failed: .*no entry in the mapping/),
    ]);
    expect([await first.ask("GET /status"), level()]).toEqual([[200, '{"status":"running"}'], "7"]);
    const online = { status: "online", address: "http://pi.test:8081", loadedDeviceManifest: devices };
    await expect.poll(() => backend.bodies("POST /agents/bootCallback")).toEqual([online, online]);

    await first.kill();
    const paths = readdirSync(data, { recursive: true }).map((name) => join(data, name));
    const telling = paths.filter((path) => statSync(path).isFile() && readFileSync(path).includes("hunter2"));
    expect(telling.map((path) => [/edge\/secrets\./.test(path), statSync(path).mode & 0o777])).toEqual([[true, 0o600]]);

    await sender.publish("in", "30");
    const second = await startNode(["--data", data], env);
    await expect.poll(level).toBe("37");
    expect([await second.ask("POST /stop"), level(), await second.ask("POST /stop")]).toEqual([
      [204, ""],
      "0",
      [204, ""],
    ]);
    expect([await second.ask("GET /healthz"), readdirSync(join(data, "edge"))]).toEqual([
      [200, '{"status":"idle"}'],
      [".gitignore"],
    ]);
    expect((await second.kill("SIGTERM")).code).toBe(0);
  },
);

test("a node that cannot boot tells its supervisor, and exits with 78", async () => {
  const backend = await serverOf(() => 204);
  const env = { FH_BACKEND_URL: backend.url, ENGINE_CONFIG_FILE: saved({ workflow: holding(1) }).workflow };
  const { code, stderr } = await cli(["node", "--data", temporaryFolder()], { env });
  expect([code, stderr]).toEqual([
    78,
    expect.stringMatching(/workflow\.json:\d+:\d+: The channel "level" has no entry/),
  ]);
  expect(backend.bodies("POST /agents/bootCallback")).toEqual([
    { status: "booterror", error: expect.stringMatching(/no entry in the mapping/) },
  ]);
});

test("registration is tried until it succeeds, and heartbeats go on after one has failed", async () => {
  const answers = [500, new Promise(() => undefined), 204, 500];
  const backend = await serverOf(({ route }) => (route === "GET /llm/catalog" ? [] : answers.shift()));
  await engineWith({
    backendUrl: backend.url,
    secret: SECRET,
    publicAddress: "here",
    registerRetryMs: 10,
    registerTimeoutMs: 1500,
    heartbeatMs: 10,
  });
  await expect.poll(() => backend.requests.length).toBeGreaterThan(6);
  expect(backend.bodies("GET /llm/catalog")).toHaveLength(1);
  const routes = backend.requests.flatMap(({ route }) => route.split("/agents/")[1] ?? []);
  expect(routes.join()).toMatch(/^(bootCallback,){3,}(heartbeat,?)+$/);
  await expect
    .poll(() => backend.requests.at(-1))
    .toMatchObject({ body: { address: "here" }, headers: { "agent-key": SECRET } });
});

test("the routes refuse a wrong secret, a broken or oversized body, and a path in place of a document", async () => {
  const ask = clientOf((await engineWith({ http: 0, secret: SECRET })).troupe.http.url);
  for (const route of ["POST /deploy", "POST /stop", "GET /healthz", "GET /status"]) {
    expect(await ask(route, undefined, "wrong")).toEqual([401, "unauthorized"]);
  }
  expect(await ask("POST /deploy", {})).toEqual([400, '{"error":"workflow required"}']);
  expect(await ask("POST /deploy", "{")).toEqual([400, expect.stringMatching(/^The body is not valid JSON/)]);
  expect(await ask("POST /deploy", { workflow: saved({ workflow: holding(1) }).workflow })).toEqual([
    400,
    '{"error":"workflow must be an object"}',
  ]);
  expect((await ask("POST /deploy", { workflow: { workflow: holding(1) }, padding: "x".repeat(5_000_000) }))[0]).toBe(
    413,
  );
  expect((await ask("POST /deploy", { workflow: {} }))[0]).toBe(422);
  const unguarded = clientOf((await engineWith({ http: 0, secret: "" })).troupe.http.url);
  expect(await unguarded("GET /healthz", undefined, "")).toEqual([401, "unauthorized"]);
});

describe("a deploy that is refused", () => {
  async function running() {
    const [iio, changes] = [board(), []];
    const nodes = { Broken: () => ({ execute() {}, setup: () => Promise.reject(new Error("No licence.")) }) };
    const engine = await engineWith({
      devices: iio.devices,
      nodes,
      onDeviceChange: ({ value }) => changes.push(value),
    });
    const run = await engine.deploy(holding(100), mapping);
    await expect.poll(() => changes).toEqual([0, 100]);
    return { ...iio, engine, run, changes };
  }

  test("names all its problems at once, and touches no pin", async () => {
    const { engine, run, changes } = await running();
    const bad = file(
      [
        node("odd", "Tiker"),
        node("read", "ReadPin", { pinReference: "level", signalType: "digital" }),
        drive(expr("float", "5")),
      ],
      [],
      {
        channels: [LEVEL, { type: "DAC", id: "twin" }, { type: "UART", id: "unbound" }],
      },
    );
    const { problems } = await engine.deploy(bad, { ...mapping, twin: mapping.level }).catch((error) => error);
    expect(problems.map(({ message }) => message)).toEqual([
      '"dac:0" cannot have two owners: "level" and "twin".',
      'Node "odd" has the unknown type "Tiker".',
      'Node "read" needs a channel of type GPIOIN, but "level" is DAC.',
      'The channel "unbound" has no entry in the mapping.',
    ]);

    const broker = await mosquitto();
    await broker.stop();
    await expect(
      engine.deploy(holding(5), mapping, { site: { type: "mqtt", brokerUrl: broker.url } }),
    ).rejects.toMatchObject({ code: "BROKER_UNAVAILABLE" });
    await expect(engine.deploy({ ...holding(5), nodes: [node("b", "Broken")], edges: [] }, mapping)).rejects.toThrow(
      'Node "b" cannot be set up: No licence.',
    );
    expect([changes, engine.run.id, (await run.status()).status]).toEqual([[0, 100], run.id, "running"]);
  });

  test("because a device fails as it is opened, brings the old workflow back", async () => {
    const { engine, run, level } = await running();
    await expect(engine.deploy(holding(5), { level: { ref: "dac", index: 9 } })).rejects.toThrow(/dac:9/);
    expect([level(), engine.run.id, await engine.status()]).toEqual(["100", run.id, { status: "running" }]);
  });
});

test("a boot file is deployed when it is new or changed, and otherwise what ran last carries on", async () => {
  const [{ devices, level }, data] = [board(), temporaryFolder()];
  const bootWith = async (mv, then = undefined) => {
    const engine = await engineWith({ data, devices, boot: { workflow: holding(mv), mapping } });
    await then?.(engine);
    await expect.poll(level).not.toBe("0");
    const seen = { id: engine.run.id, level: level() };
    await engine.close();
    expect(level()).toBe("0");
    return seen;
  };
  const first = await bootWith(1);
  expect(await bootWith(1)).toEqual({ id: first.id, level: "1" });
  const pushed = await bootWith(1, (engine) => engine.deploy(holding(2), mapping));
  expect(await bootWith(1)).toEqual({ id: pushed.id, level: "2" });
  expect((await bootWith(3)).level).toBe("3");

  const withoutDevices = await engineWith({ data });
  expect(await withoutDevices.status()).toMatchObject({
    status: "idle",
    lastError: { message: expect.stringMatching(/remembered workflow cannot start/) },
  });
  await withoutDevices.stop();
  expect((await withoutDevices.troupe.runs()).map(({ status }) => status)).toEqual(Array(3).fill("cancelled"));
});

test("cancelling a run takes its outputs to their safe values", async () => {
  const { devices, level } = board();
  const troupe = await newStore("embedded").client({ devices });
  const run = await troupe.start(await loaded(holding(100), { mapping }), undefined);
  await expect.poll(level).toBe("100");
  await run.cancel();
  await expect.poll(level).toBe("0");
});

test("in a cluster of three nodes, only the device's owner touches it", { tags: "slow" }, async () => {
  const [{ devices, level }, store, touched] = [board(), newStore("nats"), new Set()];
  const nodeNamed = async (name, more = {}) => {
    const interceptors = [{ step: (_, next) => (touched.add(name), next()) }];
    await (await store.client({ name, interceptors, ...more })).hostFiles();
  };
  await Promise.all([nodeNamed("a"), nodeNamed("owner", { devices }), nodeNamed("b")]);
  const nodes = [
    node("tick", "Ticker", { intervalValue: 5 }),
    set("add", "n", expr("int", "${} + 1", "n")),
    drive(expr("float", "${}", "n")),
  ];
  const workflow = await loaded(
    file(nodes, chain("tick", "add", "drive"), { channels: [LEVEL], declaredVariables: [variable("n", "int")] }),
    { mapping },
  );
  const run = await (await store.client()).start(workflow, undefined);
  await expect.poll(() => valueIn(run, "n")).toBeGreaterThan(10n);
  await expect.poll(() => Number(level())).toBeGreaterThan(10);
  expect([...touched]).toEqual(["owner"]);
});

test("the example runs on simulated devices", async () => {
  const [folder, data] = [`${ROOT}examples/foresthub/`, temporaryFolder()];
  const flags = [
    "--simulate",
    "--provider",
    "mock",
    "--devices",
    `${folder}devices.json`,
    "--mapping",
    `${folder}mapping.json`,
    "--data",
    data,
  ];
  const sump = startCli(["run", `${folder}sump.json`, ...flags], { env: { TROUPE_LOG: "info" } });
  await sump.printed(/header:17/);
  const troupe = await newStore("embedded").client({ data });
  await troupe.setDevice("adc:0", 1900);
  await sump.printed(/header:17.*true/);
  await troupe.setDevice("header:27", true);
  await sump.printed("Starts so far: 1. mock response");
  expect(sump.output.stderr).not.toMatch(/warning/i);
});
