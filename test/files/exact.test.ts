import { load, loadDevices } from "troupe";
import { describe, expect, test } from "vitest";
import { compileRecipe } from "../../packages/host/files/compile.ts";
import { asking, packOf, simulated } from "../formats/compositions/support.ts";
import * as edge from "../formats/foresthub/support.ts";
import { saved } from "../formats/flows/support.ts";
import { pipeline } from "../formats/teams/support.ts";

test.each([
  ['{\n\u00A0\u00A0"serials": { "a": { "device": "/dev/a" } }\n}', ":2:1: This is a non-breaking space."],
  ['{ "serials": { "a": { "device":\u00A0"/dev/a" } } }', "This is a non-breaking space."],
  ["serials:\n\u00A0\u00A0a: { device: /dev/a }\n", ":2:1: This is a non-breaking space."],
  ["serials:\n  a:\n    device:\u00A0/dev/a\n", ":3:12: This is a non-breaking space."],
  ['serials: { a: { device: /dev/a, baud: "9600" } }', '"9600" is text: remove the quotes.'],
])("the manifest %j is refused with its cause", (text, problem) =>
  expect(loadDevices(saved(text))).rejects.toThrow(problem),
);

test("a composition fails on a reply that is cut at the token limit", async () => {
  const script = [{ text: "The safe dose is 1", finishReason: "length" }];
  expect((await simulated(packOf([asking("a")]), "hi", { script })).error.code).toBe("MODEL_TRUNCATED");
});

test("a schema file that was emptied is refused, where it would check nothing", () =>
  expect(
    simulated(packOf([asking("a", { output_schema: "a.json" })]), "hi", { files: { "a.json": "" } }),
  ).rejects.toThrow("a.json is empty"));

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
    const run = await engine.deploy(saved(text.replace("77", "1234567890123456789")));
    expect(await run.output()).toEqual({ id: 1234567890123456789n });
  });
});

describe("a source that an earlier release stored still compiles", () => {
  const services = { get: () => [] };
  const compiled = (format, document, options, beside = []) =>
    compileRecipe({ format, documents: JSON.stringify([document]), options, beside }, services);

  test("with a srcId that names nothing", async () => {
    const workflow = await compiled("foresthub", { workflow: THRESHOLD }, { kept: { name: "old", folder: "." } });
    expect(workflow.name).toBe("old");
  });

  test("with the graph that it had, in which a step did not wait for what it reads", async () => {
    const reader = { role: "c", dependsOn: ["b"], inputs: { text: "{{ .steps.a.output }}" } };
    const team = pipeline([{ role: "a" }, { role: "b" }, reader]);
    const joinsOf = ({ shape }) => JSON.stringify(shape).match(/"from":\["step:/g)?.length ?? 0;
    expect(joinsOf(await compiled("teams", team, { team: "crew" }))).toBe(0);
    expect(joinsOf(await compiled("teams", team, { team: "crew", ordersReads: true }))).toBe(1);
    expect(joinsOf(await load(saved(JSON.stringify(team))))).toBe(1);
  });

  test("with a file beside it that would now be refused", async () => {
    const pack = packOf([asking("a", { output_schema: "a.yaml" })]);
    const beside = [["a.yaml", "{ type: object, description: One, two }"]];
    expect((await compiled("composition", pack, { composition: "main" }, beside)).name).toBe("main");
  });
});
