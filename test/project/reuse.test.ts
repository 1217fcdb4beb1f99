import { executor, open, workflow } from "troupe";
import { expect, test, vi } from "vitest";
import { BACKENDS, newStore } from "../support/stores.ts";

test.for(BACKENDS)("a module that is evaluated again keeps its node, which gets the new code (%s)", async (backend) => {
  const store = newStore(backend);
  async function evaluate(word) {
    const troupe = await store.client({ reuse: true, labels: { tier: "web" }, interceptors: [{ ended() {} }] });
    const tally = executor({
      id: "tally",
      key: () => "all",
      state: () => ({ count: 0 }),
      execute: (_, { state }) => `${word} ${++state.count}`,
    });
    const greet = workflow("greet")
      .start(executor({ id: "say", execute: () => word }))
      .build();
    await troupe.host(greet, tally);
    return { troupe, tally, said: [await (await troupe.start(greet)).output(), await troupe.call(tally, 0)] };
  }
  const [before, after] = [await evaluate("hello"), await evaluate("hi")];

  expect(after.troupe).toBe(before.troupe);
  expect(await after.troupe.nodes()).toHaveLength(1);
  expect([before.said, after.said]).toEqual([
    ["hello", "hello 1"],
    ["hi", "hi 2"],
  ]);
  expect(await after.troupe.actor(after.tally, "all").state(after.tally)).toEqual({ count: 2 });
});

test("under Next.js, calls share a node until the last closes it, but never one with other options", async () => {
  vi.stubEnv("NEXT_RUNTIME", "nodejs");
  const { options, client } = newStore("embedded");
  const [first, second] = await Promise.all([open(options), open(options)]);
  expect(second).toBe(first);
  await expect(open({ ...options, slots: 2 })).rejects.toThrow("open with other options: slots.");
  expect(await client({ name: "other" })).not.toBe(first);
  expect(await client({ reuse: false })).not.toBe(first);

  await first.close();
  expect(await second.runs()).toEqual([]);
  await second.close();
  await expect(second.runs()).rejects.toMatchObject({ code: "CLOSED" });
  expect(await (await client()).runs()).toEqual([]);
});
