import { executor, workflow } from "troupe";
import { expect, test } from "vitest";
import { refused, served } from "../console/support.ts";

test("runs are started with tags, found by them and retried over HTTP", async () => {
  const execute = (credits, ctx) => ctx.step("spend", () => (ctx.charge({ credits }), "spent"));
  const graph = workflow("spend")
    .start(executor({ id: "spend", execute }))
    .build();
  const { call, troupe } = await served([graph]);
  for (const [id, input, name] of [
    ["a", 9, "Smith, Jones & Co"],
    ["b", 1, "Smith, Jones & Co"],
    ["c", 9, "Lee"],
  ]) {
    const labels = { tags: { name, plan: "pro" }, tenant: name, priority: -1 };
    expect(
      (await call("/api/runs", { workflow: "spend", id, input, budget: { credits: 5 }, ...labels })).body,
    ).toMatchObject(labels);
    await troupe.run(id).result();
  }
  const list = async (query) => (await call(`/api/runs?${query}`)).body;
  const tags = `tag=${encodeURIComponent("name=Smith, Jones & Co")}&tag=plan=pro`;
  const first = await list(`${tags}&limit=1`);
  expect(first).toMatchObject({ runs: [{ id: "b" }], total: 2, counts: { done: 1, failed: 1 }, workflows: ["spend"] });
  const second = await list(`${tags}&limit=1&cursor=${first.next}`);
  expect([second.runs, second.next]).toMatchObject([[{ id: "a", error: { code: "BUDGET_EXCEEDED" } }], undefined]);
  expect(await list("q=lee+budget")).toMatchObject({ runs: [{ id: "c" }], total: 1 });
  expect(await call("/api/runs?tag=plan")).toMatchObject(refused(400, "INVALID_ARGUMENT"));

  expect(await call("/api/runs/b/retry", {})).toMatchObject(refused(409, "NOT_FAILED"));
  expect((await call("/api/runs/a/retry", { budget: { credits: 9 } })).status).toBe(200);
  expect([await troupe.run("a").output(), await troupe.counts()]).toEqual(["spent", { spend: { done: 2, failed: 1 } }]);
});
