import { adapter, loadAdapters } from "troupe";
import { expect, test } from "vitest";
import { temporaryFolder } from "../../support/stores.ts";
import { edges, node, run, saved } from "./support.ts";

const use = (adapters, output = undefined, options = {}) =>
  run({ nodes: [{ id: "a", use: "mine.greet", with: { name: "you" } }], output }, { adapters, ...options });

const greet = ({ name }) => `Hello, ${name}`;

class Described {
  #greet = greet;
  calls = 0;
  descriptor = { name: "mine", actions: [{ name: "greet", fields: { name: { type: "string" } } }] };
  execute(_, args) {
    return this.#greet(args);
  }
}

test.each([
  ["one alone", { name: "mine", actions: { greet } }],
  ["a Map", new Map([["mine", { actions: { greet } }]])],
  ["a function by its full name", { "mine.greet": greet }],
  ["a class in a list", [new Described()]],
  ["a class by name", { mine: new Described() }],
])("adapters may be given as %s", async (_, adapters) => {
  expect((await use(adapters)).output).toBe("Hello, you");
});

test("a module's class keeps its methods", async () => {
  const source = `export const mine = new (class { actions = ["greet"]; execute(action) { return action; } })();`;
  expect((await use(await loadAdapters(saved(source, "mine.mjs")))).output).toBe("greet");
});

test("a descriptor that stands apart from the functions still guards them", async () => {
  const described = (action) => [{ descriptor: { name: "mine", actions: { greet: action } }, actions: { greet } }];
  expect((await use(described({ destructive: true }))).error.code).toBe("ACTION_REFUSED");
  await expect(
    use(described({ parameters: { type: "object", required: ["age"], properties: { age: {} } } })),
  ).rejects.toThrow('needs "age"');
  await expect(use(described({ fields: { name: { type: "text" } } }))).rejects.toThrow('type cannot be "text"');
});

test.each([
  [{ id: "mine", actions: { greet } }, 'no option "id"'],
  [{ name: "mine", actions: ["greet"], run: greet }, 'no option "run"'],
  [{ descriptor: () => ({ name: "mine" }), actions: { greet } }, "descriptor must be an object"],
  [Object.assign(new Described(), { descriptor: () => ({}) }), "descriptor must be an object"],
  [{ name: "mine", actions: [{ id: "greet" }], execute: greet }, "needs a name"],
  [{ name: "mine", actions: { greet: { handler: greet } } }, 'no option "handler"'],
  [{ name: "mine", actions: { greet: { execute: greet } } }, 'no option "execute"'],
  [{ name: "mine", actions: { greet: { run: greet, inputSchema: {} } } }, 'no option "inputSchema"'],
  [{ name: "mine", actions: { greet: { run: greet, fields: ["name"] } } }, "fields must be an object"],
  [{ name: "mine", actions: { greet: { run: greet, fields: { name: "string" } } } }, "fields.name must be an object"],
])("the unknown spelling %# is refused", (definition, message) => {
  expect(() => adapter(definition)).toThrow(message);
});

test("the context has the names of the events, and a returned error fails the node", async () => {
  const workspace = temporaryFolder();
  const where = (_, { execution_id, node_id, workspace_root }) => [execution_id, node_id, workspace_root];
  expect((await use({ "mine.greet": where }, undefined, { id: "r1", workspace })).output).toEqual([
    "r1",
    "a",
    workspace,
  ]);
  expect(await use({ "mine.greet": () => new Error("No.") })).toMatchObject({
    status: "failed",
    error: { message: "No." },
  });
});

test("a payload's fields are read either way, and the output stays whole", async () => {
  const reply = { status: "ok", payload: { text: "Hello", status: 7 } };
  const read = ["{{ a.payload.text }}", "{{ a.text }}", "{{ a.status }}", "{{ a }}"];
  expect((await use({ "mine.greet": () => reply }, read)).output).toEqual(["Hello", "Hello", "ok", reply]);
  expect((await use({ "mine.greet": () => ({ text: "Hello" }) }, ["{{ a.payload }}"])).output).toEqual([null]);
});

test("a command's output is its payload, or else the JSON that it printed", async () => {
  const nodes = [
    { id: "run-lint", use: "shell.run-command", with: { command: "printf ok" } },
    { id: "list", use: "cli.cli-tool", with: { bin: "echo", args: ["[1]"] } },
    node("next"),
  ];
  const output = ["{{run-lint.payload.stdout}}", "{{ list.payload }}", "{{ !list.payload[0] }}"];
  const result = await run({ nodes, edges: edges("run-lint next pass {{run-lint.payload.stdout}} == 'ok'"), output });
  expect(result).toMatchObject({ output: ["ok", [1], false], succeeded: 3 });
});

test("a time limit names the node", async () => {
  const nodes = [{ id: "a", use: "mine.hang", timeoutMs: 20 }];
  const { error } = await run({ nodes }, { adapters: { "mine.hang": () => new Promise(() => {}) } });
  expect(error.message).toBe('"a" timed out after 20 ms.');
});
