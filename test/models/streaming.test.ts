import { agent, executor, workflow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { modelServer } from "../support/model-servers.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";
import { alone, MODELS, runCall } from "./support.ts";

const helper = alone(agent({ id: "helper", model: MODELS.local }));
const TEXT = "The first half comes before the second half.";

describe.each(BACKENDS)("%s", (backend) => {
  test("tokens arrive while the call is under way, end once, and are not stored", async () => {
    let finish;
    const server = await modelServer("local", [{ text: TEXT, breaks: new Promise((resolve) => (finish = resolve)) }]);
    const store = newStore(backend);
    const client = await store.client(server.settings);
    const run = await client.start(helper, "Hello", { detach: true });
    const events = run.events();
    await events.next();
    await (backend === "nats" ? store.node(helper, server.settings) : client.host(helper));

    const tokens = [];
    for await (const { type, name, data } of events)
      if (type === "live" && name === "token") finish(void tokens.push(data));
    expect(tokens.map(({ delta }) => delta).join("")).toBe(TEXT);
    expect(tokens.filter(({ done }) => done)).toEqual([tokens.at(-1)]);
    expect(tokens[0]).toMatchObject({
      runId: run.id,
      executor: "helper",
      provider: "local",
      model: "qwen3:8b",
      callId: tokens[1].callId,
    });
    expect(JSON.stringify(await run.history())).not.toContain("delta");
  });

  test("a call whose agent times out ends with one done", async () => {
    await withEnoughTime(50, async (timeoutMs) => {
      const store = newStore(backend);
      const { settings, calls } = scriptedModel(() => new Promise(() => undefined));
      const slow = alone(agent({ id: "slow", timeoutMs }));
      const client = await store.client(settings);
      const run = await client.start(slow, "Hello", { detach: true });
      const events = run.events();
      await events.next();
      await client.host(slow);

      const tokens = [];
      for await (const { type, data } of events) if (type === "live") tokens.push(data);
      if (calls.length === 0) return TOO_SLOW;
      expect(tokens).toMatchObject([{ done: true, error: expect.stringContaining("timed out") }]);
    });
  });

  test("an events sink hears the whole history in order, and a sink that throws harms nothing", async () => {
    const heard = [];
    const fail = () => Promise.reject(new Error("A broken sink."));
    const troupe = await newStore(backend).client({
      provider: "mock",
      events: [fail, (event) => heard.push(event)],
      tokens: fail,
    });
    const [writer, ask] = [agent({ id: "writer" }), executor({ id: "ask", execute: (_, ctx) => ctx.ask("Good?") })];
    const graph = workflow("told").start(writer).edge(writer, ask).build();
    await troupe.host(graph);
    const run = await troupe.start(graph, "large ".repeat(30_000));
    await run.answer((await run.settled()).questions[0].id, true);

    expect(await run.output()).toBe(true);
    await expect.poll(() => heard.at(-1).type).toBe("run.done");
    expect(heard).toEqual((await run.history()).map((event) => ({ ...event, runId: run.id })));
  });
});

test("a cancelled call hangs up, and ends with one done", async () => {
  const tokens = [];
  let hungUp = false;
  const server = await modelServer(
    "local",
    (_, __, response) => (response.on("close", () => (hungUp = true)), { text: TEXT, breaks: "stall" }),
  );
  const troupe = await newStore("embedded").client({ ...server.settings, tokens: (token) => tokens.push(token) });
  const run = await troupe.start(helper, "Hello");
  await expect.poll(() => tokens.length).toBeGreaterThan(0);
  await run.cancel();

  await expect.poll(() => hungUp && tokens.filter(({ done }) => done).length).toBe(1);
  expect(server.requests).toHaveLength(1);
});

test.each([
  [{ stream: false }, [{ delta: TEXT, done: true }]],
  [{ quiet: true }, [{ delta: "", done: true }]],
])("with %j there is one event", async (request, expected) => {
  const tokens = [];
  await runCall(request, { ...scriptedModel([TEXT]).settings, tokens: (token) => tokens.push(token) });
  expect(tokens).toMatchObject(expected);
});

test("a long number keeps its digits where a server streams a call's arguments as an object", async () => {
  const call = '{"index":0,"id":"a","function":{"name":"look","arguments":{"id":9007199254740993}}}';
  const event = `data: {"choices":[{"delta":{"tool_calls":[${call}]},"finish_reason":"tool_calls"}]}\n\n`;
  const server = await modelServer("local", (_, __, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).end(event);
  });
  const { output } = await runCall({ model: "local/new" }, server.settings);
  expect(output.toolCalls[0].arguments).toContain("9007199254740993");
});

test("tokens that come in one read are one event, apart from reasoning, and the last needs no empty line", async () => {
  const event = (delta, finish_reason) => `data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}`;
  const thoughts = [event({ reasoning: "Hm" }), event({ reasoning: "m." })];
  const words = ["One", " two", " three."].map((content) => event({ content }));
  const server = await modelServer("local", (_, __, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end([...thoughts, ...words, event({}, "stop")].join("\r\n\r\n"));
  });
  const deltas = [];
  const tokens = ({ delta }) => deltas.push(delta);
  const { output } = await runCall({ model: "local/new" }, { ...server.settings, tokens });
  expect(output).toMatchObject({ text: "One two three.", reasoning: "Hmm." });
  expect(deltas).toEqual(["One two three.", ""]);
});
