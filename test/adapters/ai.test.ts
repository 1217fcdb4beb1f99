import { existsSync } from "node:fs";
import { adapter, adapterTools, agent, workflow } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { calling } from "../agents/support.ts";
import { acted, customEvents, newWorkspace } from "./support.ts";

test("generate gives the text, and reports its call", async () => {
  const action = ["ai.generate", { model: "m", system: "Be brief.", prompt: "Explain:", input: { code: 4 } }];
  const { output, calls, run } = await acted(...action, { script: ["Because."] });
  expect(output).toEqual({ text: "Because." });
  expect(calls[0].messages.map(({ content }) => content)).toEqual(["Be brief.", 'Explain:\n\n{"code":4}']);
  expect(await customEvents(run, "ai_invocation")).toMatchObject([
    { node_id: "node", provider: "scripted", model: "m", contract_version: null },
  ]);
});

test.each([["refund"], [' "Refund".\n'], ['{"label": "refund"}'], ["I am not sure", "refund"]])(
  "classify reads %j",
  async (...script) => {
    const action = ["ai.classify", { input: "Money back!", labels: ["praise", "refund"] }];
    expect((await acted(...action, { script })).output).toEqual({ label: "refund" });
  },
);

test("structured gives a value that fits its schema", async () => {
  const action = ["ai.structured", { prompt: "Weigh it.", schema: { type: "object", required: ["kilos"] } }];
  expect((await acted(...action, { script: ["{}", '{"kilos":3}'] })).output).toEqual({ kilos: 3 });
  expect((await acted(...action, { script: () => "heavy" })).error.message).toMatch("not valid JSON");
});

test("embedding gives a vector for a text, and one each for a list", async () => {
  const { embedding } = (await acted("ai.embedding", { input: "pears" })).output;
  const { embeddings } = (await acted("ai.embedding", { input: ["plums", "pears"] })).output;
  expect(embedding[0]).toBeTypeOf("number");
  expect(embeddings).toEqual([expect.not.toSatisfy((other) => String(other) === String(embedding)), embedding]);
});

test("a model's calls pass the guards of a node, and it cannot lift them", async () => {
  const script = [
    calling(
      ["fs__read-file", { path: "../outside" }],
      ["shell__run-command", { command: "env", env: "inherit" }],
      ["shell__run-command", { command: "echo ok | xargs /bin/rm a" }],
      ["fs__delete-file", { path: "b" }],
    ),
    "Done.",
  ];
  const action = ["ai.generate", { prompt: "Tidy.", tools: ["fs", "shell.run-command"] }];
  const { run, questions, calls, path } = await acted(...action, { script, files: { a: "", b: "" } });
  expect(questions).toMatchObject([{ question: { action: "echo ok | xargs /bin/rm a" } }]);
  await run.answer(questions[0].id, false);
  await expect.poll(async () => (await run.status()).questions[0]?.question.action).toBe("delete b");
  await run.answer((await run.status()).questions[0].id, true);

  expect(await run.output()).toEqual({ text: "Done." });
  expect([existsSync(path("a")), existsSync(path("b"))]).toEqual([true, false]);
  expect(calls[0].tools).toHaveLength(8);
  expect(calls[0].tools.at(-1).parameters.properties).not.toHaveProperty("env");
  expect(calls[1].messages.slice(-4).map(({ content }) => content)).toEqual([
    expect.stringContaining("outside the workspace"),
    expect.stringContaining('no field "env"'),
    expect.stringContaining("not allowed"),
    '{"path":"b","deleted":true}',
  ]);
  expect((await customEvents(run, "tool_call")).map(({ name }) => name)).toEqual(
    script[0].toolCalls.map(({ name }) => name),
  );
});

test("a user's adapter is a node's action and a model's tool, and may be destructive", async () => {
  const shipped = [];
  const depot = adapter({
    name: "depot",
    actions: {
      count: ({ item }, { nodeId, log }) => (log(`counting ${item}`), { item, by: nodeId }),
      ship: {
        description: "Ships crates.",
        parameters: z.object({ crates: z.number() }),
        destructive: ({ crates }) => crates > 9 && `ship ${crates} crates`,
        run: ({ crates }) => shipped.push(crates),
      },
    },
  });
  const settings = { adapters: [depot] };
  const counted = await acted("depot.count", { item: "pears" }, { settings });
  expect(counted.output).toEqual({ item: "pears", by: "node" });
  expect(await customEvents(counted.run, "node_log")).toMatchObject([{ stream: "stdout", line: "counting pears" }]);

  const script = [
    calling(["depot__ship", { crates: "two" }], ["depot__ship", { crates: 2 }], ["depot__ship", { crates: 10 }]),
  ];
  const { questions, calls } = await acted(
    "ai.generate",
    { prompt: "Ship.", tools: ["depot.ship"] },
    {
      settings,
      script,
    },
  );
  expect(calls[0].tools).toMatchObject([
    { name: "depot__ship", description: "Ships crates.", parameters: { required: ["crates"] } },
  ]);
  expect([shipped, questions[0].question.action]).toEqual([[2], "ship 10 crates"]);
  expect(() => adapter({ name: "depot", actions: { ship: {} } })).toThrow("must be a function");
});

test("adapterTools gives an agent the same tools", async () => {
  const { root } = newWorkspace({ a: "pears" });
  const reader = agent({ id: "reader", tools: adapterTools("fs.read-file") });
  const model = scriptedModel([calling(["fs__read-file", { path: "a" }]), ({ text }) => text]);
  const run = simulate(workflow("w").start(reader).build(), "Read a.", {
    ...model.settings,
    options: { workspace: root },
  });
  expect(await run.output()).toBe('{"content":"pears"}');
  expect(() => adapterTools("mcp")).toThrow("that a model may call");
});

test.each(
  [
    { depot: { count: ({ item }) => `count ${item}` } },
    { depot: { actions: { count: { fields: { item: { type: "string" } }, run: ({ item }) => `count ${item}` } } } },
    [{ name: "depot", actions: ["count"], execute: (action, { item }) => `${action} ${item}` }],
    [
      {
        descriptor: { name: "depot", actions: [{ name: "count", fields: { item: {} } }] },
        execute: (action, { item }) => `${action} ${item}`,
      },
    ],
  ].map((adapters) => [adapters]),
)("an adapter may be written in form %#", async (adapters) => {
  const { output } = await acted("depot.count", { item: "pears" }, { settings: { adapters } });
  expect(output).toBe("count pears");
});
