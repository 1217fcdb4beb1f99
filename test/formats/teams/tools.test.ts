import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { runTeam } from "troupe";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { KEY, modelServer } from "../../support/model-servers.ts";
import { httpServer } from "../../support/http-server.ts";
import { calling, pipeline, play, role, secret } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

const teamWith = (fields) => pipeline([{ role: "a" }], { roles: [role("a", fields)], output: "{{ .steps.a.output }}" });

const echo = ({ text }) => text;

const plainServer = () =>
  httpServer(({ path, body }) => {
    if (path === "/sse/tools/list")
      return { tools: [{ name: "find", description: "Finds.", inputSchema: { type: "object" } }] };
    return path === "/sse/tools/call"
      ? { content: [{ type: "image" }, { type: "text", text: `${body.name} ${body.arguments.id}` }] }
      : 404;
  });

describe("MCP", () => {
  test("in the plain dialect, with a token from a Secret", async () => {
    const server = await plainServer();
    const auth = { type: "bearer", tokenSecretRef: { name: "kb", key: "token" } };
    const team = [
      teamWith({ mcpServers: [{ name: "kb", url: `${server.url}/sse`, auth }] }),
      secret("kb", { token: "sesame\n" }),
    ];
    const { run, calls } = await play(team, [calling("kb__find", { id: 7 }), echo]);
    expect(calls[0].tools).toMatchObject([{ name: "kb__find", description: "Finds." }]);
    expect(run.output).toBe("find 7");
    expect(server.requests.at(-1).headers.authorization).toBe("Bearer sesame");
  });

  test("as the standard has it", async () => {
    const { url } = await httpServer(async ({ body }, request, response) => {
      const server = new McpServer({ name: "sums", version: "1" });
      server.registerTool("double", { inputSchema: { n: z.number() } }, ({ n }) => ({
        content: [{ type: "text", text: String(2 * n) }],
      }));
      const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
      await server.connect(transport);
      await transport.handleRequest(request, response, body);
    });
    const { run } = await play(teamWith({ mcpServers: [{ name: "sums", url: `${url}/mcp` }] }), [
      calling("sums__double", { n: 21 }),
      echo,
    ]);
    expect(run.output).toBe("42");
  });

  test("goes on without a server that does not answer, and asks none with noMcp", async () => {
    const server = await httpServer(() => 500);
    const team = teamWith({ mcpServers: [{ name: "kb", url: server.url }] });
    expect((await play(team, ["off"], { noMcp: true })).run.output).toBe("off");
    expect(server.requests).toEqual([]);
    expect((await play(team, ["alone"])).run.output).toBe("alone");
    expect(server.requests).not.toEqual([]);
  });
});

describe("an HTTP tool", () => {
  test("posts JSON, sends a GET's arguments as a query, and reports a refusal to the model", async () => {
    const server = await httpServer(({ path }) => (path === "/fails" ? 503 : "fine"));
    const tools = [
      { name: "post", url: `${server.url}/post`, inputSchema: '{"type": "object", "required": ["a"]}' },
      { name: "get", url: "{{ .input.base }}/get/{{ .input.id }}?u={{ urlquery .input.id }}", method: "GET" },
      { name: "fails", url: `${server.url}/fails`, method: "PUT" },
    ];
    const script = [calling("post", { a: 1 }), calling("get", { q: "x y" }), calling("fails", {}), "done"];
    const { promptsOf } = await play(teamWith({ tools }), script, { input: { base: server.url, id: "a/b?c" } });
    expect(server.requests).toMatchObject([
      { method: "POST", path: "/post", body: { a: 1 } },
      { method: "GET", path: "/get/a%2Fb%3Fc?u=a%2Fb%3Fc&q=x+y" },
      { method: "PUT" },
    ]);
    expect(promptsOf("a").slice(1)).toEqual(["fine", "fine", expect.stringMatching(/^Error: .*503/)]);
  });

  test.each([
    ["HOST", "/v1/x"],
    ["HOST:PORT", "/v1/x"],
    ["http://HOST:PORT/", "/v1/x"],
    ["http://HOST:PORT/v1", "/x"],
    ["http://HOST:PORT/v", undefined],
    ["127.0.0", undefined],
  ])("is redirected by %s to %s", async (from, path) => {
    const [named, other] = [await httpServer(), await httpServer()];
    const urls = { [from.replace("HOST", "127.0.0.1").replace("PORT", new URL(named.url).port)]: other.url };
    await play(teamWith({ tools: [{ name: "t", url: `${named.url}/v1/x` }] }), [calling("t", {}), "done"], { urls });
    expect([named, other].map(({ requests }) => requests[0]?.path)).toEqual(
      path ? [undefined, path] : ["/v1/x", undefined],
    );
  });
});

describe("providers", () => {
  test("are chosen for each step by its model, and their costs add up", async () => {
    const [openai, anthropic] = [
      await modelServer("openai", ["one", "three"]),
      await modelServer("anthropic", ["two"]),
    ];
    const roles = [
      role("a", { model: "gpt-4o" }),
      role("b", { model: "claude-sonnet-4-6" }),
      role("c", { model: "qwen2.5:7b" }),
    ];
    const run = await runTeam(pipeline([{ role: "a" }, { role: "b" }, { role: "c", dependsOn: ["a"] }], { roles }), {
      providers: { ...openai.settings.providers, ...anthropic.settings.providers },
      credentials: { ...openai.settings.credentials, ...anthropic.settings.credentials },
    });
    expect(run.steps).toMatchObject([
      { output: "one", costUSD: expect.closeTo(0.00045, 9) },
      { output: "two", costUSD: expect.closeTo(0.0006, 9) },
      { output: "three", costUSD: 0 },
    ]);
    expect(run.totalCostUSD).toBeCloseTo(0.00105, 9);
  });

  test("leave the cost of an unknown model unknown", async () => {
    const server = await modelServer("openai", ["whole"]);
    const run = await runTeam(teamWith({ model: "novel" }), server.settings);
    expect(run).toMatchObject({ output: "whole", totalCostUSD: null, steps: [{ costUSD: null }] });
  });

  test("take their address and key from envFrom, unless the node has its own", async () => {
    const [shipped, own] = [
      await modelServer("openai", ["shipped"], { key: "from-the-secret" }),
      await modelServer("openai", ["own"]),
    ];
    const team = [
      teamWith({ envFrom: [{ secretRef: { name: "keys" } }] }),
      secret("keys", { OPENAI_BASE_URL: shipped.url, OPENAI_API_KEY: "from-the-secret" }),
    ];
    vi.stubEnv("OPENAI_BASE_URL", undefined);
    expect((await runTeam(team, { credentials: {} })).output).toBe("shipped");
    vi.stubEnv("OPENAI_BASE_URL", own.url);
    expect((await runTeam(team, { credentials: { OPENAI_API_KEY: KEY } })).output).toBe("own");
  });

  test("can be named by AGENT_PROVIDER", async () => {
    const settings = { kind: "ConfigMap", metadata: { name: "env" }, data: { AGENT_PROVIDER: "mock" } };
    expect((await runTeam([teamWith({ envFrom: [{ configMapRef: { name: "env" } }] }), settings])).output).toBe(
      "mock response",
    );
  });
});
