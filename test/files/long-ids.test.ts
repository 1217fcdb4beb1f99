import { agent, mcp, tool } from "troupe";
import { simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { alone, calling, play, serve, toolResults } from "../agents/support.ts";
import { node, run } from "../formats/flows/support.ts";
import { replyTo, resultOf } from "../fixtures/long-id-server.mjs";
import { modelServer } from "../support/model-servers.ts";
import { ROOT } from "../support/processes.ts";
import * as teams from "../formats/teams/support.ts";

const ID = "1234567890123456789";

test("a whole reply of Anthropic keeps a long id, in a call's arguments and in structured output", async () => {
  const { settings } = await modelServer("anthropic", (_body, count, response) => {
    if (count > 0) return `{"id":${ID}}`;
    const use = `{"type":"tool_use","id":"toolu_1","name":"drop","input":{"id":${ID}}}`;
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(`{"content":[${use}],"stop_reason":"tool_use"}`);
  });
  const dropped = [];
  const tools = [tool({ name: "drop", run: ({ id }) => dropped.push(id) })];
  const helper = agent({ id: "a", model: "claude-sonnet-4-6", stream: false, tools, output: { type: "object" } });
  const output = await simulate(alone(helper), "hi", { ...settings, allowCloud: true }).output();
  expect([dropped, output]).toEqual([[ID], { id: ID }]);
});

async function overHttp(type, wrap) {
  const { url } = await serve(({ body }, response) => {
    const message = JSON.parse(body || "{}");
    if ("id" in message) response.writeHead(200, { "content-type": type }).end(wrap(replyTo(message)));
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
    const answer = ({ url, body }, response) => response.end(resultOf(url.slice(1), JSON.parse(body || "{}")));
    return { url: (await serve(answer)).url, dialect: "plain" };
  },
};

test.each(Object.keys(SERVERS))("an MCP result over %s stays exact, or is refused", async (kind) => {
  const asked = play({ tools: [mcp(await SERVERS[kind]())] }, [calling(["last"], ["twice"]), "done"]);
  await asked.output();
  expect(toolResults(asked.calls[1])).toEqual([`{"id":"${ID}"}`, expect.stringContaining('"id" is given twice')]);
  expect(asked.calls[0].tools[0].parameters.properties.id.maximum).toBe(2 ** 63);
});

test("a flow passes a long id on in a URL, a query, a header, a body and an argument", async () => {
  const { url, requests } = await serve((_, response) =>
    response.writeHead(200, { "content-type": "application/json" }).end(`{"id": ${ID}}`),
  );
  const id = "{{ read.body.id }}";
  const request = { url: `${url}/orders/${id}`, query: { id }, headers: { "x-id": id }, body: { id } };
  const nodes = [
    { id: "read", use: "http.get", with: { url } },
    { id: "send", use: "http.post", with: request },
    { id: "say", use: "shell.run-command", with: { command: `echo ${id}` } },
  ];
  const { output, error } = await run({ nodes, edges: [{ from: "read", to: ["send", "say"] }] }, { yes: true });
  expect([error, output?.stdout]).toEqual([undefined, `${ID}\n`]);
  const { url: path, headers, body } = requests[1];
  expect([path, headers["x-id"], body]).toEqual([`/orders/${ID}?id=${ID}`, ID, `{"id":"${ID}"}`]);
});

test("a long id in a flow's expression keeps its digits, and a large factor stays a number", async () => {
  const fields = {
    same: `{{ input == ${ID} }}`,
    next: "{{ input != 1234567890123456790 }}",
    fallback: `{{ input.none ?? ${ID} }}`,
    sum: "{{ 2000000000000000000 / 1000000000000000000 + 0.50000000000000000000 }}",
  };
  const { output } = await run({ nodes: [node("a", fields)] }, { input: ID });
  expect(output).toEqual({ same: true, next: true, fallback: ID, sum: 2.5 });
});

test("a team's template prints a long id, and refuses to round it", async () => {
  const runWith = async (output) =>
    (await teams.play(teams.pipeline([{ role: "a" }], { output }), ["ok"], { input: { id: ID } })).run;
  expect((await runWith('{{ printf "%d" .input.id }}')).output).toBe(ID);
  expect(JSON.stringify(await runWith("{{ int .input.id }}"))).toContain("would lose digits");
});
