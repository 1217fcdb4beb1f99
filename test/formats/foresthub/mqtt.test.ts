import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { load } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { mosquitto } from "../../support/devices.ts";
import { startCli } from "../../support/processes.ts";
import { newStore, temporaryFolder } from "../../support/stores.ts";
import {
  chain,
  EMIT,
  engineWith,
  expr,
  file,
  loaded,
  LOG,
  node,
  note,
  outputOf,
  saved,
  set,
  START,
  startup,
  text,
  valueIn,
  variable,
} from "./support.ts";

const mapping = { in: { ref: "site" }, out: { ref: "site" } };
const channels = [
  { type: "MQTT", id: "in", topic: "in" },
  { type: "MQTT", id: "out", topic: "out" },
];
const site = (broker, more = {}) => ({
  site: { type: "mqtt", brokerUrl: broker.url.replace("mqtt:", "tcp:"), ...more },
});
const receive = (id, dataType) => node(id, "OnMqttMessage", { channelReference: "in", dataType, output: EMIT });
const publish = (id, value, more = {}) =>
  node(id, "MqttPublish", { channelReference: "out", dataType: value.dataType, value, qos: 1, ...more });
const range = (length) => Array.from({ length }, (_, index) => String(index + 1));

/** Publishes the sum of all that it has received. */
const adder = file(
  [
    receive("got", "int"),
    set("add", "sum", expr("int", "${} + ${}", "sum", "got.output")),
    publish("say", expr("int", "${}", "sum")),
  ],
  chain("got", "add", "say"),
  {
    channels,
    declaredVariables: [variable("sum", "int")],
  },
);

const PUBACK = 0x40;

/** A link to the broker, which never hears a client's packets of one kind. */
async function deafTo(port, kind) {
  const server = createServer((client) => {
    const upstream = connect(port, "127.0.0.1");
    upstream.on("error", () => client.destroy()).pipe(client);
    client.on("error", () => undefined).on("close", () => upstream.end());
    client.on("data", (bytes) => {
      // These clients send only short packets, whose length is their second byte.
      for (let at = 0; at < bytes.length; at += 2 + bytes[at + 1]) {
        if (bytes[at] !== kind) upstream.write(bytes.subarray(at, at + 2 + bytes[at + 1]));
      }
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { url: `mqtt://127.0.0.1:${server.address().port}` };
}

test("MqttPublish sends JSON scalars under the prefix, with the password, QoS and retain flag", async () => {
  const broker = await mosquitto({ users: { pump: "s3cret" } });
  const login = { username: "pump", password: "s3cret" };
  const observer = await broker.client("farm/#", login);
  const nodes = [
    publish("a", text('<b> & "c"'), { qos: 2 }),
    publish("b", expr("float", "2.5"), { dataType: "int", qos: 0 }),
    publish("c", expr("bool", "1"), { retain: true }),
  ];
  await outputOf({
    workflow: startup(nodes, { channels }),
    mapping,
    resources: site(broker, { ...login, publishPrefix: "farm/" }),
  });
  await expect.poll(() => observer.messages.length).toBe(3);
  expect(observer.messages.toSorted((a, b) => b.qos - a.qos)).toMatchObject([
    { topic: "farm/out", text: '"\\u003cb\\u003e \\u0026 \\"c\\""', qos: 2 },
    { text: "true", qos: 1 },
    { text: "2", qos: 0 },
  ]);
  await expect.poll((await broker.client("farm/#", login)).texts).toEqual(["true"]);
});

test("OnMqttMessage decodes for each of its nodes, takes retained messages, and counts what it cannot decode", async () => {
  const broker = await mosquitto();
  const sender = await broker.client();
  await sender.publish("farm/a/in", "7", { retain: true });
  const workflow = file(
    [
      receive("words", "string"),
      receive("number", "int"),
      note("w", "s${}", "words.output"),
      note("n", "i${}", "number.output"),
    ],
    [...chain("words", "w"), ...chain("number", "n")],
    {
      channels,
      declaredVariables: [LOG],
    },
  );
  const engine = await engineWith();
  const run = await engine.deploy(workflow, mapping, site(broker, { subscribePrefix: "farm/+/" }));
  for (const payload of ["3.9", '"3"', "null", "{raw", Buffer.from([0xff])]) await sender.publish("farm/b/in", payload);
  await expect.poll(() => valueIn(run, "log")).toBe("s7;i7;s3.9;i3;s3;s;i0;s{raw;");
  await expect.poll(() => engine.status()).toEqual({ status: "running", dropped: { number: 3, words: 1 } });
});

test.each([0, 1])(
  "a burst far past the queue's length is answered whole and in order, at QoS %i",
  { tags: "slow" },
  async (qos) => {
    const broker = await mosquitto();
    const observer = await broker.client("out");
    await (await engineWith({ data: ":memory:" })).deploy(adder, mapping, site(broker, { clientId: "adder" }));
    await Promise.all(range(150).map(() => observer.publish("in", "1", { qos })));
    await expect.poll(observer.texts, { timeout: 60_000 }).toEqual(range(150));
  },
);

test("ten readings that are published while the broker is down all arrive, in order", async () => {
  const broker = await mosquitto();
  const observer = await broker.client("out");
  let release;
  const nodes = { Gate: () => ({ execute: () => new Promise((resolve) => (release = resolve)) }) };
  const workflow = startup([node("gate", "Gate"), ...range(10).map((n) => publish(`p${n}`, expr("int", n)))], {
    channels,
  });
  const run = await (await engineWith({ nodes })).deploy(workflow, mapping, site(broker));
  await expect.poll(() => release).toBeDefined();
  await broker.stop();
  release();
  await run.output();
  await broker.start();
  await expect.poll(observer.texts).toEqual(range(10));
});

test(
  "what comes while the node is dead is handled when it resumes, its will is sent, and no password is stored",
  { tags: "slow" },
  async () => {
    const broker = await mosquitto({ users: { pump: "hunter2-hunter2" } });
    const observer = await broker.client("#", { username: "pump", password: "hunter2-hunter2" });
    const said = (wanted) => observer.messages.filter(({ topic }) => topic === wanted).map(({ text }) => text);
    const resources = {
      mqttBrokers: { site: { brokerUrl: broker.url, username: "pump", will: { topic: "gone", payload: "pump" } } },
    };
    const workflow = { ...adder, nodes: [...adder.nodes, START], edges: [...adder.edges, ...chain("start", "say")] };
    const [files, data] = [
      saved({ boot: { workflow, mapping, resources }, secrets: { site: "hunter2-hunter2" } }),
      temporaryFolder(),
    ];
    const first = startCli(["run", files.boot, "--secrets", files.secrets, "--id", "sum", "--data", data]);
    await expect.poll(() => said("out")).toEqual(["0"]);
    await observer.publish("in", "1");
    await expect.poll(() => said("out")).toEqual(["0", "1"]);
    await first.kill();
    await expect.poll(() => said("gone")).toEqual(["pump"]);

    for (const payload of ["10", "100"]) await observer.publish("in", payload);
    const second = startCli(["resume", "sum", "--data", data]);
    await expect.poll(() => [...new Set(said("out"))]).toEqual(["0", "1", "11", "111"]);
    await second.kill("SIGTERM");
    expect(said("gone")).toEqual(["pump"]);
    const stored = readdirSync(data, { withFileTypes: true }).filter((each) => each.isFile());
    expect(stored.map(({ name }) => readFileSync(join(data, name)).includes("hunter2"))).not.toContain(true);
  },
);

test("a message whose acknowledgement a crash has lost counts once", async () => {
  const broker = await mosquitto();
  const sender = await broker.client();
  const link = await deafTo(broker.port, PUBACK);
  const options = { data: temporaryFolder() };
  const first = await engineWith(options);
  const { id } = await first.deploy({ ...adder, edges: chain("got", "add") }, mapping, site({ url: link.url }));
  for (const payload of ["1", "1"]) await sender.publish("in", payload);
  await expect.poll(() => valueIn(first.run, "sum")).toBe(2n);
  await first.close();

  await sender.publish("in", "10");
  const run = (await engineWith(options)).troupe.run(id);
  await expect.poll(() => valueIn(run, "sum")).toBeGreaterThan(10n);
  expect([await valueIn(run, "sum"), broker.log().match(/Sending PUBLISH to troupe\w+ \(d1/g).length]).toEqual([
    12n,
    expect.toSatisfy((count) => count >= 2),
  ]);
});

test("a password in the resources is read from that file again, and is no part of the run", async () => {
  const files = saved({
    workflow: adder,
    mapping,
    resources: site({ url: "mqtt://pump:in-the-url@127.0.0.1:1" }, { password: "in-a-field" }),
  });
  const workflow = await load(files.workflow, { mapping: files.mapping, resources: files.resources });
  expect(JSON.stringify(workflow.recipe)).not.toMatch(/in-the-url|in-a-field/);
  const troupe = await newStore("embedded").client();
  await troupe.start(workflow, undefined, { id: "r", detach: true });
  expect((await troupe.run("r").workflow()).signature).toBe(workflow.signature);
});

test("a broker that is out of reach fails the start", async () => {
  const broker = await mosquitto();
  await broker.stop();
  const troupe = await newStore("embedded").client({ logLevel: "silent" });
  const run = await troupe.start(await loaded(adder, { mapping, resources: site(broker) }), undefined);
  expect((await run.result()).error.code).toBe("BROKER_UNAVAILABLE");
});
