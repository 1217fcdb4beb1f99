import { expect, test } from "vitest";
import { CommandText } from "#actors/adapters";
import { fillCommand } from "../../actors/adapters/shell/fill.ts";
import { flowing, oneNode } from "../formats/flows/one-node.ts";

// These commands are only filled. None is run.
function fill(place, value) {
  const texts = place.split("§");
  return fillCommand(
    new CommandText(
      texts,
      texts.slice(1).map(() => value),
    ),
  );
}

test.each([
  ["sort §", "-okeep"],
  ['sort "§.txt"', "-okeep"],
  ["sort ''§", "--output=keep"],
  ["sort -r §", ["a", "-okeep"]],
  ["sort § -- a", "-okeep"],
  ["sort §", ["--", "-okeep"]],
  ["sudo -- sort §", "-okeep"],
  ["echo $(sort §)", "-okeep"],
  ["sh -c 'sort §'", "-okeep"],
  ["sh <<END\nsort §\nEND", "-okeep"],
  ["ssh § ls", "-oProxyCommand=x"],
  ["git log §", "--output=keep"],
  ["echo §", "-n"],
  ["printf §", "-v"],
  ["kill §", -1],
])("in %j, %j would be an option", (place, value) => {
  expect(() => fill(place, value)).toThrow("would be an option");
});

test.each([
  ["sort -- §", "-okeep"],
  ["sort ./§", "-okeep"],
  ["sort -§", "r"],
  ["git log --grep=§", "-x"],
  ["git commit -m §", "- a list"],
  ["grep -e § a", "-x"],
  ["sudo echo §", "- a list"],
  ["printf %s §", "-x"],
  ["seq § 5", -5],
  ["x=§", "-x"],
  ["sh -c 'printf %s \"$1\"' _ §", "-x"],
  ["§", ["ls", "-l"]],
  ["cat data/§", "a/b..c"],
  ["cat §", "../a"],
  ["python3 tool.py -c § -p §", "a; (b)"],
  ["python3 -c §", 'print("a")'],
  ["python3 -c 'import sys' §", "a; (b)"],
])("in %j, %j stays as it is", (place, value) => {
  expect(fill(place, value).shown).toContain(String([value].flat().at(-1)));
});

test.each([
  [`python3 -c "print('§')"`, "Ada Lovelace", "O'Brien"],
  [`node -e 'console.log(§)'`, 1.5, "process.exit()"],
  [`sqlite3 a.db "select * from t where id = §"`, 7, "1 or 1=1"],
  [`psql <<END\nselect * from t where name = '§'\nEND`, "a@example.com", "' or ''='"],
  [`awk '$1 == "§"' a`, "a b", '" || "'],
  [`sed 's/NAME/§/' a`, "Ada Lovelace", "R&D"],
])("in the code of %j, %j is a value and %j is refused", (place, plain, syntax) => {
  expect(fill(place, plain).shown).toContain(String(plain));
  expect(() => fill(place, syntax)).toThrow("would be code");
});

test("a value cannot change which file is meant", () => {
  expect(() => fill("cat data/§", "../keys")).toThrow("would lead out of");
  expect(() => fill("echo x > data/§/a", "..")).toThrow("would lead out of");
  expect(() => fill("ls §/old", "")).toThrow("absolute path");
  expect(() => fill("curl -d § http://127.0.0.1:1/", "@keys")).toThrow("send a file");
});

test.each([
  ["shell.run-command", { command: "sort {{ input }}" }],
  ["cli.cli-tool", { bin: "sort", args: "{{ input }}" }],
  ["cli.cli-tool", { bin: "sort", args: ["-r", "{{ input }}"] }],
  ["cli.cli-tool", { bin: "sh", args: ["-c", "sort {{ input }}"] }],
  ["mcp.list-tools", { command: "sort", args: ["{{ input }}"] }],
])("a flow's %s %j refuses a value that is an option", async (use, fields) => {
  const { error, read } = await flowing(oneNode(use, fields), { files: { keep: "precious" }, input: "-okeep" });
  expect(error.message).toMatch("would be an option of sort");
  expect(read("keep")).toBe("precious");
});

test("with allowOptions, values are options", async () => {
  const fields = { bin: "sort", args: "{{ input }}", stdin: "a\nb\n", allowOptions: true };
  expect((await flowing(oneNode("cli.cli-tool", fields), { input: ["-r"] })).output.stdout).toBe("b\na\n");
});

test("a value in the script that a list of arguments gives to a shell is text", async () => {
  const fields = { bin: "sh", args: ["-c", "printf %s {{ input }}"] };
  expect((await flowing(oneNode("cli.cli-tool", fields), { input: "a; echo b" })).output.stdout).toBe("a; echo b");
});

test("a value in a glob is a name, and a lone one is the pattern", async () => {
  const files = { "a/1.txt": "", "[a]/2.txt": "", "b (old)/3.txt": "" };
  const found = async (pattern, input) =>
    (await flowing(oneNode("fs.glob", { pattern }), { files, input })).output.paths;
  expect(await found("{{ input }}/*.txt", "[a]")).toEqual(["[a]/2.txt"]);
  expect(await found("{{ input }}/*.txt", "b (old)")).toEqual(["b (old)/3.txt"]);
  expect(await found("{{ input }}/*.txt", "*")).toEqual([]);
  expect(await found("{{ input }}", "*/*.txt")).toHaveLength(3);
});
