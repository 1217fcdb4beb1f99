import { load } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect, test } from "vitest";
import { newDomains, upTo } from "../domains/support.ts";
import { ROOT, start, startCli } from "../support/processes.ts";

const FOLDER = `${ROOT}examples/greenhouse`;
const SLOWLY = { interval: 100 };

test("the greenhouse goes through ten link cuts and a SIGKILL", { tags: "slow" }, async () => {
  const { hub, leaf, link, at, cloud: openCloud } = await newDomains();
  // The agent says the opposite of the local rule, so the valve shows which of them it follows.
  const contrary = scriptedModel(({ text }) => ({ json: { water: Number(/\d+/.exec(text)) < 2000 } }));
  const cloud = await openCloud([await load(`${FOLDER}/greenhouse.ts`)], {
    labels: { site: "cloud" },
    ...contrary.settings,
  });
  const visitor = await at(leaf, "visitor");

  async function startShed() {
    const node = ["--name", "shed", "--nats", leaf.url, "--devices", `${FOLDER}/devices.json`, "--simulate"];
    const labels = ["--label", "everyMs=600", "--label", "patienceMs=1200"];
    const process = startCli(["node", `${FOLDER}/greenhouse.ts`, ...labels, ...node]);
    await process.printed(/header:17 = false \(start\)/);
    return process;
  }
  const setSoil = (millivolts) => expect.poll(() => visitor.setDevice("adc:0", millivolts), SLOWLY).toBe(millivolts);
  const valve = async () => (await visitor.devices())[0]?.lines.find(({ name }) => name === "header:17").value;

  /** Waits for a decision on this very soil, and for the valve to follow it. */
  async function follows(by, millivolts, water) {
    await setSoil(millivolts);
    const { seq } = await visitor.run("greenhouse@shed").status();
    for await (const { name, data } of visitor.run("greenhouse@shed").events({ from: seq })) {
      if (name !== "decided" || data.by !== by || data.millivolts !== millivolts) continue;
      expect(data.water).toBe(water);
      break;
    }
    await expect.poll(valve, SLOWLY).toBe(water);
  }

  let shed = await startShed();
  await shed.printed("is ready");
  for (const cut of upTo(10)) {
    const dry = cut % 2 === 1;
    const soil = (dry ? 2400 : 1400) + 10 * cut;
    await follows("agent", soil, !dry);
    link.cut();
    await follows("local rule", soil + 1, dry);
    if (cut === 5) {
      await shed.kill();
      shed = await startShed();
      await follows("local rule", soil + 2, dry);
    }
    await link.mend();
  }

  const afar = await at(hub, "operator", [], { domain: "edge" });
  await expect.poll(() => afar.devices(), SLOWLY).toMatchObject([{ node: "shed" }]);

  const { count } = await visitor.run("greenhouse@shed").state("sense");
  const logged = async () => (await cloud.actor("logbook", "greenhouse").state()).readings.map(({ number }) => number);
  await expect.poll(async () => (await logged()).length, SLOWLY).toBeGreaterThanOrEqual(count);
  const numbers = await logged();
  expect(numbers).toEqual(upTo(numbers.length));
});

test("one command runs it on simulated devices", { tags: "slow" }, async () => {
  const { code, stdout } = await start(process.execPath, [`${FOLDER}/demo.mjs`, "--readings", "8"]).exited;
  expect(stdout).toMatch(/The link is cut.*by the local rule.*logbook has the readings 1 2 3 4 5 6 7 8\b/s);
  expect(code).toBe(0);
});
