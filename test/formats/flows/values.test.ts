import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { temporaryFolder } from "../../support/stores.ts";
import { httpServer } from "../../support/http-server.ts";
import { edges, node, problemsOf, run, set } from "./support.ts";

const ID = "1234567890123456789";
const one = (use, fields, options = {}) => run({ nodes: [{ id: "a", use, with: fields }] }, { yes: true, ...options });

describe("a value in a URL", () => {
  const urlOf = async (url, input) => {
    const { output, error } = await one("probe.echo", { url }, { input });
    return output?.url ?? error.message;
  };

  test.each([
    ["https://x.test/orders/{{ input }}", "#1001", "https://x.test/orders/%231001"],
    ["https://x.test/{{ input }}/orders", "../a?b", "https://x.test/..%2Fa%3Fb/orders"],
    ["https://x.test/?q={{ input }}&n=1", "a&b=c é", "https://x.test/?q=a%26b%3Dc%20%C3%A9&n=1"],
    ["https://x.test/?q={{ input }}", null, "https://x.test/?q="],
    ["https://x.test/report{{ input }}.csv", "", "https://x.test/report.csv"],
    ["{{ input }}/a/{{ 'b/c' }}", "http://x.test:1/v1", "http://x.test:1/v1/a/b%2Fc"],
    ["http://{{ input }}/a", "x.test:81", "http://x.test:81/a"],
    ["http://x.test:{{ input }}/a", 81, "http://x.test:81/a"],
    ["http://ann:{{ input }}@x.test/", "p@/s", "http://ann:p%40%2Fs@x.test/"],
    ["https://x.test/{{ $encodeUrlComponent(input) }}", "a/b c", "https://x.test/a%2Fb%20c"],
    ["https://x.test/{{ input ~> $encodeUrl }}", "a/b c", "https://x.test/a/b%20c"],
  ])("%s with %j", async (url, input, filled) => expect(await urlOf(url, input)).toBe(filled));

  test.each([
    ["https://x.test/orders/{{ input }}", "", "An empty value cannot be a part of a URL's path"],
    ["https://x.test/orders/{{ input }}?all=1", null, "An empty value"],
    ["https://x.test/orders/{{ input }}.json", "", "An empty value"],
    ["https://x.test/orders/{{ $encodeUrl(input) }}", "a/../../b", "cannot be a part"],
    ["https://x.test/orders/{{ input }}/x", "..", '".." cannot be a part'],
    ["https://x.test/orders/{{ input }}{{ input }}", ".", '"." cannot be a part'],
    ["https://{{ input }}.x.test/", "other.test/", "cannot stand in a URL's host"],
    ["https://x.test{{ input }}", "@other.test", "cannot stand in a URL's host"],
    ["https://x.test/orders/{{ input.id }}", { ID: 7 }, "{{ input.id }}: It has no value"],
  ])("%s refuses %j", async (url, input, problem) => expect(await urlOf(url, input)).toContain(problem));

  test("reaches the server as one part, and a missing filter sends nothing", async () => {
    const { url, requests } = await httpServer();
    await one("http.delete", { url: `${url}/orders/{{ input }}` }, { input: "#1001" });
    const lost = await one("http.delete", { url: `${url}/orders`, query: { id: "{{ input.ID }}" } }, { input: {} });
    await one("http.get", { url: `${url}/orders`, query: { id: "{{ input.ID }}" } }, { input: {} });
    expect(lost.error.code).toBe("EXPRESSION_FAILED");
    expect(requests.map(({ method, path }) => `${method} ${path}`)).toEqual(["DELETE /orders/%231001", "GET /orders"]);
  });

  test("a filter that is null or an empty list sends nothing, unless the author wrote the null", async () => {
    const { url, requests } = await httpServer();
    const drop = (id, input) => one("http.delete", { url, query: { id } }, { input });
    for (const id of [null, []]) expect((await drop("{{ input.id }}", { id })).error.message).toContain("this filter");
    expect(requests).toEqual([]);
    await drop("{{ input.id ?? null }}", {});
    expect(requests).toMatchObject([{ path: "/" }]);
  });

  test("is encoded in a command that calls curl, and its other values are not", async () => {
    const command = `curl() { printf '%s|' "$@"; }; curl -d {{ input }} "https://x.test/orders/{{ input }}"`;
    const { output } = await one("shell.run-command", { command }, { input: "#1 a" });
    expect(output.stdout).toBe("-d|#1 a|https://x.test/orders/%231%20a|");
  });
});

test("a value stays one value in a body that is JSON written as text", async () => {
  const input = { id: ID, name: 'a", "admin": true, "b": "\\\n' };
  const body = '{"q": "\\"", "id": {{ input.id }}, "name": "{{ input.name }}"}';
  const { output } = await one("probe.echo", { body }, { input });
  expect(output.body).toBe(`{"q": "\\"", "id": ${ID}, "name": ${JSON.stringify(input.name)}}`);
});

test("long ids of unlike lengths are ordered as numbers", async () => {
  const input = { last: "999999999999999999", items: [{ id: ID }, { id: "888888888888888888" }], a: 2, b: 10 };
  const fields = { newer: "{{ input.items[id > $$.input.last].id }}", less: "{{ input.a < input.b }}" };
  const { output } = await one("probe.echo", { ...fields, none: "{{ input.x < input.b }}" }, { input });
  expect(output).toEqual({ newer: ID, less: true });
});

test.each([
  ["fs.write-file", { path: "notes.md", content: "{{ input.txet }}\n" }, "It has no value"],
  ["shell.run-command", { command: "cat > notes.md", stdin: "{{ input.txet }}" }, "It has no value"],
  ["fs.write-file", { path: "out/{{ input.text }}", content: "new" }, "would lead out of the folder"],
])("%s with %j leaves the file alone", async (use, fields, problem) => {
  const workspace = temporaryFolder();
  writeFileSync(join(workspace, "notes.md"), "precious");
  const { error } = await one(use, fields, { workspace, input: { text: "../notes.md" } });
  expect(error).toMatchObject({ code: "EXPRESSION_FAILED", message: expect.stringContaining(problem) });
  expect(readFileSync(join(workspace, "notes.md"), "utf8")).toBe("precious");
});

test("null is a value, and a number keeps its digits", async () => {
  const text = "[{{ input.none }}] {{ input.absent ?? 'x' }} {{ 0.1 + 0.2 }} {{ input.at }}";
  const { output } = await one("probe.echo", { text }, { input: { none: null, at: 1700000000.123456 } });
  expect(output.text).toBe("[] x 0.3 1700000000.123456");
});

test("!= is the negation of ==, whatever it compares", async () => {
  const operands = ["input.absent", "input.none", "'ok'", "1", "[1]"];
  const pairs = operands.flatMap((a) => operands.map((b) => `{{ [${a} == ${b}, ${a} != ${b}] }}`));
  const filtered = "{{ $count(input.items[state != 'ok']) }}";
  const input = { none: null, items: [{ state: "ok" }, { state: "bad" }, {}] };
  const { output } = await one("probe.echo", { pairs, filtered }, { input });
  expect(output.pairs.map(([equal, unequal]) => unequal === !equal)).toEqual(Array(25).fill(true));
  expect(output.filtered).toBe(2);
  const flow = { nodes: [node("a"), node("alert")], edges: edges("a alert pass input.status != 'ok'") };
  expect((await run(flow, { input: {} })).trace).toBe("a alert");
});

test("a loop fails at the default limit, and ends at one that its author set", async () => {
  const flow = {
    nodes: [set("page", "n", "{{ (memory.n ?? 0) + 1 }}"), node("publish")],
    edges: edges("page page pass memory.n < 250", "page publish"),
    output: "{{ memory.n }}",
  };
  const unplanned = await run(flow);
  expect(unplanned.error).toMatchObject({ code: "MAX_VISITS", message: expect.stringContaining("after 100 rounds") });
  expect(unplanned.trace).toMatch(/\^page -publish$/);
  expect(await run({ ...flow, maxVisits: 3 })).toMatchObject({ status: "done", output: 3 });
});

describe("a file's data stays exact", () => {
  const outputOf = async (use, fields) =>
    (await run(`flow: f\nnodes:\n  - id: a\n    use: ${use}\n    with:\n      ${fields}\n`)).output;

  test("in arguments", async () => {
    const { stdout } = await outputOf("cli.cli-tool", `{ bin: echo, args: [1.10, 01234, 1e3, 0x1F, True, ${ID}] }`);
    expect(stdout).toBe(`1.10 01234 1e3 0x1F True ${ID}\n`);
    const json = '{"flow":"f","nodes":[{"id":"a","use":"cli.cli-tool","with":{"bin":"echo","args":[1.10]}}]}\n';
    expect((await run(json)).output.stdout).toBe("1.10\n");
  });

  test("in data", async () => {
    expect(await outputOf("probe.echo", `{ id: ${ID}, zip: 01234, tel: +4712, hash: 12e4567, 007: 1.50 }`)).toEqual({
      ...{ id: ID, zip: "01234", tel: "+4712", hash: "12e4567", "007": 1.5 },
    });
  });

  test("at the ends of a block's lines", async () => {
    const block = "text: |  \n        1\t\t\n        \t\t\n        line  ";
    expect(await outputOf("probe.echo", block)).toEqual({ text: "1\t\t\n\t\t\nline  \n" });
  });

  test("but a schema's bounds stay numbers", async () => {
    const schema = await outputOf("probe.echo", "{ type: integer, maximum: 9223372036854775807 }");
    expect(schema.maximum).toBe(2 ** 63);
  });

  test.each([
    ["{ text: Hello, world }", '"world" is read as a key, and has no value'],
    ["{ a: 1,\u00A0b: 2 }", "This is a non-breaking space"],
    ["{ a: 1\u00A0}", "This is a non-breaking space"],
  ])("or is refused: %j", async (fields, problem) => {
    const flow = `flow: f\nnodes:\n  - { id: a, use: probe.echo, with: ${fields} }\n`;
    expect(await problemsOf(flow)).toEqual([expect.stringContaining(problem)]);
  });
});

test("a reply's JSON stays exact, or is refused", async () => {
  const bodies = { "/id": `{"id":${ID}}`, "/twice": '{"id":1,"id":2}' };
  const { url } = await httpServer(
    ({ path }, _, response) => void response.setHeader("content-type", "application/json").end(bodies[path]),
  );
  expect((await one("http.get", { url: `${url}/id` })).output.body).toEqual({ id: ID });
  expect((await one("http.get", { url: `${url}/twice` })).error.message).toContain('The key "id" is given twice');
});
