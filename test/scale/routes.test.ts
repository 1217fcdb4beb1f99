import { executor, workflow } from "troupe";
import { expect, test } from "vitest";
import { refused, served } from "../console/support.ts";
import { BACKENDS } from "../support/stores.ts";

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

test.for(BACKENDS)("%s: questions are listed without looking at the runs that have none", async (backend) => {
  let leave;
  const busy = new Promise((resolve) => (leave = resolve));
  const ask = executor({ id: "ask", execute: (text, ctx) => ctx.ask(text) });
  const work = executor({ id: "work", execute: (text) => text === "busy" && busy });
  const fan = executor({ id: "fan", execute: (text) => text });
  const graph = workflow("ask").start(fan).edge(fan, ask).edge(fan, work).build();
  const { call, troupe } = await served([graph], { backend });
  const pageOf = async (query) => (await call(`/api/questions?${query}`)).body;
  const asked = async () => (await pageOf("")).questions.map(({ question }) => question);
  const runs = [];
  for (const text of ["idle", "busy"]) runs.push(await troupe.start(graph, text, { id: `${runs.length}` }));
  await expect.poll(asked).toEqual(["busy", "idle"]);
  const unhosted = workflow("unhosted").start(fan).build();
  await Promise.all(Array.from({ length: 501 }, () => troupe.start(unhosted, 0, { detach: true })));

  const first = await pageOf("limit=1");
  expect(first.questions).toMatchObject([{ question: "busy" }]);
  const second = await pageOf(`limit=1&cursor=${first.next}`);
  expect([second.questions, second.next]).toMatchObject([[{ question: "idle" }], undefined]);

  await runs[1].answer(first.questions[0].questionId, 1);
  await expect.poll(() => pageOf("limit=1")).toEqual({ questions: second.questions });
  await runs[0].cancel();
  await expect.poll(asked).toEqual([]);
  leave();
});
