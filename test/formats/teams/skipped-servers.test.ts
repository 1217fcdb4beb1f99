import { expect, test } from "vitest";
import { httpServer } from "../../support/http-server.ts";
import { pipeline, play, role } from "./support.ts";

test("a step goes on without an MCP server that is down, and its record says so", async () => {
  const { url } = await httpServer(() => 503);
  const roles = [role("a", { mcpServers: [{ name: "crm", url }] }), role("b")];
  const { run, step } = await play(pipeline([{ role: "a" }, { role: "b" }], { roles }));
  expect(run.phase).toBe("Succeeded");
  expect(step("a").skippedServers).toEqual([{ server: "crm", reason: expect.stringContaining("503") }]);
  expect(step("b")).not.toHaveProperty("skippedServers");
});
