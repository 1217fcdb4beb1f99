/** @module-tag slow */
import { randomBytes } from "node:crypto";
import { executor, workflow } from "troupe";
import { expect, test } from "vitest";
import { storedBytes } from "../../support/storage.ts";
import { BACKENDS, newStore } from "../../support/stores.ts";

test.each(BACKENDS)("an endless run drops old history and large values, and carries on (%s)", async (backend) => {
  const churn = executor({
    id: "churn",
    async execute(round: number, ctx) {
      if (round === 0) ctx.shared.set("kept", Buffer.alloc(200_000, 7));
      await ctx.step("noise", () => randomBytes(round % 10 === 0 ? 200_000 : 50_000));
      if (round < 200) return round + 1;
      await ctx.receive("go");
      ctx.output((await ctx.shared.get<Buffer>("kept"))?.at(-1));
    },
  });
  const graph = workflow("churn", { endless: true }).start(churn).edge(churn, churn).build();
  const store = newStore(backend);
  const first = await store.node(graph);
  await (await first.start(graph, 0, { id: "r" })).settled();
  await first.close();
  expect(await storedBytes(store.options)).toBeLessThan(3_500_000);

  const run = (await store.node(graph)).run("r");
  await run.signal("go");
  expect(await run.output()).toBe(7);
});

test("a step that only watches gives way to a pause and to a drain", async () => {
  let watching = 0;
  const watch = executor({
    id: "watch",
    async execute(round: number, ctx) {
      await ctx.step("watch", () => (watching++, ctx.halted()));
      return round + 1;
    },
  });
  const troupe = await newStore("embedded").client();
  const run = await troupe.start(workflow("watch").start(watch).edge(watch, watch).build(), 0);
  await expect.poll(() => watching).toBe(1);
  await run.pause();
  await expect.poll(async () => (await run.history()).map(({ type }) => type)).toContain("step.completed");
  await run.resume();
  await expect.poll(() => watching).toBe(2);
  await troupe.close({ graceMs: 3_600_000 });
});
