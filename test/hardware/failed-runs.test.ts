import { executor, gpioOut, workflow } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { newDomains } from "../domains/support.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { alone, board } from "./support.ts";

const valveWith = (options = {}) => gpioOut({ id: "valve", device: "header", line: 17, ...options });

function watching() {
  const seen = [];
  return { seen, options: { simulate: true, onDeviceChange: ({ value, cause }) => seen.push(`${value} ${cause}`) } };
}

async function simulated(store = undefined) {
  const { seen, options } = watching();
  return { seen, ...(await board(options, store)) };
}

const through = (id, target, more = {}) =>
  executor({ id, key: () => "one", uses: [target], execute: (value, ctx) => ctx.call(target, value), ...more });

/** Opens the valve through `target`, and then fails or ends as the signal `end` says. */
const opener = (target, more = {}) =>
  executor({
    id: "open",
    uses: [target],
    async execute(_, ctx) {
      await ctx.call(target, true);
      if ((await ctx.receive("end")) === "fail") throw new Error("The sensor is lost.");
    },
    ...more,
  });

async function untilWaiting(run) {
  await expect.poll(async () => (await run.status()).waiting?.map(({ kind }) => kind)).toEqual(["signal"]);
  return run;
}

const ABANDONED = ["false start", "true command", "false abandoned"];
const ROUTES = {
  directly: (valve) => valve,
  "through a child workflow": alone,
  "through two keyed actors": (valve) => through("outer", through("inner", valve)),
};

describe.each(BACKENDS)("an output goes safe (%s)", (backend) => {
  test.each(Object.keys(ROUTES))("when a run that set it %s fails or is cancelled", async (route) => {
    const { troupe, seen } = await simulated(newStore(backend));
    const watering = alone(opener(ROUTES[route](valveWith())));
    await troupe.host(watering);
    for (const end of [(run) => run.signal("end", "fail"), (run) => run.cancel()]) {
      const run = await troupe.start(watering, undefined);
      await expect.poll(() => seen.at(-1)).toBe("true command");
      await end(run);
      await expect.poll(() => seen.at(-1)).toBe("false abandoned");
    }
    expect(seen).toEqual([...ABANDONED, ...ABANDONED.slice(1)]);
  });
});

test("only the run that last set an output counts, and one that ends well leaves it", async () => {
  const { troupe, seen } = await simulated();
  const watering = alone(opener(valveWith()));
  const witness = workflow("witness")
    .start(opener(valveWith({ id: "witness", line: 18 })))
    .build();
  const opened = async (which) => untilWaiting(await troupe.start(which, undefined));
  const [first, second, third] = [await opened(watering), await opened(watering), await opened(witness)];
  await first.cancel();
  await second.signal("end", "done");
  await second.result();
  await third.cancel();
  await expect
    .poll(async () => (await troupe.devices())[0]?.lines.map(({ value, counts }) => [value, counts]))
    .toEqual([
      [true, {}],
      [false, { abandoned: 1 }],
    ]);
  expect(seen.filter((each) => each.endsWith("abandoned"))).toHaveLength(1);
});

test("a keyed actor's message that comes from no run counts as a run", async () => {
  const { troupe, seen } = await simulated();
  const valve = valveWith();
  const pump = through("pump", valve, {
    execute: (_, ctx) => ctx.call(valve, true).then(() => Promise.reject(new Error("It ran dry."))),
  });
  await troupe.host(pump);
  await expect(troupe.call(pump, "go")).rejects.toThrow("It ran dry.");
  await expect.poll(() => seen).toEqual(ABANDONED);
});

test("the command of a run that was cancelled while the node was down is not restored", async () => {
  const watering = alone(opener(valveWith({ restart: "restore" })));
  const first = await simulated();
  const run = await untilWaiting(await first.troupe.start(watering, undefined));
  await first.troupe.close();
  await (await first.store.client()).run(run.id).cancel();
  const second = await simulated(first.store);
  await second.troupe.host(watering);
  expect(second.seen).toEqual(["false start"]);
});

test("a keyed actor does not drive a pin for a run that has been cancelled", async () => {
  const { troupe, seen } = await simulated();
  const valve = valveWith();
  const [began, results] = [[], []];
  let proceed;
  const held = new Promise((resolve) => (proceed = resolve));
  const slow = through("slow", valve, {
    async execute(value, ctx) {
      await ctx.step("wait", () => (began.push(value), held));
      results.push(await ctx.call(valve, value));
    },
  });
  const watering = alone(opener(slow));
  await troupe.host(watering);
  const run = await troupe.start(watering, undefined);
  await expect.poll(() => began).toEqual([true]);
  await run.cancel();
  proceed();
  await expect.poll(() => results).toEqual([undefined]);
  expect(seen).toEqual(["false start"]);
});

test.each(["up", "down"])(
  "a run in another domain, cancelled while the link is %s, ends its output",
  { tags: "slow" },
  async (state) => {
    const { edge, cloud, link } = await newDomains();
    const { seen, options } = watching();
    const valve = valveWith({ place: { node: "edge" } });
    const watering = workflow("watering", { home: { node: "cloud" } })
      .start(opener(through("twin", valve, { place: { node: "cloud" } })))
      .build();
    await edge([watering], options);
    const run = await (await cloud([watering])).start(watering, undefined);
    await expect.poll(() => seen.at(-1), { timeout: 30_000 }).toBe("true command");
    if (state === "down") await link.cut();
    await run.cancel();
    if (state === "down") await link.mend();
    await expect.poll(() => seen, { timeout: 30_000 }).toEqual(ABANDONED);
  },
);

describe("after an outage of more than a minute", () => {
  test.each([
    ["a command is dropped", {}, (ctx) => ctx.send(true), []],
    ["a command for the safe value is carried out", {}, (ctx) => ctx.send(false), [false]],
    ["Infinity on the output lifts the limit", { expiresMs: Infinity }, (ctx) => ctx.send(true), [true]],
    ["Infinity in the command lifts it", {}, (ctx) => ctx.send({ value: true, expiresMs: Infinity }), [true]],
    ["a sender's longer limit takes its place", {}, (ctx) => ctx.send(true, { expiresMs: 600_000 }), [true]],
  ])("%s", async (_, options, send, outputs) => {
    const order = executor({ id: "order", execute: (_, ctx) => send(ctx) });
    const watering = workflow("watering").start(order).edge(order, valveWith(options)).build();
    const before = await board({});
    await before.troupe.host(watering);
    const run = await before.troupe.start(watering, undefined, { detach: true });
    await expect.poll(async () => (await run.history()).map(({ type }) => type)).toContain("executor.completed");
    await before.troupe.close();

    const now = Date.now;
    const shifted = vi.spyOn(Date, "now").mockImplementation(() => now() + 61_000);
    onTestFinished(() => shifted.mockRestore());
    const after = await simulated(before.store);
    await after.troupe.host(watering);
    expect(await after.troupe.run(run.id).result()).toMatchObject({ status: "done", outputs });
    expect(after.seen.includes("true command")).toBe(outputs[0] === true);
  });
});

test("a simulation that is set in the past drops no command", async () => {
  const { outputs } = await simulate(alone(valveWith()), true, { simulate: true, now: 0 }).result();
  expect(outputs).toEqual([true]);
});
