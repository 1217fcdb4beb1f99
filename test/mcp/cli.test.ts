import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { StdioClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, test } from "vitest";
import { CLI, cli, freshCli, ROOT, startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { accept, connect, textOf } from "./support.ts";

const FILE = `${ROOT}test/mcp/tools.mjs`;
const SURE = { question: "Sure?", schema: { type: "boolean" } };
const answer = () => accept({ answer: true });

test.for([1, 2])("serves a client of version %i on stdio", { tags: "slow" }, async (major) => {
  const store = newStore("embedded");
  const Transport = major === 1 ? OldTransport : StdioClientTransport;
  const transport = new Transport({
    command: process.execPath,
    args: [CLI, ...store.flags, "mcp", FILE],
    stderr: "ignore",
  });
  const { client, call } = await connect(major, { transport }, { answer });
  const names = (await client.listTools()).tools.map(({ name }) => name);
  expect(names.sort()).toEqual(["ask", "broken", "clerk", "echo", "math.add", "noisy", "slow"]);
  expect(textOf(await call("noisy"))).toBe("Done.");
  expect((await call("ask", SURE)).structuredContent).toEqual({ answer: true });

  const troupe = await store.client();
  const count = async (status) => (await troupe.runs({ status, workflow: "slow" })).length;
  const stop = new AbortController();
  for (const signal of [stop.signal, undefined]) call("slow", {}, { signal }).catch(() => undefined);
  await expect.poll(() => count("waiting")).toBe(2);
  stop.abort();
  await expect.poll(() => count("cancelled")).toBe(1);
  await client.close();
  expect(await count("waiting")).toBe(1);
});

test("answers each bad line on stdio, and leaves when its input ends", { tags: "slow" }, async () => {
  const input = `{"jsonrpc"\n\n{"hello":1}\r\n"${"x".repeat(2 ** 24 + 2 ** 17)}"\n[\n`;
  const { code, stdout } = await freshCli([...newStore("embedded").flags, "mcp", FILE], { input });
  const codes = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).error.code);
  expect([code, codes]).toEqual([0, [-32700, -32600, -32600, -32700]]);
});

test("a task over HTTP survives the kill of its server", { tags: "slow" }, async () => {
  const { flags } = newStore("embedded");
  async function serve() {
    const server = startCli([...flags, "mcp", FILE, "--http", "0"]);
    await server.printed(/http:\/\/127\.0\.0\.1:\d+\/mcp\n/);
    return { server, ...(await connect(2, { url: server.output.stdout.trim() }, { tasks: true, answer })) };
  }
  const first = await serve();
  const { taskId } = (await first.tasks.callTool({ name: "ask", arguments: SURE })).task;
  await first.server.kill();

  const { tasks } = await serve();
  await expect.poll(() => tasks.get(taskId)).toMatchObject({ status: "input_required" });
  await tasks.update(taskId, { q1: answer() });
  expect((await tasks.waitFor(taskId)).result.structuredContent).toEqual({ answer: true });
});

test("refuses a module with nothing to serve", async () => {
  const { code, stderr } = await cli([
    ...newStore("embedded").flags,
    "mcp",
    `${ROOT}test/fixtures/mcp-2026-server.mjs`,
  ]);
  expect(stderr).toContain("No workflow or agent is exported by");
  expect(code).not.toBe(0);
});
