import { execFileSync } from "node:child_process";
import { renameSync } from "node:fs";
import { gpioOut } from "troupe";
import { expect, onTestFinished, test, vi } from "vitest";
import { gpiodTools, pwmChip, sysfs, sysfsGpio } from "../support/devices.ts";
import { ROOT, startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import heater from "./heater.mjs";
import { board, manifestFile } from "./support.ts";

const ON = ["1", "0", "800000", "2000"];
const SAFE = ["0", "1", "100000", "0"];

/** A node with an output on each real driver, all of which a waiting run has set. */
async function heating(options = {}) {
  const [gpio, tools, chip, iio] = [sysfsGpio([17]), gpiodTools(2), pwmChip(), sysfs({ "dac/out_voltage0_raw": 0 })];
  // The guard is a shell, and a path must stay text in it.
  const odd = "it's $(a)\n`dac`";
  renameSync(`${iio.path}/dac`, `${iio.path}/${odd}`);
  const devices = manifestFile({
    gpios: { header: { chip: "gpiochip0", driver: "onoff" }, held: { chip: tools.chip, driver: "libgpiod" } },
    pwms: { pwm: { chip: chip.path } },
    dacs: { dac: { device: `${iio.path}/${odd}` } },
  });
  const store = newStore("embedded");
  const env = { ...gpio.env, OUTPUTS: JSON.stringify(options) };
  const node = startCli(["node", `${ROOT}test/hardware/heater.mjs`, "--devices", devices, ...store.flags], { env });
  await node.printed("is ready");
  const client = await store.client();
  const run = await client.start(heater, undefined, { detach: true });
  const pins = () => [
    gpio.level(17),
    tools.level(18),
    chip.read("pwm0/duty_cycle"),
    iio.read(`${odd}/out_voltage0_raw`),
  ];
  await expect.poll(async () => (await run.status()).waiting?.map(({ kind }) => kind)).toEqual(["signal"]);
  await expect.poll(pins).toEqual(ON);
  const causes = async () => (await client.devices())[0]?.changes.map(({ cause }) => cause) ?? [];
  return { node, run, pins, causes };
}

test("every driver's output goes safe when its node is killed", async () => {
  const { node, pins } = await heating();
  await node.kill();
  await expect.poll(pins).toEqual(SAFE);
});

test("every driver's output goes safe when another process cancels its run", async () => {
  const { run, pins } = await heating();
  await run.cancel();
  await expect.poll(pins).toEqual(SAFE);
});

test.each([
  ["safe", "frozen", SAFE],
  ["restore", "restored", ON],
])(
  "a frozen node's outputs go safe, and follow the policy %s when it thaws",
  { tags: "slow" },
  async (restart, cause, after) => {
    const { node, pins, causes } = await heating({ restart });
    node.child.kill("SIGSTOP");
    await expect.poll(pins, { timeout: 30_000 }).toEqual(SAFE);
    node.child.kill("SIGCONT");
    await expect.poll(async () => (await causes()).filter((each) => each === cause)).toHaveLength(4);
    await expect.poll(pins).toEqual(after);
  },
);

test("a guard that is killed is replaced", async () => {
  const { node, pins } = await heating();
  const children = () => execFileSync("ps", ["-ww", "-o", "pid=,args=", "--ppid", String(node.child.pid)]).toString();
  const guard = () => Number(/(\d+) .*troupe-output-guard/.exec(children())?.[1] ?? 0);
  const first = guard();
  expect(first).toBeGreaterThan(0);
  process.kill(-first, "SIGKILL");
  await expect.poll(() => ![0, first].includes(guard())).toBe(true);
  await node.kill();
  await expect.poll(pins).toEqual(SAFE);
});

test("a simulated output is safe after a freeze, until the next command", async () => {
  const seen = [];
  const { send } = await board({
    simulate: true,
    onDeviceChange: ({ value, cause }) => seen.push(`${value} ${cause}`),
  });
  const valve = gpioOut({ id: "valve", device: "header", line: 17 });
  await send(valve, true);
  const now = performance.now.bind(performance);
  const shifted = vi.spyOn(performance, "now").mockImplementation(() => now() + 6000);
  onTestFinished(() => shifted.mockRestore());
  await expect.poll(() => seen).toEqual(["false start", "true command", "false frozen"]);
  await send(valve, true);
  expect(seen.at(-1)).toBe("true command");
});
