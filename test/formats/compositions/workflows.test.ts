import { executor, load, workflow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect, test } from "vitest";
import { expectExperiments, expectSharedFirstCall } from "../../experiments/data-files.ts";
import { BACKENDS, newStore } from "../../support/stores.ts";
import { asking, packOf, saved } from "./support.ts";

test("a TypeScript workflow has a composition as a child", async () => {
  const composition = await load(saved({ "pack.json": packOf([asking("review", { input: "${input.poem}" })]) }));
  const wrap = executor({ id: "wrap", execute: (poem) => ({ poem }) });
  const parent = workflow("parent").start(wrap).edge(wrap, composition).build();

  const model = scriptedModel(({ text }) => ({ text: `Fine: ${text}`, usage: { inputTokens: 10, outputTokens: 1 } }));
  const troupe = await newStore("embedded").client(model.settings);
  const result = await (await troupe.start(parent, "Rain falls")).result();
  expect(result).toMatchObject({ status: "done", output: "Fine: Rain falls", usage: { totalTokens: 11 } });
});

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

test.each(BACKENDS)("a composition is swept, replayed, and moved (%s)", (backend) =>
  expectExperiments(backend, PACK, { second: "b", expected: /told 7 given 7/ }),
);

test("over cases, a composition shares the steps whose prompts have no varied variable", () => {
  const prompt = (id, system_template) => ({ id, name: id, version: "1.0.0", system_template });
  const steps = ["a", "b"].map((id) => ({ id, kind: "prompt", prompt_task: id, input: "${input.q}" }));
  const prompts = { a: prompt("a", "on {{q}}"), b: prompt("b", "be {{tone}}") };
  return expectSharedFirstCall({ ...PACK, prompts, compositions: { pair: { version: 1, steps } } });
});
