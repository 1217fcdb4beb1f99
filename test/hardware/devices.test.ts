import { adc, loadDevices, open, serialLines } from "troupe";
import { describe, expect, test } from "vitest";
import { json } from "../cli/support.ts";
import { cli, startCli } from "../support/processes.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { alone, board, collector, FIXTURE, manifestFile } from "./support.ts";

describe("a manifest", () => {
  test("has all its problems reported, with their places", async () => {
    const file = manifestFile(
      "gpios:\n  header: {}\nserials:\n  modem: { device: /dev/x, baud: fast }\nadcs: [1]\n",
      "d.yaml",
    );
    const { code, stderr } = await cli(["check", FIXTURE, "--devices", file]);
    expect(code).toBe(2);
    expect(stderr).toMatch(
      /d.yaml:2:\d+: gpios.header.chip must be.*\n.*d.yaml:4:\d+: serials.modem.baud.*\n.*d.yaml:5:\d+: adcs/,
    );
  });

  test("may have a byte order mark, and is warned of a key that does nothing", async () => {
    const manifest = { serials: { modem: { device: "/dev/x", baudRate: 9600 } } };
    const warnings = [];
    const file = manifestFile(`\uFEFF${JSON.stringify(manifest)}\r\n`);
    expect(await loadDevices(file, ({ message }) => warnings.push(message))).toEqual(manifest);
    expect(warnings).toEqual(['"baudRate" is none of device, baud, dataBits, parity, stopBits, encoding.']);
    await expect(loadDevices(manifestFile({ valve: { ref: "header" } }))).rejects.toThrow(/"valve" is none of gpios/);
  });

  test("whose devices are missing stops the node, which does not fall back to simulation", async () => {
    const devices = manifestFile({ adcs: { soil: { device: "/no/iio" } }, serials: { modem: { device: "/no/tty" } } });
    await expect(open({ data: ":memory:", devices })).rejects.toMatchObject({
      code: "DEVICE_UNAVAILABLE",
      message: expect.stringMatching(/adcs.soil: \/no\/iio does not exist.\nserials.modem: .*\n.*--simulate/),
    });
  });

  test("is needed by an embedded run that uses a device", async () => {
    const { send, troupe } = await board({});
    await expect(send(adc({ id: "soil", device: "adc", channel: 0 }))).rejects.toMatchObject({
      code: "UNKNOWN_DEVICE",
    });
    expect(await troupe.runs()).toEqual([]);
  });
});

test.each(BACKENDS)("simulated devices are watched and set from the command line (%s)", async (backend) => {
  const { flags } = newStore(backend);
  const devices = manifestFile({ gpios: { header: { chip: "gpiochip0" } }, adcs: { adc: { device: "/no/iio" } } });
  const node = startCli(["node", FIXTURE, "--devices", devices, "--simulate", "--name", "pi", ...flags], {
    env: { EDGES: "1" },
  });
  await node.printed(/The devices are simulated.*is ready/s);
  const watcher = startCli(["devices", "watch", "header:17", "--json", ...flags]);
  await watcher.printed('"now"');

  expect(await json(["devices", "set", "header:4", "ON", ...flags])).toEqual({ name: "header:4", value: true });
  await watcher.printed('"command"');
  expect((await cli(["devices", ...flags])).stdout).toMatch(
    /pi +header:17 +gpioOut +true +valve +simulated.*\npi +adc +adcs/s,
  );
  await node.kill("SIGTERM");
  await watcher.printed('"stop"');
  const { code, stdout } = await watcher.kill("SIGINT");
  expect([
    code,
    ...stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).value),
  ]).toEqual([0, false, true, false]);
});

test("a program sets simulated inputs, and is told what cannot be set", async () => {
  const { troupe, send } = await board({ simulate: true, name: "pi" });
  const soil = adc({ id: "soil", device: "adc", channel: 2 });
  const { events, workflow } = collector(serialLines({ device: "modem" }));
  await troupe.host(alone(soil), workflow);
  expect(await troupe.setDevice("adc:2", "-1850.5")).toBe(-1850.5);
  expect(await send(soil)).toBe(-1850.5);
  await troupe.setDevice("modem", "RING");
  await expect.poll(() => events).toEqual(["RING"]);

  await expect(troupe.setDevice("adc:2", "wet")).rejects.toThrow("takes a number of millivolts");
  await expect(troupe.setDevice("adc", 1)).rejects.toThrow("There are: adc:CHANNEL, modem.");
  await expect(troupe.setDevice("adc:2", 1, { node: "other" })).rejects.toMatchObject({ code: "UNKNOWN_DEVICE" });
});

test("two nodes with one device are warned, and a value is set on the one that is named", async () => {
  const store = newStore("nats");
  const soil = alone(adc({ id: "soil", device: "adc", channel: 0 }));
  const [a, b] = [await board({ simulate: true, name: "a" }, store), await board({ simulate: true, name: "b" }, store)];
  await a.troupe.host(soil);
  await b.troupe.host(soil);
  expect(b.logged.join()).toContain('The node "a" also has a device "adc"');
  await expect(a.troupe.setDevice("adc:0", 5)).rejects.toThrow("Several nodes");
  await a.troupe.setDevice("adc:0", 5, { node: "b" });
  expect((await a.troupe.devices()).map(({ lines }) => lines[0].value)).toEqual([0, 5]);
});
