import { expect, test } from "vitest";
import { executor } from "../graph/executor.ts";
import { workflowOfActor } from "../graph/keyed.ts";
import { PACKED_UNDEFINED as value } from "../values/codec.ts";
import { advance } from "./coordinator.ts";

/** A keyed actor's coordinator, fed entries by hand. */
function actor(maxMessages = 1_000_000) {
  const shape = { ...workflowOfActor(executor({ id: "a", key: () => "k", execute() {} })).shape, maxMessages };
  const { state } = advance(undefined, {
    type: "started",
    id: "actor:a/k",
    seed: "s",
    shape,
    input: value,
    params: value,
    at: 0,
  });
  function handle(id, at, extra = {}) {
    const { effects } = advance(state, {
      type: "message",
      command: `c${state.entries}`,
      actor: state.id,
      id,
      value,
      at,
      ...extra,
    });
    const ready = effects.find(({ type }) => type === "ready");
    if (ready) advance(state, { type: "completed", task: ready.task, node: "n", at });
    return ready ? "handled" : (effects.at(-1).outcome.error?.code ?? "repeated");
  }
  return { state, handle };
}

test("maxMessages counts afresh for each message that a keyed actor takes", () => {
  const { handle, state } = actor(2);
  expect(new Set(Array.from({ length: 10 }, (_, n) => handle(`m${n}`, n)))).toEqual(new Set(["handled"]));
  expect(state.inbox.outcomes.get("m9")).toEqual({});
});

test("an actor forgets results before ids, and says so rather than handle a message twice", { tags: "slow" }, () => {
  const { handle, state } = actor();
  for (let n = 0; n < 30_000; n++) handle(`m${n}`, n * 100);
  const now = 3_000_000;
  expect([state.inbox.handled.size, state.inbox.outcomes.size]).toEqual([10_000, 1000]);
  expect(handle("m29999", now)).toBe("repeated");
  expect(handle("m20000", now)).toBe("ALREADY_HANDLED");
  expect(handle("m0", now, { firstSentAt: 0 })).toBe("DELIVERY_UNCERTAIN");
  expect(handle("new", now, { firstSentAt: now - 1000 })).toBe("handled");
});

test("a backlog of commands that clients applied is remembered, however long", () => {
  const { state } = actor();
  const signal = (n, byClient) =>
    advance(state, { type: "signal", command: `c${n}`, name: "s", value, at: 1, ...byClient });
  for (let n = 0; n < 20_000; n++) signal(n, { byClient: true });
  for (let n = 0; n < 20_000; n++) signal(n, {});
  expect(state.signals.get("s").early.items).toHaveLength(20_000);
});

test("the ticket is remembered for as long as the run is driven", () => {
  const { state } = actor();
  const signal = (command) => advance(state, { type: "signal", command, name: "s", value, at: 1 });
  signal("ticket");
  advance(state, { type: "claimed", node: "n", name: "n", ticket: "ticket", at: 1 });
  for (let n = 0; n < 20_000; n++) signal(`c${n}`);
  signal("ticket");
  expect(state.signals.get("s").early.items).toHaveLength(20_001);
});

test("an actor forgets the objects with its older results, and keeps those with its latest 1,000", () => {
  const { handle, state } = actor();
  for (let group = 0; group < 30; group++) {
    const ids = Array.from({ length: 100 }, (_, n) => `m${100 * group + n}`);
    for (const id of ids) handle(id, group * 60_000);
    advance(state, { type: "spilled", ids, object: { run: "a", hash: `h${group}` }, at: group * 60_000 });
  }
  expect(state.inbox.spilled.map(({ object }) => object.hash)).toEqual(
    Array.from({ length: 11 }, (_, n) => `h${19 + n}`),
  );
  expect(handle("m0", 1_800_000)).toBe("ALREADY_HANDLED");
});
