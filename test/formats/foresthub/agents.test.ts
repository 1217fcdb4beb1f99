import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { sysfs } from "../../support/devices.ts";
import { KEY, modelServer } from "../../support/model-servers.ts";
import { newStore, temporaryFolder } from "../../support/stores.ts";
import {
  edge,
  EMIT,
  engineWith,
  expr,
  file,
  into,
  loaded,
  LOG,
  node,
  note,
  outputOf,
  ref,
  saved,
  serverOf,
  set,
  simulated,
  START,
  startup,
  task,
  text,
  toolEdge,
  variable,
} from "./support.ts";

const agent = (id, args = {}) => node(id, "Agent", { model: "claude-haiku-4-5", answer: into("answer"), ...args });
const ANSWER = variable("answer", "string");
const asking = (args = {}, others = [], rest = {}) =>
  file(
    [START, agent("ask", args), ...others],
    [task("start", "ask", text("Go")), ...others.map(({ id }) => toolEdge("ask", id))],
    { declaredVariables: [ANSWER], ...rest },
  );
const calls = (...list) => ({ toolCalls: list.map(([name, args = {}]) => ({ name, arguments: args })) });
const userTexts = ({ messages }) => messages.filter(({ role }) => role === "user").map(({ content }) => content);
const results = ({ messages }) => messages.filter(({ role }) => role === "tool").map(({ content }) => content);

/** Each call waits until `count` have been made. */
function meetingOf(count) {
  const waiting = [];
  return () => new Promise((resolve) => waiting.push(resolve) >= count && waiting.forEach((go) => go()));
}

describe("an agent that branches", () => {
  const declarations = [
    { mode: "emit", uid: "u", name: "level", dataType: "int" },
    { mode: "assign", name: "urgent", dataType: "bool", target: ref("urgent") },
  ];
  const workflow = file(
    [
      START,
      agent("ask", { model: "mine", instructions: "Judge.", outputDeclarations: declarations }),
      note("calm", "calm"),
      note("loud", "loud ${}", "ask.u"),
    ],
    [
      task("start", "ask", text("It is ${}", "urgent")),
      edge("ask", "calm", { type: "agentChoice", description: "All is well" }),
      edge("ask", "loud", { type: "agentChoice", description: "Raise the alarm" }),
    ],
    {
      declaredVariables: [ANSWER, LOG, variable("urgent", "bool")],
      models: [{ type: "LLMModel", id: "mine", capabilities: ["chat"] }],
    },
  );
  const run = async (reply) => {
    const server = await modelServer("local", [typeof reply === "string" ? reply : JSON.stringify(reply)], {
      key: KEY,
    });
    const resources = { box: { type: "selfhosted", url: server.origin, apiKey: KEY, model: "qwen" } };
    return {
      server,
      result: await (await (await engineWith()).deploy(workflow, { mine: { ref: "box" } }, resources)).result(),
    };
  };

  test("is asked for a structured reply on its self-hosted model", async () => {
    const { server, result } = await run({ level: 3.9, urgent: true, choice: "choice_1" });
    expect(result.output).toEqual({ answer: "", log: "loud 3;", urgent: true });
    expect(server.requests).toMatchObject([{ path: "/v1/chat/completions", body: { model: "qwen" } }]);
    const { messages, response_format, temperature } = server.requests[0].body;
    expect([messages[0].content, messages[1].content, temperature]).toEqual([
      expect.stringMatching(/^Judge\.[^]*choice_0: All is well\n.*choice_1: Raise/),
      "It is false",
      undefined,
    ]);
    expect(response_format.json_schema).toMatchObject({
      name: "ask_output",
      schema: {
        required: ["answer", "level", "urgent", "choice"],
        additionalProperties: false,
        properties: { level: { type: "integer" }, choice: { enum: ["choice_0", "choice_1"] } },
      },
    });
  });

  test.each([
    ["no JSON", /not valid JSON/],
    [{ urgent: true, choice: "choice_0" }, /left out "level"/],
    [{ level: "3", urgent: true, choice: "choice_0" }, /Expected an int/],
    [{ level: 3, urgent: true, choice: "choice_2" }, /none of those offered/],
  ])("fails on the reply %j", async (reply, problem) => {
    expect((await run(reply)).result.error.message).toMatch(problem);
  });
});

test("only edges change the conversation, which survives between events and through a crash", async () => {
  const model = scriptedModel(({ executor }) => `${executor} says`);
  const workflow = file(
    [
      START,
      agent("first"),
      agent("second"),
      node("tick", "Ticker", { intervalValue: 1, intervalUnit: "minutes" }),
      agent("later"),
      note("end", ""),
    ],
    [
      task("start", "first", text("one")),
      edge("first", "second", { type: "agentDelegate", prompt: text("after ${}", "answer") }),
      edge("tick", "later"),
      edge("later", "end", { type: "agentChoice" }),
    ],
    { declaredVariables: [ANSWER, LOG] },
  );
  const simulation = await simulated(workflow, model.settings);
  await simulation.advance(30_000);
  await simulation.crash();
  await simulation.advance(100_000);
  expect(model.calls.map(userTexts)).toEqual([["one"], ["one", "after first says"], ["one", "after first says"]]);
  expect((await simulation.history()).find(({ name }) => name === "edge.error").data.message).toMatch(
    /"later": The conversation is empty/,
  );
});

test("pins, functions, agents, retrieval and search are tools, and a tool's error goes back to the model", async () => {
  const iio = sysfs({ in_voltage0_raw: 11, in_voltage1_raw: 22 });
  const server = await serverOf(({ route }) =>
    route === "POST /rag/query"
      ? [{ content: "a" }, { content: "b" }]
      : route.startsWith("GET /res")
        ? { web: { results: [{ title: "T", url: "https://example.com", description: "D" }] } }
        : 204,
  );
  const double = {
    functionInfo: {
      id: "f",
      name: "double",
      arguments: [{ uid: "a1", name: "n", dataType: "int" }],
      returns: [{ uid: "r1", name: "twice", dataType: "int" }],
    },
    outputAssignments: { r1: expr("int", "${}", "t") },
    nodes: [node("in", "OnFunctionCall"), set("mul", "t", expr("int", "2 * ${}", "fnarg.a1"))],
    edges: [edge("in", "mul")],
  };
  const pin = (id) => node(id, "ReadPin", { pinReference: id, signalType: "analog", toolDescription: `Reads ${id}` });
  const tools = [
    pin("left"),
    pin("right"),
    node("fn", "FunctionCall", { inputBindings: { a1: text("") }, outputBindings: { r1: EMIT } }, { functionId: "f" }),
    agent("helper", { name: "expert" }),
    node("docs", "Retriever", { memoryReference: "manuals", topK: 2 }),
    node("web", "WebSearchTool", { maxResults: 99 }),
  ];
  const turn = calls(
    ["read_pin"],
    ["read_pin_2"],
    ["double", { n: 21 }],
    ["double", { n: "x" }],
    ["expert", { prompt: "Why?" }],
    ["retrieve_context", { query: "pump" }],
    ["web_search", { query: "frost", count: 9 }],
  );
  const model = scriptedModel([turn, "Because.", "All done."]);
  const workflow = asking({}, tools, {
    functions: [double],
    channels: ["left", "right"].map((id) => ({ type: "ADC", id })),
    memory: [{ type: "VectorDatabase", id: "manuals" }],
  });
  const mapping = { left: { ref: "adc", index: 0 }, right: { ref: "adc", index: 1 }, manuals: { ref: "col-7" } };
  const settings = {
    devices: { adcs: { adc: { device: iio.path } } },
    backendUrl: server.url,
    webSearch: { apiKey: "brave-key", baseUrl: server.url },
  };

  expect(await outputOf({ workflow, mapping }, { ...model.settings, ...settings })).toEqual({ answer: "All done." });
  expect(model.calls[0].tools.slice(0, 2)).toMatchObject([
    { description: "Reads left" },
    { description: "Reads right" },
  ]);
  expect(userTexts(model.calls[1])).toEqual(["Why?"]);
  expect(results(model.calls[2])).toEqual([
    '{"Type":"float","Raw":11}',
    '{"Type":"float","Raw":22}',
    '{"twice":42}',
    expect.stringMatching(/^Error: .*Expected an int/),
    "Because.",
    "a\n---\nb",
    expect.stringMatching(/^1\. T\s+https:\/\/example.com\s+D$/),
  ]);
  expect(server.bodies("POST /rag/query")).toEqual([{ collectionId: "col-7", query: "pump", topK: 2 }]);
  expect(
    server.requests.find(({ route }) => route === "GET /res/v1/web/search?q=frost&count=5").headers[
      "x-subscription-token"
    ],
  ).toBe("brave-key");
});

test.each([
  [{ maxTurns: 2 }, "MAX_TURNS", 2],
  [{}, "UNKNOWN_TOOL", 6],
])("a model that never answers is stopped: %j", async (args, code, turns) => {
  const model = scriptedModel(() => calls(["nothing"]));
  expect([(await (await simulated(asking(args), model.settings)).result()).error.code, model.calls.length]).toEqual([
    code,
    turns,
  ]);
});

describe("memory files", () => {
  const memory = [
    { type: "MemoryFile", id: "m1", label: "notes", description: "What I saw", content: "seed.", maxSizeBytes: 20 },
    { type: "MemoryFile", id: "m2", label: "manual", description: "Rules", content: "Be kind.", maxSizeBytes: null },
  ];
  const workflow = asking(
    {
      memoryRefs: [
        { id: "m1", mode: "rw" },
        { id: "m2", mode: "r" },
      ],
    },
    [],
    { memory },
  );
  const contentIn = (folder, id) => JSON.parse(readFileSync(join(folder, `${id}.json`), "utf8")).content;

  test("are read, appended to and edited within their limits, and a redeploy keeps them", async () => {
    const turn = calls(
      ["append_memory", { file: "notes", content: "rain." }],
      ["edit_memory", { file: "notes", old_string: "seed", new_string: "$&" }],
      ["edit_memory", { file: "notes", old_string: "snow", new_string: "" }],
      ["append_memory", { file: "notes", content: "é".repeat(7) }],
      ["append_memory", { file: "manual", content: "x" }],
      ["read_memory", { file: "manual" }],
    );
    const [model, memoryDir] = [scriptedModel([turn, "ok", "ok"]), temporaryFolder()];
    const engine = await engineWith({ ...model.settings, memoryDir });
    await (await engine.deploy(workflow)).output();
    await (await engine.deploy(workflow)).output();
    expect(results(model.calls[1])).toEqual([
      "ok",
      "ok",
      ...[/not in the file/, /22 bytes/, /one of notes/].map((each) => expect.stringMatching(each)),
      "Be kind.",
    ]);
    expect(contentIn(memoryDir, "m1")).toBe("$&.rain.");
    expect(model.calls[2].messages[0].content).toMatch(
      /manual \(R, 8 bytes\): Rules\n- notes \(RW, 8 bytes\): What I saw/,
    );
  });

  test("an append counts once, wherever the node crashes", async () => {
    const attempt = async (crashAt) => {
      const memoryDir = temporaryFolder();
      const model = scriptedModel((call) =>
        results(call).length > 0 ? "ok" : calls(["append_memory", { file: "notes", content: "x" }]),
      );
      const simulation = await simulated(workflow, { ...model.settings, edge: { memoryDir }, crashAt });
      await simulation.output();
      expect(contentIn(memoryDir, "m1")).toBe("seed.x");
      return simulation.commits;
    };
    for (let commit = await attempt([]); commit > 1; commit--) await attempt([{ commit, when: "before" }]);
  });

  test("runs that share a file on one node keep each other's appends, and read them", async () => {
    const [memoryDir, RUNS] = [temporaryFolder(), 6];
    const [allHaveOpened, allHaveAppended] = [meetingOf(RUNS), meetingOf(RUNS)];
    const model = scriptedModel(async (call) => {
      const [appended, read] = results(call);
      if (read) return read;
      await (appended ? allHaveAppended() : allHaveOpened());
      return calls(appended ? ["read_memory", { file: "notes" }] : ["append_memory", { file: "notes", content: "x" }]);
    });
    const shared = await loaded(workflow, { edge: { memoryDir } });
    const troupe = await newStore("embedded").node(shared, model.settings);
    const outputs = await Promise.all(Array.from({ length: RUNS }, async () => (await troupe.start(shared)).output()));
    expect(outputs).toEqual(Array(RUNS).fill({ answer: "seed.xxxxxx" }));
    expect(contentIn(memoryDir, "m1")).toBe("seed.xxxxxx");
  });

  test("hydrate from the backend once, and a failed push fails no write and is tried again", async () => {
    let pushes = 0;
    const mirrored = [
      { id: "m1", label: "old", content: "cloud." },
      { id: "../escape", content: "x" },
    ];
    const backend = await serverOf(({ route }) =>
      route === "GET /agents/memory" ? mirrored : route.startsWith("PUT") && ++pushes === 1 ? 500 : 204,
    );
    const [model, folder] = [
      scriptedModel([calls(["append_memory", { file: "notes", content: "edge." }]), "ok", "ok"]),
      temporaryFolder(),
    ];
    const engine = await engineWith({
      ...model.settings,
      memoryDir: join(folder, "memory"),
      backendUrl: backend.url,
      secret: "key",
    });
    await (await engine.deploy(workflow)).output();
    expect(results(model.calls[1])).toEqual(["ok"]);
    await expect
      .poll(() => backend.bodies("PUT /agents/memory/m1"))
      .toEqual([{ content: "cloud.edge." }, { content: "cloud.edge." }]);
    await (await engine.deploy(workflow)).output();
    expect([backend.bodies("GET /agents/memory").length, existsSync(join(folder, "escape.json"))]).toEqual([1, false]);
    expect(new Set(backend.requests.map(({ headers }) => `${headers["agent-key"]} ${headers["device-key"]}`))).toEqual(
      new Set(["key key"]),
    );
  });

  test("a mirror that cannot be read, or a broken file, refuses the deploy", async () => {
    const backend = await serverOf(() => 500);
    await expect(outputOf(workflow, { provider: "mock", backendUrl: backend.url })).rejects.toThrow(
      /mirror cannot be read/,
    );
    await expect(outputOf(workflow, { provider: "mock", memoryDir: saved({ m1: "{" }).folder })).rejects.toThrow(
      /m1.json is not valid JSON/,
    );
  });
});

test("a model with no key here goes through the backend, and one that nobody serves is refused", async () => {
  const replies = [
    { toolCallRequests: [{ callId: "c1", name: "read_memory", arguments: { file: "m" } }], tokensUsed: 5 },
    { text: "Read.", tokensUsed: 7 },
  ];
  const backend = await serverOf(({ route }) =>
    ({
      "GET /llm/catalog": () => 404,
      "GET /llm/providers": () => [{ id: "Anthropic", models: [{ id: "claude-haiku-4-5" }] }],
      "POST /llm/generate": () => replies.shift(),
    })[route]?.(),
  );
  const engine = await engineWith({ backendUrl: backend.url, credentials: () => undefined });
  const memory = [{ type: "MemoryFile", id: "m", label: "m", content: "hi" }];
  const { output, usage } = await (
    await engine.deploy(asking({ instructions: "Read.", memoryRefs: [{ id: "m", mode: "r" }] }, [], { memory }))
  ).result();
  expect([output, usage.totalTokens]).toEqual([{ answer: "Read." }, 12]);
  const call = { callId: "c1", name: "read_memory" };
  expect(backend.bodies("POST /llm/generate")[1]).toMatchObject({
    model: "claude-haiku-4-5",
    systemPrompt: expect.stringMatching(/^Read\./),
    input: [{ value: "Go" }, { ...call, arguments: { file: "m" } }, { ...call, output: "hi" }],
    tools: [{ type: "external", name: "read_memory" }],
  });
  await expect
    .poll(() => backend.bodies("POST /agents/logs").flatMap(({ action }) => action ?? []))
    .toEqual(["llm_generate", "llm_generate", "agent_run"]);
  await expect(engine.deploy(asking({ model: "gpt-5-mini" }))).rejects.toThrow(
    /No provider here serves the model "gpt-5-mini"/,
  );
});

test("a boot file's provider is called with the key of its secrets", async () => {
  const server = await modelServer("anthropic", ["Hello."]);
  const deployment = {
    workflow: asking(),
    resources: { llmProviders: { a: { type: "directLlm", provider: "Anthropic" } } },
    secrets: { a: KEY },
  };
  expect(await outputOf(deployment, { providers: server.settings.providers, credentials: () => undefined })).toEqual({
    answer: "Hello.",
  });
});

test("with no backend, a Retriever searches a folder", async () => {
  const files = saved({
    "manuals/pump.md": "\ufeff# Pump\r\n\r\nPrime the pump first.\r\n\r\n# Frost\r\n\r\nDrain the pipes before frost.",
    "manuals/deep/fan.txt": "The fan hums.",
  });
  const searching = (query, memoryReference = "manuals") =>
    startup([node("find", "Retriever", { memoryReference, topK: 1, query: text(query), output: into("answer") })], {
      declaredVariables: [ANSWER],
    });
  const engine = await engineWith({ documentsDir: files.folder });
  const answerTo = async (...args) => (await (await engine.deploy(searching(...args))).output()).answer;
  expect([await answerTo("What about FROST?"), await answerTo("fan"), await answerTo("zebra")]).toEqual([
    "# Frost\n\nDrain the pipes before frost.",
    "The fan hums.",
    "",
  ]);
  await expect(answerTo("x", "absent")).rejects.toThrow(/no backend to retrieve from, and no folder/);
  await expect(answerTo("x", "..")).rejects.toThrow(/outside the folder of documents/);
});

test("WebFetch gives a page's text, and keeps away from private hosts unless they are allowed", async () => {
  const server = await serverOf(() => "<html><script>no()</script><p>Rain   at noon, sun later</p>");
  const workflow = startup(
    [node("get", "WebFetch", { url: text(` ${server.url} `), maxChars: 12, output: into("answer") })],
    { declaredVariables: [ANSWER] },
  );
  await expect(outputOf(workflow)).rejects.toThrow(/Node "get"/);
  expect(server.requests).toEqual([]);
  expect((await outputOf(workflow, { allowHosts: ["127.0.0.1"] })).answer).toBe(
    "Rain at noon\n[Content truncated due to size limit]",
  );
});
