import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { newWorkspace } from "../../adapters/support.ts";
import { cli, CLI, start } from "../../support/processes.ts";
import { flowing, oneNode, savedFlow } from "./one-node.ts";

test.each([
  ["fs.delete-file", { path: "{{ input }}" }, true],
  ["shell.run-command", { command: "find . -name {{ input }} -delete" }, false],
])("%s exits with 3, and obeys the answer that another process gives", async (use, fields, answer) => {
  const { outside, root, path } = newWorkspace({ old: "" });
  const troupe = (...args) => cli([...args, "--json"], { cwd: outside });
  const asked = await troupe(
    "run",
    savedFlow(outside, oneNode(use, fields)),
    "--id",
    "r",
    "--input",
    '"old"',
    "--workspace",
    root,
  );
  expect([asked.code, existsSync(path("old"))]).toEqual([3, true]);
  await troupe("answer", "r", JSON.parse(asked.stdout).questions[0].id, String(answer));
  const { code } = await troupe("resume", "r");
  expect([code, existsSync(path("old"))]).toEqual(answer ? [0, false] : [1, true]);
});

test("inputs reach a command as plain text, in the current folder, and --yes asks nothing", async () => {
  const { outside, root } = newWorkspace({ old: "" });
  const input = ["a; touch x", "$(touch x)", `'"`];
  const flow = savedFlow(
    outside,
    oneNode("shell.run-command", { command: `rm old; printf '%s\\n' {{ input }} "{{ input }}" '{{ input }}'` }),
  );
  const { stdout } = await cli(["run", flow, "--input", JSON.stringify(input), "--yes", "--json"], { cwd: root });
  expect(JSON.parse(stdout).output.stdout).toBe(`${input.join("\n")}\n`.repeat(3));
  expect(readdirSync(root)).toEqual([".troupe"]);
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

function isAlive(pid) {
  try {
    return !/\) [ZX]/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** Whether some process has this one's group as its last argument. */
const isWatched = (pid) =>
  readdirSync("/proc").some((other) => {
    try {
      return readFileSync(`/proc/${other}/cmdline`, "utf8").endsWith(`\0-${pid}\0`);
    } catch {
      return false;
    }
  });

/** It and its child ignore their input and SIGTERM. */
const STUBBORN = "trap '' TERM HUP PIPE; sleep 600 & echo $$ $! > p; mv p pids; wait";

test.each([
  ["a command", "shell.run-command", { command: STUBBORN }],
  ["a program", "cli.cli-tool", { bin: "sh", args: ["stubborn.sh"] }],
  ["a program with an odd variable", "cli.cli-tool", { bin: "sh", args: ["stubborn.sh"], env: { "a.b": "c" } }],
  ["an MCP server", "mcp.list-tools", { command: "sh", args: ["stubborn.sh"], timeoutMs: 600_000 }],
])("%s dies with a node that is killed, and so does what it started", async (_, use, fields) => {
  const flow = JSON.stringify(oneNode(use, fields));
  const { root, path, read } = newWorkspace({ "flow.json": flow, "stubborn.sh": STUBBORN });
  const node = start(process.execPath, [CLI, "run", "flow.json"], { cwd: root });
  await expect.poll(() => existsSync(path("pids"))).toBe(true);
  const pids = read("pids").trim().split(" ");
  expect(pids.map(isAlive)).toEqual([true, true]);
  // A program that cannot be started through a shell begins a moment before its watcher.
  await expect.poll(() => isWatched(pids[0])).toBe(true);
  node.child.kill("SIGKILL");
  await expect.poll(() => pids.map(isAlive)).toEqual([false, false]);
});
