import { randomUUID } from "node:crypto";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { agent, mcp } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { ROOT } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";
import { alone, calling, play, resultsOf, serve, toolResults } from "./support.ts";

const EVERYTHING = `${ROOT}node_modules/@modelcontextprotocol/server-everything/dist/index.js`;
const SUM = { type: "object", properties: { a: { type: "number" }, b: { type: "number" } }, required: ["a", "b"] };
const text = (value) => ({ content: [{ type: "text", text: String(value) }] });

/** The SDK's own server, with sessions and a list in two pages. */
async function httpServer() {
  const sessions = new Map();
  const called = [];
  function open() {
    const server = new Server({ name: "sums", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler(ListToolsRequestSchema, ({ params }) =>
      params?.cursor
        ? { tools: ["who.am", "who_am", "fail"].map((name) => ({ name, inputSchema: { type: "object" } })) }
        : { tools: [{ name: "add", description: "Adds.", inputSchema: SUM }], nextCursor: "2" },
    );
    server.setRequestHandler(CallToolRequestSchema, ({ params }, { requestInfo }) => {
      called.push(params.name);
      if (params.name === "add") return text(params.arguments.a + params.arguments.b);
      return params.name === "fail"
        ? { ...text("out of ink"), isError: true }
        : text(requestInfo.headers.authorization);
    });
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    return server.connect(transport).then(() => transport);
  }
  const server = await serve(async (request, response) => {
    const id = request.headers["mcp-session-id"];
    const transport = id ? sessions.get(id) : await open();
    if (!transport) return response.writeHead(404).end();
    await transport.handleRequest(request, response, request.body ? JSON.parse(request.body) : undefined);
  });
  return { ...server, sessions, called };
}

/** A node on which `ask` runs an agent that makes these calls, and gives their results. */
async function nodeWith(server) {
  const model = scriptedModel((call) =>
    call.messages.length === 1 ? calling(...JSON.parse(call.text)) : JSON.stringify(toolResults(call)),
  );
  const flow = alone(agent({ id: "helper", model: "m", tools: [server] }));
  const troupe = await newStore("embedded").node(flow, { ...model.settings, sanitizer: false });
  const ask = async (...calls) => JSON.parse(await (await troupe.start(flow, JSON.stringify(calls))).output());
  return { troupe, ask };
}

describe("over stdio", () => {
  test("a real server's tools are called, and it gets only the variables that it is given", async () => {
    vi.stubEnv("TROUPE_TEST_PRIVATE", "not-for-servers");
    const env = { COLOUR: "teal", SERVICE: { credential: "SERVICE_KEY" } };
    const server = mcp({ name: "all", command: process.execPath, args: [EVERYTHING, "stdio"], env });
    const calls = [
      ["all__get-sum", { a: 2, b: 3 }],
      ["all__get-sum", { a: "2", b: 3 }],
      ["all__get-tiny-image"],
      ["all__get-env"],
    ];
    const [sum, coerced, image, variables] = await resultsOf([server], calls, { credentials: () => "open-sesame" });
    expect(sum).toMatch(/ 5\b/);
    expect(coerced).toMatch(/^Error.*a: must be number/);
    expect(image).toContainEqual(expect.objectContaining({ mediaType: "image/png" }));
    expect(JSON.parse(variables)).toMatchObject({ COLOUR: "teal", SERVICE: "[REDACTED]" });
    expect(variables).not.toContain("not-for-servers");
  });

  test("runs share one process, which is started again if it dies, and ends with the node", async () => {
    const { troupe, ask } = await nodeWith(
      mcp({ name: "s", command: process.execPath, args: [`${ROOT}test/fixtures/mcp-server.mjs`] }),
    );
    const [[first], [again]] = await Promise.all([ask(["s__pid"]), ask(["s__pid"])]);
    expect(again).toBe(first);
    expect(await ask(["s__die"])).toEqual([expect.stringMatching(/^Error: The MCP server "s".*last words/)]);
    const [second] = await ask(["s__pid"]);
    expect(second).not.toBe(first);
    expect(process.kill(Number(second), 0)).toBe(true);
    await troupe.close();
    expect(() => process.kill(Number(second), 0)).toThrow(/ESRCH/);
  });
});

test.each(["process.exit(1)", "undefined"])(
  "an old program that answers an unknown request with %s works",
  async (reaction) => {
    const script = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const results = {
      initialize: { protocolVersion: "2024-11-05", capabilities: {}, serverInfo: { name: "old", version: "1" } },
      "tools/list": { tools: [{ name: "say" }] },
      "tools/call": { content: [{ type: "text", text: "hello" }] },
    };
    if (results[method]) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] }));
    else if (id !== undefined) ${reaction};
  })`;
    // The limit is how long the unanswered request is waited for, but the program must also start within it.
    await withEnoughTime(1000, async (timeoutMs) => {
      const server = mcp({ command: process.execPath, args: ["-e", script], timeoutMs });
      const results = await resultsOf([server], [["say"]]).catch((error) => error);
      if (/timed out/.test(String(results))) return TOO_SLOW;
      expect(results).toEqual(["hello"]);
    });
  },
);

describe("over streamable HTTP", () => {
  test("every page of tools is offered and can be called, and its token is not stored", async () => {
    const { url, requests } = await httpServer();
    const tools = [
      mcp({ name: "sums", url, headers: { Authorization: { credential: "SUMS_TOKEN", prefix: "Bearer " } } }),
    ];
    const script = [calling(["sums__add", { a: 2, b: 3 }], ["sums__fail"], ["sums__who_am"]), "done"];
    const run = play({ tools }, script, { credentials: (name) => `value-of-${name}` });
    await run.output();
    expect(run.calls[0].tools.map(({ name }) => name)).toEqual([
      "sums__add",
      "sums__who_am",
      "sums__who_am_2",
      "sums__fail",
    ]);
    expect(run.calls[0].tools[0]).toMatchObject({ description: "Adds.", parameters: SUM });
    expect(toolResults(run.calls[1])).toEqual(["5", expect.stringMatching(/^Error.*out of ink/), "Bearer [REDACTED]"]);
    expect(requests[0].headers.authorization).toBe("Bearer value-of-SUMS_TOKEN");
    expect(JSON.stringify(await run.history())).not.toContain("value-of");
  });

  test("a session that the server has forgotten is opened again, and closed with the node", async () => {
    const { url, sessions, called } = await httpServer();
    const { troupe, ask } = await nodeWith(mcp({ name: "s", url }));
    await ask(["s__add", { a: 1, b: 1 }]);
    sessions.clear();
    expect(await ask(["s__add", { a: 1, b: 2 }])).toEqual(["3"]);
    expect([called.length, sessions.size]).toEqual([2, 1]);
    await troupe.close();
    expect(sessions.size).toBe(0);
  });

  test("tools can be picked, and approved by name", async () => {
    const { url, called } = await httpServer();
    const server = mcp({ url, tools: ["add", "fail"], approve: ["fail"] });
    const results = await resultsOf([server], [["add", { a: 1, b: 1 }], ["fail"], ["who_am"]], { answer: () => false });
    expect(results).toEqual(["2", expect.stringMatching(/denied/), expect.stringMatching(/no tool/)]);
    expect(called).toEqual(["add"]);
  });

  test.each([[{ mcp: false }], [{ options: { mcp: false } }]])("with %j nothing connects", async (off) => {
    const { url, requests } = await httpServer();
    const run = play({ tools: [mcp({ name: "s", url })] }, ["alone"], off);
    expect(await run.output()).toBe("alone");
    expect([run.calls[0].tools, requests]).toEqual([undefined, []]);
  });
});

test.each(["plain", "auto"])("the dialect %s reaches a server with no handshake", async (dialect) => {
  const { url } = await serve(({ url, body }, response) => {
    const reply = {
      "/sse/tools/list": () => ({ tools: [{ name: "say", inputSchema: { type: "object", required: "broken" } }] }),
      "/sse/tools/call": () => ({ content: [{ type: "image" }, ...text(body).content, ...text("second").content] }),
    }[url]?.();
    response.writeHead(reply ? 200 : 404).end(JSON.stringify(reply));
  });
  const results = await resultsOf([mcp({ name: "old", url: `${url}/sse`, dialect })], [["old__say", { a: 1 }]]);
  expect(results).toEqual(['{"name":"say","arguments":{"a":1}}']);
});

test("optional servers that cannot be reached are skipped, each with its cause", async () => {
  const answering = async (status) =>
    (await serve((_, response) => status && response.writeHead(status).end("no"))).url;
  const tools = [
    mcp({ optional: true, name: "absent", command: "troupe-no-such-program" }),
    mcp({
      optional: true,
      name: "dying",
      command: process.execPath,
      args: ["-e", "console.error('bad config'); process.exit(1)"],
    }),
    mcp({ optional: true, name: "cutting", url: (await serve(({ socket }) => socket.destroy())).url }),
    mcp({ optional: true, name: "locked", url: await answering(401) }),
    mcp({ optional: true, name: "silent", url: await answering(undefined), timeoutMs: 100 }),
    mcp({
      optional: true,
      name: "keyless",
      url: await answering(200),
      headers: { authorization: { credential: "ABSENT" } },
    }),
  ];
  const run = play({ tools }, ["alone"], { logLevel: "error", credentials: () => undefined });
  expect(await run.output()).toBe("alone");
  const skipped = (await run.history()).filter(({ name }) => name === "mcp.skipped");
  expect(Object.fromEntries(skipped.map(({ data }) => [data.server, data.reason]))).toEqual({
    absent: expect.stringMatching(/ENOENT/),
    dying: expect.stringMatching(/bad config/),
    cutting: expect.stringMatching(/closed|ECONNRESET/),
    locked: expect.stringMatching(/401/),
    silent: expect.stringMatching(/timed out/),
    keyless: expect.stringMatching(/"ABSENT" is not set/),
  });
});

/** A server of the plain dialect with the tool `orders`, which hangs up on the requests for which `isDown` is true. */
const flaky = (isDown) =>
  serve(({ url, socket }, response) => {
    if (isDown(url)) return void socket.destroy();
    response.end(JSON.stringify({ tools: [{ name: "orders" }], content: [{ type: "text", text: "two" }] }));
  });

test("an agent whose server is down fails before it asks its model, and a retry looks again", async () => {
  let outages = 2;
  const tools = [mcp({ name: "crm", dialect: "plain", url: (await flaky(() => outages-- > 0)).url })];
  const failed = play({ tools }, ["You have no orders."]);
  expect((await failed.result()).error).toMatchObject({
    code: "MCP_UNAVAILABLE",
    message: expect.stringMatching(/"crm".*optional: true/),
  });
  expect(failed.calls).toEqual([]);

  const retried = play({ tools, retry: { attempts: 2 } }, [calling(["crm__orders"]), ({ text }) => text]);
  expect(await retried.output()).toBe("two");
});

test.each([
  [false, { status: "failed", error: { code: "MCP_UNAVAILABLE" } }],
  [true, { status: "done" }],
])("with optional: %s, a server that goes down after it has listed its tools gives %j", async (optional, result) => {
  let requests = 0;
  const tools = [mcp({ dialect: "plain", optional, url: (await flaky(() => ++requests > 1)).url })];
  expect(await play({ tools }, [calling(["orders"]), "None."]).result()).toMatchObject(result);
});

test("one failed call of a server that is up goes back to the model", async () => {
  const tools = [mcp({ dialect: "plain", url: (await flaky((url) => url === "/tools/call")).url })];
  expect(await resultsOf(tools, [["orders"]])).toEqual([expect.stringMatching(/^Error: The MCP server/)]);
});

test.each([
  [{ name: "s" }, /a command or a url/],
  [{ name: "s", url: "localhost:3000" }, /http or https/],
  [{ name: "s", command: "x", args: "a b" }, /lists of text/],
])("%j is refused", (options, message) => expect(() => mcp(options)).toThrow(message));
