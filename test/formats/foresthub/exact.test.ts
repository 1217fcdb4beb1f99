import { describe, expect, test } from "vitest";
import { compiled } from "../../files/stored-source.ts";
import * as edge from "./support.ts";

const THRESHOLD = edge.file([edge.node("dry", "OnThreshold", { variable: edge.ref("prob.output"), threshold: 1 })], []);

describe("a ForestHub file", () => {
  test.each([
    ["a threshold", THRESHOLD],
    ["a write", edge.startup([edge.set("probe", "prob.output", edge.expr("int", "1"))])],
    ["an expression", edge.startup([edge.note("probe", "${}", "prob.output")], { declaredVariables: [edge.LOG] })],
  ])("is refused if the srcId of %s names nothing", (_, workflow) =>
    expect(edge.loaded(workflow)).rejects.toThrow('The srcId "prob" names no node here.'),
  );

  test("keeps an int of 19 digits", async () => {
    const text = JSON.stringify(edge.startup([], { declaredVariables: [edge.variable("id", "int", 77)] }));
    const engine = await edge.engineWith();
    const run = await engine.deploy(edge.saved({ "w.yaml": text.replace("77", "1234567890123456789") })["w.yaml"]);
    expect(await run.output()).toEqual({ id: 1234567890123456789n });
  });
});

describe("a source that an earlier release stored still compiles", () => {
  test("with a srcId that names nothing", async () => {
    const workflow = await compiled("foresthub", { workflow: THRESHOLD }, { kept: { name: "old", folder: "." } });
    expect(workflow.name).toBe("old");
  });
});

test.each([
  ["/orders/${}", "", undefined],
  ["/orders/${}/lines", "..", undefined],
  ["/orders/${}", "7/../../admin", undefined],
  ["/orders/${}", "#1001", "GET /orders/%231001"],
  ["/find?q=${}", "R&D", "GET /find?q=R%26D"],
  ["/find?q=${}", "", "GET /find?q="],
  ["/${}", "a/b%20c?d=1", "GET /a/b%20c?d=1"],
])("a WebFetch of %s with %j asks for %s", async (path, id, sent) => {
  const server = await edge.serverOf(() => "page");
  const url = edge.text(`\${}${path}`, "base", "id");
  const declaredVariables = [edge.variable("base", "string", server.url), edge.variable("id", "string", id)];
  const workflow = edge.startup([edge.node("get", "WebFetch", { url, output: edge.EMIT })], { declaredVariables });
  const output = edge.outputOf(workflow, { allowHosts: ["127.0.0.1"] });
  await (sent ? output : expect(output).rejects.toThrow("cannot be a part of a URL's path"));
  expect(server.requests[0]?.route).toBe(sent);
});
