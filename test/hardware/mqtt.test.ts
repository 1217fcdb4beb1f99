import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { executor, mqttMessages, mqttPublish, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { startProxy } from "../../chaos/proxy.mjs";
import { mosquitto } from "../support/devices.ts";
import { startCli } from "../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { alone, board, collector, FIXTURE } from "./support.ts";

const numbers = (count) => Array.from({ length: count }, (_, index) => String(index + 1));
const payloads = (events) => events.map(({ payload }) => payload);

function readings(broker, count = 10) {
  const publish = mqttPublish({ id: "publish", broker, topic: "readings" });
  const sense = executor({ id: "sense", execute: (_, ctx) => numbers(count).forEach((n) => ctx.send(Number(n))) });
  return workflow("readings").start(sense).edge(sense, publish).build();
}

describe("publishing", () => {
  test.each(BACKENDS)("ten readings made while the broker is stopped arrive, in order (%s)", async (backend) => {
    const broker = await mosquitto();
    const observer = await broker.client("readings");
    await broker.stop();
    const { troupe } = await board({}, newStore(backend));
    const sensing = readings(broker.url);
    await troupe.host(sensing);
    const { outputs } = await (await troupe.start(sensing, undefined)).result();
    expect(outputs).toEqual(Array(10).fill({ topic: "readings", sent: false }));
    await broker.start();
    await expect.poll(observer.texts).toEqual(numbers(10));
  });

  test("the outbox outlasts its node, and holds no password", async () => {
    const broker = await mosquitto({ users: { ann: "hunter2-secret" } });
    const login = { username: "ann", password: "hunter2-secret" };
    const observer = await broker.client("readings", login);
    await broker.stop();
    const sensing = readings({ url: broker.url, ...login }, 35);
    const first = await board({});
    await (await first.troupe.start(sensing, undefined)).result();
    await first.troupe.close();
    await broker.start();
    await (await board({}, first.store)).troupe.host(sensing);
    await expect.poll(observer.texts).toEqual(numbers(35));
    const holds = (text) => spawnSync("grep", ["-rqaF", "-D", "skip", text, first.store.options.data]).status === 0;
    expect([holds("mqtt-outbox"), holds("hunter2-secret")]).toEqual([true, false]);
  });

  test("a message in flight when the link is cut is sent again, ahead of later ones", async () => {
    const broker = await mosquitto();
    const observer = await broker.client("t");
    const link = await startProxy(broker.port);
    const { send, troupe } = await board({});
    const publish = mqttPublish({ id: "publish", broker: `mqtt://127.0.0.1:${link.port}`, topic: "t" });
    await send(publish, "1");
    link.stall();
    expect(await send(publish, "2")).toMatchObject({ sent: false });
    link.cut();
    await send(publish, "3");
    link.mend();
    await expect.poll(observer.texts).toEqual(numbers(3));
    await troupe.close();
    link.close();
  });

  test("has its prefix, QoS, retain and format", async () => {
    const broker = await mosquitto();
    const observer = await broker.client("#");
    const { send } = await board({});
    const settings = { url: broker.url.replace("mqtt:", "tcp:"), publishPrefix: "farm/", clientId: "shed" };
    const publish = (id, options) => mqttPublish({ id, broker: settings, topic: id, ...options });
    expect(await send(publish("a", { qos: 0 }), "wet")).toEqual({ topic: "farm/a", sent: true });
    await send(publish("b", { qos: 2, format: "json" }), "wet");
    // A client is handed a message of QoS 2 only after a second exchange, in which a later one can overtake it.
    await expect.poll(() => observer.messages).toHaveLength(2);
    await send(publish("c", { retain: true, topic: ({ bed }) => `beds/${bed}` }), { bed: 3 });
    await expect
      .poll(() => observer.messages)
      .toMatchObject([
        { topic: "farm/a", text: "wet", qos: 0 },
        { topic: "farm/b", text: '"wet"', qos: 2 },
        { topic: "farm/beds/3", text: '{"bed":3}', qos: 1 },
      ]);
    const late = await broker.client("#");
    await expect.poll(() => late.messages).toMatchObject([{ topic: "farm/beds/3", retain: true }]);
    expect(broker.log()).toContain("as shed ");
  });

  test("several publishers in one workflow share the broker's outbox", async () => {
    const broker = await mosquitto();
    const observer = await broker.client("#");
    const first = mqttPublish({ id: "first", broker: broker.url, topic: "a" });
    const second = mqttPublish({ id: "second", broker: { url: broker.url, publishPrefix: "x/" }, topic: "b" });
    const { troupe } = await board({});
    await (await troupe.start(workflow("both").start(first).edge(first, second).build(), 1)).output();
    await expect.poll(() => observer.messages.map(({ topic }) => topic)).toEqual(["a", "x/b"]);
    expect(await troupe.runs({ actors: true })).toHaveLength(1);
  });

  test(
    "what a broker would hang up on is refused, and so is more than the outbox holds",
    { tags: "slow" },
    async () => {
      const broker = await mosquitto();
      await broker.stop();
      const { send } = await board({});
      const publish = mqttPublish({
        id: "p",
        broker: broker.url,
        topic: ({ to }) => to,
        payload: ({ value }) => value,
      });
      await expect(send(publish, { to: "a/#", value: 1 })).rejects.toThrow("it has a wildcard");
      await expect(send(publish, { to: "a\0", value: 1 })).rejects.toThrow("control characters");
      await expect(send(publish, { to: "a", value: NaN })).rejects.toThrow("JSON has no NaN");
      await expect(send(publish, { to: "a", value: new Uint8Array(2 ** 20 + 1) })).rejects.toThrow("past 1 MiB");
      const big = { to: "a", value: new Uint8Array(2 ** 20 - 1) };
      for (let count = 0; count < 16; count++) await send(publish, big);
      await expect(send(publish, big)).rejects.toMatchObject({ code: "QUEUE_FULL" });
    },
  );
});

describe("subscribing", () => {
  test("has its prefix and wildcards, takes retained messages, and goes on after the broker has forgotten it", async () => {
    const broker = await mosquitto();
    const sensor = await broker.client();
    await sensor.publish("farm/a/soil", "7", { retain: true });
    const { events, workflow } = collector(
      mqttMessages({ broker: { url: broker.url, subscribePrefix: "farm/+/" }, topic: "soil" }),
    );
    await (await board({})).troupe.host(workflow);
    await sensor.publish("farm/b/air", "0");
    await sensor.publish("farm/b/soil", "dry");
    await expect
      .poll(() => events)
      .toEqual([
        { topic: "farm/a/soil", payload: 7, retain: true, duplicate: false },
        { topic: "farm/b/soil", payload: "dry", retain: false, duplicate: false },
      ]);
    await expect.poll(() => broker.log().match(/Received PUBACK from troupe/g)).toHaveLength(2);
    await broker.stop("SIGKILL");
    await broker.start();
    await expect.poll(broker.log).toMatch(/Sending SUBACK to troupe/);
    await sensor.publish("farm/c/soil", '{"mv":1}');
    await expect.poll(() => events.at(-1).payload).toEqual({ mv: 1 });
  });

  test("what cannot be decoded or is refused is counted, and holds up nothing", async () => {
    const broker = await mosquitto();
    const source = mqttMessages({ broker: broker.url, topic: "t", format: "json" });
    const { events, workflow } = collector(source, { input: z.object({ payload: z.number() }) });
    const { troupe, logged } = await board({});
    await troupe.host(workflow);
    const sensor = await broker.client();
    for (const payload of ["{", Buffer.from([0xff]), '"text"', Buffer.alloc(2 ** 20 + 1), "", "\uFEFF5"]) {
      await sensor.publish("t", payload);
    }
    await expect.poll(() => payloads(events)).toEqual([5]);
    await expect.poll(() => troupe.triggers()).toMatchObject([{ fired: 1, refused: 5 }]);
    expect(logged.filter((message) => /cannot be read/.test(message))).toHaveLength(1);
  });

  test("a message is not acknowledged while the store is out of reach", async () => {
    const broker = await mosquitto();
    const store = newStore("nats");
    const link = await startProxy(Number(new URL(store.options.nats).port));
    const { events, workflow } = collector(mqttMessages({ broker: broker.url, topic: "t" }));
    const { troupe } = await board({ nats: `nats://127.0.0.1:${link.port}` }, store);
    await troupe.host(workflow);
    link.stall();
    const sensor = await broker.client();
    await sensor.publish("t", "1");
    // The broker has by then had a whole exchange with another client.
    await expect.poll(broker.log).toMatch(/Sending PUBLISH to troupe/);
    await broker.client("other");
    expect(broker.log()).not.toMatch(/Received PUBACK from troupe/);
    link.mend();
    await expect.poll(() => payloads(events)).toEqual([1]);
    await expect.poll(broker.log).toMatch(/Received PUBACK from troupe/);
    await troupe.close();
    link.close();
  });

  test(
    "nothing is lost to a SIGKILL, which sends the will, where an orderly stop does not",
    { tags: "slow" },
    async () => {
      const broker = await mosquitto();
      const observer = await broker.client("#");
      const seenOn = (topic) => observer.messages.filter((each) => each.topic === topic).map(({ text }) => text);
      const NOTES = join(temporaryFolder(), "notes");
      writeFileSync(NOTES, "");
      const { flags } = newStore("embedded");
      const startNode = () => startCli(["node", FIXTURE, ...flags], { env: { BROKER: broker.url, NOTES } });
      const first = startNode();
      await first.printed("is ready");
      for (const n of numbers(12)) {
        await observer.publish("in", n);
        if (n === "8") await expect.poll(() => readFileSync(NOTES, "utf8")).not.toBe("");
        if (n === "8") await first.kill();
      }
      await expect.poll(() => seenOn("status")).toEqual(["gone"]);
      const second = startNode();
      await expect.poll(() => [...new Set(seenOn("out"))]).toEqual(numbers(12));
      await second.printed("is ready");
      await second.kill("SIGTERM");
      await observer.publish("status", "end");
      await expect.poll(() => seenOn("status")).toEqual(["gone", "end"]);
    },
  );

  test("in a cluster one node listens, and the next takes over its session", async () => {
    const broker = await mosquitto();
    const store = newStore("nats");
    const { events, workflow } = collector(mqttMessages({ broker: broker.url, topic: "t" }));
    const first = await store.node(workflow);
    await store.node(workflow);
    const sensor = await broker.client();
    await sensor.publish("t", "1");
    await expect.poll(broker.log).toMatch(/Received PUBACK from troupe/);
    await expect.poll(() => first.runs({ status: "done" })).toHaveLength(1);
    await first.close();
    await sensor.publish("t", "2");
    await expect.poll(() => payloads(events)).toEqual([1, 2]);
    expect(broker.log().match(/New client connected .* as troupe/g)).toHaveLength(2);
  });
});

test("TLS and a password are checked, and a failure is logged without the secret", async () => {
  const broker = await mosquitto({ tls: true, users: { ann: "p@ss word" } });
  const observer = await broker.client("t", { username: "ann", password: "p@ss word" });
  const withLogin = (password) => broker.url.replace("//", `//ann:${encodeURIComponent(password)}@`);
  const attempt = async (settings) => {
    const { send, logged, troupe } = await board({});
    const { sent } = await send(mqttPublish({ id: "publish", broker: settings, topic: "t" }), "hello");
    await troupe.close();
    return sent || logged[0];
  };
  const tls = { ca: broker.ca };
  expect(await attempt({ url: withLogin("p@ss word") })).toMatch(/self-signed certificate/);
  expect(await attempt({ url: withLogin("wrong"), tls })).toBe(
    `Cannot use the broker ${broker.url}: Connection refused: Not authorized`,
  );
  expect(await attempt({ url: withLogin("p@ss word"), tls })).toBe(true);
  await expect.poll(observer.texts).toEqual(["hello"]);
});

test("a maker names all that is wrong with its options, but not the URL", () => {
  const broker = { url: "http://ann:hunter2@host" };
  expect(() => mqttMessages({ broker: { ...broker, user: "ann" }, topic: "a" })).toThrow(
    /^(?!.*hunter2).*"broker.user"/,
  );
  expect(() => mqttMessages({ broker, topic: "a/#/b", qos: 3 })).toThrow(
    /^mqttMessages\(\): the broker's URL must be (?!.*hunter2).*# the whole last one; qos must be/,
  );
  expect(() => alone(mqttPublish({ id: "p", broker: "mqtt://host", topic: "" }))).toThrow("topic must be text");
});
