import { httpTool } from "troupe";
import { expect, test } from "vitest";
import { resultsOf } from "../agents/support.ts";
import * as edge from "../formats/foresthub/support.ts";
import { calling, httpServer, pipeline, play, role } from "../formats/teams/support.ts";

test.each([
  ["DELETE", "/orders/{{ .input.id }}", {}, undefined],
  ["DELETE", "/orders/{{ .input.id }}.json", { id: "" }, undefined],
  ["DELETE", "/orders?id={{ .input.id }}", {}, undefined],
  ["GET", "/orders/{{ urlquery .input.id }}", {}, undefined],
  ["GET", "/orders/{{ urlquery .input.id }}", { id: ".." }, undefined],
  ["get", "/orders?lang={{ .input.lang }}", {}, "/orders?lang="],
  ["POST", "/orders{{ with .input.id }}/{{ . }}{{ end }}", {}, "/orders"],
  ["DELETE", "/orders/{{ .input.id }}", { id: 0 }, "/orders/0"],
])("a team's %s of %s with %j asks for %s", async (method, path, input, sent) => {
  const { url, requests } = await httpServer();
  const team = pipeline([{ role: "a" }], { roles: [role("a", { tools: [{ name: "t", method, url: url + path }] })] });
  const { promptsOf } = await play(team, [calling("t", {}), "done"], { input });
  expect(requests[0]?.path).toBe(sent);
  expect(promptsOf("a")[1]).toMatch(sent ? /^ok$/ : /^Error: .*cannot stand in/);
});

test("httpTool sends nothing for a placeholder that has no value", async () => {
  const { url, requests } = await httpServer();
  const drop = httpTool({ name: "drop", method: "DELETE", url: `${url}/orders/{id}` });
  const calls = [{}, { id: "" }, { id: null }].map((args) => ["drop", args]);
  expect(await resultsOf([drop], calls)).toEqual(calls.map(() => expect.stringContaining("id cannot be")));
  expect(requests).toEqual([]);
});

test.each([
  ["/orders/${}", "", undefined],
  ["/orders/${}/lines", "..", undefined],
  ["/orders/${}", "7/../../admin", undefined],
  ["/orders/${}", "#1001", "GET /orders/%231001"],
  ["/find?q=${}", "R&D", "GET /find?q=R%26D"],
  ["/find?q=${}", "", "GET /find?q="],
  ["/${}", "a/b%20c?d=1", "GET /a/b%20c?d=1"],
])("a WebFetch of %s with %j asks for %s", async (path, id, sent) => {
  const server = await edge.serverOf(() => "page");
  const url = edge.text(`\${}${path}`, "base", "id");
  const declaredVariables = [edge.variable("base", "string", server.url), edge.variable("id", "string", id)];
  const workflow = edge.startup([edge.node("get", "WebFetch", { url, output: edge.EMIT })], { declaredVariables });
  const output = edge.outputOf(workflow, { allowHosts: ["127.0.0.1"] });
  await (sent ? output : expect(output).rejects.toThrow("cannot be a part of a URL's path"));
  expect(server.requests[0]?.route).toBe(sent);
});
