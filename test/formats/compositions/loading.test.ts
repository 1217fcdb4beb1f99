import { symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { checkFiles, load, loadAll } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { asking, echoing, packOf, parallel, saved } from "./support.ts";

const HEADER = `id: pack
name: Pack
version: 1.0.0
template_engine: { version: v1, syntax: "{{variable}}" }
prompts: { ask: { id: ask, name: Ask, version: 1.0.0, system_template: Answer. } }
tools: { echo: { name: echo, description: Echoes. } }
workflow: { version: 1, entry: a, states: { a: { orchestration: composition, composition: main, terminal: true } } }
compositions:
  main:
    version: 1
    steps:
`;

const shown = ({ line, message, suggestion = "" }) => `${line}: ${message} ${suggestion}`.trim();

async function findings(files, options = {}) {
  const warnings = [];
  const loading = load(saved(files), { ...options, onWarning: (warning) => warnings.push(shown(warning)) });
  return {
    errors: await loading.then(
      () => [],
      (error) => error.problems.map(shown),
    ),
    warnings,
  };
}

test("every fault is reported at once, each with its line", async () => {
  const { errors } = await findings({
    "pack.yaml": `${HEADER}      - { id: a, kind: prompt, prompt_task: aks, input: "\${imput.x} \${z.output}" }
      - { id: b, kind: tool, tool: ecko, input: x, depends_on: [c], modifiers: { retry: { max_attempts: 0 }, eval: [e] } }
      - { id: c, kind: agent, prompt_task: ask, termination: {}, depends_on: [b, nobody] }
      - { id: d, kind: loop }
      - { id: e, kind: branch, predicate: { any_of: [{ op: equals }, {}, { path: "\${input}", op: less_than, value: x }] }, then: a }
      - { id: z, kind: parallel, branches: [{ id: y, kind: prompt }], reduce: { strategy: sum, into: "" } }
    output: e
    outptu: a
`,
  });
  expect(errors).toEqual([
    '12: There is no prompt "aks". Did you mean "ask"?',
    '12: ${imput.x} refers to "imput", which is no step and not the input. Did you mean "input"?',
    '12: ${z.output} never has a value: the step "z" has not finished by then.',
    '13: There is no tool "ecko". Did you mean "echo"?',
    expect.stringMatching(/^13: The step "b" cannot have "input"/),
    expect.stringMatching(/^13: The steps form a cycle: "c" after "b" after "c"/),
    '13: "max_attempts" must be at least 1.',
    '13: There is no eval "e".',
    '14: The agent "c" needs max_steps or tool_called in its termination.',
    expect.stringMatching(/^14: There is no step "nobody"/),
    expect.stringMatching(/^15: "kind" cannot be "loop"/),
    '16: "path" is missing. Add it.',
    '16: "value" is missing. Add it.',
    expect.stringMatching(/^16: The predicate of "e" has no form/),
    '16: less_than needs a number as its value, in the step "e".',
    '17: "branches" must hold two steps or more.',
    '17: "prompt_task" is missing. Add it.',
    expect.stringMatching(/^17: "strategy" cannot be "sum"/),
    expect.stringMatching(/^17: "into" is empty/),
    '18: "e" is a branch, which has no output.',
    expect.stringMatching(/^19: Unknown key "outptu"/),
  ]);
});

const branch = (id, then, path = "${input}", more = {}) => ({
  id,
  kind: "branch",
  predicate: { path, exists: true },
  then,
  ...more,
});
const state = (fields) => ({ workflow: { version: 1, entry: "a", states: { a: { terminal: true, ...fields } } } });

test.each([
  [packOf([echoing("a"), parallel("b", [echoing("a"), echoing("c")])]), 'Two steps have the id "a"'],
  [packOf([echoing("a"), branch("back", "a")]), "cycle"],
  [packOf([echoing("a", {}, { depends_on: ["a"] })]), "cycle"],
  [packOf([parallel("p", [echoing("a"), echoing("b", { v: "${a.output}" })])]), "has not finished"],
  [packOf([echoing("a", { v: "${HOME}" })]), "no step and not the input"],
  [packOf([asking("a", { input: [1] })]), "must be text or a mapping"],
  [packOf([asking("a", { output_schema: "../size.json" })]), "outside the pack's folder"],
  [packOf([asking("a", { output_schema: "bad.json" })]), "cannot be used"],
  [
    packOf([echoing("a")], { tools: { echo: { name: "e", description: "", parameters: { type: "objet" } } } }),
    "cannot be used",
  ],
  [packOf([echoing("a")], { version: "one" }), "such as 1.0.0"],
  [packOf({ version: "1", steps: [echoing("a")] }), "Remove the quotes"],
  [packOf([echoing("a")], { prompts: {} }), "one prompt or more"],
  [packOf([echoing("a")], state({ orchestration: "composition", composition: "mian" })), 'Did you mean "main"'],
  [packOf([echoing("a")], state({ orchestration: "composition" })), "needs composition"],
  [packOf([echoing("a")], state({ prompt_task: "ask", composition: "main" })), "cannot have composition"],
  [
    packOf([], { workflow: undefined, compositions: { workflow__transition: { version: 1, steps: [echoing("a")] } } }),
    "reserved",
  ],
  [packOf([], { workflow: undefined, compositions: undefined }), "This pack has no composition"],
  [{ kind: "PromptConfig", metadata: {}, spec: {} }, "Run the Arena file"],
])("refusal %#", async (pack, problem) => {
  expect((await findings({ "pack.json": pack, "bad.json": { type: 7 } })).errors).toEqual([
    expect.stringContaining(problem),
  ]);
});

test("a link does not lead a schema out of the pack's folder", async () => {
  const file = saved({ "in/pack.json": packOf([asking("a", { output_schema: "link.json" })]), "private.json": {} });
  symlinkSync("../private.json", join(dirname(file), "link.json"));
  await expect(load(file)).rejects.toThrow("outside the pack's folder");
});

test.each([
  [
    [asking("a"), branch("g", "b", "${a.output.kind}"), echoing("b", {}, { depends_on: ["g"] })],
    "has no output_schema",
  ],
  [[branch("g", "b", "input.rush"), echoing("b", {}, { depends_on: ["g"] })], "not one whole reference"],
  [[branch("g", "b"), echoing("b")], "has no depends_on"],
  [
    [
      branch("g", "h"),
      branch("h", "b", "${input}", { depends_on: ["g"] }),
      echoing("x", {}, { depends_on: ["h"] }),
      echoing("b"),
    ],
    'runs when "h" is skipped',
  ],
  [[echoing("a", { v: "${input.bins[0]}" })], "is no reference"],
  [[echoing("a"), echoing("b", { v: "${a.at}" })], "${a.output}"],
  [[echoing("input")], "means its result"],
  [[echoing("a", {}, { depend_on: [] })], 'Did you mean "depends_on"'],
  [[asking("a", { output_schema: "absent.json" })], "Nothing is checked"],
])("warning %#", async (steps, warning) => {
  expect(await findings({ "pack.json": packOf(steps) })).toEqual({
    errors: [],
    warnings: [expect.stringContaining(warning)],
  });
});

test("the composition is the one named, or the entry state's, or the only one", async () => {
  const one = { version: 1, steps: [echoing("a")] };
  const two = saved({ "pack.json": packOf([], { compositions: { other: one, main: one } }) });
  const stateless = saved({
    "pack.json": packOf([], { workflow: undefined, compositions: { other: one, main: one } }),
  });
  expect((await load(two)).name).toBe("main");
  expect((await load(stateless, { composition: "other" })).name).toBe("other");
  expect((await load(saved({ "pack.json": packOf(one, { workflow: undefined }) }))).name).toBe("main");
  await expect(load(stateless)).rejects.toThrow("--composition: other, main");
  await expect(load(two, { composition: "otter" })).rejects.toThrow('Did you mean "other"');
  expect((await loadAll(stateless)).map(({ name }) => name)).toEqual(["other", "main"]);
  expect((await checkFiles(stateless)).errors).toEqual([]);
});

test("kind: ARENA is refused with its cause", async () => {
  const { errors } = await checkFiles(saved({ "arena.yaml": "kind: ARENA\nmetadata: { name: crew }\nspec: {}\n" }));
  const problem = 'The kind "ARENA" is in the wrong case. Write "Arena".';
  expect(errors).toMatchObject([{ error: { message: expect.stringContaining(problem) } }]);
});

test("a pack as Windows saves it gives the same workflow", async () => {
  const text = `${HEADER}      - { id: a, kind: prompt, prompt_task: ask, input: "é \${input}" }\n`;
  const windows = Buffer.from(`\uFEFF---\n${text}`.replaceAll("\n", " \r\n"), "utf16le");
  const model = scriptedModel(({ text }) => text);
  expect(await simulate(await load(saved({ "Pâck.YML": windows })), 1, model.settings).output()).toBe("é 1");
});

const ARENA = `kind: Arena
metadata: { name: desk }
spec:
  prompt_configs: [{ id: first, file: prompts/sort.yaml }]
  tools: [{ file: weigh.yaml }]
  defaults: { temperature: 0.1, max_tokens: 99 }
  compositions:
    main:
      version: 1
      steps:
        - { id: a, kind: agent, prompt_task: sort, tools: [weigh], termination: { max_steps: 2 } }
        - { id: b, kind: tool, tool: weigh, args: { kilos: "\${a.output}" } }
`;

const ARENA_FILES = {
  "config.arena.yaml": ARENA,
  "prompts/sort.yaml":
    "kind: PromptConfig\nspec: { task_type: sort, system_template: Sort., allowed_tools: [weigh], parameters: { temperature: 0 } }",
  "weigh.yaml":
    "kind: Tool\nmetadata: { name: weigh }\nspec: { description: Weighs., input_schema: { properties: { kilos: { type: number } } } }",
};

test("the Arena form reads its prompts and tools from their files", async () => {
  const model = scriptedModel(["12"]);
  const run = simulate(await load(saved(ARENA_FILES)), null, { ...model.settings, tools: { weigh: (args) => args } });
  expect(await run.output()).toEqual({ kilos: 12 });
  expect(model.calls).toMatchObject([
    { temperature: 0, maxTokens: 99, tools: [{ name: "weigh", description: "Weighs." }] },
  ]);
});

test("a fault in an Arena's file is reported in that file", async () => {
  const broken = {
    ...ARENA_FILES,
    "prompts/sort.yaml": "kind: PromptConfig\nspec:\n  task_type: sort\n  system_template: [1]",
  };
  await expect(load(saved(broken))).rejects.toThrow(/^\S+sort\.yaml:4:\d+: "system_template" must be text[^\n]*$/);
  await expect(load(saved({ "config.arena.yaml": ARENA }))).rejects.toThrow(
    /arena\.yaml:4:39: There is no file \S+sort\.yaml/,
  );
});
