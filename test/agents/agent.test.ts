import { agent, executor, tool, workflow } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { latch } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { alone, calling, play, stepsOf } from "./support.ts";

const ping = tool({ name: "ping", description: "Answers.", run: () => "pong" });
const user = (content) => ({ role: "user", content });

describe("input and output", () => {
  test("it sends the reply's text, and passes its instructions and settings on", async () => {
    const run = play({ instructions: "Be brief.", temperature: 0, maxTokens: 9 }, ["Hi."]);
    expect(await run.output()).toBe("Hi.");
    expect(run.calls).toMatchObject([
      {
        model: "small",
        temperature: 0,
        maxTokens: 9,
        messages: [{ role: "system", content: "Be brief." }, user("hello")],
      },
    ]);
  });

  const picture = [
    { type: "text", text: "What is this?" },
    { type: "image", data: "AAAA", mediaType: "image/png" },
  ];
  const chat = [user("a"), { role: "assistant", content: "b" }, user("c")];
  test.each([
    ["messages", chat, chat],
    ["one message", user("a"), [user("a")]],
    ["text and an image", picture, [user(picture)]],
    ["an object", { city: "Oslo", days: new Set([1n]) }, [user('{"city":"Oslo","days":["1"]}')]],
    ["a join's results", ["a", "b"], [user('["a","b"]')]],
  ])("it takes %s", async (_, input, messages) => {
    const run = play({}, ["ok"], { input });
    await run.output();
    expect(run.calls[0].messages).toMatchObject(messages);
  });

  test.each([[null], [" "], [[user("a"), { role: "robot", content: "b" }]]])("it refuses %j unpaid", async (input) => {
    const run = play({}, ["ok"], { input });
    expect((await run.result()).error.code).toBe("INVALID_INPUT");
    expect(run.calls).toEqual([]);
  });

  test.each([
    ["Zod", z.object({ days: z.number() })],
    ["JSON", { type: "object", properties: { days: { type: "number" } }, required: ["days"] }],
  ])("a mismatch with a %s schema goes back with the reason", async (_, output) => {
    const run = play({ output }, ["Three.", { json: { days: "3" } }, 'Here:\n```json\n{"days": 3}\n```']);
    expect(await run.output()).toEqual({ days: 3 });
    expect(run.calls[0].output).toMatchObject({ required: ["days"] });
    expect(run.calls[1].text).toMatch(/not valid JSON/);
    expect(run.calls[2].text).toMatch(/days: .*number/);
  });

  test("it sends what the schema makes of the value, once", async () => {
    const output = z.object({ n: z.number() }).transform(({ n }) => n + 1);
    expect(await play({ output }, [{ json: { n: 1 } }]).output()).toBe(2);
    expect(await play({ output: z.enum(["spam", "ham"]) }, ["ham\n"]).output()).toBe("ham");
  });

  test("a reply that never fits fails with the model and the cause, and no retry pays again", async () => {
    const run = play({ output: z.object({ n: z.number() }), retry: { attempts: 5 } }, () => "{}");
    expect((await run.result()).error).toMatchObject({
      code: "VALIDATION_FAILED",
      message: expect.stringMatching(/"helper" \(small\).* 3 attempts.*n: /),
    });
    expect(run.calls).toHaveLength(3);
  });

  test("the mock provider obeys a schema, passes as a judge and passes the review gate", async () => {
    const output = z.object({ title: z.string(), tags: z.array(z.enum(["a", "b"])) });
    const writer = agent({ id: "writer", model: "gpt-4o-mini", output, validate: { judge: "Good." }, review: true });
    const result = await simulate(alone(writer), "go", { provider: "mock" }).settled();
    expect(result).toMatchObject({ status: "done", output: { tags: ["a"] } });
  });
});

describe("turns", () => {
  test.each([
    [3, 3],
    [undefined, 20],
  ])("maxTurns %s allows %i model calls", async (maxTurns, calls) => {
    const run = play({ tools: [ping], maxTurns }, () => calling(["ping"]));
    expect((await run.result()).error).toMatchObject({ code: "MAX_TURNS", message: expect.stringContaining("small") });
    expect(run.calls).toHaveLength(calls);
    expect((await stepsOf(run)).filter((step) => step === "ping")).toHaveLength(calls - 1);
  });

  test("a forced tool binds the first turn, and answerOnLastTurn forbids tools on the last", async () => {
    const options = { tools: [ping], maxTurns: 3, toolChoice: "required", answerOnLastTurn: true };
    const run = play(options, ({ toolChoice }) => (toolChoice === "none" ? "enough" : calling(["ping"])));
    expect(await run.output()).toBe("enough");
    expect(run.calls.map(({ toolChoice }) => toolChoice)).toEqual(["required", undefined, "none"]);
  });

  test("a retry after a failed model call keeps the earlier calls and tools", async () => {
    const script = [calling(["ping"]), new Error("broken"), "fine"];
    const run = play({ tools: [ping], attempts: 1, retry: { attempts: 2 } }, script);
    expect(await run.output()).toBe("fine");
    expect(await stepsOf(run)).toEqual(["model", "ping", "model", "model"]);
  });
});

describe("options", () => {
  test("they may be functions of params", async () => {
    const options = {
      model: (params) => params.model,
      instructions: ({ tone }) => `Be ${tone}.`,
      temperature: (params) => params.absent,
      tools: ({ armed }) => (armed ? [ping] : []),
      validate: { contains: ({ word }) => word },
    };
    const run = play(options, ["no", "yes"], { params: { model: "large", tone: "kind", armed: true, word: "yes" } });
    expect(await run.output()).toBe("yes");
    expect(run.calls[0]).toMatchObject({ model: "large", tools: [{ name: "ping" }] });
    expect(run.calls[0].messages[0].content).toBe("Be kind.");
  });

  test("a bad value from params names the agent and the option", async () => {
    const run = play({ maxTurns: ({ turns }) => turns }, ["ok"], { params: { turns: "3" } });
    expect((await run.result()).error.message).toMatch(/Agent "helper": maxTurns/);
  });

  test.each([
    [{ instruction: "x" }, /no option "instruction"/],
    [{ maxTurns: 0 }, /maxTurns must be/],
    [{ model: 4 }, /model must be a string or an object/],
    [{ tools: [ping, ping] }, /Two tools are named "ping"/],
    [{ tools: [{ name: "x", run: () => 1 }] }, /Wrap it/],
    [{ tools: ping }, /must be a list/],
    [{ output: { n: z.number() } }, /z\.object/],
    [{ window: 4 }, /window needs key/],
    [{ validate: { contain: "x" } }, /no option "contain"/],
    [{ validate: { patterns: ["x"] } }, /no option "patterns"/],
    [{ validate: { judge: "large", criteria: "Polite." } }, /no option "criteria"/],
    [{ validate: { maxRetries: 1 } }, /no option "maxRetries"/],
    [{ stop: "END" }, /stop must be a list/],
    [{ validate: { contains: "(" } }, /pattern "\(" cannot be read/],
    [{ validate: { judge: { model: "m" } } }, /needs its criteria/],
    [{ review: { suppressBelow: 0.8, reviewLow: 0.5 } }, /thresholds/],
    [{ review: { autoApproveAbove: 90 } }, /thresholds/],
  ])("wrong options %# are refused where the agent is made", (options, message) => {
    expect(() => agent({ id: "a", model: "m", ...options })).toThrow(message);
  });
});

describe.each(BACKENDS)("a keyed agent on %s", (backend) => {
  const contents = ({ messages }) => messages.map(({ content }) => content);
  const chat = (options) =>
    agent({ id: "chat", model: "m", key: ({ who }) => who, prompt: ({ says }) => says, tools: [ping], ...options });

  test("keeps each key's conversation across runs and nodes, without rejected replies", async () => {
    const model = scriptedModel(["bad", "A1", "B1", "A2"]);
    const flow = alone(chat({ instructions: "Chat.", validate: { rejectPatterns: /bad/ } }));
    const store = newStore(backend);
    for (const [who, says] of [
      ["ann", "a1"],
      ["bob", "b1"],
      ["ann", "a2"],
    ]) {
      const troupe = await store.node(flow, model.settings);
      const result = await (await troupe.start(flow, { who, says })).result();
      expect(result.output).toBe(says.toUpperCase());
      expect(result.usage.inputTokens).toBeGreaterThan(0);
      await troupe.close();
    }
    expect(model.calls.slice(2).map(contents)).toEqual([
      ["Chat.", "b1"],
      ["Chat.", "a1", "A1", "a2"],
    ]);
  });

  test("streams its tokens to the run that called it", async () => {
    const following = latch();
    const flow = alone(chat({}));
    const store = newStore(backend);
    const troupe = await store.node(flow, scriptedModel([() => following.opened.then(() => "one two")]).settings);
    const run = await troupe.start(flow, { who: "ann", says: "hi" });
    let text = "";
    for await (const { name, data } of run.events()) {
      following.open();
      if (name === "token") text += data.delta;
    }
    expect(text).toBe("one two");
  });

  test("trims to its window by whole exchanges", async () => {
    const twice = calling(["ping"], ["ping"], ["ping"], ["ping"]);
    const model = scriptedModel(["r1", calling(["ping"]), "r2", "r3", twice, "r4", "r5"]);
    const actor = chat({ window: 5 });
    const troupe = await newStore(backend).node(actor, model.settings);
    const seen = [];
    for (const says of ["q1", "q2", "q3", "q4", "q5"]) {
      const first = model.calls.length;
      await troupe.call(actor, { who: "ann", says });
      seen.push(contents(model.calls[first]));
    }
    expect(seen.slice(1)).toEqual([
      ["q1", "r1", "q2"],
      ["q2", "", "pong", "r2", "q3"],
      ["q3", "r3", "q4"],
      ["q4", "r4", "q5"],
    ]);
  });
});

test("a provider may be the model, and text may be the key", async () => {
  const model = scriptedModel(({ messages }) => `${messages.length} so far`);
  const actor = agent({ id: "diary", model, key: "mine" });
  const troupe = await newStore("embedded").node(actor);
  expect([await troupe.call(actor, "a"), await troupe.call(actor, "b")]).toEqual(["1 so far", "3 so far"]);
});

test("an agent is an ordinary executor, with edges and error edges", async () => {
  const model = scriptedModel({ first: "draft", second: () => calling(["ping"]) });
  const [first, second] = ["first", "second"].map((id) => agent({ id, model: "m", maxTurns: 1 }));
  const rescue = executor({ id: "rescue", execute: ({ error, message }) => `${error.code} on ${message}` });
  const flow = workflow("w").start(first).edge(first, second).edge(second, rescue, { on: "error" }).build();
  expect(await simulate(flow, "go", model.settings).output()).toBe("MAX_TURNS on draft");
});

test("it takes messages as the providers' own APIs spell them", async () => {
  const url = "data:image/png;base64,iVBOR";
  const source = { type: "base64", media_type: "image/png", data: "iVBOR" };
  const input = [
    { role: "developer", content: [{ type: "text", text: "Be brief." }] },
    { role: "user", content: [{ type: "image_url", image_url: { url } }] },
    { role: "user", content: [{ type: "image", source }] },
    { role: "assistant", content: null, tool_calls: [{ id: "c1", function: { name: "look", arguments: { n: 1 } } }] },
    { role: "tool", tool_call_id: "c1", content: "A cat." },
  ];
  const run = play({}, ["A cat."], { input });
  await run.output();
  expect(run.calls[0].messages).toEqual([
    { role: "system", content: "Be brief." },
    { role: "user", content: [{ type: "image", url }] },
    { role: "user", content: [{ type: "image", data: "iVBOR", mediaType: "image/png" }] },
    { role: "assistant", content: "", toolCalls: [{ id: "c1", name: "look", arguments: '{"n":1}' }] },
    { role: "tool", toolCallId: "c1", content: "A cat." },
  ]);
});

test("reasoning in front of a value or a verdict is passed over", async () => {
  const options = { output: z.object({ n: z.number() }), validate: { judge: "It is odd." } };
  const run = play(options, ['<think>Not {"n": 2}.</think>\n{"n": 1}', "<think>INVALID? No.</think> VALID"]);
  expect(await run.output()).toEqual({ n: 1 });
});

test.each([
  [() => Promise.resolve("small"), "model cannot be a promise"],
  [() => ({ name: "small" }), "model must be a name"],
])("a model that is neither a name nor a provider is refused (%#)", async (model, problem) => {
  await expect(play({ model }, []).output()).rejects.toThrow(problem);
});
