import { agent, executor, load, mcp, workflow } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { expect, test, vi } from "vitest";
import { modelServer } from "../../support/model-servers.ts";
import { ROOT } from "../../support/processes.ts";
import { newStore } from "../../support/stores.ts";
import { asking, declared, echoing, eventsOf, packOf, parallel, prompt, saved, simulated } from "./support.ts";
import * as tools from "./tools.mjs";

const sent = ({ messages }) => messages.map(({ content }) => content);
const calling = (name, args = {}, text = "") => ({ text, toolCalls: [{ name, arguments: args }] });
const SIZE = { type: "object", properties: { kilos: { type: "number" } }, required: ["kilos"] };

test("a prompt gets its input, variables, fragments and parameters", async () => {
  const ask = prompt("{{fragments.rules}} Read {{input}} for {{who}} in {{town}}.{{unset}} {{unknown}}", {
    variables: [
      { name: "tone", type: "string", required: false, default: "{{mood}} and brief" },
      { name: "who", type: "string", required: true },
      { name: "unset", type: "string", required: false },
    ],
    parameters: { temperature: 0.2, max_tokens: 50, top_p: 0.9, presence_penalty: 1 },
  });
  const fragments = { rules: "Be {{tone}}. {{fragments.more}}", more: "No lists." };
  const steps = [
    asking("a", { input: "{{who}}: ${input.note}" }),
    asking("b", { input: { z: "<${a.output}>", town: "Oslo" } }),
  ];
  const input = { note: "{{who}} {{fragments.more}}", town: "Cork" };
  const { output, calls } = await simulated(packOf(steps, { prompts: { ask }, fragments }), input, {
    script: ['{"looks":"like JSON"}', "done"],
    params: { who: "Ann", mood: "calm" },
  });
  expect(output).toBe("done");
  expect(sent(calls[0])).toEqual([
    "Be calm and brief. No lists. Read Ann: {{who}} {{fragments.more}} for Ann in Cork. {{unknown}}",
    "Ann: {{who}} {{fragments.more}}",
  ]);
  expect(calls[0]).toMatchObject({ executor: "a", temperature: 0.2, maxTokens: 50, topP: 0.9, presencePenalty: 1 });
  expect(sent(calls[1])).toEqual([
    expect.stringContaining("in Oslo."),
    String.raw`{"town":"Oslo","z":"\u003c{\"looks\":\"like JSON\"}\u003e"}`,
  ]);

  const lacking = await simulated(packOf(steps, { prompts: { ask }, fragments }), input);
  expect([lacking.error.message, lacking.calls]).toEqual([expect.stringContaining('required variables: "who"'), []]);
});

test.each([
  ["local", { composition_step_id: "size" }],
  ["openai", undefined],
])("a request to %s names its schema after the step, and has the metadata %j", async (provider, metadata) => {
  const server = await modelServer(provider, ['{"kilos":3}']);
  const steps = [asking("size", { input: "box", output_schema: "size.json" })];
  const options = { files: { "size.json": SIZE }, ...server.settings, provider, model: "m" };
  expect((await simulated(packOf(steps), null, options)).output).toEqual({ kilos: 3 });
  const { body } = server.requests[0];
  expect([body.metadata, body.response_format.json_schema.name]).toEqual([metadata, "size"]);
});

test("a reply is checked against its schema, and each attempt is a fresh exchange", async () => {
  const steps = [
    asking("size", { input: "box", output_schema: "schemas/size.json", modifiers: { retry: { max_attempts: 2 } } }),
  ];
  const script = ["no", '{"kilos":"3"}', "{}", '```json\n{"kilos":3}\n```'];
  const { output, calls, run } = await simulated(packOf(steps), null, { script, files: { "schemas/size.json": SIZE } });
  expect(output).toEqual({ kilos: 3 });
  expect(calls.map(({ messages }) => messages.length)).toEqual([2, 4, 6, 2]);
  expect(calls[0].output).toEqual(SIZE);
  expect(calls[0].metadata).toEqual({ composition_step_id: "size" });
  expect((await eventsOf(run)).map(({ name, data }) => [name.slice(12), data.attempt])).toEqual([
    ["started", undefined],
    ["step.started", undefined],
    ["step.retrying", 1],
    ["step.completed", 2],
    ["completed", undefined],
  ]);
});

test("with no schema file, or with parse_json, a reply that is JSON is parsed", async () => {
  const script = ['{"kilos":3}'];
  expect((await simulated(packOf([asking("a", { output_schema: "absent.json" })]), null, { script })).output).toEqual({
    kilos: 3,
  });
  const parsing = { version: 1, steps: [asking("a")], engine: { troupe: { parse_json: true } } };
  expect((await simulated(packOf(parsing), null, { script })).output).toEqual({ kilos: 3 });
});

test("a composition's own schemas are checked when their files exist", async () => {
  const pack = packOf({ version: 1, input_schema: "size.json", output_schema: "size.json", steps: [asking("a")] });
  const files = { "size.json": SIZE };
  await expect(simulated(pack, {}, { files })).rejects.toThrow(
    /pack\.json:\d+:\d+: must have required property 'kilos'/,
  );
  expect((await simulated(pack, { kilos: 1 }, { files, script: ['{"kilos":2}'] })).output).toBe('{"kilos":2}');
  const { error, run } = await simulated(pack, { kilos: 1 }, { files, script: ["heavy"] });
  expect(error.code).toBe("INVALID_OUTPUT");
  expect((await eventsOf(run)).at(-1)).toMatchObject({ name: "composition.completed", data: { error: error.message } });
});

const agentPack = (termination, more = {}) =>
  packOf(
    [
      {
        id: "work",
        kind: "agent",
        prompt_task: "ask",
        input: "go",
        tools: ["kb.find", "submit", "echo"],
        termination,
        ...more,
      },
    ],
    {
      prompts: { ask: prompt("Work.", { tools: ["kb.find", "submit", "fail"] }) },
      tools: {
        ...declared("submit", "echo", "fail"),
        "kb.find": { name: "find", description: "Finds.", parameters: SIZE },
      },
    },
  );
const finding = { "kb.find": ({ kilos }) => ({ found: kilos * 2 }), ...tools };

test("an agent has the tools of both lists, and ends its last round without them", async () => {
  const script = [calling("find", { kilos: "2" }), calling("find", {}), "what I have"];
  const { output, calls } = await simulated(agentPack({ max_steps: 3 }), null, { script, tools: finding });
  expect(output).toBe("what I have");
  expect(calls[0].tools).toMatchObject([{ name: "find", description: "Finds.", parameters: SIZE }, { name: "submit" }]);
  expect(calls.map(({ text }) => text)).toEqual(["go", '{"found":4}', expect.stringContaining("required property")]);
  expect(calls.map(({ toolChoice }) => toolChoice)).toEqual([undefined, undefined, "none"]);
});

test("tool_called ends an agent, also in its last round, with its text or else the arguments", async () => {
  const ending = async (reply, more, files) => {
    const script = [calling("find", { kilos: 1 }), reply];
    return simulated(agentPack({ max_steps: 2, tool_called: "submit" }, more), null, { script, tools: finding, files });
  };
  expect((await ending(calling("submit", { a: 1 }, "Sent."))).output).toBe("Sent.");
  expect((await ending(calling("submit", { a: 1 }))).output).toEqual({ a: 1 });
  const checked = await ending(calling("submit", { a: 1 }), { output_schema: "size.json" }, { "size.json": SIZE });
  expect(checked.error.code).toBe("INVALID_OUTPUT");
});

test("an agent that keeps making one call is corrected once, and then fails", async () => {
  const script = () => calling("find", { kilos: 1 });
  const { error, calls } = await simulated(agentPack({ tool_called: "submit" }), null, { script, tools: finding });
  expect(calls.at(-1).text).toMatch("twice");
  expect([error.message, calls.length]).toEqual([expect.stringContaining("same call"), 4]);
});

test("a tool's arguments are fitted to its parameters, and its attempts share a key", async () => {
  const parameters = {
    type: "object",
    properties: { n: { type: "integer" }, on: { type: "boolean" }, memo: { type: "string" }, code: { type: "string" } },
    required: ["n"],
  };
  const step = echoing(
    "a",
    { n: "${input}", on: "true", memo: null, code: "007" },
    { modifiers: { retry: { max_attempts: 3 } } },
  );
  const composition = { version: 1, steps: [step], engine: { troupe: { retry_delay_ms: 1000 } } };
  const pack = packOf(composition, { tools: { echo: { name: "echo", description: "", parameters } } });
  const seen = [];
  const echo = (args, { key, attempt }) => (
    seen.push([key, attempt]),
    attempt < 3 ? Promise.reject(new Error("busy")) : args
  );
  const { output, createdAt, updatedAt } = await simulated(pack, "4", { tools: { echo } });
  expect(output).toEqual({ n: 4, on: true, code: "007" });
  expect(seen).toEqual([1, 2, 3].map((attempt) => [seen[0][0], attempt]));
  expect(updatedAt - createdAt).toBeGreaterThanOrEqual(3000);

  expect((await simulated(pack, "four", { tools: { echo } })).error.message).toMatch("n: must be integer");
  expect((await simulated(pack, "4")).error).toMatchObject({
    code: "UNKNOWN_TOOL",
    message: expect.stringContaining("--tools"),
  });
});

test("tools come from an MCP server", async () => {
  const script = `${ROOT}node_modules/@modelcontextprotocol/server-everything/dist/index.js`;
  const everything = mcp({ name: "everything", command: process.execPath, args: [script, "stdio"] });
  const steps = [echoing("a", { message: "[1]" }), { id: "b", kind: "tool", tool: "everything.get-env" }];
  const pack = packOf([parallel("both", steps)], { tools: declared("echo", "everything.get-env") });
  const troupe = await newStore("embedded").client({ tools: { everything } });
  const run = await troupe.start(await load(saved({ "pack.json": pack })), null);
  expect(await run.output()).toEqual({
    all: { a: "Echo: [1]", b: expect.objectContaining({ PATH: expect.any(String) }) },
  });
});

test("a large merge, and reading from it, go to the compute pool; small ones do not", async () => {
  const rows = (id) => echoing(id, { count: "${input}" });
  const pack = packOf([
    parallel("fan", [rows("a"), rows("b")], "append"),
    echoing("last", { row: "${fan.output.all.1.2}" }),
  ]);
  const echo = ({ count, row }) => row ?? Array.from({ length: count }, (_, id) => ({ id }));
  const troupe = await newStore("embedded").client({ tools: { echo } });
  const job = vi.spyOn(troupe.service({ name: "troupe.compute" }), "job");
  const merging = await load(saved({ "pack.json": pack }));
  expect(await (await troupe.start(merging, 3)).output()).toEqual({ id: 2 });
  expect(job).not.toHaveBeenCalled();
  expect(await (await troupe.start(merging, 50_000)).output()).toEqual({ id: 2 });
  expect(job.mock.calls.map(([{ name }]) => name)).toEqual(["reduce", "pick"]);
});

test("a crash after any commit repeats no finished call and no event", async () => {
  const steps = [
    asking("first"),
    parallel("fan", [
      asking("left"),
      { id: "right", kind: "tool", tool: "flaky", modifiers: { retry: { max_attempts: 2 } } },
    ]),
    asking("last", { input: "${fan.output.all}" }),
  ];
  const flaky = (_, { attempt }) => (attempt === 1 ? Promise.reject(new Error("busy")) : "r");
  const options = { script: ({ executor, text }) => `${executor} ${text}`, tools: { flaky } };
  const summary = async ({ output, run }) => ({
    output,
    events: (await eventsOf(run)).map(({ name, data }) => `${name} ${data.step_id}`).sort(),
  });
  const whole = await simulated(packOf(steps), null, options);
  expect(whole.output).toBe('last {"left":"left ","right":"r"}');
  for (let crashAt = 1; crashAt < whole.run.commits; crashAt++) {
    const crashed = await simulated(packOf(steps), null, { ...options, crashAt });
    expect(await summary(crashed)).toEqual(await summary(whole));
    // Only a call that was in flight may repeat.
    expect(crashed.calls.length).toBeLessThanOrEqual(whole.calls.length + 1);
  }
});

test("a composition is a child of a TypeScript workflow, with a scope for each message", async () => {
  const child = await load(
    saved({ "pack.json": packOf([asking("a", { input: "${input}" }), asking("b", { input: "${a.output}" })]) }),
  );
  const both = executor({
    id: "both",
    uses: [child],
    execute: async (_, ctx) => (await ctx.callEach(child, ["x", "y"])).join(),
  });
  const closing = agent({ id: "closing" });
  const parent = workflow("parent").start(both).edge(both, closing).build();
  const model = scriptedModel(({ text }) => `${text}!`);
  expect(await simulate(parent, null, model.settings).output()).toBe("x!!,y!!!");
});

test("a tool with no code stops a run before any model is called, unless a branch may skip it", async () => {
  const pack = packOf([asking("a"), { id: "b", kind: "tool", tool: "fail" }]);
  const { error, calls } = await simulated(pack, null);
  expect([error.code, calls]).toEqual(["UNKNOWN_TOOL", []]);
  const file = saved({ "pack.json": pack });
  await expect(load(file, { tools: { echo: tools.echo } })).rejects.toThrow(/pack\.json:\d+:\d+: .* tool "fail"/);

  const gate = { id: "gate", kind: "branch", predicate: { path: "${input}", exists: false }, then: "b" };
  const skipping = packOf([asking("a"), gate, echoing("b"), echoing("c", {}, { depends_on: ["b"] })]);
  expect((await simulated(skipping, null, { script: ["done"] })).output).toBe("done");
});
