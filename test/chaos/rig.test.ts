import { connect } from "nats";
import { open } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { FAULTS, planOf } from "../../chaos/plan.mjs";
import { fenceSpoiler } from "../../chaos/proxy.mjs";
import { startRig } from "../../chaos/rig.mjs";
import { temporaryFolder } from "../support/stores.ts";

test("a seed decides the plan, and even a short one has every fault", () => {
  const plan = (seed) => planOf({ seed, runs: 50, faults: 6 });
  expect(plan(1)).toEqual(plan(1));
  expect(plan(1)).not.toEqual(plan(2));
  expect(new Set(plan(1).faults.map(({ kind }) => kind))).toEqual(new Set(Object.keys(FAULTS)));
  expect(new Set(plan(1).runs.map(({ kind }) => kind))).toEqual(new Set(["transfer", "fanout", "timer", "question"]));
});

test("the fence is spoiled however its bytes are split", () => {
  const text = "a\r\nNats-Expected-Last-Subject-Sequence: 7\r\n".repeat(2);
  for (let size = 1; size <= text.length; size++) {
    const [bytes, spoil] = [Buffer.from(text), fenceSpoiler()];
    for (let at = 0; at < bytes.length; at += size) spoil(bytes.subarray(at, at + size));
    expect(bytes.toString()).toBe(text.replaceAll("Sequence", "Sequencx"));
  }
});

test("neither a node nor a server gets around a cut", { tags: "slow" }, async () => {
  const rig = await startRig({ folder: temporaryFolder(), fencing: true });
  onTestFinished(() => rig.stop());
  const troupe = await open({ nats: rig.urls, logLevel: "error" });
  onTestFinished(() => troupe.close());
  const [first, last] = await Promise.all([0, 2].map((index) => connect({ servers: rig.urls[index] })));
  onTestFinished(async () => void (await Promise.all([first.close(), last.close()])));
  expect(first.info.connect_urls).toBeUndefined();

  const names = async () => (await troupe.nodes()).map(({ name }) => name).sort();
  const mend = await rig.inflict({ kind: "cut-node", target: 1 });
  await expect.poll(names, { interval: 200 }).toEqual(["n0", "n2"]);
  mend();
  await expect.poll(names, { interval: 200 }).toEqual(["n0", "n1", "n2"]);

  last.subscribe("echo", { callback: (_, message) => message.respond() });
  const heard = () => first.request("echo", "", { timeout: 500 }).then(Boolean, () => false);
  await expect.poll(heard).toBe(true);
  const rejoin = await rig.inflict({ kind: "cut-server", target: 2 });
  // Servers dial each other every second, so three seconds of silence show that they have found no other way.
  let lastHeard = Date.now();
  const silence = async () => Date.now() - (lastHeard = (await heard()) ? Date.now() : lastHeard);
  await expect.poll(silence, { interval: 100 }).toBeGreaterThan(3000);
  rejoin();
  await expect.poll(heard, { interval: 100 }).toBe(true);
});
