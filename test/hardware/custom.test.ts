import { readFileSync } from "node:fs";
import { device, gpioOut, TroupeError } from "troupe";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { served } from "../console/support.ts";
import { sysfs } from "../support/devices.ts";
import { cli } from "../support/processes.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { alone, board, collector, manifestFile } from "./support.ts";

/** A bus that is a folder, in which each chip is a file that holds its reading. */
function thermometers(more = {}) {
  const bus = sysfs({ 72: 21.5, 73: 4 });
  const calls = [];
  const open = [];
  const thermometer = device({
    kind: "thermometer",
    settings: z.strictObject({ device: z.string(), address: z.int().default(72) }),
    open({ device, address }, events) {
      const read = () => Number(readFileSync(`${device}/${address}`, "utf8"));
      read();
      calls.push(`open ${address}`);
      open.push(events);
      return { request: () => ({ celsius: read() }), close: () => calls.push(`close ${address}`) };
    },
    simulate(settings, { emit }) {
      let celsius = settings?.address ?? 20;
      return { request: () => ({ celsius }), set: (value) => emit({ celsius: (celsius = Number(value)) }) };
    },
    ...more,
  });
  const entry = (address) => ({ kind: "thermometer", device: bus.path, address });
  const devices = { custom: { tank: entry(undefined), well: entry(73) } };
  return { bus, calls, open, thermometer, devices, entry, tank: thermometer({ id: "read", device: "tank" }) };
}

describe("a driver made with device()", () => {
  test.each(BACKENDS)("opens each entry once, is listed, and closes with its node, on %s", async (backend) => {
    const { thermometer, tank, devices, calls } = thermometers();
    const { troupe, store, send } = await board({ devices: manifestFile(devices) }, newStore(backend));
    const actors = [tank, thermometer({ id: "again", device: "tank" }), thermometer({ id: "deep", device: "well" })];
    for (const actor of actors) await troupe.host(alone(actor));
    expect(await Promise.all(actors.map((actor) => send(actor)))).toEqual(
      [21.5, 21.5, 4].map((celsius) => ({ celsius })),
    );
    await expect
      .poll(async () => (await cli(["devices", ...store.flags])).stdout)
      .toMatch(/tank +thermometer +"{ celsius: 21.5 }" +read, again +open/);
    await troupe.close();
    expect(calls.sort()).toEqual(["close 72", "close 73", "open 72", "open 73"]);
  });

  test("is in the HTTP API's list, from which the console takes its own", async () => {
    const { tank, devices } = thermometers();
    const { call } = await served([alone(tank)], { devices });
    await expect
      .poll(async () => (await call("/api/devices")).body.nodes[0])
      .toMatchObject({
        devices: ["tank", "well"].map((name) => ({ group: "custom", name })),
        lines: [{ name: "tank", kind: "thermometer", owners: ["read"] }],
      });
  });

  test("runs on the node that has the device", async () => {
    const { tank, devices } = thermometers();
    const store = newStore("nats");
    const [cloud, shed] = [await board({ name: "cloud" }, store), await board({ name: "shed", devices }, store)];
    await shed.troupe.host(alone(tank));
    expect(await cloud.send(tank)).toEqual({ celsius: 21.5 });
  });

  test("is closed and reopened when a request fails, or when it says that it is lost", async () => {
    const { tank, devices, bus, calls, open } = thermometers();
    const { send, line } = await board({ devices });
    await send(tank);
    bus.remove("72");
    await expect(send(tank)).rejects.toMatchObject({ code: "DEVICE_UNAVAILABLE" });
    await expect.poll(() => line("tank")).toMatchObject({ error: expect.stringContaining("ENOENT") });
    bus.write("72", 30);
    expect(await send(tank)).toEqual({ celsius: 30 });
    open.at(-1).lost(new Error("Unplugged"));
    await expect.poll(() => calls).toEqual(["open 72", "close 72", "open 72", "close 72", "open 72"]);
  });

  test("stays open when it refuses a message, as does its schema", async () => {
    let opened = 0;
    const request = (level) => (level > 9 ? Promise.reject(new TroupeError("INVALID_INPUT", "Too high.")) : level);
    const { tank, devices } = thermometers({ input: z.number(), open: () => (opened++, { request }) });
    const { send } = await board({ devices });
    await expect(send(tank, 10)).rejects.toThrow("Too high");
    await expect(send(tank, "ten")).rejects.toMatchObject({ code: "INVALID_INPUT" });
    expect([await send(tank, 3), opened]).toEqual([3, 1]);
  });

  test("that hangs in a request is replaced once the request is called off", { tags: "slow" }, async () => {
    let [opened, asked] = [0, 0];
    const request = () => (++asked === 1 ? new Promise(() => undefined) : opened);
    const { tank, devices } = thermometers({ open: () => (opened++, { request }) });
    const { troupe, send } = await board({ devices });
    const run = await troupe.start(alone(tank), undefined);
    await expect.poll(() => asked).toBe(1);
    await run.cancel();
    expect(await send(tank)).toBe(2);
  });

  test("fires triggers with what it emits, until it is closed", async () => {
    const { thermometer, devices, open } = thermometers();
    const { troupe } = await board({ devices });
    const { events, workflow } = collector(thermometer.events({ device: "tank" }));
    await troupe.host(workflow);
    open[0].emit("first");
    open[0].lost("Unplugged");
    await expect.poll(() => open.length).toBe(2);
    open[0].emit("stale");
    open[1].emit("second");
    await expect.poll(() => events).toEqual(["first", "second"]);
  });

  test.each([
    ["with a manifest", true, 72],
    ["with none", false, 20],
  ])("is simulated and set, %s", async (_, hasManifest, first) => {
    const { thermometer, tank, devices, calls } = thermometers();
    const { troupe, store, send } = await board({ simulate: true, devices: hasManifest ? devices : undefined });
    const { events, workflow } = collector(thermometer.events({ device: "tank" }));
    await troupe.host(workflow);
    expect(await send(tank)).toEqual({ celsius: first });
    expect(await cli(["devices", "set", "tank", "31.5", ...store.flags])).toMatchObject({ code: 0 });
    expect(await send(tank)).toEqual({ celsius: 31.5 });
    await expect.poll(() => events).toEqual([{ celsius: 31.5 }]);
    expect(calls).toEqual([]);
  });

  test("is given to one node of a machine at a time", async () => {
    const { tank, devices } = thermometers();
    await (await board({ devices })).send(tank);
    await expect((await board({ devices })).send(tank)).rejects.toMatchObject({ code: "DEVICE_BUSY" });
  });

  test.each([
    ["is missing", { address: 99 }, 'Cannot open "tank": ENOENT'],
    ["has a wrong setting", { address: "0x48" }, "The manifest's custom.tank does not fit its schema: address"],
    ["has a misspelt setting", { adress: 73 }, "adress"],
    ["is of another kind", { kind: "barometer" }, 'needs "tank" to be of the kind "thermometer", not "barometer"'],
  ])("keeps its workflow from being hosted if the device %s", async (_, fields, message) => {
    const { tank, entry } = thermometers();
    const { troupe } = await board({ devices: { custom: { tank: { ...entry(72), ...fields } } } });
    await expect(troupe.host(alone(tank))).rejects.toThrow(message);
  });

  test("has an entry that the manifest's checks and troupe doctor know", async () => {
    const { devices } = thermometers();
    const doctor = async (manifest) =>
      (await cli(["doctor", "--devices", manifestFile(manifest), ...newStore("embedded").flags])).stdout;
    expect(await doctor(devices)).toContain("custom.tank has a driver of your own, and was not opened.");
    expect(await doctor({ custom: { tank: { address: 72 } } })).toContain("custom.tank.kind must be text");
    const { troupe } = await board({ devices });
    await expect(troupe.host(alone(gpioOut({ id: "pump", device: "tank", line: 1 })))).rejects.toThrow(
      "it is one of the custom devices",
    );
  });

  test.each([
    [{ kind: "adc" }, 'the kind "adc" is one of Troupe\'s own'],
    [{ simulate: undefined }, "it needs simulate"],
    [{ opne: () => undefined }, 'has no option "opne"'],
  ])("refuses the definition %o", (more, message) => {
    expect(() => thermometers(more)).toThrow(message);
  });
});
