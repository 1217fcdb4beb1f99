import { readdirSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { checkFiles, FileError, load, loadAll } from "troupe";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { edges, node, problemsOf, saved, TIDY } from "./support.ts";
import { ROOT } from "../../support/processes.ts";

const CLEAN = `${TIDY}description: |\n  Café ☕\n  au lait\n`;
const utf16 = (text) => Buffer.from(text, "utf16le");

describe("a file as people save it is the same workflow", () => {
  const anchored = CLEAN.replace("nodes:", "shared: &finding { use: fs.glob, id: other }\nx-note: anything\nnodes:")
    .replace("{ id: find, use: fs.glob,", "{ id: find, <<: *finding,")
    .replace('when: "{{ memory.logs }} > 0"', 'when: &w "{{ memory.logs }} > 0"');

  test.each([
    ["a byte-order mark", `\uFEFF${CLEAN}`],
    ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
    ["CR", CLEAN.replaceAll("\n", "\r")],
    ["UTF-16", utf16(`\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`)],
    ["UTF-16, big end first", utf16(`\uFEFF${CLEAN}`).swap16()],
    ["trailing blanks", `${CLEAN.replace(TIDY, TIDY.replaceAll("\n", " \t\n \t\n\t\n"))}\n\t \n  `],
    ["document marks", `%YAML 1.1\n# A comment\n---\n${CLEAN}...\n---\n`],
    ["anchors and merge keys", anchored],
    ["JSON with tabs and a mark", `\uFEFF${JSON.stringify(parse(CLEAN), null, "\t")}\r\n`, "FLOW.JSON"],
    [
      "JSON with comments",
      `/* It's\n mine */ ${JSON.stringify(parse(CLEAN), null, "\t").replaceAll(",\n", ', // "a\n')}\n// End`,
    ],
    ["JSON with a comment and a last comma", `// Mine\n${JSON.stringify(parse(CLEAN)).slice(0, -1)},}`],
    ["an odd name", CLEAN, "Ménage à faire.YmL"],
    [
      "keys left blank",
      CLEAN.replace("nodes:", "version:\nsubflows:\nnodes:").replace("fs.glob,", "fs.glob, retry: null,"),
    ],
    ["no extension", CLEAN, "Flowfile"],
  ])("%s", async (_, content, name = "flow.yaml") => {
    expect((await load(saved(content, name))).signature).toBe((await load(saved(CLEAN))).signature);
  });

  test("an accent typed in the other form", async () => {
    expect((await load(saved(CLEAN, "é.yaml".normalize("NFD")).normalize("NFC"))).name).toBe("tidy");
  });

  test("but one that does something else is another", async () => {
    expect((await load(saved(CLEAN.replace("> 0", "> 1")))).signature).not.toBe((await load(saved(CLEAN))).signature);
  });
});

describe("is refused with its place and a suggestion", () => {
  test.each([
    ['"{{ memory.logs }}"\n', "{{ memory.logs }}\n", /^11:9 .*needs quotes.* Put the whole value in quotes/],
    ['"{{ memory.logs }} > 0"', "{{ memory.logs }} > 0", /^9:35 .*needs quotes/],
    ['"Explain: {{ pack.error }}"', "Explain {{ pack.error }}", /^6:78 .*needs quotes/],
    ["  - { id: note", "\t- { id: note", /^4:1 A tab cannot indent YAML. Use spaces.$/],
    ["edges:", "egdes:", /^7:1 Unknown key "egdes". Did you mean "edges"\?$/],
    ["flow:", "flwo:", /^1:1 Unknown key "flwo". Did you mean "flow"\?$/],
    ["with: { pattern", "wiht: { pattern", /^3:31 Unknown key "wiht". Did you mean "with"\?$/],
    ["pattern:", "patern:", /^3:39 Unknown key "patern" for fs.glob. Did you mean "pattern"\?$/],
    ["key: logs, ", "", /^4:44 utility.set-variable needs "key". Add/],
    ["edges:", "  - { id: find, use: utility.log }\nedges:", /^7:11 Duplicate id "find": line 3 has it too/],
    ["edges:", "  - { id: memory, use: utility.log }\nedges:", /^7:11 The id "memory" already means/],
    ["edges:", "flow: again\nedges:", /^7:1 The key "flow" is given twice/],
    ["fs.glob", "teleport.go", /^3:22 Unknown adapter "teleport" in "teleport.go". The adapters are fs, shell/],
    ["fs.glob", "glob", /^3:22 .* Did you mean "fs.glob"\?$/],
    ["$count(find.paths)", "$count(fnid.paths)", /^4:81 Unknown reference "fnid". Did you mean "find"\?$/],
    ["to: why", "to: wyh", /^10:23 There is no node "wyh". Did you mean "why"\?$/],
    ["fs.glob,", "fs.glob, retry: { atempts: 2 },", /^3:40 Unknown key "atempts". Did you mean "attempts"\?$/],
    ["fs.glob,", "fs.glob, timeoutMs: 5s,", /^3:42 "timeoutMs" must be a number, not "5s". Write/],
    ["gpt-4o-mini,", "gpt-4o-mini, tools: [fs.raed-file],", /^6:70 No action .* Did you mean "fs.read-file"\?$/],
    ['"**/*.log"', "*.log", /^3:48 There is no anchor .* put it in quotes/],
    ["flow: tidy", "flow:\u00A0tidy", /^1:6 This is a non-breaking space/],
    ["flow: tidy", "```yaml\nflow: tidy", /^1:1 This is a Markdown fence/],
    ["flow: tidy", "// Tidies up\nflow: tidy", /^1:1 YAML has no such comment/],
    ['"{{ memory.logs }} > 0"', "", /^9:\d+ "when" must be text or true or false, not empty/],
    ["output:", "---\noutput:", /^12:1 A flow file holds one document/],
  ])("%j as %j", async (from, to, problem) => {
    expect(await problemsOf(TIDY.replace(from, () => to))).toEqual([expect.stringMatching(problem)]);
  });

  test("every problem at once, in order", async () => {
    const faulty = TIDY.replace("fs.glob", "fs.glb")
      .replace("find.paths", "fnd.paths")
      .replace("on: fail", "if: fail")
      .replace('"{{ memory.logs }}"\n', "{{ input }}\n");
    const error = await load(saved(faulty)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(FileError);
    expect(error.message.match(/flow\.yaml:\d+:\d+/g)).toEqual(
      ["3:22", "4:81", "10:28", "11:9"].map((place) => `flow.yaml:${place}`),
    );
  });

  test("a fence around JSON that is indented with tabs, and a fault after a comment", async () => {
    const json = '{\n\t"flow": "a", /* b\n*/ "nodes": [{ "id": "a", "use": "no.such" }]\n}\n';
    expect((await problemsOf(`\`\`\`json\n${json}\`\`\`\n`))[0]).toMatch(/^1:1 This is a Markdown fence/);
    expect(await problemsOf(json)).toEqual([expect.stringMatching(/^3:34 Unknown adapter/)]);
  });

  test("a fault inside a block of text, and in JSON", async () => {
    expect(await problemsOf(TIDY.replace(/output.*/, "output: |\n  one\n  two {{ 1 + nope }}"))).toEqual([
      expect.stringMatching(/^13:14 /),
    ]);
    expect(await problemsOf('{\n  "flow": "a",\n  "nodes": [\n    { "id": "a", "use": "no.such" }\n  ]\n}')).toEqual([
      expect.stringMatching(/^4:25 /),
    ]);
    expect(await problemsOf('{ "flow": "a",\n"flow": "b", "nodes": [{ "id": "a", "use": "utility.log" }] }')).toEqual([
      expect.stringMatching(/^2:1 .*twice/),
    ]);
  });

  test.each([
    ["", "1:1 The file is empty."],
    ["# nothing\n---\n", "1:1 The file is empty."],
    ["name: mine\n", "1:1 This is no workflow that Troupe knows."],
    ["- 1\n", "1:1 This is no workflow that Troupe knows."],
    ["flow: a\nnodes: []\n", '"nodes" is empty.'],
    [Buffer.from("flow: a\nname: caf\xe9\n", "latin1"), "2:10 This is not UTF-8 or UTF-16 text."],
    [utf16("flow: a\n"), "1:2 This is a NUL byte, as in UTF-16 with no byte-order mark."],
    [{ nodes: [node("a")], subflows: [{ id: "s", nodes: ["a", "a"] }] }, "in one already"],
    [
      {
        nodes: [..."abc"].map((id) => node(id)),
        subflows: [{ id: "s", nodes: ["a", "c"] }],
        edges: edges("a b", "b c"),
      },
      "comes back into a sub-flow",
    ],
    [{ nodes: [{ id: "a", use: "utility.cron", with: { expression: "often" } }] }, "cron expression"],
    [{ nodes: [node("a")], nodeTypeLimits: { shel: 1 } }, 'Did you mean "shell"?'],
  ])("%j", async (content, problem) => expect(await problemsOf(content)).toEqual([expect.stringContaining(problem)]));

  const laughs = Array.from(
    { length: 30 },
    (_, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}, *a${level}]`,
  );
  test.each([
    ["an oversized file", `${TIDY}# ${"x".repeat(5 * 2 ** 20)}`, "larger than 4 MiB"],
    ["deep brackets", `${TIDY}x-a: ${"[".repeat(1e6)}`, "nested more than 100"],
    ["deep JSON", `{"flow":"a","nodes":${"[".repeat(1e5)}${"]".repeat(1e5)}}`, "nested more than 100"],
    ["deep lists", `${TIDY}x-a:\n${"- ".repeat(1e5)}1`, "nested more than 100"],
    ["a slip at the end of a huge line", `{"a":${'\\"'.repeat(3e5)}`, "must end with a }"],
    ["runaway aliases", `${TIDY}a0: &a0 x\n${laughs.join("\n")}`, "aliases expand"],
    ["aliases of long text", `${TIDY}a: &a ${"x".repeat(1e6)}\nb: [${"*a, ".repeat(100)}]`, "aliases expand"],
    ["an alias in its own anchor", `${TIDY}a: &a [*a]`, "its own anchor"],
    ["too many nodes", { nodes: Array.from({ length: 1001 }, (_, index) => node(`n${index}`)) }, "at most 1000"],
  ])("%s", async (_, content, problem) =>
    expect(await problemsOf(content)).toEqual([expect.stringContaining(problem)]),
  );
});

test("several flow files are several workflows", async () => {
  const files = [saved(TIDY), saved(TIDY.replace("tidy", "other"))];
  expect((await loadAll(files)).map(({ id }) => id)).toEqual(["tidy", "other"]);
  await expect(load(files)).rejects.toThrow("one workflow, not 2");
  await expect(load("absent.yaml")).rejects.toMatchObject({ code: "FILE_NOT_FOUND" });
});

describe("the JSON Schemas", () => {
  const stored = (name) => JSON.parse(readFileSync(`${ROOT}schemas/${name}.schema.json`, "utf8"));

  test("accept the example flows, as the loader does, and refuse a misspelt field", async () => {
    const accepts = new Ajv({ strict: false }).compile(stored("flow"));
    const files = readdirSync(`${ROOT}examples/flows`).flatMap((name) =>
      name.endsWith(".yaml") ? `${ROOT}examples/flows/${name}` : [],
    );
    expect(files.map((file) => accepts(parse(readFileSync(file, "utf8"), { merge: true })))).toEqual([
      true,
      true,
      true,
    ]);
    expect((await checkFiles(files)).errors).toEqual([]);
    expect(accepts(parse(TIDY.replace("pattern", "patern")))).toBe(false);
  });
});
