import { existsSync } from "node:fs";
import { adapter } from "troupe";
import { expect, test } from "vitest";
import { customEvents } from "../../adapters/support.ts";
import { flowing, oneNode } from "./one-node.ts";

test("plan has its draft corrected, and runs none of it", async () => {
  const draft = (use) => `flow: made\nnodes:\n  - { id: a, use: ${use}, with: { path: made, content: x } }\n`;
  const script = [draft("fs.write"), `Here:\n\`\`\`yaml\n${draft("fs.write-file")}\`\`\``];
  const { output, calls, path } = await flowing(oneNode("ai.plan", { goal: "Make a file." }), { script });
  expect(calls[1].text).toMatch(/:3:\d+: .*fs\.write/);
  expect(output).toEqual({ text: draft("fs.write-file") });
  expect(existsSync(path("made"))).toBe(false);
});

test.each([
  ["ai.generate", {}],
  ["ai.generate", { contract: true }],
  ["ai.classify", { labels: ["a", "b"] }],
  ["ai.classify", { labels: ["a", "b"], contract: true }],
  ["ai.structured", {}],
  ["ai.plan", {}],
])("the mock provider satisfies %s %j", async (use, fields) => {
  const { status, error } = await flowing(oneNode(use, { prompt: "Go.", ...fields }), {
    settings: { provider: "mock" },
  });
  expect({ status, error }).toEqual({ status: "done" });
});

test("a user's adapter is a node's action, and may take the place of ai.plan", async () => {
  const count = ({ item }, { nodeId }) => ({ item, by: nodeId });
  const adapters = [adapter({ name: "depot", actions: { count } }), adapter({ name: "ai", actions: { plan: count } })];
  for (const use of ["depot.count", "ai.plan"]) {
    const { output } = await flowing(oneNode(use, { item: "pears" }), { settings: { adapters } });
    expect(output).toEqual({ item: "pears", by: "node" });
  }
});

test("log, set-variable and merge", async () => {
  const set = (id, value) => ({ id, use: "utility.set-variable", with: { key: id, value } });
  const { output, run } = await flowing({
    flow: "gather",
    nodes: [
      set("a", { list: [1] }),
      set("b", { list: [2] }),
      { id: "byId", use: "utility.merge" },
      { id: "deep", use: "utility.merge", with: { values: ["{{ memory.a }}", "{{ memory.b }}"] } },
      { id: "say", use: "utility.log", with: { message: "{{ deep }}" } },
    ],
    edges: [
      ["a", "byId"],
      ["b", "byId"],
      ["byId", "deep"],
      ["deep", "say"],
    ].map(([from, to]) => ({ from, to })),
    output: "{{ byId.b.value }}",
  });
  expect(output).toEqual({ list: [2] });
  expect(await customEvents(run, "node_log")).toMatchObject([{ line: '{"list":[1,2]}' }]);
});
