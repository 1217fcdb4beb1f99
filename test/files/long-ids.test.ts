import { agent, mcp, tool } from "troupe";
import { simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { alone, calling, play, serve, toolResults } from "../agents/support.ts";
import { replyTo, resultOf } from "../fixtures/long-id-server.mjs";
import { modelServer } from "../support/model-servers.ts";
import { ROOT } from "../support/processes.ts";

const ID = "1234567890123456789";

test("a whole reply of Anthropic keeps a long id, in a call's arguments and in structured output", async () => {
  const { settings } = await modelServer("anthropic", (_body, count, response) => {
    if (count > 0) return `{"id":${ID}}`;
    const use = `{"type":"tool_use","id":"toolu_1","name":"drop","input":{"id":${ID}}}`;
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(
        `{"type":"message","content":[${use}],"stop_reason":"tool_use","usage":{"input_tokens":1,"output_tokens":1}}`,
      );
  });
  const dropped = [];
  const tools = [tool({ name: "drop", run: ({ id }) => dropped.push(id) })];
  const helper = agent({ id: "a", model: "claude-sonnet-4-6", stream: false, tools, output: { type: "object" } });
  const output = await simulate(alone(helper), "hi", { ...settings, allowCloud: true }).output();
  expect([dropped, output]).toEqual([[ID], { id: ID }]);
});

test("a stream of Gemini keeps a long id in a call's arguments", async () => {
  const { settings } = await modelServer("gemini", (_body, count, response) => {
    if (count > 0) return "Done.";
    const parts = `[{"functionCall":{"name":"drop","args":{"id":${ID}}}}]`;
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`data: {"candidates":[{"content":{"parts":${parts}},"finishReason":"STOP"}]}\r\n\r\n`);
  });
  const dropped = [];
  const tools = [tool({ name: "drop", run: ({ id }) => dropped.push(id) })];
  await simulate(alone(agent({ id: "a", model: "gemini-3.8-flash", tools })), "hi", settings).output();
  expect(dropped).toEqual([ID]);
});

async function overHttp(type, wrap) {
  const { url } = await serve(({ body }, response) => {
    const message = JSON.parse(body || "{}");
    if ("id" in message) response.writeHead(200, { "content-type": type }).end(wrap(replyTo(message, body)));
    else response.writeHead(body ? 202 : 405).end();
  });
  return { url };
}

const SERVERS = {
  stdio: () => ({ command: process.execPath, args: [`${ROOT}test/fixtures/long-id-server.mjs`, "stdio"] }),
  JSON: () => overHttp("application/json", String),
  events: () =>
    overHttp("text/event-stream", (json) => `event: message\r\ndata: ${json.replace(",", ",\r\ndata: ")}\r\n\r\n`),
  async plain() {
    const answer = ({ url, body }, response) => response.end(resultOf(url.slice(1), JSON.parse(body || "{}"), body));
    return { url: (await serve(answer)).url, dialect: "plain" };
  },
};

test.each(Object.keys(SERVERS))("a long number in MCP over %s stays exact, or is refused", async (kind) => {
  const asked = play({ tools: [mcp(await SERVERS[kind]())] }, [
    calling(["last"], ["twice"], ["echo", `{"id":${ID}}`]),
    "done",
  ]);
  await asked.output();
  expect(toolResults(asked.calls[1])).toEqual([
    `{"id":"${ID}"}`,
    expect.stringContaining('"id" is given twice'),
    `{"id":${ID}}`,
  ]);
  expect(asked.calls[0].tools[0].parameters.properties.id.maximum).toBe(2 ** 63);
});
