import { agent, executor, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { cli } from "../support/processes.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const order = workflow("order")
  .start(
    executor({
      id: "take",
      async execute({ tags, fails, waits } = {}, ctx) {
        if (tags) ctx.tag(tags);
        if (waits) await ctx.receive("go");
        if (fails) throw new Error("No stock.".padEnd(500, "!"));
        return ctx.step("book", () => "booked");
      },
    }),
  )
  .build();
const ids = (runs) => runs.map(({ id }) => id);

describe.each(BACKENDS)("on %s", (backend) => {
  test("runs are found by tags, status and workflow, a page at a time", async () => {
    const store = newStore(backend);
    const troupe = await store.node(order);
    for (const [id, input, tags] of [
      ["r1", {}, { customer: "acme", plan: "pro" }],
      ["r2", { fails: true, tags: { plan: "pro" } }, { customer: "acme" }],
      ["r3", { waits: true }, { customer: "Ærø & co = *.>" }],
      ["r4", { tags: { customer: "acme" } }, { customer: "guest" }],
    ])
      await (await troupe.start(order, input, { id, tags })).settled();

    const client = await store.client();
    const found = async (filter) => [ids(await client.runs(filter)).join(), await client.count(filter)];
    expect(await found({})).toEqual(["r4,r3,r2,r1", 4]);
    expect(await found({ tags: { customer: "acme" } })).toEqual(["r4,r2,r1", 3]);
    expect(await found({ tags: { customer: "acme", plan: "pro" }, status: "done" })).toEqual(["r1", 1]);
    expect(await found({ tags: { customer: "Ærø & co = *.>" }, workflow: order })).toEqual(["r3", 1]);
    expect(await found({ tags: { customer: "guest" } })).toEqual(["", 0]);
    expect(await found({ status: ["failed", "waiting"], workflow: "order" })).toEqual(["r3,r2", 2]);
    expect(ids(await client.runs({ limit: 2, after: "r4" }))).toEqual(["r3", "r2"]);
    expect(await client.runs({ status: "failed" })).toMatchObject([
      {
        tags: { customer: "acme", plan: "pro" },
        error: { executor: "take", message: expect.stringMatching(/^No stock.{192}…$/) },
      },
    ]);

    await troupe.run("r3").signal("go");
    await troupe.run("r3").result();
    expect(await found({ status: "waiting" })).toEqual(["", 0]);
    const fork = await troupe.run("r1").fork({ at: 3, tags: { plan: "trial" } });
    expect((await fork.result()).tags).toEqual({ customer: "acme", plan: "trial" });
    expect((await troupe.prune({ tags: { plan: "pro" } })).removed).toEqual(["r2"]);
    expect(await found({ tags: { customer: "acme" } })).toEqual([`${fork.id},r4,r1`, 3]);

    const listed = await cli([
      "runs",
      "--tag",
      "customer=acme",
      "--limit",
      "1",
      "--after",
      "r4",
      "--json",
      ...store.flags,
    ]);
    expect(ids(JSON.parse(listed.stdout))).toEqual(["r1"]);
    expect((await cli(["runs", "--count", "--status", "done", ...store.flags])).stdout).toBe("4\n");
  });

  test("a run that is at work shows the tags that it has added since the last look", async () => {
    const steps = [gate(), gate()];
    const execute = async (_, ctx) => {
      for (const [stage, { promise }] of steps.entries()) {
        ctx.tag({ stage: String(stage) });
        await ctx.step("before", () => 0);
        await ctx.step("work", () => promise);
      }
    };
    const staged = workflow("staged")
      .start(executor({ id: "stage", execute }))
      .build();
    const troupe = await newStore(backend).node(staged);
    const run = await troupe.start(staged);
    for (const [stage, { resolve }] of steps.entries()) {
      await expect.poll(() => troupe.runs({ status: "running" })).toMatchObject([{ tags: { stage: String(stage) } }]);
      resolve();
    }
    await run.result();
  });

  test("keyed executors and agents tag their actors", async () => {
    const cart = executor({ id: "cart", key: ({ id }) => id, tags: ({ owner }) => ({ owner }), execute: () => 1 });
    const helper = agent({ id: "helper", model: "mock", key: "one", tags: () => ({ owner: "ann" }) });
    const troupe = await newStore(backend).node([cart, helper]);
    await troupe.call(cart, { id: "a", owner: "ann" });
    await troupe.call(cart, { id: "b", owner: "bo" });
    await troupe.call(helper, "Hello");
    const actors = await troupe.runs({ actors: true, tags: { owner: "ann" } });
    expect([actors.map(({ workflow }) => workflow), await troupe.runs()]).toEqual([["helper", "cart"], []]);
  });
});

function gate() {
  let resolve;
  return { promise: new Promise((done) => (resolve = done)), resolve };
}

test("tags past their limits are refused, and change nothing", async () => {
  const troupe = await newStore("embedded").node(order);
  const many = (count, prefix) => Object.fromEntries(Array.from({ length: count }, (_, n) => [prefix + n, "x"]));
  for (const [tags, problem] of [
    [many(17, "t"), "at most 16 tags"],
    [{ ["n".repeat(65)]: "x" }, "at most 64 characters"],
    [{ note: "x".repeat(257) }, "at most 256 characters"],
    [{ count: 3 }, "must be a non-empty string"],
    [{ customer: undefined }, "must be a non-empty string"],
    [{ "a=b": "x" }, 'must not hold "="'],
  ]) {
    await expect(troupe.start(order, {}, { tags })).rejects.toThrow(problem);
    await expect(troupe.runs({ tags })).rejects.toThrow(problem);
    await expect(troupe.prune({ tags })).rejects.toThrow(problem);
  }
  expect(await troupe.count()).toBe(0);
  await expect(troupe.runs({ after: "nobody" })).rejects.toMatchObject({ code: "UNKNOWN_RUN" });

  const { error, tags } = await (await troupe.start(order, { tags: many(9, "b") }, { tags: many(8, "a") })).result();
  expect([error.message, tags]).toEqual([expect.stringMatching("at most 16 tags, and these make 17"), many(8, "a")]);
});
