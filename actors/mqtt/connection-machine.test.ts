import { expect, test } from "vitest";
import { createActor, SimulatedClock, waitFor } from "xstate";
import { connectionMachine } from "./connection-machine.ts";

const never = () => new Promise<void>(() => {});
const done = async () => undefined;

/** `send` takes events as `type` or `type:error`. `told` has the machine's effects, in order. */
function started(promises = {}) {
  const [told, clock] = [[], new SimulatedClock()];
  const machine = connectionMachine({
    ...{ createClient: done, subscribe: done, disconnect: done, ...promises },
    goOnline: () => told.push("online"),
    goOffline: () => told.push("offline"),
    destroy: () => told.push("destroy"),
    reportLoss: (reason) => told.push(`lost: ${reason}`),
    reportRecovery: () => told.push("recovered"),
  });
  const actor = createActor(machine, { clock }).start();
  const send = (...events) =>
    events.map((each) => each.split(":")).forEach(([type, error]) => actor.send({ type, error }));
  return {
    told,
    clock,
    send,
    state: () => actor.getSnapshot(),
    until: (tag) => waitFor(actor, (now) => now.hasTag(tag)),
  };
}

test("an outage is reported once, and keeps its last error through the drops", async () => {
  const { send, told, state, until } = started();
  send("accepted", "connected");
  await until("ready");
  send("dropped:closed", "failed:refused", "dropped:closed", "failed:bad password", "dropped:closed");
  expect(state().context.reason).toBe("bad password");
  send("accepted", "connected");
  await until("ready");
  expect(told).toEqual(["online", "offline", "lost: closed", "online", "recovered"]);
});

test("what a dropped connection says late makes it neither connected nor ready", async () => {
  let finish;
  const { send, state } = started({ subscribe: () => new Promise((resolve) => (finish = resolve)) });
  send("accepted", "connected", "dropped:closed", "connected");
  finish();
  await new Promise(setImmediate);
  expect(state().value).toEqual({ network: "offline", health: "failing" });
});

test("a refused subscription is a failure, though the connection can still publish", async () => {
  const { send, until } = started({ subscribe: () => Promise.reject(new Error("not allowed")) });
  send("accepted", "connected");
  const { tags, context } = await until("unusable");
  expect([[...tags].sort(), context.reason]).toEqual([
    ["connected", "unusable"],
    "it refused a subscription: not allowed",
  ]);
});

test("a client that cannot be made is a failure", async () => {
  const { told, until } = started({ createClient: () => Promise.reject(new Error("no such file")) });
  await until("unusable");
  expect(told).toEqual(["lost: no such file"]);
});

test("an answer ends slowness, but not an outage", () => {
  const { send, state } = started();
  const healthAfter = (event) => (send(event), state().value.health);
  const events = ["slow", "answered", "slow", "failed:down", "answered"];
  expect(events.map(healthAfter)).toEqual(["slow", "prompt", "slow", "failing", "failing"]);
});

test("closing gives a silent broker 250 ms, is no outage, and cannot be undone", () => {
  const { send, told, clock, state } = started({ disconnect: never });
  send("accepted", "connected", "close:closed", "close:closed", "dropped:gone");
  clock.increment(249);
  expect(told).toEqual(["online", "offline"]);
  clock.increment(1);
  send("accepted", "connected", "close:closed");
  expect([told, state().value]).toEqual([["online", "offline", "destroy"], { network: "closed", health: "closed" }]);
});

test("closing while offline waits for nothing", () => {
  const { send, told } = started({ disconnect: never });
  send("close:closed");
  expect(told).toEqual(["destroy"]);
});
