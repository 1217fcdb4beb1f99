import { once } from "node:events";
import { createServer } from "node:http";
import { delimiter } from "node:path";
import { adc, camera, dac, gpioEdges, gpioIn, gpioOut, pwm, serialLines, serialRead, serialWrite } from "troupe";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { gpiodTools, pwmChip, serialPort, sysfs, sysfsGpio } from "../support/devices.ts";
import { cli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { board, collector, FIXTURE, manifestFile } from "./support.ts";

describe("IIO", () => {
  test("an ADC gives millivolts, by the channel's own scale and offset or else the device's", async () => {
    const iio = sysfs({ in_voltage0_raw: 1000, in_voltage0_scale: 0.5, in_voltage0_offset: -100, in_voltage1_raw: 7 });
    const { send } = await board({ devices: { adcs: { adc: { device: iio.path } } } });
    const [first, second] = [0, 1].map((channel) => adc({ id: `probe${channel}`, device: "adc", channel }));
    expect([await send(first), await send(second)]).toEqual([450, 7]);
    iio.write("in_voltage_scale", 3);
    expect([await send(first), await send(second)]).toEqual([450, 21]);
  });

  test("a lost ADC fails its reads, is reported, and is reopened", async () => {
    const iio = sysfs({ in_voltage0_raw: 5 });
    const { send, line } = await board({ devices: { adcs: { adc: { device: iio.path } } } });
    const probe = adc({ id: "probe", device: "adc", channel: 0 });
    await send(probe);
    iio.write("in_voltage0_raw", "");
    await expect(send(probe)).rejects.toMatchObject({
      code: "DEVICE_UNAVAILABLE",
      message: expect.stringMatching(/holds no number/),
    });
    iio.remove("in_voltage0_raw");
    await expect(send(probe)).rejects.toThrow("ENOENT");
    await expect
      .poll(() => line("adc:0"))
      .toMatchObject({ error: expect.any(String), counts: { lost: expect.any(Number) } });
    iio.write("in_voltage0_raw", 6);
    expect(await send(probe)).toBe(6);
  });

  test("a DAC starts and stops at its safe value", async () => {
    const iio = sysfs({ out_voltage1_raw: 999, out_voltage1_scale: 0.8, out_voltage1_offset: 10 });
    const { send, troupe } = await board({ devices: { dacs: { dac: { device: iio.path } } } });
    expect(await send(dac({ id: "level", device: "dac", channel: 1, safe: 400 }), 1001)).toBe(1001);
    expect(iio.read("out_voltage1_raw")).toBe("1241");
    await troupe.close();
    expect(iio.read("out_voltage1_raw")).toBe("490");
  });

  test("a DAC with a scale of 0, or without the channel, is refused", async () => {
    const iio = sysfs({ out_voltage0_raw: 0, out_voltage_scale: 0 });
    const { send } = await board({ devices: { dacs: { dac: { device: iio.path } } } });
    await expect(send(dac({ id: "a", device: "dac", channel: 0 }), 1)).rejects.toThrow(/scale .* is 0/);
    await expect(send(dac({ id: "b", device: "dac", channel: 3 }), 1)).rejects.toThrow(/out_voltage3_raw/);
  });
});

test("a PWM channel is exported, refuses a duty outside 0 to 1, and is given back on stop", async () => {
  const chip = pwmChip(1);
  const { send, troupe } = await board({ devices: { pwms: { pwm: { chip: chip.path } } } });
  const fan = pwm({ id: "fan", device: "pwm", channel: 1, frequency: 30_000 });
  const files = (...names) => names.map(chip.read);
  await send(fan, 0.25);
  expect(files("export", "pwm1/period", "pwm1/duty_cycle", "pwm1/enable")).toEqual(["1", "33333", "8333", "1"]);
  for (const duty of [50, -0.1]) await expect(send(fan, duty)).rejects.toThrow(`a duty from 0 to 1, not ${duty}`);
  expect(chip.read("pwm1/duty_cycle")).toBe("8333");
  expect(() => pwm({ id: "fan", device: "pwm", channel: 1, frequency: 50, safe: 20 })).toThrow("safe must be a duty");
  await send(fan, 1);
  expect(chip.read("pwm1/duty_cycle")).toBe("33333");
  await troupe.close();
  expect(files("pwm1/duty_cycle", "pwm1/enable", "unexport")).toEqual(["0", "0", "1"]);
});

test("a PWM channel whose safe duty is above 0 goes on after the stop", async () => {
  const chip = pwmChip();
  const { send, troupe } = await board({ devices: { pwms: { pwm: { chip: chip.path } } } });
  await send(pwm({ id: "fan", device: "pwm", channel: 0, frequency: 1000, safe: 1 }), 0.5);
  await troupe.close();
  expect(["pwm0/duty_cycle", "pwm0/enable", "unexport"].map(chip.read)).toEqual(["1000000", "1", ""]);
});

describe("onoff, with its root redirected", () => {
  const devices = () => manifestFile({ gpios: { header: { chip: "/dev/gpiochip0" } } });
  const run = (input, env) =>
    cli(["run", FIXTURE, "--devices", devices(), "--input", JSON.stringify(input), ...newStore("embedded").flags], {
      env,
    });

  test("reads a line at the chip's base, and leaves an output exported and safe", async () => {
    const gpio = sysfsGpio([4, 17]);
    gpio.setLevel(4, 1);
    expect(await run("read", { ...gpio.env, VALVE: '{"safe":true}' })).toMatchObject({ code: 0, stdout: "true\n" });
    expect(["gpio516/direction", "gpio529/direction", "unexport"].map(gpio.read)).toEqual(["in", "high", "516"]);
    expect(gpio.level(17)).toBe("1");
  });

  test("an output goes safe when the process exits without closing", async () => {
    const gpio = sysfsGpio([4, 17]);
    expect(await run("crash", gpio.env)).toMatchObject({ code: 70 });
    expect(gpio.level(17)).toBe("0");
  });

  test("a line past the chip's last is refused, since it would be another chip's", async () => {
    const gpio = sysfsGpio([4, 60]);
    const { code, stderr } = await run(true, { ...gpio.env, VALVE: '{"line":60}' });
    expect([code, stderr]).toEqual([2, expect.stringContaining("has only the lines 0 to 53")]);
  });
});

describe.each([1, 2])("stand-ins for libgpiod's tools, version %i", (version) => {
  async function setUp() {
    const tools = gpiodTools(version);
    return { tools, ...(await board({ devices: { gpios: { header: { chip: tools.chip } } } })) };
  }

  test("an input is read with its bias", async () => {
    const { tools, send } = await setUp();
    tools.setLevel(4, true);
    expect(await send(gpioIn({ id: "up", device: "header", line: 4, bias: "pullup" }))).toBe(true);
    expect(await send(gpioIn({ id: "bare", device: "header", line: 5, bias: "none" }))).toBe(false);
    expect(tools.calls().join("\n")).toMatch(/--bias=pull-up .* 4\n.*--bias=disabled? .* 5$/s);
  });

  test("an output is held, is driven again if its holder dies, and is let go at its safe value", async () => {
    const { tools, send, troupe } = await setUp();
    await send(gpioOut({ id: "valve", device: "header", line: 17 }), true);
    await expect.poll(() => [tools.level(17), tools.isHeld(17)]).toEqual(["1", true]);
    tools.setLevel(17, false);
    process.kill(tools.holder(17));
    await expect.poll(() => tools.level(17)).toBe("1");
    await troupe.close();
    expect([tools.level(17), tools.isHeld(17)]).toEqual(["0", false]);
  });

  test("on a slow board, a command has reached its pin when it is confirmed, and a hosted trigger listens", async () => {
    const { tools, send, troupe } = await setUp();
    tools.slowDown();
    await send(gpioOut({ id: "valve", device: "header", line: 17 }), true);
    expect(tools.level(17)).toBe("1");
    await troupe.host(collector(gpioEdges({ device: "header", line: 4 })).workflow);
    expect(tools.isHeld(4)).toBe(true);
  });

  test("a change of an output shows no other value in between", async () => {
    const { tools, send, troupe } = await setUp();
    const valve = gpioOut({ id: "valve", device: "header", line: 17, safe: true });
    for (const value of [false, false, true, false]) await send(valve, value);
    await expect.poll(() => tools.level(17)).toBe("0");
    await troupe.close();
    const oneShots = tools.calls().filter((call) => /--mode=exit|--toggle/.test(call));
    expect(oneShots.map((call) => call.split(" ").at(-1))).toEqual(["17=1", "17=1"]);
  });

  test("an output that another program holds is refused", async () => {
    const { tools, send } = await setUp();
    await send(gpioOut({ id: "valve", device: "header", line: 17 }), true);
    await expect.poll(() => tools.isHeld(17)).toBe(true);
    const rival = await board({ devices: { gpios: { header: { chip: tools.chip } } } });
    await expect(rival.send(gpioOut({ id: "rival", device: "header", line: 17 }), false)).rejects.toThrow("busy");
  });

  test("edges start runs, and the line can still be read", async () => {
    const { tools, send, troupe } = await setUp();
    const { events, workflow } = collector(gpioEdges({ device: "header", line: 4, edge: "falling" }));
    await troupe.host(workflow);
    await tools.raise(4, true, false, true, false, true);
    await expect.poll(() => events).toEqual(Array(2).fill({ edge: "falling", value: false, at: expect.any(Number) }));
    expect(await send(gpioIn({ id: "button", device: "header", line: 4 }))).toBe(true);
  });
});

describe("pin edges", () => {
  async function setUp(options = {}, overflow = "queue") {
    const tools = gpiodTools();
    const node = await board({ data: ":memory:", devices: { gpios: { header: { chip: tools.chip } } } });
    const { events, workflow } = collector(gpioEdges({ device: "header", line: 4, ...options }), {}, overflow);
    await node.troupe.host(workflow);
    return { tools, events, ...node };
  }

  test("a bouncing contact gives one edge", async () => {
    const { tools, events } = await setUp({ debounceMs: 30 });
    await tools.raise(4, true, false, true, false, true);
    await expect.poll(() => events.length).toBe(1);
    await tools.raise(4, false, true, false);
    await expect.poll(() => events.map(({ edge }) => edge)).toEqual(["rising", "falling"]);
  });

  test("a change while gpiomon was gone is told once it is back", async () => {
    const { tools, events } = await setUp();
    await tools.raise(4, true);
    await expect.poll(() => events.length).toBe(1);
    tools.setLevel(4, false);
    process.kill(tools.holder(4));
    await expect.poll(() => events.length).toBe(2);
    await tools.raise(4, true);
    await expect.poll(() => events.map(({ value }) => value)).toEqual([true, false, true]);
  });

  test("of a flood, each edge is either stored or counted, and the last one arrives", { tags: "slow" }, async () => {
    const { tools, events, line, logged } = await setUp({}, null);
    const total = 50_001;
    await tools.raise(
      4,
      Array.from({ length: total }, (_, index) => index === total - 1),
    );
    await expect
      .poll(async () => events.length + (await line("header:4")).counts.dropped, { interval: 200 })
      .toBe(total);
    expect(events.length).toBeLessThan(1000);
    expect(events.filter(({ value }) => value)).toHaveLength(1);
    expect(logged.filter((message) => /being dropped/.test(message))).toHaveLength(1);
  });
});

describe("a serial port", () => {
  async function setUp() {
    const port = await serialPort();
    const node = await board({ devices: { serials: { modem: { device: port.path, baud: 0 } } } });
    const { events, workflow } = collector(serialLines({ device: "modem" }));
    await node.troupe.host(workflow);
    return { port, events, ...node };
  }

  test("gives lines however they are split, and the reply to a prompt only to its reader", async () => {
    const { port, events, send } = await setUp();
    const bytes = Buffer.from("one\r\n\n21 °C\nstale");
    for (const piece of [bytes.subarray(0, 10), bytes.subarray(10)]) await port.send(piece);
    await expect.poll(() => events).toEqual(["one", "", "21 °C"]);
    await send(serialWrite({ id: "say", device: "modem", terminator: "\r\n" }), "hello");
    const reply = send(serialRead({ id: "ask", device: "modem", prompt: (name) => `${name}?` }), "AT");
    await expect.poll(port.received).toBe("hello\r\nAT?");
    await port.send("OK\r\nafter\n");
    expect(await reply).toBe("OK");
    await expect.poll(() => events.slice(3)).toEqual(["after"]);
  });

  test("a read that has timed out takes no later line", async () => {
    const { port, events, send } = await setUp();
    await expect(send(serialRead({ id: "ask", device: "modem", timeoutMs: 50 }))).rejects.toMatchObject({
      code: "TIMEOUT",
    });
    await port.send("late\n");
    await expect.poll(() => events).toEqual(["late"]);
  });

  test("a line that never ends is discarded and counted", async () => {
    const { port, events, line } = await setUp();
    await port.send(`${"x".repeat(3_000_000)}\nnext\n`);
    await expect.poll(() => events).toEqual(["next"]);
    await expect.poll(() => line("modem")).toMatchObject({ counts: { overlong: 1 } });
  });

  test("is reopened when it is plugged in again", async () => {
    const { port, events, send, logged } = await setUp();
    await port.unplug();
    await expect.poll(() => logged.join()).toMatch(/"modem" is lost/);
    await expect(send(serialWrite({ id: "say", device: "modem" }), "x")).rejects.toMatchObject({
      code: "DEVICE_UNAVAILABLE",
    });
    await port.plug();
    await expect.poll(() => logged.join()).toMatch(/"modem" is open again/);
    await port.send("back\n");
    await expect.poll(() => events).toEqual(["back"]);
  });
});

describe("a camera", () => {
  const text = (frame) => Buffer.from(frame).toString();
  const shot = (device, size = {}) => camera({ id: device, device, ...size });

  test("is fetched over HTTP, with its password kept out of errors", async () => {
    const server = createServer(({ url, headers }, response) => {
      response.statusCode = url === "/broken" ? 500 : 200;
      response.end(`${url} ${atob(headers.authorization?.slice(6) ?? "")}`);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const host = `127.0.0.1:${server.address().port}`;
    const cameras = {
      door: { type: "http", url: `http://${host}/still.jpg`, username: "ann", password: "p@ss%" },
      yard: { type: "service", url: `http://${host}` },
      broken: { type: "http", url: `http://ann:hunter2@${host}/broken` },
    };
    const { send } = await board({ devices: { cameras } });
    expect(text(await send(shot("door")))).toBe("/still.jpg ann:p@ss%");
    expect(text(await send(shot("yard", { width: 4, height: 3 })))).toBe("/capture?name=yard&width=4&height=3 ");
    await expect(send(shot("broken"))).rejects.toThrow(
      `"broken" is out of reach: ${host} answered with the status 500.`,
    );
  });

  test("is read through stand-ins for ffmpeg and libcamera-still, from a file, or made up", async () => {
    const folder = sysfs({ video0: "frame" });
    const failing = '#!/bin/sh\ncase "$*" in *concat*) echo "$*" $(cat) >&2; exit 1;; esac; printf %s "$*"';
    for (const name of ["ffmpeg", "libcamera-still"]) folder.write(name, failing, { mode: 0o755 });
    vi.stubEnv("PATH", `${folder.path}${delimiter}${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    const device = `${folder.path}/video0`;
    const cameras = {
      usb: { type: "v4l2", device },
      ribbon: { type: "libcamera" },
      stream: { type: "rtsp", url: "rtsp://127.0.0.1/live", username: "ann", password: "hunter2" },
      test: { type: "debug" },
    };
    const { send } = await board({ devices: { cameras } });
    const size = { width: 64, height: 48 };
    expect(text(await send(shot("usb", size)))).toContain(`-f v4l2 -i ${device} -frames:v 1 -vf scale=64:48`);
    expect(text(await send(shot("ribbon", size)))).toContain("--width 64 --height 48 --output -");
    await expect(send(shot("stream"))).rejects.toThrow(/^(?!.*hunter2).* -i pipe:0 .* file 'rtsp:\/\/127.0.0.1\/live'/);
    const png = Buffer.from(await send(shot("test", size)));
    expect([png.toString("latin1", 1, 4), png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual(["PNG", 64, 48]);
    const files = await board({ devices: { cameras: { file: { type: "raw", device: `${folder.path}/ffmpeg` } } } });
    expect(text(await files.send(shot("file")))).toBe(`${failing}\n`);
  });
});
