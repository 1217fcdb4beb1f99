import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect, test } from "vitest";
import { folderWith } from "../../cli/support.ts";
import { expectExperiments } from "../../experiments/data-files.ts";
import { BACKENDS, newStore } from "../../support/stores.ts";
import { EMIT, expr, file, node, set, startup, task, text, variable } from "./support.ts";

test.each(BACKENDS)("a ForestHub workflow is swept, replayed, and moved (%s)", (backend) => {
  const nodes = ["a", "b", "c"].map((id) => set(id, "n", expr("int", "${} * 10", "n")));
  const document = startup(nodes, { declaredVariables: [variable("n", "int", 1)] });
  return expectExperiments(backend, document, { second: "b", expected: /^{"n":700}$/, marksParams: true });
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
