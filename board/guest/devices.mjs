// Checks Troupe's drivers against the kernel's, and reports each check.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { adc, dac, executor, gpioEdges, gpioIn, gpioOut, open, serialRequest, workflow } from "troupe";
import { gpioChip, iioDummy } from "./gear.mjs";
import { readPlan, report, until } from "./support.mjs";
import temperature from "./tmp102.mjs";

const DRIVERS = [
  { title: "onoff", driver: "onoff", path: "/bin" },
  { title: "libgpiod 1", driver: "libgpiod", path: "/opt/gpiod1/bin:/bin", version: / v1\./ },
  { title: "libgpiod 2", driver: "libgpiod", path: "/opt/gpiod2/bin:/bin", version: / v2\./ },
];
/** The manual promises 5 s. The rest is for the guard's own commands, on a slow board. */
const FROZEN_MS = 7000;

const { only } = readPlan();
const run = (program, ...args) => execFileSync(program, args, { encoding: "utf8" });
const alone = (actor) => workflow(actor.id).start(actor).build();

async function check(title, work) {
  if (!title.includes(only ?? "")) return;
  try {
    await work();
    report({ title });
  } catch (error) {
    report({ title, problem: error.stack });
  }
}

/** A node in this process. `send` gives an actor one message. */
async function withNode(devices, work) {
  const troupe = await open({ data: mkdtempSync("/tmp/store-"), devices });
  try {
    await work(async (actor, message) => (await troupe.start(alone(actor), message)).output(), troupe);
  } finally {
    await troupe.close();
  }
}

async function listen(troupe, options) {
  const levels = [];
  const note = executor({ id: "note", execute: ({ value }) => void levels.push(value) });
  await troupe.host(workflow("edges").start(note).trigger(gpioEdges(options), { overflow: "queue" }).build());
  return levels;
}

for (const { title, driver, path, version } of DRIVERS) {
  process.env.PATH = path;
  const withChip = (work) => {
    const chip = gpioChip();
    if (version) assert.match(run("gpioset", "--version"), version);
    return withNode({ gpios: { header: { chip: chip.name, driver } } }, (...node) => work(chip, ...node));
  };

  await check(`${title}: reads a line`, () =>
    withChip(async (chip, send) => {
      for (const level of [true, false]) {
        chip.pull(1, level);
        assert.equal(await send(gpioIn({ id: "read", device: "header", line: 1 })), level);
      }
    }),
  );

  await check(`${title}: drives a line against its pull, and ends a hold`, () =>
    withChip(async (chip, send) => {
      const lamp = gpioOut({ id: "lamp", device: "header", line: 2 });
      for (const level of [true, false, true]) {
        chip.pull(2, !level);
        await send(lamp, level);
        assert.equal(chip.level(2), level);
      }
      await send(lamp, { value: true, holdMs: 1000 });
      chip.pull(2, true);
      await until(() => chip.level(2), false);
    }),
  );

  await check(`${title}: fires on each edge, from the moment that it is hosted`, () =>
    withChip(async (chip, send, troupe) => {
      const levels = await listen(troupe, { device: "header", line: 3 });
      const expected = [];
      for (const level of [true, false, true]) {
        chip.pull(3, level);
        expected.push(level);
        await until(() => levels, expected, { withinMs: 30_000 });
      }
      assert.equal(await send(gpioIn({ id: "read", device: "header", line: 3 })), true);
    }),
  );

  if (driver === "onoff") continue;

  await check(`${title}: sets a line's bias`, () =>
    withChip(async (chip, send) => {
      chip.pull(5, true);
      assert.equal(await send(gpioIn({ id: "up", device: "header", line: 4, bias: "pullup" })), true);
      assert.equal(await send(gpioIn({ id: "down", device: "header", line: 5, bias: "pulldown" })), false);
    }),
  );

  await check(`${title}: is refused a line that another program holds`, () =>
    withChip(async (chip, send) => {
      const hold = title.endsWith("1") ? ["--mode=signal", chip.name] : ["-c", chip.name];
      const other = spawn("gpioset", [...hold, "6=1"]);
      await until(() => chip.level(6), true);
      const sending = send(gpioOut({ id: "lamp", device: "header", line: 6 }), true);
      await assert.rejects(sending, { code: "DEVICE_UNAVAILABLE", message: /busy/ }).finally(() => other.kill());
    }),
  );
}

await check("GPIO: with no driver named, finds the right chip of several in sysfs", () => {
  process.env.PATH = "/bin";
  const chips = [gpioChip(), gpioChip(), gpioChip()];
  return withNode({ gpios: { header: { chip: chips[1].name } } }, async (send) => {
    await send(gpioOut({ id: "lamp", device: "header", line: 2 }), true);
    assert.deepEqual(
      chips.map((chip) => chip.level(2)),
      [false, true, false],
    );
  });
});

await check("IIO: reads an ADC by its scale and offset, and sets a DAC", () => {
  const { device, output } = iioDummy();
  return withNode({ adcs: { adc: { device } }, dacs: { dac: { device } } }, async (send) => {
    // The dummy's constants for its count, offset and scale.
    assert.equal(await send(adc({ id: "read", device: "adc", channel: 0 })), (73 + 7) * 0.001333);
    await send(dac({ id: "set", device: "dac", channel: 0 }), 1200);
    assert.equal(output(), 1200);
  });
});

await check("serial: gives a UART its format, and reads a Modbus reply that holds 0x0A", () => {
  const entry = { device: "/dev/ttyS1", baud: 19_200, dataBits: 8, parity: "even", stopBits: 2 };
  const seven = { device: "/dev/ttyS2", dataBits: 7, parity: "odd" };
  const formatOf = ({ device }) =>
    run("stty", "-a", "-F", device).match(/(?<= speed |^speed )\d+|-?parenb|-?parodd|cs\d|-?cstopb/g);
  return withNode({ serials: { meter: entry, seven } }, async (send, troupe) => {
    const ask = serialRequest({ id: "ask", device: "meter", frame: { length: 7 }, replyMs: 5000 });
    const reply = await send(ask, Buffer.from("0103000a0001a408", "hex"));
    assert.equal(Buffer.from(reply).toString("hex"), "0103020a0a3ee3");
    assert.deepEqual(formatOf(entry), ["19200", "parenb", "-parodd", "cs8", "cstopb"]);
    await troupe.host(alone(serialRequest({ id: "idle", device: "seven", frame: { length: 1 } })));
    assert.deepEqual(formatOf(seven), ["115200", "parenb", "parodd", "cs7", "-cstopb"]);
  });
});

await check("I²C: the manual's driver reads a chip, and is refused one that is not there", async () => {
  const tank = (address) => ({ custom: { tank: { kind: "tmp102", bus: 0, address } } });
  await withNode(tank(0x48), async (_, troupe) => {
    // The chip's bytes for 25.5 and -25 degrees, with the first as the low one.
    for (const [word, celsius] of Object.entries({ "0x8019": 25.5, "0x00e7": -25 })) {
      run("i2cset", "-y", "0", "0x48", "0", word, "w");
      assert.equal(await (await troupe.start(temperature, undefined)).output(), celsius);
    }
  });
  await withNode(tank(0x49), (_, troupe) => assert.rejects(troupe.host(temperature), { code: "DEVICE_UNAVAILABLE" }));
});

/** The programs that hold lines for a node, or guard them. */
const helpers = () =>
  readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        return readFileSync(`/proc/${pid}/cmdline`, "utf8").match(/gpioset|troupe-output-guard/) ?? [];
      } catch {
        return [];
      }
    });

for (const { title, driver, path } of DRIVERS) {
  await check(`${title}: outputs go safe when the node is frozen, killed or stopped`, async () => {
    const [chip, iio] = [gpioChip(), iioDummy()];
    // sysfs goes on driving a line, which the opposite pull shows. libgpiod lets go, and needs the manual's resistor.
    const pullsToSafe = driver === "libgpiod";
    chip.pull(0, !pullsToSafe);
    chip.pull(1, pullsToSafe);
    const outputs = [
      { device: "header", line: 0, value: true },
      { device: "header", line: 1, safe: true, value: false },
      { device: "dac", channel: 0, safe: 100, value: 2000 },
    ];
    const pins = () => [chip.level(0), chip.level(1), iio.output()];
    const [ON, SAFE] = [outputs.map(({ value }) => value), outputs.map(({ safe = false }) => safe)];

    const folder = mkdtempSync("/tmp/node-");
    const devices = { gpios: { header: { chip: chip.name, driver } }, dacs: { dac: { device: iio.device } } };
    writeFileSync(`${folder}/devices.json`, JSON.stringify(devices));
    const args = ["run", "outputs.mjs", "--id", "outputs", "--data", folder, "--devices", `${folder}/devices.json`];
    const env = { ...process.env, PATH: path, OUTPUTS: JSON.stringify(outputs) };
    let node;
    async function start() {
      node = spawn("node", [...process.execArgv, "node_modules/troupe/dist/packages/cli/main.js", ...args], {
        env,
        stdio: "inherit",
      });
      await until(pins, ON);
    }
    async function end(signal) {
      node.kill(signal);
      await once(node, "exit");
      await until(helpers, []);
      assert.deepEqual(pins(), SAFE);
    }

    try {
      await start();
      node.kill("SIGSTOP");
      await until(pins, SAFE, { withinMs: FROZEN_MS });
      node.kill("SIGCONT");
      await until(pins, ON);
      await end("SIGKILL");
      await start();
      await end("SIGTERM");
    } finally {
      node.kill("SIGKILL");
    }
  });
}

report({ done: true });
process.exit();
