import { checkFiles, load } from "troupe";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { fileOf, pipeline, play, resource, secret } from "./support.ts";

const HEAD = "kind: ArkTeam\nmetadata: { name: t }\nspec:\n";

/** A team whose fourth line has the roles `a` and `b`, and whose fifth is the first of these. */
const team = (...lines) => `${HEAD}  roles: [{ name: a }, { name: b }]\n${lines.map((line) => `  ${line}\n`).join("")}`;
const step = (...lines) => team("pipeline:", "  - role: b", "  - role: a", ...lines.map((line) => `    ${line}`));
const withRole = (...lines) =>
  `${HEAD}  entry: a\n  roles:\n    - name: a\n${lines.map((line) => `      ${line}\n`).join("")}`;
const withEvent = (...lines) =>
  `${team("entry: a")}---\nkind: ArkEvent\nmetadata: { name: e }\nspec:\n${lines.map((line) => `  ${line}\n`).join("")}`;

async function findings(text) {
  const warnings = [];
  const errors = await load(fileOf(text), { onWarning: (each) => warnings.push(each) }).then(
    () => [],
    (error) => error.problems ?? Promise.reject(error),
  );
  const lines = (problems) =>
    problems.map(({ line, column, message, suggestion = "" }) => `${line}:${column} ${message} ${suggestion}`.trim());
  return { errors: lines(errors), warnings: lines(warnings) };
}

describe("a team's file", () => {
  test.each([
    [
      team("pipeline:", "  - { role: a, dependsOn: [b] }", "  - { role: b, dependsOn: [a] }"),
      "6:18 These steps depend on each other in a cycle: a -> b -> a.",
    ],
    [step("dependsOn: [a]"), "8:7 These steps depend on each other in a cycle: a -> a."],
    [step("dependsOn: [c]"), '8:19 There is no step "c". Use one of: b, a.'],
    [team("pipeline: [{ role: c }]"), '5:22 There is no role "c".'],
    [team("pipeline: [{ role: a }, { role: a }]"), '5:35 There is already a step "a". To use a role in two steps'],
    [team("pipeline: [{ dependsOn: [] }]"), '5:14 This step needs a "role".'],
    [
      step("if: '{{ if .input.x }}'"),
      '8:12 The template "if" of the step "a" does not parse: this {{ if }} has no {{ end }}.',
    ],
    [
      step("inputs:", "  prompt: |", "    One", "    Two {{ upper .input.x }}"),
      '11:18 The template "inputs.prompt" of the step "a" does not parse: there is no function "upper".',
    ],
    [
      step("inputs: { p: '{{ .steps.c.output }}' }"),
      '8:24 The template "inputs.p" of the step "a" reads the step "c", and there is none.',
    ],
    [step("inputs: { p: '{{ .inputs.x }}' }"), 'reads .inputs, which it is not given. Did you mean "input"?'],
    [step("if: {{ .input.x }}"), "8:11 "],
    [step("validate: { contains: '(' }"), '8:29 The pattern "(" cannot be read'],
    [step("validate: { rejectPatterns: ['a(?=b)'] }"), "no lookaround"],
    [step("validate: { schema: '{' }"), "8:27 This schema is not valid JSON"],
    [step("validate: { onFailure: rety }"), 'Did you mean "retry"?'],
    [step("loop: { condition: x, maxIterations: 101 }"), '8:44 "maxIterations" must be at most 100.'],
    [step("registryLookup: { capability: x, fallback: nobody }"), '8:50 There is no ArkAgent "nobody".'],
    [step("registryLookup: { capability: x, registryRef: { name: r } }"), 'There is no ArkRegistry "r".'],
    [step("outputArtifacts: [{ name: ../x }]"), '8:33 The artifact "../x" would lie outside'],
    [step("inputArtifacts: { x: b.report }"), '8:28 The step "b" declares no artifact "report".'],
    [step("contextPolicy: { strategy: extract }"), "needs extract.path"],
    [team("entry: c"), '5:10 There is no role "c".'],
    [team(), '3:1 This team needs a "pipeline", an "entry" role or "routing".'],
    [team("routing: { model: m }"), '4:3 A team with "routing" cannot have "roles".'],
    [team("entry: a", "notifyRef: { name: n }"), '6:3 There is no ArkNotify "n". Name its file too.'],
    [withRole("arkAgent: x"), '7:17 There is no ArkAgent "x".'],
    [withRole("swarmTeam: t"), "7:18 These teams hold each other in a cycle: t -> t."],
    [withRole("canDelegate: [z]"), '7:21 There is no role "z".'],
    [withRole("canDelegate: [a]"), "These roles delegate in a cycle: a -> a."],
    [withRole("settingsRefs: [{ name: s }]"), 'There is no ArkSettings "s".'],
    [withRole("systemPromptRef: { fileRef: { path: absent.md } }"), "7:43 The prompt cannot be read."],
    [withRole("tools: [{ name: t, url: 'http://h' }, { name: t, url: 'http://h' }]"), 'There is already a tool "t".'],
    [
      withEvent("source: { type: webhook }", "targets: [{ team: tt }]"),
      '11:21 There is no ArkTeam "tt". Did you mean "t"?',
    ],
    [
      withEvent("source: { type: cron, cron: daily }", "targets: [{ team: t }]"),
      '10:31 The cron expression "daily" cannot be used',
    ],
    [`${withRole("arkAgent: x")}---\nkind: ArkAgent\nmetadata:\n\tname: x`, "11:1 A tab cannot indent YAML."],
    [stringify(secret("s", { k: "v" })), "There is no ArkTeam here."],
  ])("is refused: case %#", async (text, expected) => {
    expect((await findings(text)).errors).toEqual([expect.stringContaining(expected)]);
  });

  test.each([
    [step("dependOn: [b]"), '8:7 Unknown key "dependOn" is ignored. Did you mean "dependsOn"?'],
    [
      `${team("entry: a")}---\nkind: ArkAgnet\nmetadata: { name: x }`,
      '7:7 The kind "ArkAgnet" is ignored. Did you mean "ArkAgent"?',
    ],
    [step("inputs: { p: '{{ .steps.b.output }}' }"), 'reads "b", which may not have ended by then.'],
    [step("inputs: { p: '{{ .steps.a.outpt }}' }"), 'Did you mean "output"?'],
    [withRole("systemPromptRef: { configMapKeyRef: { name: c, key: k } }"), 'There is no ConfigMap "c"'],
    [withRole("systemPromptRef: { secretKeyRef: { name: my-s, key: k } }"), "set TROUPE_SECRET_MY_S_K."],
    [withRole("envFrom: [{ secretRef: { name: s } }, { secretRef: { name: s } }]"), 'There is no Secret "s"'],
    [withRole("mcpServers: [{ name: m, url: <your-server> }]"), 'the server "m" is left out'],
    [team("entry: a", "artifactStore: { type: s3, s3: { bucket: b } }"), "no client for s3"],
  ])("loads with a warning: case %#", async (text, expected) => {
    expect(await findings(text)).toEqual({ errors: [], warnings: [expect.stringContaining(expected)] });
  });

  test("may hold other kinds, other fields, empty keys and empty documents", async () => {
    const others = ["Deployment", "Service", "Namespace", "ArkService", "ArkOptimizer", "ArkMemory", "Widget"].map(
      (kind) => stringify(resource(kind, "x", { a: 1 })),
    );
    const text = [
      "# Only a comment\n",
      ...others,
      team("entry: a", "flavour: mint", "pipeline:", "inputs:", "autoscaling: { min: 0 }"),
    ].join("---\n");
    expect(await findings(text)).toEqual({ errors: [], warnings: [] });
  });

  test("has all its faults reported at once", async () => {
    expect((await findings(step("dependsOn: [c]", "if: '{{'", "validate: { contains: '[' }"))).errors).toHaveLength(3);
  });

  test("never has a Secret's value quoted", async () => {
    const { errors } = await findings(
      `${team("entry: a")}---\nkind: Secret\nmetadata: { name: s }\nstringData: hunter2`,
    );
    expect(errors).toEqual([expect.not.stringContaining("hunter2")]);
  });

  test("gives the same result with a byte-order mark, CRLF and merge keys", async () => {
    const text = `${HEAD}  roles:\n    - &base { name: a, model: m }\n    - { <<: *base, name: b }\n  pipeline:\n    - role: b\n      inputs:\n        p: |\n          One\n          Two\n`;
    const { calls } = await play(fileOf(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "Équipe.YML"));
    expect(calls).toMatchObject([{ model: "m", text: "p: One\nTwo\n\n" }]);
  });
});

describe("several teams", () => {
  const file = () => fileOf(["one", "two"].map((name) => pipeline([{ role: "a" }], {}, name)));

  test("give the first with a warning, or the one that is named", async () => {
    const warnings = [];
    expect((await load(file(), { onWarning: ({ suggestion }) => warnings.push(suggestion) })).name).toBe("one");
    expect(warnings).toEqual(["Pick one with --team: one, two."]);
    expect((await load(file(), { team: "two" })).name).toBe("two");
    await expect(load(file(), { team: "tow" })).rejects.toThrow('There is no team "tow". Did you mean "two"?');
  });

  test("are all checked, with no choice", async () => {
    const files = [file(), fileOf(pipeline([{ role: "a" }], {}, "three"))];
    const { workflows } = await checkFiles(files);
    expect(workflows.map(({ file, workflow }) => [files.indexOf(file), workflow.name])).toEqual([
      [0, "one"],
      [0, "two"],
      [1, "three"],
    ]);
  });
});
