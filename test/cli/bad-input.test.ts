import { readdirSync } from "node:fs";
import { load } from "troupe";
import { describe, expect, onTestFinished, test } from "vitest";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { cli } from "../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { fixture, folderWith, json, probe } from "./support.ts";

async function expectRefusal(args, code, message, options = {}) {
  const { code: exitCode, stdout, stderr } = await cli([...args, "--json"], options);
  const { error } = JSON.parse(stdout);
  expect({ exitCode, error }).toEqual({ exitCode: 2, error: { code, message: expect.stringMatching(message) } });
  expect(stderr).toBe(`${code}: ${error.message}\n`);
  expect(stderr).not.toMatch(/^\s+at /m);
}

const FILES = {
  "broken.ts": "export default {{",
  "bare.ts": "export const one = 1;",
  "graph.ts": 'import { workflow } from "troupe"; export default workflow("empty").build();',
  "comma.json": '{\r\n  "do": "echo",\r\n,}',
  "latin.json": Buffer.from('"café"', "latin1"),
};
const withInput = (input) => ["run", fixture("probe"), "--input", input];
const nested = `{"do":"echo","with":${"[".repeat(300)}${"]".repeat(300)}}`;

test.each([
  ["a missing file", ["run", "absent.ts"], "FILE_NOT_FOUND", /absent\.ts/],
  ["no file at all", ["run"], "FILE_NOT_FOUND", /troupe init/],
  ["a syntax error", ["run", "broken.ts"], "INVALID_MODULE", /broken\.ts.*Unexpected token/],
  ["no default export", ["node", "bare.ts"], "INVALID_MODULE", /no default export/],
  ["faults in two files", ["check", "graph.ts", "bare.ts"], "INVALID_GRAPH", /^graph\.ts: [^]*INVALID_MODULE: bare/],
  ["two modules", ["run", "bare.ts", "graph.ts"], "INVALID_ARGUMENT", /one module/],
  ["malformed input", withInput("@comma.json"), "INVALID_INPUT", /comma\.json.*line 3, column 1/],
  ["bare text as input", withInput("hello"), "INVALID_INPUT", /double quotes/],
  ["input in another encoding", withInput("@latin.json"), "INVALID_INPUT", /UTF-8/],
  ["a missing input file", withInput("@absent.json"), "FILE_NOT_FOUND", /absent\.json/],
  ["an endless input file", withInput("@/dev/zero"), "VALUE_TOO_LARGE", /256 MiB/],
  ["input that fails its schema", [...withInput("{}"), "--id", "r"], "INVALID_INPUT", /do: /],
  ["input nested too deeply", withInput(nested), "VALUE_TOO_LARGE", /256/],
  ["an empty id", [...probe("echo"), "--id", ""], "INVALID_ARGUMENT", /id must be/],
  ["params that are no object", [...probe("echo"), "--params", "[]"], "INVALID_ARGUMENT", /JSON object/],
  ["no slots", [...probe("echo"), "--slots", "0"], "INVALID_ARGUMENT", /at least 1/],
  ["two stores", ["runs", "--data", "d", "--nats", "n"], "INVALID_ARGUMENT", /not both/],
  ["a file as the store", ["runs", "--data", "bare.ts"], "STORE_FAILED", /bare\.ts/],
  ["an unknown status", ["runs", "--status", "over"], "INVALID_ARGUMENT", /running, waiting/],
  ["an unknown command", ["rum"], "INVALID_ARGUMENT", /Did you mean run/],
  ["an id that looks like a flag", ["show", "-a"], "INVALID_ARGUMENT", /Put -- before/],
  ["a run where there is no store", ["resume", "r"], "UNKNOWN_RUN", /"r"/],
])("refuses %s, and makes no store", async (_, args, code, message) => {
  const cwd = folderWith(FILES);
  await expectRefusal(args, code, message, { cwd });
  expect(readdirSync(cwd).sort()).toEqual(Object.keys(FILES).sort());
});

test("listing makes no store", async () => {
  const cwd = temporaryFolder();
  expect(await Promise.all([json(["runs"], { cwd }), json(["nodes", "--data", "."], { cwd })])).toEqual([[], []]);
  expect(readdirSync(cwd)).toEqual([]);
});

describe.each(BACKENDS)("%s", (backend) => {
  test("refusals leave a waiting run as it was", async () => {
    const { flags, client } = newStore(backend);
    await cli([...probe("approve"), "--id", "r", ...flags]);
    const troupe = await client();
    const contents = async () => [await troupe.runs(), await troupe.run("r").history()];
    const before = await contents();

    const refusals = [
      [["history", "other"], "UNKNOWN_RUN", /"other"/],
      [["signal", "other", "go", "1"], "UNKNOWN_RUN", /"other"/],
      [["answer", "r", "q7", "true"], "UNKNOWN_QUESTION", /Open: q1/],
      [["answer", "r", "q1", '"yes"'], "INVALID_ANSWER", /boolean/],
      [["answer", "r", "q1", "{"], "INVALID_ANSWER", /not valid JSON/],
      [[...probe("echo"), "--id", "r"], "ID_CONFLICT", /another input/],
      [["run", fixture("probe"), "--id", "r", "--params", '{"a":1}'], "ID_CONFLICT", /other params/],
      [["run", fixture("branches"), "--id", "r"], "ID_CONFLICT", /the workflow "probe"/],
    ];
    for (const [args, ...refusal] of refusals) await expectRefusal([...args, ...flags], ...refusal);
    expect(await contents()).toEqual(before);
  });
});

test("a value that cannot be stored fails the run with its path, and no stack", async () => {
  const { code, stderr } = await cli([...probe("unstorable"), ...newStore("embedded").flags]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/^Run \w+\nUNSTORABLE_VALUE: [^\n]*list\[0\]\.callback[^\n]*\n$/);
});

test("a server without JetStream is refused, and so is one that has stopped", async () => {
  const server = await startNatsServer({ jetstream: false });
  onTestFinished(server.stop);
  await expectRefusal([...probe("echo"), "--nats", server.url], "NO_JETSTREAM", /-js/);
  await server.kill();
  const url = server.url.replace("//", "//ann:hunter2@");
  await expectRefusal(["runs", "--nats", url], "SERVER_UNREACHABLE", `at ${server.url}:`);
});

test("JSON is read from files as editors save them, and from standard input", async () => {
  const store = newStore("embedded");
  const workflow = await load(fixture("probe"));
  const run = await (await store.client()).start(workflow, { do: "echo" }, { id: "r", detach: true });
  const text = '{\r\n  "name": "Zoë 日本"\r\n}\r\n';
  const files = {
    bom: `\uFEFF${text}`,
    utf16le: Buffer.from(`\uFEFF${text}`, "utf16le"),
    utf16be: Buffer.from(`\uFEFF${text}`, "utf16le").swap16(),
    commented: '// Hers\r\n{ "name": "Zoë 日本", /* no more */ }',
    yaml: "# Hers\r\nname: Zoë 日本\r\n",
  };
  const cwd = folderWith(files);
  await Promise.all(
    [...Object.keys(files), "-"].map((file) =>
      cli(["signal", "r", "s", `@${file}`, ...store.flags], { cwd, input: file === "-" ? text : undefined }),
    ),
  );
  const signals = (await run.history()).filter(({ type }) => type === "signal.received");
  expect(signals.map(({ data }) => data)).toEqual(Array(6).fill({ name: "Zoë 日本" }));
});
