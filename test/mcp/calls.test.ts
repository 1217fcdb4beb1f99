import { agent, executor, mcp, tool, workflow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { calling, toolResults } from "../agents/support.ts";
import { BACKENDS } from "../support/stores.ts";
import { accept, connect, servers, textOf } from "./support.ts";
import { add, clerk, refund } from "./tools.mjs";

const refunding = () =>
  scriptedModel((call) => (call.messages.length === 1 ? calling(["refund", { cents: 5 }]) : toolResults(call).join()));

describe.each([1, 2])("a client of version %i, whose requests reach two nodes in turn", (major) => {
  test.each(BACKENDS)("lists and calls workflows, on %s", async (backend) => {
    const site = await servers({ backend });
    const { client, call } = await connect(major, site);
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).toEqual(["math.add", "ask", "broken", "echo", "slow"]);
    expect(tools[0].inputSchema).toMatchObject({ properties: { a: { type: "number" } }, required: ["a", "b"] });

    expect(await call("math.add", { a: "1" })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(/^INVALID_INPUT: .* a: /) }],
    });
    await expect(call("missing")).rejects.toMatchObject({ code: -32602 });
    expect(await site.troupe.runs()).toEqual([]);

    expect(await call("math.add", { a: 1, b: 2 })).toMatchObject({
      content: [{ type: "text", text: '{"sum":3}' }],
      structuredContent: { sum: 3 },
    });
    expect(await call("broken")).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("No luck.") }],
    });
  });

  test.each(BACKENDS)("hears of progress, and cancels, on %s", async (backend) => {
    const site = await servers({ backend });
    const { call } = await connect(major, site);
    const [progress, stop] = [[], new AbortController()];
    const calling = call("slow", {}, { onprogress: (each) => progress.push(each), signal: stop.signal });
    await expect
      .poll(() => progress)
      .toMatchObject([
        { progress: 1, message: "Started" },
        { progress: 2, message: "slow-first/prepare: completed" },
        { progress: 3, message: "slow-first: waits" },
      ]);
    stop.abort();
    await expect(calling).rejects.toThrow();
    await site.runThatIs("cancelled");
  });

  test("fills in a form for each kind of question", async () => {
    const forms = [];
    let reply;
    const { call } = await connect(major, await servers(), { answer: (form) => (forms.push(form), reply) });
    const address = {
      type: "object",
      properties: { city: { type: "string", format: "city" }, size: { enum: ["S", "L"] }, at: { type: "object" } },
      required: ["city"],
    };
    for (const [schema, given, fields, answer] of [
      [undefined, accept({ answer: "Ada" }), { answer: { type: "string" } }, "Ada"],
      [{ type: "boolean" }, accept({ answer: true }), { answer: { type: "boolean" } }, true],
      [{ type: "boolean" }, { action: "decline" }, { answer: { type: "boolean" } }, false],
      [{ type: ["integer", "null"] }, { action: "decline" }, { answer: { type: "integer" } }, null],
      [{ type: "array" }, accept({ answer: "[1]" }), { answer: { type: "string" } }, [1]],
      [
        address,
        accept({ city: "Oslo", size: "S", at: '{"x":1}' }),
        { city: { type: "string" }, size: { enum: ["S", "L"] }, at: { type: "string" } },
        { city: "Oslo", size: "S", at: { x: 1 } },
      ],
    ]) {
      reply = given;
      expect((await call("ask", { question: "Well?", schema })).structuredContent).toEqual({ answer });
      expect(forms.splice(0)).toMatchObject([{ message: "Well?", requestedSchema: { properties: fields } }]);
    }
    for (reply of [{ action: "cancel" }, { action: "decline" }])
      expect(textOf(await call("ask", { question: "Well?" }))).toMatch(/^CANCELLED/);
  });

  test("is asked again, with the reason, after a wrong answer", async () => {
    const [messages, answers] = [[], [1, 7]];
    const answer = ({ message }) => (messages.push(message), accept({ answer: answers.shift() }));
    const { call } = await connect(major, await servers({ backend: "nats" }), { answer });
    const result = await call("ask", { question: "How many?", schema: { type: "number", minimum: 5 } });
    expect(result.structuredContent).toEqual({ answer: 7 });
    expect(messages).toEqual(["How many?", expect.stringMatching(/>= 5\n\nHow many\?$/)]);
  });

  test("that shows no forms is told why its run cannot go on", async () => {
    const site = await servers();
    const { call } = await connect(major, site);
    expect(textOf(await call("ask", { question: "Well?" }))).toMatch(/^CANCELLED: .*neither elicitation nor tasks/);
    await site.runThatIs("cancelled");
  });

  test("approves what an agent, a keyed agent or a tool wants to do", async () => {
    const keyed = agent({ id: "keyed", key: "shop", model: "m", tools: [refund] });
    const site = await servers({ tools: [clerk, keyed, refund], settings: refunding().settings });
    const [messages, replies] = [
      [],
      [
        accept({ approved: true, args: "", reason: "" }),
        accept({ approved: true, args: '{"cents":3}' }),
        { action: "decline" },
      ],
    ];
    const { client, call } = await connect(major, site, {
      answer: (form) => (messages.push(form.message), replies.shift()),
    });
    expect((await client.listTools()).tools[0]).toMatchObject({
      description: "Handles refunds.",
      inputSchema: { properties: { input: { type: "string" } } },
    });
    expect(textOf(await call("clerk", { input: "Refund me." }))).toBe("Refunded 5.");
    expect(textOf(await call("keyed", { input: "Refund me." }))).toContain("Refunded 3.");
    expect(textOf(await call("refund", { cents: 5 }))).toMatch(/^TOOL_DENIED/);
    expect(messages).toEqual(Array(3).fill(expect.stringMatching(/^Refund it\?[^]*"cents": 5/)));
  });

  test("gets files as MCP's own kinds of content", async () => {
    const file = (mediaType, filename) => ({ type: "file", mediaType, data: Buffer.from("abc"), filename });
    const parts = [
      { type: "text", text: "Here." },
      file("image/png"),
      file("application/pdf", "a b.pdf"),
      file("text/csv"),
    ];
    const tools = [executor({ id: "files", execute: () => parts }), tool(add, { name: "sum", description: "Adds." })];
    const { client, call } = await connect(major, await servers({ tools }));
    expect((await client.listTools()).tools[1]).toMatchObject({ name: "sum", description: "Adds." });
    expect((await call("files")).content).toMatchObject([
      { type: "text", text: "Here." },
      { type: "image", mimeType: "image/png", data: "YWJj" },
      { type: "resource", resource: { uri: "troupe:a%20b.pdf", mimeType: "application/pdf", blob: "YWJj" } },
      { type: "resource", resource: { text: "abc" } },
    ]);
  });

  test("loses its call, but not its run, when the node stops", async () => {
    const site = await servers();
    const { call } = await connect(major, { url: site.url });
    call("slow").catch(() => undefined);
    const { id } = await site.runThatIs("waiting");
    await site.troupe.close();
    const run = site.nodes[1].run(id);
    await run.signal("go", "Gone.");
    expect(await run.output()).toBe("Gone.");
  });
});

test("an image's type is found, a data URL is decoded, and a schema keeps its dialect", async () => {
  const png = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex").toString("base64");
  const input = { $schema: "http://json-schema.org/draft-07/schema#", type: "object" };
  const run = () => [
    { type: "image", data: png },
    { type: "image", url: `data:image/png;base64,${png}` },
  ];
  const { client, call } = await connect(2, await servers({ tools: [tool({ name: "draw", input, run })] }));
  expect((await client.listTools()).tools[0].inputSchema).toMatchObject(input);
  expect((await call("draw")).content).toEqual(Array(2).fill({ type: "image", mimeType: "image/png", data: png }));
});

test.each(BACKENDS)(
  "an agent with key: true has a conversation for each id that it gives out, on %s",
  async (backend) => {
    const support = agent({ id: "support", key: true, model: "m" });
    const heard = ({ messages }) =>
      messages
        .filter(({ role }) => role === "user")
        .map(({ content }) => content)
        .join();
    const site = await servers({ backend, tools: [support], settings: scriptedModel(heard).settings });
    const { call } = await connect(2, site);
    const say = async (input, conversation = undefined) =>
      (await call("support", { input, conversation })).structuredContent;
    const { conversation } = await say("one");
    expect(await say("two", conversation)).toEqual({ reply: "one,two", conversation });
    expect(await say("three")).toMatchObject({ reply: "three" });
    expect(await site.troupe.conversation(support, `mcp:${conversation}`).messages()).toHaveLength(4);

    const customer = crypto.randomUUID();
    await site.troupe.conversation(support, customer).send("private");
    expect(await say("four", customer)).toMatchObject({ reply: "four" });
    expect(textOf(await call("support", { input: "five", conversation: "ada" }))).toMatch(/^INVALID_INPUT/);
  },
);

test("a client of version 1 that keeps giving a wrong answer is not asked for ever", async () => {
  let asked = 0;
  const { call } = await connect(1, await servers(), { answer: () => (asked++, accept({})) });
  expect(textOf(await call("ask", { question: "Well?" }))).toMatch(/^CANCELLED/);
  expect(asked).toBe(5);
});

test("a client that takes its session up again, and counts its requests anew, gets new runs", async () => {
  const site = await servers();
  const { sessionId } = (await connect(1, site)).client.transport;
  for (const a of [1, 1, 2]) {
    const { call } = await connect(1, { ...site, sessionId });
    expect((await call("math.add", { a, b: 1 })).structuredContent).toEqual({ sum: a + 1 });
  }
  expect(await site.troupe.runs()).toHaveLength(3);
});

test("Troupe's own client calls it, and passes a task's question on", async () => {
  const site = await servers();
  const model = scriptedModel((call) =>
    call.messages.length === 1
      ? calling(["echo", { input: "Hi" }], ["ask", { question: "Sure?", schema: { type: "boolean" } }])
      : toolResults(call).join(" "),
  );
  const caller = workflow("caller")
    .start(agent({ id: "helper", model: "m", tools: [mcp({ url: site.url })] }))
    .build();
  const run = await (await site.store.client(model.settings)).start(caller, "Go.");
  await expect.poll(async () => (await run.status()).questions).toMatchObject([{ question: { text: "Sure?" } }]);
  await run.answer((await run.status()).questions[0].id, { answer: true });
  expect(await run.output()).toBe('Hi {"answer":true}');
});
