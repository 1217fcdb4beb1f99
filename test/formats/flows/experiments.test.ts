import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { settleEdits, stagedEdits, sweep } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { calling } from "../../agents/support.ts";
import { folderWith, json } from "../../cli/support.ts";
import { expectExperiments, expectSharedFirstCall, fromFile, MODEL, seqOf } from "../../experiments/data-files.ts";
import { cli } from "../../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../../support/stores.ts";

const remember = (id, value) => ({ id, use: "utility.set-variable", with: { key: "k", value } });
const inRow = (nodes, output) => ({
  flow: "row",
  nodes,
  edges: nodes.slice(1).map(({ id }, index) => ({ from: nodes[index].id, to: id })),
  output,
});

test.each(BACKENDS)("a flow is swept, replayed, and moved (%s)", (backend) => {
  const nodes = [remember("a", "{{ input.n }}"), remember("b", "{{ input.n }}")];
  const flow = inRow(nodes, "{{ a.value }} {{ b.value }} {{ params.n }}");
  return expectExperiments(backend, flow, { second: "b", expected: /^"1 7 7"$/ });
});

describe.each(BACKENDS)("%s", (backend) => {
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

test("a flow file is forked with no file at hand", async () => {
  const flow = "flow: greet\nnodes:\n  - { id: hi, use: ai.generate, with: { model: gpt-4o-mini, prompt: hello } }\n";
  const [cwd, data] = [folderWith({ "greet.yaml": flow }), temporaryFolder()];
  const original = await json(["run", "greet.yaml", "--id", "base", "--provider", "mock", "--data", data], { cwd });
  expect((await cli(["replay", "base", "--data", data])).code).toBe(0);
  expect((await cli(["resume", "base", "--yes", "--data", data])).stderr).toMatch(/^--yes has no effect/);
  writeFileSync(join(cwd, "greet.yaml"), "");
  expect(await json(["fork", "base", "--at", "2", "--data", data])).toMatchObject({
    status: "done",
    output: original.output,
  });
});

test.each(["params.tone", "input.tone", "$lookup(input, 'tone')", "input[true].tone", "$$.params.tone"])(
  "over cases, a flow shares what comes before {{ %s }}",
  (tone) => {
    const ask = (id, prompt) => ({ id, use: "ai.generate", with: { model: MODEL, prompt } });
    const nodes = [ask("a", "{{ input.q }} {{ params.other ?? '' }}"), ask("b", `{{ $string(a) }} {{ ${tone} }}`)];
    return expectSharedFirstCall(inRow(nodes, "{{ b }}"));
  },
);
