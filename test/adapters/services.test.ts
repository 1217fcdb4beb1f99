import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { simulate } from "troupe/testing";
import { expect, onTestFinished, test } from "vitest";
import { calling } from "../agents/support.ts";
import { ROOT } from "../support/processes.ts";
import { acted, acting, newBench } from "./support.ts";

async function newServer() {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: await text(request) });
    if (url === "/missing") return response.writeHead(404).end("No such crate");
    if (url === "/stall") return response.write("half");
    if (url === "/bytes") return response.end(Buffer.from([0, 255, 1]));
    if (url.startsWith("/to?")) return response.writeHead(302, { location: url.slice(4) }).end();
    response.writeHead(200, { "content-type": "application/json", "set-cookie": "id=1" });
    response.end(JSON.stringify({ heard: headers.authorization ?? null }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

test("http sends data and a credential, and stores no secret", async () => {
  const { url, requests } = await newServer();
  const { start } = await newBench({}, { credentials: { DEPOT_TOKEN: "very-secret" } });
  const headers = { Authorization: { credential: "DEPOT_TOKEN", prefix: "Bearer " } };
  const run = await start("http.request", {
    url: `${url}/a?b=1`,
    query: { c: "x&y", d: [1, 2] },
    body: { n: 1 },
    headers,
  });
  expect(await run.output()).toMatchObject({ status: 200, body: { heard: "Bearer [REDACTED]" } });
  expect(requests).toMatchObject([
    {
      method: "POST",
      url: "/a?b=1&c=x%26y&d=1&d=2",
      body: '{"n":1}',
      headers: { authorization: "Bearer very-secret", "idempotency-key": expect.any(String) },
    },
  ]);
  expect(JSON.stringify(await run.history())).not.toMatch(/very-secret|id=1/);
});

test("a bad status, a limit, or a redirect that would carry a secret away fails the node", async () => {
  const [{ url }, other] = [await newServer(), await newServer()];
  const { error, output } = await newBench();
  expect(await error("http.get", { url: `${url}/missing` })).toMatchObject({
    code: "HTTP_FAILED",
    details: { status: 404, body: "No such crate" },
  });
  expect(await output("http.get", { url: `${url}/missing`, allowFailure: true })).toMatchObject({ status: 404 });
  expect((await error("http.get", { url, maxBytes: 3 })).code).toBe("OUTPUT_TOO_LARGE");
  expect((await error("http.get", { url: `${url}/stall`, timeoutMs: 100 })).message).toMatch("more than 100 ms");
  expect((await error("http.get", { url: "file:///a" })).message).toMatch("not an http or https URL");
  expect((await error("http.get", { url: `${url}/to?${other.url}`, headers: { "x-key": "k" } })).message).toMatch(
    "another origin",
  );
  expect(other.requests).toEqual([]);
  expect(await output("http.get", { url: `${url}/to?${other.url}` })).toMatchObject({ status: 200 });
});

test("a model reaches this machine only if the host is allowed, and names no credential", async () => {
  const { url, requests } = await newServer();
  const action = ["ai.generate", { prompt: "Fetch.", tools: ["http.get"] }];
  const answer = async (args, settings) =>
    (await acted(...action, { settings, script: [calling(["http__get", args]), ({ text }) => text] })).output.text;
  const allowed = { allowHosts: [new URL(url).host] };
  expect(await answer({ url })).toMatch("--allow-host");
  expect(await answer({ url, headers: { a: { credential: "HOME" } } }, allowed)).toMatch("must be text");
  expect(requests).toEqual([]);
  expect(await answer({ url }, allowed)).toMatch('"status":200');
});

test("a download lands whole inside the workspace, or not at all", async () => {
  const { url } = await newServer();
  const { error, output, path, read } = await newBench({ kept: "old" });
  expect(await output("utility.download", { url: `${url}/bytes`, path: "a" })).toEqual({ path: "a", bytes: 3 });
  expect([...readFileSync(path("a"))]).toEqual([0, 255, 1]);
  expect((await error("utility.download", { url, path: "../a" })).code).toBe("OUTSIDE_WORKSPACE");
  expect((await error("utility.download", { url: `${url}/missing`, path: "kept" })).code).toBe("HTTP_FAILED");
  expect(await error("utility.download", { url: `${url}/stall`, path: "kept", timeoutMs: 100 })).toBeDefined();
  expect([readdirSync(path(".")), read("kept")]).toEqual([["a", "kept"], "old"]);
});

test("mcp lists and calls a server's tools, unless it is switched off", async () => {
  const server = {
    command: process.execPath,
    args: [`${ROOT}node_modules/@modelcontextprotocol/server-everything/dist/index.js`, "stdio"],
  };
  const { error, output } = await newBench();
  expect((await output("mcp.list-tools", server)).tools).toContainEqual(expect.objectContaining({ name: "echo" }));
  const call = { ...server, tool: "echo", arguments: { message: "pears" } };
  expect(await output("mcp.call", call)).toEqual({ text: "Echo: pears" });
  expect((await error("mcp.call", { ...call, tool: "absent" })).code).toBe("TOOL_FAILED");
  expect((await error("mcp.call", call, { mcp: false })).message).toMatch("--no-mcp");
});

test("sleep is a durable wait, and cron gives its next time", async () => {
  const { output, createdAt, updatedAt } = await simulate(acting("utility.sleep", { duration: "2d" }), null).result();
  expect([output, updatedAt - createdAt]).toEqual([{ ms: 172_800_000 }, 172_800_000]);
  await expect(simulate(acting("utility.sleep", { ms: -1 }), null).output()).rejects.toThrow("needs ms");
  const marker = acting("utility.cron", { expression: "0 9 * * *", timezone: "Europe/Oslo" });
  expect((await simulate(marker, null).output()).next).toBe("2030-01-01T08:00:00.000Z");
});

test("a program gets a variable whose name a shell would drop", async () => {
  const { output } = await newBench();
  expect((await output("cli.cli-tool", { bin: "printenv", args: ["a.b"], env: { "a.b": "c" } })).stdout).toBe("c\n");
});
