import { expect, onTestFinished, test, vi } from "vitest";
import { board, drive, holding, LEVEL, mapping } from "./board.ts";
import { chain, EMIT, engineWith, expr, file, LOG, node, note, startup, valueIn } from "./support.ts";
import { mosquitto } from "../../support/devices.ts";
import { temporaryFolder } from "../../support/stores.ts";

test("a deployment's output goes safe when its run is cancelled", async () => {
  const { devices, level } = board();
  const run = await (await engineWith({ devices })).deploy(holding(100), mapping);
  await expect.poll(level).toBe("100");
  await run.cancel();
  await expect.poll(level).toBe("0");
});

test.each([
  [{}, "failed", "0"],
  [{ expiresMs: "Infinity" }, "done", "100"],
])("with the mapping %j, a write that is a minute late leaves the run %s", async (limit, status, expected) => {
  const { devices, level } = board();
  let release;
  const nodes = { Gate: () => ({ execute: () => new Promise((resolve) => (release = resolve)) }) };
  const workflow = startup([node("gate", "Gate"), drive(expr("float", "100"))], { channels: [LEVEL] });
  const run = await (await engineWith({ devices, nodes })).deploy(workflow, { level: { ...mapping.level, ...limit } });
  await expect.poll(() => release).toBeDefined();
  await run.pause();
  release();
  const hasPassed = ({ type, executor }) => type === "executor.completed" && executor === "gate";
  await expect.poll(async () => (await run.history()).some(hasPassed)).toBe(true);

  const now = Date.now;
  const shifted = vi.spyOn(Date, "now").mockImplementation(() => now() + 61_000);
  onTestFinished(() => shifted.mockRestore());
  await run.resume();
  const { status: ended, error } = await run.result();
  expect([ended, error?.code, level()]).toEqual([status, status === "failed" ? "EXPIRED" : undefined, expected]);
});

test("a retained message fires once in a run that outlasts its node, and a long int keeps its digits", async () => {
  const broker = await mosquitto();
  const sender = await broker.client();
  await sender.publish("in", "1234567890123456789", { retain: true });
  const got = node("got", "OnMqttMessage", { channelReference: "in", dataType: "int", output: EMIT });
  const workflow = file([got, note("note", "${}", "got.output")], chain("got", "note"), {
    channels: [{ type: "MQTT", id: "in", topic: "in" }],
    declaredVariables: [LOG],
  });
  const options = { data: temporaryFolder() };
  const first = await engineWith(options);
  const { id } = await first.deploy(
    workflow,
    { in: { ref: "site" } },
    { site: { type: "mqtt", brokerUrl: broker.url } },
  );
  await expect.poll(() => valueIn(first.run, "log")).toBe("1234567890123456789;");
  await first.close();

  const run = (await engineWith(options)).troupe.run(id);
  await expect.poll(() => broker.log().match(/Sending SUBACK to troupe/g)).toHaveLength(2);
  await sender.publish("in", "2");
  await expect.poll(() => valueIn(run, "log")).toBe("1234567890123456789;2;");
});
