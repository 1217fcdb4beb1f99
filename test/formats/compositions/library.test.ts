import { NonRetryableError, runComposition } from "troupe";
import { expect, test } from "vitest";
import { asking, echoing, parallel } from "./support.ts";

const of = (steps, more = {}) => ({ version: 1, steps, ...more });
const retried = (max_attempts) => ({ modifiers: { retry: { max_attempts } } });
const echo = (_, input) => input;

function recording(heard) {
  const hooks = ["recordStepStarted", "recordStepCompleted", "recordBranch", "recordParallel"];
  return Object.fromEntries(hooks.map((name) => [name, (event) => heard.push([name, event])]));
}

test("the executor and the recorder's four hooks are called in order", async () => {
  const heard = [];
  const size = asking("size", { input: "${input.note}", ...retried(3) });
  const composition = of([
    size,
    {
      id: "gate",
      kind: "branch",
      predicate: { path: "${size.output.kilos}", op: "greater_than", value: 30 },
      then: "truck",
    },
    echoing("truck"),
    parallel("quotes", [echoing("slow"), asking("quick")], "append"),
  ]);
  const quickIsDone = withResolvers();
  async function execute(step, input, { attempt }) {
    heard.push(["execute", step.id, input]);
    if (step.id === "size") expect(step).toEqual(size);
    if (step.id === "size" && attempt === 1) throw new Error("busy");
    if (step.id === "slow") await quickIsDone.promise;
    return { size: { kilos: 12 }, slow: "s" }[step.id];
  }
  const recorder = recording(heard);
  const { recordStepCompleted } = recorder;
  recorder.recordStepCompleted = (event) => (
    recordStepCompleted(event),
    event.step_id === "quick" && quickIsDone.resolve()
  );

  expect(await runComposition(composition, { note: "a box" }, { execute, recorder })).toEqual({ all: ["s", null] });
  const sized = { step_id: "size", kind: "prompt", input: "a box" };
  expect(heard.slice(0, 5)).toEqual([
    ["recordStepStarted", sized],
    ["execute", "size", "a box"],
    ["execute", "size", "a box"],
    ["recordStepCompleted", { ...sized, output: { kilos: 12 }, attempt: 2, error: null }],
    ["recordBranch", { step_id: "gate", taken: "" }],
  ]);
  expect(heard.slice(-3)).toEqual([
    ["recordStepCompleted", { step_id: "quick", kind: "prompt", input: null, output: null, attempt: 1, error: null }],
    ["recordStepCompleted", expect.objectContaining({ step_id: "slow" })],
    [
      "recordParallel",
      {
        step_id: "quotes",
        branches: [
          { id: "slow", status: "complete", output: "s" },
          { id: "quick", status: "complete", output: null },
        ],
      },
    ],
  ]);
  expect(heard).toHaveLength(12);
});

function withResolvers() {
  let resolve;
  return { promise: new Promise((given) => (resolve = given)), resolve };
}

test("a hook may be capitalised, and may take its fields one by one", async () => {
  const heard = [];
  const recorder = {
    RecordStepCompleted: (id, kind, input, output, attempt) => heard.push([id, kind, input, output, attempt]),
  };
  await runComposition(of([echoing("a", { n: 1 })]), null, { execute: () => 2, recorder });
  expect(heard).toEqual([["a", "tool", { n: 1 }, 2, 1]]);
});

test("an unknown hook is refused", async () => {
  const options = { execute: () => 2, recorder: { heard: [], recordBranches: () => {} } };
  await expect(runComposition(of([echoing("a", {})]), null, options)).rejects.toThrow('Did you mean "recordBranch"');
});

test("a failed parallel waits for its children, and names every error in declared order", async () => {
  const heard = [];
  const broken = new Error("first broke");
  const execute = ({ id }) => (id === "fine" ? 1 : Promise.reject(id === "first" ? broken : new Error("last broke")));
  const steps = [
    parallel("fan", [echoing("first", {}, retried(2)), echoing("fine"), echoing("last")]),
    echoing("never"),
  ];
  const error = await runComposition(of(steps), null, { execute, recorder: recording(heard) }).catch(
    (thrown) => thrown,
  );
  expect(error.message).toBe(
    'Step "fan" failed: Step "first" failed after 2 attempts: first broke; Step "last" failed: last broke',
  );
  expect(error.cause).toBe(broken);
  const ended = heard
    .filter(([hook]) => hook !== "recordStepStarted")
    .map(([, { step_id, error }]) => [step_id, error]);
  expect(ended.sort()).toEqual([
    ["fine", null],
    ["first", "first broke"],
    ["last", "last broke"],
  ]);
});

test("what another attempt cannot mend is not tried again", async () => {
  const cyclic = {};
  cyclic.self = cyclic;
  for (const [args, result, calls] of [
    [{ v: "${input.absent}" }, () => 1, 0],
    [{}, () => cyclic, 1],
    [{}, () => Promise.reject(new NonRetryableError("no")), 1],
  ]) {
    let made = 0;
    const execute = () => (made++, result());
    await expect(runComposition(of([echoing("a", args, retried(5))]), {}, { execute })).rejects.toThrow(
      'Step "a" failed',
    );
    expect(made).toBe(calls);
  }
});

test("an abort reaches the step at work, and starts no other attempt", async () => {
  const stop = new AbortController();
  const signals = [];
  const execute = (_, __, { signal }) => (
    signals.push(signal),
    stop.abort(new Error("enough")),
    new Promise(() => undefined)
  );
  const composition = of([echoing("a", {}, retried(5)), echoing("b")]);
  await expect(runComposition(composition, null, { execute, signal: stop.signal })).rejects.toThrow("enough");
  await expect(runComposition(composition, null, { execute, signal: stop.signal })).rejects.toThrow("enough");
  expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
});

test("engine.troupe bounds a parallel, and embeds values as JSON", async () => {
  let [busy, most] = [0, 0];
  async function execute(_, input) {
    most = Math.max(most, ++busy);
    await new Promise(setImmediate);
    busy--;
    return input.v;
  }
  const children = [..."abcde"].map((id) => echoing(id, { v: "=${input}" }));
  const composition = of([parallel("fan", children, "replace")], {
    engine: { other: 1, troupe: { concurrency: 1, embed_json: true } },
  });
  expect(await runComposition(composition, [null, { a: 2500000 }], { execute })).toEqual({
    all: '=[null,{"a":2500000}]',
  });
  expect(most).toBe(1);
});

test("values stay values: names from Object, references in data, and a step named input", async () => {
  const input = JSON.parse('{ "__proto__": { "x": "${input}" }, "tiny": 0.00001 }');
  const steps = [
    parallel("constructor", [
      echoing("__proto__", { v: "${input.__proto__.x}" }),
      echoing("b", { v: "$${input.tiny}" }),
    ]),
    echoing("input", { v: "${constructor.output.all}" }),
    echoing("end", { v: "${input.output.v.__proto__.v} ${input.output.v.b.v}" }),
  ];
  expect(await runComposition(of(steps), input, { execute: echo })).toEqual({ v: "${input} $1e-05" });
});
