import { expect, test } from "vitest";
import { overHttp } from "../../agents/mcp-over-http.ts";
import { text } from "../../fixtures/mcp-2026-server.mjs";
import * as flows from "./support.ts";

test("a flow waits for an MCP server's task", async () => {
  const { url, jobs } = await overHttp();
  const call = (tool) => ({ id: tool, use: "mcp.call", with: { url, tool, arguments: { region: "north" } } });
  const flow = {
    nodes: [call("job"), call("weather")],
    edges: flows.edges("job weather"),
    output: "{{ [job.text, weather.json] }}",
  };
  const result = flows.run(flow);
  await expect.poll(() => jobs).toHaveLength(1);
  await jobs[0].complete(text("done"));
  expect((await result).output).toEqual(["done", { celsius: 12 }]);
});
