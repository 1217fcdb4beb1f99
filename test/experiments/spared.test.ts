import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect, test } from "vitest";
import { folderWith, json } from "../cli/support.ts";
import { EMIT, file, node, task, text } from "../formats/foresthub/support.ts";
import { newStore } from "../support/stores.ts";
import { fileOf, httpServer, pipeline, resource, secret } from "../formats/teams/support.ts";

test("a team's fork sends no notification, unless it may change actors", async () => {
  const server = await httpServer();
  const channel = { type: "slack", slack: { webhookUrlSecretRef: { name: "slack", key: "url" } } };
  const team = await load(
    fileOf([
      pipeline([{ role: "a" }], { notifyRef: { name: "tell" } }, "crew"),
      resource("ArkNotify", "tell", { channel, rateLimitSeconds: 0, events: [{ type: "TeamSucceeded" }] }),
      secret("slack", { url: server.url }),
    ]),
  );
  const troupe = await newStore("embedded").client(scriptedModel(() => "x").settings);
  const run = await troupe.start(team, {});
  await run.output();
  await (await run.fork({ at: 2, workflow: team })).output();
  expect(server.requests).toHaveLength(1);
  await (await run.fork({ at: 2, workflow: team, actors: true })).output();
  expect(server.requests).toHaveLength(2);
});

test("a ForestHub fork reads its own writes to a memory file, and leaves the file alone", async () => {
  const nodes = [
    node("start", "OnStartup"),
    node("ask", "Agent", { model: "any", answer: EMIT, memoryRefs: [{ id: "m", mode: "rw" }] }),
  ];
  const memory = [{ type: "MemoryFile", id: "m", label: "m", content: "seed" }];
  const document = file(nodes, [task("start", "ask", text("Go"))], { memory });
  const workflow = await load(join(folderWith({ "w.json": JSON.stringify(document) }), "w.json"));
  const turn = [
    { toolCalls: [{ name: "append_memory", arguments: { file: "m", content: "!" } }] },
    { toolCalls: [{ name: "read_memory", arguments: { file: "m" } }] },
    "ok",
  ];
  const [model, store] = [scriptedModel([...turn, ...turn]), newStore("embedded")];
  const troupe = await store.client(model.settings);
  const run = await troupe.start(workflow);
  await run.output();
  await (await run.fork({ at: 2, workflow })).output();
  expect(model.calls.at(-1).messages.at(-1).content).toBe("seed!!");
  expect(JSON.parse(readFileSync(join(store.options.data, "edge/memory/m.json"), "utf8")).content).toBe("seed!");
});

test("a sweep starts afresh when a module that the workflow imports has changed", async () => {
  const cwd = folderWith({
    "word.mjs": `export default "old";`,
    "w.mjs": `import { executor, workflow } from "troupe";
      import word from "./word.mjs";
      export default workflow("w").start(executor({ id: "say", execute: () => word })).build();`,
  });
  await json(["run", "w.mjs", "--id", "base"], { cwd });
  const swept = async () => (await json(["sweep", "base", "--at", "2", "--vary", "n=[1]"], { cwd })).variants[0].output;
  expect(await swept()).toBe("old");
  writeFileSync(join(cwd, "word.mjs"), `export default "new";`);
  expect(await swept()).toBe("new");
});
