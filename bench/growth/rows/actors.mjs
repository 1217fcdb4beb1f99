// The size is the number of messages to keyed actors.
import { equal, ok } from "node:assert/strict";
import { executor } from "../../../dist/packages/troupe/index.js";
import { inTwenties, range, text, times } from "../programs.mjs";

const actorRow = (size, covers, execute, work) => ({
  size,
  covers,
  async prepare({ troupe, size }) {
    const actor = executor({ id: "actor", key: (key) => key, state: () => 0, execute });
    await troupe.host(actor);
    return () => work(troupe, actor, size);
  },
});

const count = (_, ctx) => ++ctx.state;

export const actorRows = {
  call: actorRow(40, ["troupe.call"], count, (troupe, actor, size) =>
    times(size, async (n) => equal(await troupe.call(actor, "one"), n + 1)),
  ),
  "call-ids": actorRow(130, [], count, (troupe, actor, size) =>
    times(size, async (n) => equal(await troupe.call(actor, "one", { id: `m${n}` }), n + 1)),
  ),
  "call-results": actorRow(
    20,
    [],
    () => text(20_000),
    (troupe, actor, size) => times(size, async () => equal((await troupe.call(actor, "one")).length, 20_000)),
  ),
  send: actorRow(40, ["troupe.send"], count, async (troupe, actor, size) => {
    await Promise.all(range(size).map(() => troupe.send(actor, "one")));
    equal(await troupe.call(actor, "one"), size + 1);
  }),
  actors: actorRow(30, [], count, (troupe, actor, size) =>
    inTwenties(size, async (n) => equal(await troupe.call(actor, `k${n}`), 1)),
  ),
  interrupt: actorRow(
    15,
    ["run.interrupt"],
    (_, ctx) => ctx.receive("never").catch(() => "stopped"),
    (troupe, actor, size) =>
      times(size, async (n) => {
        await troupe.send(actor, "one", { id: `m${n}` });
        ok(await troupe.actor(actor, "one").interrupt({ id: `m${n}` }));
      }),
  ),
};
