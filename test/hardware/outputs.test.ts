import { executor, gpioIn, gpioOut, pwm, workflow } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { gpiodTools, pwmChip, sysfsGpio } from "../support/devices.ts";
import { cli, startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";
import { alone, board, FIXTURE, manifestFile } from "./support.ts";

const valveWith = (options = {}) => gpioOut({ id: "valve", device: "header", line: 17, ...options });

/** A simulated node. `seen` lists each change as "value cause". */
async function simulated(store = undefined) {
  const seen = [];
  const onDeviceChange = ({ value, cause }) => seen.push(`${value} ${cause}`);
  return { seen, ...(await board({ simulate: true, onDeviceChange }, store)) };
}

/** Moves the wall clock, and leaves timers alone. */
function shiftClock(ms) {
  const now = Date.now;
  const shifted = vi.spyOn(Date, "now").mockImplementation(() => now() + ms);
  onTestFinished(() => shifted.mockRestore());
}

describe("a safe value", () => {
  test("is taken when the workflow is hosted, and again on stop", async () => {
    const { troupe, send, seen } = await simulated();
    const valve = valveWith({ safe: true });
    await troupe.host(alone(valve));
    expect(seen).toEqual(["true start"]);
    await send(valve, 0);
    await troupe.close();
    expect(seen).toEqual(["true start", "false command", "true stop"]);
  });

  test("comes back when a hold lapses, also once the run has ended", async () => {
    const { send, seen, line } = await simulated();
    await send(valveWith({ holdMs: 60_000 }), { value: true, holdMs: 30 });
    await expect.poll(() => seen).toEqual(["false start", "true command", "false lapsed"]);
    await expect.poll(() => line("header:17")).toMatchObject({ value: false, counts: { lapsed: 1 } });
  });

  test("does not come back while the hold is renewed", async () => {
    await withEnoughTime(500, async (holdMs) => {
      const { send, seen } = await simulated();
      const [valve, witness] = [
        valveWith({ holdMs: 60_000 }),
        valveWith({ id: "witness", line: 18, holdMs: 1.5 * holdMs }),
      ];
      const since = performance.now();
      await send(valve, { value: true, holdMs });
      await send(valve, true);
      if (performance.now() - since >= holdMs) return TOO_SLOW;
      await send(witness, true);
      await expect.poll(() => seen.at(-1)).toBe("false lapsed");
      expect(seen).toEqual(["false start", "true command", "false start", "true command", "false lapsed"]);
    });
  });

  test("is what a lost device comes back at, if its hold lapsed meanwhile", async () => {
    await withEnoughTime(500, async (holdMs) => {
      const chip = pwmChip();
      const { send, logged } = await board({ devices: { pwms: { pwm: { chip: chip.path } } } });
      const since = performance.now();
      await send(pwm({ id: "pump", device: "pwm", channel: 0, frequency: 1000, safe: 0.1, holdMs }), 1);
      chip.remove("pwm0");
      if (performance.now() - since >= holdMs) return TOO_SLOW;
      await expect.poll(() => logged.join()).toMatch(/could not be given its safe value/);
      chip.write("pwm0/duty_cycle", 1_000_000);
      await expect.poll(() => chip.read("pwm0/duty_cycle")).toBe("100000");
    });
  });
});

describe("after a restart", () => {
  async function restarted(options, meanwhile = () => undefined) {
    const first = await simulated();
    await first.send(valveWith(options), true);
    await first.troupe.close();
    meanwhile();
    const second = await simulated(first.store);
    await second.troupe.host(alone(valveWith(options)));
    return second;
  }

  test.each([
    ["is safe by default", {}, 0, "false start"],
    ["is restored if asked", { restart: "restore" }, 0, "true restored"],
    ["is restored within its hold", { restart: "restore", holdMs: 600_000 }, 0, "true restored"],
    ["is safe past its hold", { restart: "restore", holdMs: 600_000 }, 601_000, "false start"],
    ["is safe if the clock has gone back", { restart: "restore", holdMs: 600_000 }, -60_000, "false start"],
  ])("an output %s", async (_, options, shiftMs, expected) => {
    expect((await restarted(options, () => shiftClock(shiftMs))).seen).toEqual([expected]);
  });

  test("a restored output keeps only the rest of its hold", async () => {
    await withEnoughTime(1000, async (restMs) => {
      const since = performance.now();
      const { seen } = await restarted({ restart: "restore", holdMs: 600_000 }, () => shiftClock(600_000 - restMs));
      if (performance.now() - since >= restMs) return (vi.restoreAllMocks(), TOO_SLOW);
      await expect.poll(() => seen).toEqual(["true restored", "false lapsed"]);
    });
  });

  test("what a simulation was told does not reach a real pin", async () => {
    const tools = gpiodTools();
    const devices = { gpios: { header: { chip: tools.chip } } };
    const valve = valveWith({ restart: "restore" });
    const rehearsal = await board({ devices, simulate: true });
    await rehearsal.send(valve, true);
    await rehearsal.troupe.close();
    expect(tools.calls()).toEqual([]);
    await (await board({ devices }, rehearsal.store)).troupe.host(alone(valve));
    await expect.poll(() => tools.level(17)).toBe("0");
  });

  test.each([
    ["restore", "1"],
    ["safe", "0"],
  ])("from SIGKILL, the policy %s gives the pin %s", { tags: "slow" }, async (restart, expected) => {
    const tools = gpiodTools();
    const store = newStore("embedded");
    const args = [
      "node",
      FIXTURE,
      "--devices",
      manifestFile({ gpios: { header: { chip: tools.chip } } }),
      ...store.flags,
    ];
    const env = { VALVE: JSON.stringify({ restart }), EDGES: "1" };
    const node = startCli(args, { env });
    await node.printed("is ready");
    await tools.raise(4, true);
    const client = await store.client();
    await expect.poll(() => client.runs({ status: "done" })).toHaveLength(1);
    await expect.poll(() => tools.level(17)).toBe("1");

    await node.kill();
    await expect.poll(() => [tools.level(17), tools.isHeld(17), tools.isHeld(4)]).toEqual(["0", false, false]);
    tools.setLevel(17, 9);
    await startCli(args, { env }).printed("is ready");
    await expect.poll(() => tools.level(17)).toBe(expected);
  });
});

describe("a command past its expiresMs", () => {
  const dropped = (history) =>
    history.filter(({ type, name }) => type === "message.dropped" || name === "command.expired");

  test.each([
    ["the output's", { expiresMs: 60_000 }, (ctx) => ctx.send(true)],
    ["its own", {}, (ctx) => ctx.send({ value: true, expiresMs: 60_000 })],
    ["its sender's", {}, (ctx) => ctx.send(true, { expiresMs: 60_000 })],
  ])("by %s limit does not open a valve after an outage", async (_, options, send) => {
    const order = executor({ id: "order", execute: (_, ctx) => send(ctx) });
    const watering = workflow("watering").start(order).edge(order, valveWith(options)).build();
    const before = await board({});
    await before.troupe.host(watering);
    const { id } = await before.troupe.start(watering, undefined, { detach: true });
    await expect
      .poll(async () => (await before.troupe.run(id).history()).map(({ type }) => type))
      .toContain("executor.completed");
    await before.troupe.close();

    shiftClock(61_000);
    const after = await simulated(before.store);
    await after.troupe.host(watering);
    expect(await after.troupe.run(id).result()).toMatchObject({ status: "done", outputs: [] });
    expect(dropped(await after.troupe.run(id).history())).toHaveLength(1);
    expect(after.seen).toEqual(["false start"]);
  });

  test("is dropped on a retry too, when its device was lost for too long", async () => {
    const chip = pwmChip();
    const { troupe, logged } = await board({ devices: { pwms: { pwm: { chip: chip.path } } } });
    const pump = pwm({
      id: "pump",
      device: "pwm",
      channel: 0,
      frequency: 1000,
      retry: { attempts: 100, delayMs: 20, factor: 1 },
    });
    const order = executor({ id: "order", execute: (_, ctx) => ctx.send(1, { expiresMs: 60_000 }) });
    const pumping = workflow("pumping").start(order).edge(order, pump).build();
    await troupe.host(pumping);
    chip.remove("pwm0");
    const run = await troupe.start(pumping, undefined);
    await expect.poll(() => logged.join()).toMatch(/is lost/);
    shiftClock(61_000);
    chip.write("pwm0/duty_cycle", 0);
    await run.result();
    expect(dropped(await run.history())).toHaveLength(1);
    expect(chip.read("pwm0/duty_cycle")).not.toBe("1000000");
  });
});

describe("one owner for a line", () => {
  test("all conflicts are reported at once, and no pin is touched", async () => {
    const tools = gpiodTools();
    const devices = { gpios: { header: { chip: tools.chip }, alias: { chip: `/dev/${tools.chip}` } } };
    const { troupe } = await board({ devices });
    const actors = [
      valveWith(),
      valveWith({ id: "twin", device: "alias" }),
      gpioIn({ id: "spy", device: "header", line: 17 }),
      pwm({ id: "fan", device: "header", channel: 0, frequency: 50 }),
    ];
    const error = await troupe.host(...actors.map(alone)).catch((thrown) => thrown);
    expect(error.message.split("\n")).toEqual([
      '"alias:17" cannot have two owners: "valve" and "twin".',
      '"header:17" cannot have two owners: "valve" and "spy".',
      '"fan" needs "header" among the manifest\'s pwms, but it is one of the gpios.',
    ]);
    expect(tools.calls().filter((call) => !call.startsWith("gpioinfo"))).toEqual([]);
  });

  test("a second process on the machine is refused until the first has died", { tags: "slow" }, async () => {
    const gpio = sysfsGpio([4, 17]);
    const devices = manifestFile({ gpios: { header: { chip: "gpiochip0" } } });
    const args = () => [FIXTURE, "--devices", devices, ...newStore("embedded").flags];
    const first = startCli(["node", ...args()], { env: gpio.env });
    await first.printed("is ready");
    const second = () => cli(["run", ...args(), "--input", "true"], { env: gpio.env });
    expect(await second()).toMatchObject({ code: 2, stderr: expect.stringContaining("DEVICE_BUSY") });
    expect(gpio.writers()).toEqual([first.child.pid]);
    await first.kill();
    expect(await second()).toMatchObject({ code: 0 });
  });

  test("in a cluster of three, only the device's owner ever touches it", { tags: "slow" }, async () => {
    const gpio = sysfsGpio([4, 17]);
    const store = newStore("nats");
    const devices = ["--devices", manifestFile({ gpios: { header: { chip: "gpiochip0" } } })];
    // All three could reach the pins.
    const startNode = (name, ...more) =>
      startCli(["node", FIXTURE, "--name", name, ...store.flags, ...more], { env: gpio.env });
    const nodes = [startNode("a"), startNode("pi", ...devices), startNode("b")];
    await Promise.all(nodes.map((node) => node.printed("is ready")));
    const client = await store.client();
    const { default: panel } = await import(FIXTURE);
    const startRuns = () =>
      Promise.all(Array.from({ length: 15 }, (_, n) => client.start(panel, n % 3 ? true : "read")));
    const first = await startRuns();
    await Promise.all(first.map((run) => run.output()));
    const claims = (await Promise.all(first.map((run) => run.history())))
      .flat()
      .filter(({ type }) => type === "run.claimed");
    expect(claims.some(({ node }) => node !== "pi")).toBe(true);
    expect(await client.devices()).toMatchObject([{ node: "pi", simulated: false }]);

    await nodes[1].kill("SIGTERM");
    const waiting = await startRuns();
    await expect.poll(async () => JSON.stringify((await waiting[1].status()).waiting)).toContain("header");
    expect(gpio.level(17)).toBe("0");
    const back = startNode("pi", ...devices);
    await Promise.all(waiting.map((run) => run.output()));
    expect([gpio.level(17), gpio.writers()]).toEqual(["1", [nodes[1].child.pid, back.child.pid]]);
  });
});

test("a fork drives no device unless it is told that it may", async () => {
  const { troupe, seen } = await simulated();
  const run = await troupe.start(alone(valveWith()), true);
  await run.result();
  await (await troupe.start(alone(valveWith()), false)).result();
  const at = (await run.history()).find(({ type }) => type === "step.completed").seq;
  expect((await (await run.fork({ at })).result()).error.code).toBe("FORK_FORBIDDEN");
  expect(seen.at(-1)).toBe("false command");
  await (await run.fork({ at, devices: true })).result();
  expect(seen.at(-1)).toBe("true command");
});

test("the command that forks a run does not open the original's devices", async () => {
  const tools = gpiodTools();
  const { flags } = newStore("nats");
  const devices = manifestFile({ gpios: { header: { chip: tools.chip } } });
  expect(await cli(["run", FIXTURE, "--id", "r", "--input", "true", "--devices", devices, ...flags])).toMatchObject({
    code: 0,
  });
  const before = tools.calls();
  expect((await cli(["fork", "r", "--at", "2", ...flags])).stderr).toContain("FORK_FORBIDDEN");
  expect(tools.calls()).toEqual(before);
});

test.each([
  ["false"],
  [2],
  [null],
  [{ value: true, holdMs: 0 }],
  [{ value: true, holdMs: 2 ** 31 }],
  [{ value: true, hold: 5 }],
])("the command %j is refused", async (command) => {
  const result = await simulate(alone(valveWith()), command, { simulate: true }).result();
  expect(result.error).toMatchObject({ code: "INVALID_INPUT", message: expect.stringContaining("refuses a command") });
});

test("a maker names all that is wrong with its options", () => {
  expect(() => gpioOut({ id: "x", device: "header", line: 1, hold: 5 })).toThrow('Did you mean "holdMs"?');
  expect(() => gpioOut({ id: "x", device: "header", line: -1, safe: 0, expiresMs: -1 })).toThrow(
    /line must be .*; safe must be true or false; expiresMs must be/,
  );
});
