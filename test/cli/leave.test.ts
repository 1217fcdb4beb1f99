import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json as bodyOf } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { calling } from "../agents/support.ts";
import { cli, startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { adapterTools, agent, workflow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { fixture, folderWith, json } from "./support.ts";

/** A model that records what it is sent, and a path `/held` that answers once it is released. */
async function newModel() {
  const [sent, held] = [[], []];
  const server = createServer(async (request, response) => {
    if (request.url === "/held") return void held.push(response);
    sent.push((await bodyOf(request)).messages.at(-1).content);
    const choices = [{ index: 0, finish_reason: "stop", message: { role: "assistant", content: "ok" } }];
    response.setHeader("content-type", "application/json").end(JSON.stringify({ choices }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return { sent, held, until: `${url}/held`, flags: ["--local-url", url] };
}

const run = (id, params, ...flags) => [
  ...["run", fixture("leave"), "--id", id, "--input", JSON.stringify(`${id} ada@example.com`)],
  ...["--params", JSON.stringify(params), ...flags],
];

test(
  "a command's leave is for its own run and those that were given the same, also through a keyed actor",
  { tags: "slow" },
  async () => {
    const [{ flags, client }, model] = [newStore("nats"), await newModel()];
    const common = [...flags, ...model.flags];
    const first = run("first", { asks: true, until: model.until }, "--allow-cloud", "--reveal", "email", ...common);
    expect((await cli(first)).code).toBe(3);
    await cli(["answer", "first", "q1", "true", ...flags]);
    const resumed = startCli(["resume", "first", ...flags]);
    await expect.poll(() => model.held.length).toBe(1);

    await cli(run("private", {}, "--detach", ...common));
    await cli(run("hidden", {}, "--detach", "--allow-cloud", ...common));
    const troupe = await client();
    expect((await troupe.run("private").result()).error.code).toBe("CLOUD_DISABLED");
    await troupe.run("hidden").output();
    model.held[0].end();
    expect((await resumed.exited).code).toBe(0);
    expect(model.sent).toEqual(["hidden [EMAIL_1]", "first ada@example.com"]);
  },
);

test("a passing command leaves other runs' tasks to a node that stays", { tags: "slow" }, async () => {
  const [{ flags, client }, model] = [newStore("nats"), await newModel()];
  const common = [...flags, ...model.flags];
  const passing = startCli(run("passing", { until: model.until }, "--allow-cloud", ...common));
  await expect.poll(() => model.held.length).toBe(1);
  await startCli(["node", fixture("leave"), "--allow-cloud", ...common]).printed("is ready");

  const [troupe, { default: leave }] = [await client(), await import(fixture("leave"))];
  const others = await Promise.all(Array.from({ length: 8 }, (_, index) => troupe.start(leave, `other ${index}`)));
  expect(await Promise.all(others.map((other) => other.output()))).toEqual(Array(8).fill("ok"));
  model.held[0].end();
  expect((await passing.exited).code).toBe(0);
});

test("leave that is first given to resume reaches the run's keyed actors, and a fork has the run's", async () => {
  const [{ flags }, model] = [newStore("embedded"), await newModel()];
  await cli(run("late", { asks: true }, ...flags, ...model.flags));
  await cli(["answer", "late", "q1", "true", ...flags]);
  expect((await cli(["resume", "late", "--allow-cloud", ...flags])).code).toBe(0);
  await cli(run("given", {}, "--allow-cloud", ...flags, ...model.flags));
  expect((await cli(["fork", "given", "--at", "2", "--allow-actors", ...flags])).code).toBe(0);
  expect(model.sent).toEqual(["late [EMAIL_1]", "given [EMAIL_1]", "given [EMAIL_1]"]);
});

test("an imported run has no leave, nor has a fork of it", async () => {
  const [here, there, model, cwd] = [newStore("embedded"), newStore("embedded"), await newModel(), folderWith({})];
  await cli(run("r", { asks: true }, "--allow-cloud", "--reveal", "email", "--yes", ...there.flags, ...model.flags));
  await cli(["answer", "r", "q1", "true", ...there.flags]);
  await cli(["export", "r", "r.troupe", ...there.flags], { cwd });
  await cli(["import", "r.troupe", ...here.flags], { cwd });
  const troupe = await here.client();
  const early = await troupe.run("r").fork({ at: 2, detach: true });
  expect((await early.source()).flags).toEqual([model.flags.join("=")]);

  expect((await json(["resume", "r", ...here.flags])).error.code).toBe("CLOUD_DISABLED");
  expect(model.sent).toEqual([]);
});

test.each(["fork", "import"])("the %s of a run with yes asks, also in the middle of a model's turn", async (copy) => {
  const workspace = folderWith({ a: "", b: "" });
  const remove = (path) => calling(["fs__delete-file", { path }]);
  const tidy = workflow("tidy")
    .start(agent({ id: "tidy", model: "m", tools: adapterTools("fs") }))
    .build();
  const replies = [remove("a"), "Done", remove("b")];
  const original = await newStore("embedded").client(scriptedModel(replies).settings);
  const first = await original.start(tidy, "Tidy up", { options: { workspace, yes: true } });
  await first.output();
  const { seq: at } = (await first.history()).findLast(({ type }) => type === "step.completed");

  async function imported() {
    const halfDone = await first.fork({ at, options: { yes: true }, detach: true });
    const other = await newStore("embedded").client(scriptedModel([remove("b")]).settings);
    return other.import(await halfDone.export());
  }
  const copied = copy === "fork" ? await first.fork({ at, detach: true }) : await imported();
  await copied.resume(tidy);
  expect((await copied.settled()).questions.map(({ question }) => question.action)).toEqual(["delete b"]);
  expect(existsSync(join(workspace, "b"))).toBe(true);
});
