import { spawnSync } from "node:child_process";
import { Command } from "commander";
import { beforeEach, expect, test, vi } from "vitest";
import { runProgram } from "../../packages/cli/program.ts";
import { blocksIn, PAGES, proseOf, read } from "./pages.ts";

/** What follows `troupe` where it is the command, up to a comment, a redirection or the next command. */
const INVOCATION = /(?<=(?:^|npx |&& |=\S+ |exec node |\.bin\/)troupe )(?:'[^']*'|"[^"]*"|[^\n'"#&|<>;])*/gm;
const WORD = /(?:'[^']*'|"[^"]*"|[^\s'"])+/g;
/** Those of npm, the benchmarks, the examples' demos, and ArkTeam's own command line. */
const OTHERS_FLAGS = ["--omit", "--only", "--scale", "--repeats", "--readings", "--pause", "--flow", "--output"];

const blocks = blocksIn("sh");
const spans = PAGES.flatMap((page) => (proseOf(page).match(/`[^`]+`/g) ?? []).map((span) => ({ page, span })));
const unquoted = (word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2");

/** The real parser, with commands that do nothing. */
const parse = (args) => runProgram(args, { result: () => undefined });
let program;
beforeEach(async () => {
  const { action } = Command.prototype;
  vi.spyOn(Command.prototype, "action").mockImplementation(function () {
    return action.call(this, () => undefined);
  });
  const parsing = vi.spyOn(Command.prototype, "parseAsync");
  await parse(["runs"]);
  [program] = parsing.mock.contexts;
});

const flagsOf = (command) => [...command.options.map(({ long }) => long), ...command.commands.flatMap(flagsOf)];

test("every shell block is valid shell", () => {
  for (const { page, line, code } of blocks) {
    expect(spawnSync("sh", ["-n"], { input: code, encoding: "utf8" }).stderr, `${page}:${line}`).toBe("");
  }
});

test("the command line takes every `troupe` command in a shell block", async () => {
  const lines = blocks.flatMap(({ page, code }) =>
    (code.replaceAll("\\\n", "").match(INVOCATION) ?? []).map((line) => ({ page, line })),
  );
  const faults = [];
  for (const { page, line } of [...lines, { page: "wrong.md", line: "run --imput 1" }]) {
    await parse(line.match(WORD).map(unquoted)).catch(({ message }) => faults.push(`${page}: ${line}: ${message}`));
  }
  expect(lines.length).toBeGreaterThan(80);
  expect(faults).toEqual([expect.stringMatching(/^wrong\.md: /)]);
});

test("every command and flag that the text names exists", () => {
  const faults = spans.filter(({ span }) => {
    const name = /^`(?:npx )?troupe ([a-z]+)/.exec(span)?.[1];
    const command = program.commands.find((each) => each.name() === name);
    if (name ? !command : !span.startsWith("`--")) return Boolean(name);
    const known = name ? [...flagsOf(command), ...program.options.map(({ long }) => long)] : flagsOf(program);
    return span.match(/--[a-z][a-z-]*/g)?.some((flag) => ![...known, "--help", ...OTHERS_FLAGS].includes(flag));
  });
  expect(faults).toEqual([]);
});

test("the manual names every command and flag", () => {
  const words = new Set(PAGES.flatMap((page) => read(page).match(/--[a-z][a-z-]*/g)));
  const commands = program.createHelp().visibleCommands(program);
  const flags = [program, ...commands].flatMap(({ options }) => options.filter(({ hidden }) => !hidden));
  expect([...new Set(flags.map(({ long }) => long))].filter((flag) => !words.has(flag))).toEqual([]);

  // A file format's command is on that format's page.
  const isListed = (name) =>
    read("docs/cli.md").includes(`\`${name}`) || PAGES.some((page) => read(page).includes(`troupe ${name} `));
  const unlisted = commands.map((each) => each.name()).filter((name) => !isListed(name));
  expect(unlisted).toEqual(["help"]);
});

test("every npm script that is named exists", () => {
  const { scripts } = JSON.parse(read("package.json"));
  const named = PAGES.flatMap((page) => read(page).match(/(?<=npm run (?:-s )?)[a-z][\w:-]*/g) ?? []);
  expect(named).toContain("bench");
  expect(named.filter((name) => !(name in scripts))).toEqual([]);
});
