import { expect, test } from "vitest";
import { serve } from "../../agents/support.ts";
import { node, run } from "./support.ts";

const ID = "1234567890123456789";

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
