import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { newDomains } from "../../domains/support.ts";
import { latch, never } from "../../support/graphs.ts";
import { BACKENDS, newStore, temporaryFolder } from "../../support/stores.ts";
import { board, drive, holding, LEVEL, mapping, TICK } from "./board.ts";
import {
  chain,
  EMIT,
  engineWith,
  expr,
  file,
  loaded,
  node,
  set,
  START,
  task,
  text,
  valueIn,
  variable,
} from "./support.ts";

const counting = file(
  [
    node("tick", "Ticker", { intervalValue: 5 }),
    set("add", "n", expr("int", "${} + 1", "n")),
    drive(expr("float", "${}", "n")),
  ],
  chain("tick", "add", "drive"),
  {
    channels: [LEVEL],
    declaredVariables: [variable("n", "int")],
  },
);

test.each(BACKENDS)("on %s, a node lets go of the code of old deployments", async (backend) => {
  const troupe = await newStore(backend).client();
  const engine = await engineWith({ troupe, folder: false });
  const runs = [];
  for (let count = 0; count < 4; count++) runs.push(await engine.deploy(file([TICK], [])));
  const versions = async () =>
    (await troupe.nodes())[0].workflows.flatMap(({ name, version }) => (name === "deployment" ? version : []));
  await expect.poll(versions).toEqual(runs.slice(-2).map(({ id }) => id));
});

test("a paused run's outputs go safe long before its lease ends, and come back with it", async () => {
  // The session's lease of ten seconds never ends here, so only the pause can explain a safe value.
  const { setTimeout } = globalThis;
  vi.spyOn(globalThis, "setTimeout").mockImplementation((act, ms, ...args) =>
    setTimeout(act, ms === 10_000 ? 3_600_000 : ms, ...args),
  );
  const { devices, level } = board();
  const troupe = await newStore("embedded").client({ devices });
  const run = await troupe.start(await loaded(holding(100), { mapping }), undefined);
  await expect.poll(level).toBe("100");
  await run.pause();
  await expect.poll(level).toBe("0");
  await run.resume();
  await expect.poll(level).toBe("100");
});

test("a model that never answers holds up neither a deploy nor a stop", async () => {
  let asked = 0;
  const { devices, level } = board();
  const engine = await engineWith({ devices, llm: { chat: () => (asked++, never()) } });
  const nodes = [START, drive(expr("float", "7")), node("ask", "Agent", { model: "any", answer: EMIT })];
  const stuck = file(nodes, [...chain("start", "drive"), task("drive", "ask", text("Well?"))], { channels: [LEVEL] });
  for (const times of [1, 2]) {
    await engine.deploy(stuck, mapping);
    await expect.poll(() => asked).toBe(times);
  }
  await engine.stop();
  expect([level(), engine.isRunning()]).toEqual(["0", false]);
});

describe("after a deploy that has opened one line and failed on the next", () => {
  const halfSound = {
    workflow: file([TICK], [], { channels: [LEVEL, { type: "DAC", id: "absent" }] }),
    mapping: { ...mapping, absent: { ref: "dac", index: 5 } },
  };

  async function refusedAfter(prepare) {
    const { devices, level } = board();
    const engine = await engineWith({ devices });
    await engine.deploy(holding(100), mapping);
    await expect.poll(level).toBe("100");
    await prepare(engine);
    await expect(engine.deploy(halfSound)).rejects.toThrow("out_voltage5_raw");
    return level();
  }

  test("the old workflow has its output back", async () => {
    expect(await refusedAfter(() => undefined)).toBe("100");
  });

  test("the output of a cancelled one stays safe", async () => {
    const cancel = async (engine) => {
      await engine.run.cancel();
      await expect.poll(() => engine.isRunning()).toBe(false);
    };
    expect(await refusedAfter(cancel)).toBe("0");
  });
});

test("a deploy that cannot be saved is rolled back, and the next one goes through", async () => {
  const [{ devices, level }, folder] = [board(), temporaryFolder()];
  const engine = await engineWith({ devices, folder });
  const old = await engine.deploy(holding(100), mapping);
  await expect.poll(level).toBe("100");
  const path = join(folder, "deployment.json");
  rmSync(path);
  mkdirSync(path);
  await expect(engine.deploy(holding(200), mapping)).rejects.toThrow("EISDIR");
  expect([engine.run.id, await engine.status()]).toEqual([old.id, { status: "running" }]);
  rmSync(path, { recursive: true });
  await engine.deploy(holding(300), mapping);
  await expect.poll(level).toBe("300");
});

test("the end of a replaced run is not the new one's, and the new one's end is seen", async () => {
  const engine = await engineWith();
  const [old, run] = await Promise.all([engine.deploy(file([TICK], [])), engine.deploy(file([TICK], []))]);
  expect((await old.result()).status).toBe("cancelled");
  expect([await engine.status(), engine.isRunning(), engine.run.id]).toEqual([{ status: "running" }, true, run.id]);
  await run.cancel();
  await expect.poll(() => engine.isRunning()).toBe(false);
  expect(engine.run.id).toBe(run.id);
});

test("closing waits for the deploy under way, and refuses those behind it", async () => {
  const [building, held] = [latch(), latch()];
  const builder = async (deployment, build) => (building.open(), await held.opened, build(deployment));
  const engine = await engineWith({ builder });
  const deploys = Promise.allSettled([engine.deploy(file([TICK], [])), engine.deploy(file([TICK], []))]);
  await building.opened;
  const closed = engine.close();
  held.open();
  await closed;
  expect(await deploys).toMatchObject([{ status: "fulfilled" }, { reason: { code: "CLOSED" } }]);
});

test("a restart does not restore what an earlier deployment has set", async () => {
  const [{ devices, level }, data] = [board(), temporaryFolder()];
  const first = await engineWith({ devices, data });
  await first.deploy(holding(100), mapping);
  await expect.poll(level).toBe("100");
  await first.deploy(file([TICK], [], { channels: [LEVEL] }), mapping);
  await first.close();
  expect([(await engineWith({ devices, data })).isRunning(), level()]).toEqual([true, "0"]);
});

describe("the devices that a boot file brings", () => {
  const bootFile = (workflow, { devices }) => ({ workflow, mapping, resources: devices });

  test("may be others at the next deploy, and go with it", async () => {
    const [first, second, engine] = [board(), board(), await engineWith()];
    await engine.deploy(bootFile(holding(100), first));
    await expect.poll(first.level).toBe("100");
    await engine.deploy(bootFile(holding(200), second));
    await expect.poll(() => [first.level(), second.level()]).toEqual(["0", "200"]);
    // It would not find them after a restart.
    await expect(engine.deploy(holding(300), mapping)).rejects.toThrow('needs "dac"');
    expect(second.level()).toBe("200");
  });

  test("are not kept if the deploy is refused", async () => {
    const [first, second, engine] = [board(), board(), await engineWith()];
    await engine.deploy(bootFile(holding(100), first));
    await expect.poll(first.level).toBe("100");
    await expect(
      engine.deploy({ ...bootFile(holding(200), second), mapping: { level: { ref: "dac", index: 5 } } }),
    ).rejects.toThrow("out_voltage5_raw");
    await expect.poll(() => [first.level(), second.level()]).toEqual(["100", "0"]);
  });
});

test(
  "on a leaf node, a deployment is made, runs and outlasts a restart while the hub is out of reach",
  { tags: "slow" },
  async () => {
    const [domains, { devices, level }, folder] = [await newDomains(), board(), temporaryFolder()];
    const boot = async () => engineWith({ troupe: await domains.edge([], { devices }), folder });
    const first = await boot();
    await first.deploy(holding(100), mapping);
    await domains.link.cut();
    const run = await first.deploy(counting, mapping);
    await expect.poll(() => valueIn(run, "n")).toBeGreaterThan(5n);
    const before = await valueIn(run, "n");
    await first.close();
    await first.troupe.close();

    const second = await boot();
    expect(second.run.id).toBe(run.id);
    await expect.poll(() => Number(level())).toBeGreaterThan(Number(before) + 20);
    await second.stop();
    expect(level()).toBe("0");
  },
);
