import { readFileSync } from "node:fs";
import { diffRuns, load, settleEdits, stagedEdits, sweep } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { calling } from "../formats/flows/one-node.ts";
import { expr, saved, set, startup, variable } from "../formats/foresthub/support.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";

const MODEL = "gpt-4o-mini";
const fromFile = (document) => load(saved({ document }).document);
const remember = (id, value) => ({ id, use: "utility.set-variable", with: { key: "k", value } });
const inRow = (nodes, output) => ({
  flow: "row",
  nodes,
  edges: nodes.slice(1).map(({ id }, index) => ({ from: nodes[index].id, to: id })),
  output,
});

/** Answers with all that it was told. */
const parrot = () => scriptedModel(({ messages }) => messages.map(({ content }) => content).join(" "));

async function seqOf(run, wanted, nth = 0) {
  const matches = (event) => Object.entries(wanted).every(([name, value]) => event[name] === value);
  return (await run.history()).filter(matches).at(nth).seq;
}

const TEAM = {
  apiVersion: "arkonis.dev/v1alpha1",
  kind: "ArkTeam",
  metadata: { name: "pair" },
  spec: {
    roles: ["a", "b"].map((name) => ({ name, model: MODEL, systemPrompt: "Speak." })),
    pipeline: [
      { role: "a", inputs: { first: "{{ .input.n }}" } },
      { role: "b", dependsOn: ["a"], inputs: { second: "{{ .input.n }}" } },
    ],
    output: "{{ .steps.a.output }} {{ .steps.b.output }}",
  },
};

const PACK = {
  id: "pack",
  name: "Pack",
  version: "1.0.0",
  template_engine: { version: "v1", syntax: "{{variable}}" },
  prompts: { say: { id: "say", name: "Say", version: "1.0.0", system_template: "told {{n}}" } },
  compositions: {
    pair: {
      version: 1,
      steps: ["a", "b"].map((id) => ({ id, kind: "prompt", prompt_task: "say", input: "given ${input.n}" })),
    },
  },
};

const FORMATS = {
  "a flow": [
    inRow(
      [remember("a", "{{ input.n }}"), remember("b", "{{ input.n }}")],
      "{{ a.value }} {{ b.value }} {{ params.n }}",
    ),
    "b",
    /^"1 7 7"$/,
  ],
  "a team": [TEAM, "step:b", /first: 1.*second: 7/],
  "a composition": [PACK, "b", /told 7 given 7/],
  "a ForestHub workflow": [
    startup(
      ["a", "b", "c"].map((id) => set(id, "n", expr("int", "${} * 10", "n"))),
      { declaredVariables: [variable("n", "int", 1)] },
    ),
    "b",
    /^{"n":700}$/,
  ],
};

describe.each(BACKENDS)("%s", (backend) => {
  test.each(Object.entries(FORMATS))("%s is swept, replayed, and moved", async (_, [document, second, expected]) => {
    const workflow = await fromFile(document);
    const troupe = await newStore(backend).node(workflow, parrot().settings);
    const run = await troupe.start(workflow, { n: 1 }, { params: { n: 1 }, options: { model: MODEL } });
    await run.output();
    const at = await seqOf(run, { executor: second });

    const { variants } = await sweep(troupe, run.id, { at, vary: { n: [1, 7] } });
    const [same, changed] = variants.map(({ runs }) => troupe.run(runs[0].id));
    expect(JSON.stringify(await changed.output())).toMatch(expected);
    expect(await changed.replay(workflow)).toMatchObject({ ok: true });
    const [alike, unlike] = await Promise.all([same, changed].map((fork) => diffRuns(run, fork)));
    expect(unlike.partsAt).toBeDefined();
    // A ForestHub flow's messages tell which params they have taken.
    if (!document.schemaVersion) expect([alike.partsAt, alike.differences]).toEqual([undefined, []]);

    // The other store has no file, and makes the workflow from the run's source.
    const paused = await run.fork({ at, params: { n: 7 }, breakAt: [second] });
    const moved = await (await newStore("embedded").client(parrot().settings)).import(await paused.export());
    await moved.resume();
    expect(await moved.output()).toEqual(await changed.output());
  });

  test("a fork has the edits that were staged before it, and an export takes them along", async () => {
    const write = (path, content) => calling(["fs__write-file", { path, content }]);
    const script = [write("a", "1"), write("b", "2"), write("a", "3"), "Done."];
    const model = scriptedModel([...script, calling(["fs__read-file", { path: "a" }]), "Read.", "Done."]);
    const coder = { id: "coder", use: "ai.generate", with: { model: MODEL, prompt: "Edit.", tools: ["fs"] } };
    const workflow = await fromFile(inRow([coder]));
    const troupe = await newStore(backend).node(workflow, model.settings);
    const workspace = temporaryFolder();
    const run = await troupe.start(workflow, null, { options: { workspace, stage: true } });
    await run.output();
    const editsOf = async ({ id }) => (await stagedEdits(troupe, id)).map(({ path, after }) => `${path}=${after}`);

    const fork = await run.fork({ at: await seqOf(run, { step: "model" }, 2) });
    await fork.output();
    expect(model.calls.at(-1).messages.at(-1).content).toBe('{"content":"1"}');
    expect(model.calls[1].messages.at(-1).content).toBe('{"path":"a","bytes":1,"staged":true}');
    const earlier = await fork.fork({ at: await seqOf(run, { step: "model" }, 1) });
    await earlier.output();
    await expect(run.fork({ at: 2, id: fork.id })).rejects.toMatchObject({ code: "ID_CONFLICT" });
    expect(await Promise.all([run, fork, earlier].map(editsOf))).toEqual([["a=3", "b=2"], ["a=1", "b=2"], ["a=1"]]);

    const other = await newStore("embedded").client();
    await other.import(await fork.export());
    await settleEdits(other, fork.id, { apply: true });
    expect(readFileSync(`${workspace}/a`, "utf8")).toBe("1");
  });
});

test("a fork reads its own writes to a named memory, and keeps them to itself unless it may change actors", async () => {
  const troupe = await newStore("embedded").client();
  const options = { memory: "notes" };
  const writer = await fromFile(inRow([remember("a", "{{ input.n }}")], "{{ memory.k }}"));
  const reader = await fromFile(inRow([{ id: "a", use: "utility.log", with: { message: "" } }], "{{ memory.k }}"));
  const stored = async () => (await troupe.start(reader, null, { options })).output();
  const run = await troupe.start(writer, { n: 1 }, { options });
  await run.output();

  expect([await (await run.fork({ at: 2, params: { n: 2 } })).output(), await stored()]).toEqual([2, 1]);
  expect([await (await run.fork({ at: 2, params: { n: 3 }, actors: true })).output(), await stored()]).toEqual([3, 3]);
});

test("replay notices a change in an expression whose value was stored", async () => {
  const flow = (unit) => fromFile(inRow([remember("a", `{{ $millis() * ${unit} }}`)]));
  const run = await (await newStore("embedded").client()).start(await flow(1), null);
  await run.output();
  expect(await run.replay(await flow(1))).toMatchObject({ ok: true });
  expect((await run.replay(await flow(2))).divergence).toMatchObject({ executor: "a", step: "evaluate" });
});

test("a team's fork reads the artifacts of its past, also once it has been moved", async () => {
  const pipeline = [
    { role: "a", outputArtifacts: [{ name: "note.md" }] },
    { role: "b", dependsOn: ["a"], inputArtifacts: { source: "a.note.md" } },
  ];
  const workflow = await fromFile({ ...TEAM, spec: { ...TEAM.spec, pipeline } });
  const writing = calling(["write_artifact", { name: "note.md", content: "high tide" }]);
  const troupe = await newStore("embedded").client(scriptedModel([writing, "Saved.", "Read."]).settings);
  const run = await troupe.start(workflow, { n: 1 });
  await run.output();
  const fork = await run.fork({ at: await seqOf(run, { executor: "step:b" }), detach: true });

  const other = await newStore("nats").node(workflow, parrot().settings);
  expect(await (await other.import(await fork.export())).output()).toContain("high tide");
});

test("a sweep varies the model of a file", async () => {
  const troupe = await newStore("embedded").client(scriptedModel(({ model }) => model).settings);
  const ask = { id: "ask", use: "ai.generate", with: { prompt: "Who are you?" } };
  const run = await troupe.start(await fromFile(inRow([ask], "{{ ask.text }}")), null, { options: { model: MODEL } });
  await run.output();
  const { variants } = await sweep(troupe, run.id, { at: 2, vary: { "options.model": ["gpt-4o", "gpt-4.1"] } });
  expect(variants.map(({ output }) => output)).toEqual(["gpt-4o", "gpt-4.1"]);
});

test("a sweep that was refused leaves its id free, and one that has begun does not", async () => {
  const troupe = await newStore("embedded").client();
  const run = await troupe.start(await fromFile(inRow([remember("a", "{{ input.n }}")])), { n: 1 });
  await run.output();
  const sweeping = (options) => sweep(troupe, run.id, { id: "s", at: 2, vary: { n: [2] }, ...options });
  await expect(sweeping({ set: { nothing: 1 } })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  expect((await sweeping({})).variants).toMatchObject([{ output: { value: 2 } }]);
  await expect(sweeping({ repeat: 2 })).rejects.toMatchObject({ code: "ID_CONFLICT" });
});
