import { describe, expect, test } from "vitest";
import { gpiodTools, pwmChip, serialPort, sysfs, sysfsGpio } from "../../support/devices.ts";
import { cli, startCli } from "../../support/processes.ts";
import { temporaryFolder } from "../../support/stores.ts";
import {
  chain,
  edge,
  EMIT,
  engineWith,
  expr,
  file,
  into,
  LOG,
  node,
  note,
  outputOf,
  ref,
  saved,
  serverOf,
  START,
  startup,
  text,
  valueIn,
  variable,
} from "./support.ts";

const read = (id, pinReference, signalType, output = EMIT) => node(id, "ReadPin", { pinReference, signalType, output });
const write = (id, pinReference, signalType, value) => node(id, "WritePin", { pinReference, signalType, value });
const channels = (types) =>
  Object.entries(types).map(([id, type]) => ({ id, label: id, ...(type.type ? type : { type }) }));

test("ReadPin and WritePin go through IIO and PWM, whose outputs stay until the stop", async () => {
  const iio = sysfs({
    in_voltage2_raw: 1000,
    in_voltage2_offset: 10,
    in_voltage_scale: 0.5,
    out_voltage0_raw: 0,
    out_voltage0_scale: 2,
  });
  const pwm = pwmChip(1);
  const devices = {
    adcs: { adc: { device: iio.path } },
    dacs: { dac: { device: iio.path } },
    pwms: { fan: { chip: pwm.path } },
  };
  const workflow = startup(
    [
      read("probe", "soil", "analog", into("mv")),
      write("echo", "meter", "analog", expr("float", "${}", "mv")),
      write("spin", "fan", "analog", expr("float", "0.25")),
    ],
    {
      channels: channels({ soil: "ADC", meter: "DAC", fan: { type: "PWM", frequency: 1000 } }),
      declaredVariables: [variable("mv", "float")],
    },
  );
  const engine = await engineWith({ devices });
  const run = await engine.deploy(workflow, {
    soil: { ref: "adc", index: 2 },
    meter: { ref: "dac", index: 0 },
    fan: { ref: "fan", index: 1, safe: 0.1 },
  });
  expect(await run.output()).toEqual({ mv: 505 });
  expect([iio.read("out_voltage0_raw"), pwm.read("pwm1/period"), pwm.read("pwm1/duty_cycle")]).toEqual([
    "252",
    "1000000",
    "250000",
  ]);
  await engine.stop();
  expect([iio.read("out_voltage0_raw"), pwm.read("pwm1/duty_cycle")]).toEqual(["0", "100000"]);
});

test(
  "troupe run drives GPIO through onoff, and a SIGKILL loses neither the variables, the threshold's side nor the output",
  { tags: "slow" },
  async () => {
    const [gpio, iio] = [sysfsGpio([4, 6]), sysfs({ in_voltage2_raw: 1850 })];
    const workflow = file(
      [
        START,
        note("began", "start"),
        node("poll", "Ticker", { intervalValue: 20, intervalUnit: "milliseconds" }),
        read("probe", "soil", "analog"),
        read("key", "enable", "digital"),
        node("dry", "OnThreshold", { variable: ref("probe.output"), threshold: 1800, deadband: 100, output: EMIT }),
        write("water", "valve", "digital", expr("bool", "${} > 1800 && ${}", "dry.output", "key.output")),
        note("crossed", "${}", "dry.output"),
        node("tell", "SerialWrite", { portReference: "out", value: text("so far ${}", "log") }),
      ],
      [...chain("start", "began"), ...chain("poll", "key", "probe"), ...chain("dry", "water", "crossed", "tell")],
      {
        channels: channels({
          soil: "ADC",
          enable: "GPIOIN",
          valve: "GPIOOUT",
          out: { type: "LOG", level: "info", tag: "bed" },
        }),
        declaredVariables: [LOG],
      },
    );
    const files = saved({
      workflow,
      devices: { gpios: { header: { chip: "gpiochip0" } }, adcs: { adc: { device: iio.path } } },
      mapping: {
        soil: { ref: "adc", index: 2 },
        enable: { ref: "header", index: 4 },
        valve: { ref: "header", index: 6 },
      },
    });
    const [store, env] = [["--data", temporaryFolder()], { ...gpio.env, TROUPE_LOG: "info" }];
    gpio.setLevel(4, 1);
    const first = startCli(
      ["run", files.workflow, "--devices", files.devices, "--mapping", files.mapping, "--id", "bed", ...store],
      { env },
    );
    iio.write("in_voltage2_raw", 1950, { flag: "r+" });
    await first.printed('"source":"workflow","tag":"bed","msg":"so far start;1950;"');
    expect(gpio.level(6)).toBe("1");
    await first.kill();

    gpio.setLevel(6, 0);
    gpio.write("gpio518/direction", "in");
    const second = startCli(["resume", "bed", ...store], { env });
    await expect.poll(() => gpio.level(6) === "1" || gpio.read("gpio518/direction") === "high").toBe(true);
    iio.write("in_voltage2_raw", 1700, { flag: "r+" });
    await second.printed("so far start;1950;1700;");
    expect(gpio.level(6)).toBe("0");
    expect((await second.kill("SIGTERM")).code).toBe(143);
  },
);

test("troupe run takes its devices from a boot file, and refuses a workflow whose devices it lacks", async () => {
  const iio = sysfs({ in_voltage0_raw: 42 });
  const workflow = startup([read("probe", "soil", "analog", into("mv"))], {
    channels: channels({ soil: "ADC" }),
    declaredVariables: [variable("mv", "float")],
  });
  const mapping = { soil: { ref: "adc", index: 0 } };
  const files = saved({
    workflow,
    mapping,
    boot: { workflow, mapping, resources: { adcs: { adc: { device: iio.path } } } },
  });
  const [booted, bare] = await Promise.all([
    cli(["run", files.boot, "--json", "--data", temporaryFolder()]),
    cli(["run", files.workflow, "--mapping", files.mapping, "--data", temporaryFolder()]),
  ]);
  expect([booted.code, JSON.parse(booted.stdout).output]).toEqual([0, { mv: 42 }]);
  expect([bare.code, bare.stderr]).toEqual([2, expect.stringMatching(/needs the device "adc".*--devices/)]);
});

describe("OnPinEdge, through the libgpiod driver with stand-in programs", () => {
  async function counting(edgeKind) {
    const [tools, seen] = [gpiodTools(), { count: 0 }];
    const nodes = { Count: () => ({ execute: () => void seen.count++ }) };
    const engine = await engineWith({
      data: ":memory:",
      nodes,
      devices: { gpios: { header: { chip: tools.chip, driver: "libgpiod" } } },
    });
    const workflow = file(
      [node("press", "OnPinEdge", { pinReference: "button", edge: edgeKind }), node("add", "Count")],
      chain("press", "add"),
      {
        channels: channels({ button: { type: "GPIOIN", bias: "pullup", debounceMs: 0 } }),
      },
    );
    await engine.deploy(workflow, { button: { ref: "header", index: 3 } });
    return { tools, engine, seen };
  }

  test("fires on the edges that it asks for", async () => {
    const { tools, seen } = await counting("falling");
    await tools.raise(3, 1, 0, 1, 0, 1);
    await expect.poll(() => seen.count).toBe(2);
    expect(tools.calls().join()).toMatch(/gpiomon.*pull-up/);
  });

  test("counts what a flood loses", async () => {
    const { tools, engine, seen } = await counting("both");
    await tools.raise(
      3,
      Array.from({ length: 1000 }, (_, index) => (index + 1) % 2),
    );
    const accounted = async () => {
      const [{ lines }] = await engine.troupe.devices();
      return seen.count + ((await engine.status()).dropped?.press ?? 0) + (lines[0].counts.dropped ?? 0);
    };
    await expect.poll(accounted, { interval: 500 }).toBe(1000);
    expect(seen.count).toBeLessThan(1000);
  });
});

test("the serial nodes talk over a terminal, and outlast a line that never ends", async () => {
  const port = await serialPort();
  const workflow = file(
    [
      START,
      node("ask", "SerialRead", { portReference: "uart", prompt: "NAME?", output: EMIT }),
      node("greet", "SerialWrite", { portReference: "uart", value: text("hello ${}.", "ask.output") }),
      node("line", "OnSerialReceive", { portReference: "uart", output: EMIT }),
      note("keep", "${}", "line.output"),
    ],
    [...chain("start", "ask", "greet"), edge("line", "keep")],
    { channels: channels({ uart: "UART" }), declaredVariables: [LOG] },
  );
  const engine = await engineWith({ devices: { serials: { usb: { device: port.path, baud: 9600 } } } });
  const run = await engine.deploy(workflow, { uart: { ref: "usb" } });
  await expect.poll(port.received).toBe("NAME?");
  await port.send("Ada\r\n");
  await expect.poll(port.received).toBe("NAME?hello Ada.");
  await port.send(`one\n\n${"x".repeat(300_000)}\ntwo\r\n`);
  await expect.poll(() => valueIn(run, "log")).toBe("one;;two;");
  await expect.poll(async () => (await engine.troupe.devices())[0].lines[0].counts.overlong).toBe(1);
});

test("a SerialRead that gets no answer holds up neither a drain nor a stop", async () => {
  const port = await serialPort();
  const options = { data: temporaryFolder(), devices: { serials: { usb: { device: port.path } } } };
  const workflow = startup([node("ask", "SerialRead", { portReference: "uart", prompt: "?" })], {
    channels: channels({ uart: "UART" }),
  });
  const first = await engineWith(options);
  await first.deploy(workflow, { uart: { ref: "usb" } });
  await expect.poll(port.received).toBe("?");
  await first.troupe.close({ graceMs: 3_600_000 });

  const second = await engineWith(options);
  const { run } = second;
  await expect.poll(port.received).toBe("??");
  await second.stop();
  expect((await run.status()).status).toBe("cancelled");
});

test("CameraCapture hands its frame to MLInference, which also takes tensors", async () => {
  const frame = Buffer.alloc(5000, 0xd8);
  const server = await serverOf(({ route }) =>
    route.startsWith("GET /capture") ? frame : { task: route.split("/").at(-1) },
  );
  const infer = (id, input) => node(id, "MLInference", { model: "pests", input: ref(input), output: into(id) });
  const tensors = { x: { datatype: "FP32", shape: [1], data: [2] } };
  const workflow = startup(
    [
      node("snap", "CameraCapture", { cameraReference: "eye", width: 64, height: 48, output: EMIT }),
      infer("seen", "snap.output"),
      infer("sum", "tensors"),
    ],
    {
      channels: channels({ eye: "CAMERA" }),
      models: [{ type: "MLModel", id: "pests" }],
      declaredVariables: [
        variable("tensors", "string", JSON.stringify(tensors)),
        variable("seen", "string"),
        variable("sum", "string"),
      ],
    },
  );
  const resources = {
    cameras: { door: { type: "service", url: server.url } },
    mlProviders: { onnx: { url: server.url } },
  };
  const mapping = { eye: { ref: "door" }, pests: { ref: "onnx", model: "yolo" } };
  expect(await outputOf({ workflow, mapping, resources })).toMatchObject({
    seen: '{"task":"binary"}',
    sum: '{"task":"tensors"}',
  });
  expect(server.requests).toMatchObject([
    { route: "GET /capture?name=door&width=64&height=48" },
    { route: "POST /models/yolo/infer/binary", bytes: frame },
    { route: "POST /models/yolo/infer/tensors", body: tensors },
  ]);
});
