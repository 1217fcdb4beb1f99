import { mcpHandler } from "troupe/server";
import { expect, test } from "vitest";
import { newStore } from "../support/stores.ts";
import { connect, servers } from "./support.ts";
import { add, ask, echo } from "./tools.mjs";

const HEADERS = { "content-type": "application/json", accept: "application/json, text/event-stream" };
const callOf = (name, args) =>
  `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"${name}","arguments":${args}}}`;
const CALL = callOf("math.add", '{"a":1,"b":2}');

async function handlerWith(options = {}) {
  const troupe = await newStore("embedded").client();
  const handle = mcpHandler(troupe, { tools: [add, echo], ...options });
  const post = (body, headers = {}) =>
    handle(new Request("http://localhost/mcp", { method: "POST", body, headers: { ...HEADERS, ...headers } }));
  return { troupe, post };
}

test("a malformed or oversized request gets a 4xx with a code, and starts nothing", async () => {
  const { troupe, post } = await handlerWith();
  for (const [status, body, headers] of [
    [400, ""],
    [400, CALL.slice(0, -1)],
    [400, "null"],
    [400, '{"hello":1}'],
    [400, callOf("math.add", '{"a":1,"a":5,"b":2}')],
    [400, CALL, { "mcp-protocol-version": "1999-01-01" }],
    [404, CALL, { "mcp-session-id": "made-up" }],
    [406, CALL, { accept: "text/html" }],
    [413, callOf("echo", `{"input":"${"x".repeat(2 ** 24)}"}`)],
    [415, CALL, { "content-type": "text/plain" }],
  ]) {
    const response = await post(body, headers);
    expect([response.status, await response.json()]).toMatchObject([status, { error: { code: expect.any(Number) } }]);
  }
  expect(await troupe.runs()).toEqual([]);
});

test("a long number keeps its digits", async () => {
  const { post } = await handlerWith();
  expect(await (await post(callOf("echo", '{"input":12345678901234567891}'))).text()).toContain(
    '"12345678901234567891"',
  );
});

test.each([
  [{}, { host: "localhost:3000", "x-forwarded-for": "::1", "x-forwarded-host": "localhost:3000" }, 200],
  [{}, { host: "[::1]:3000", origin: "http://localhost:6274" }, 200],
  [{}, { host: "app.example" }, 403],
  [{}, { host: "localhost", "x-forwarded-for": "192.0.2.1" }, 403],
  [{}, { host: "localhost", origin: "https://app.example" }, 403],
  [{}, { host: "localhost", origin: "null" }, 403],
  [{ hosts: ["app.example"] }, { host: "app.example", "x-forwarded-for": "192.0.2.1" }, 200],
  [{ hosts: ["app.example"] }, { host: "other.example" }, 403],
  [{ token: "secret" }, { host: "localhost" }, 401],
  [{ token: "secret" }, { host: "app.example", authorization: "Bearer secret" }, 200],
])("with %j, a request with %j gets %i", async (options, headers, status) => {
  const { troupe, post } = await handlerWith(options);
  const response = await post(CALL, headers);
  await response.text();
  expect(response.status).toBe(status);
  expect(await troupe.runs()).toHaveLength(status === 200 ? 1 : 0);
});

test("a call is not taken up under a run's id, or as another tool's", async () => {
  const site = await servers();
  const { client } = await connect(2, site, { answer: () => ({ action: "cancel" }) });
  const call = (params) => client.callTool(params, { allowInputRequired: true });
  const { requestState } = await call({ name: "ask", arguments: { question: "Well?" } });
  const run = await site.troupe.start(ask, { question: "Well?" });
  const inputResponses = { q1: { action: "cancel" } };
  await expect(call({ name: "echo", requestState, inputResponses })).rejects.toMatchObject({ code: -32602 });
  await expect(call({ name: "ask", requestState: run.id, inputResponses })).rejects.toMatchObject({ code: -32602 });
  await expect.poll(() => site.troupe.runs()).toMatchObject([{ status: "waiting" }, { status: "waiting" }]);
});

test("wrong options are refused at once", async () => {
  const troupe = await newStore("embedded").client();
  for (const [options, problem] of [
    [{}, /needs tools/],
    [{ tools: [add, add] }, /Two MCP tools are named "math.add"/],
    [{ tools: ["add"] }, /must be a built workflow/],
    [{ tools: [add], hosts: ["https://app.example"] }, /hosts takes names/],
    [{ tools: [add], start: { id: "one" } }, /start takes none/],
  ])
    expect(() => mcpHandler(troupe, options)).toThrow(problem);
});
