import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { CLI, start } from "../support/processes.ts";
import { oneNode } from "../formats/flows/one-node.ts";
import { newBench, newWorkspace } from "./support.ts";

function isAlive(pid) {
  try {
    return !/\) [ZX]/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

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
  node.child.kill("SIGKILL");
  await expect.poll(() => pids.map(isAlive)).toEqual([false, false]);
});

test("a program gets a variable whose name a shell would drop", async () => {
  const { output } = await newBench();
  expect((await output("cli.cli-tool", { bin: "printenv", args: ["a.b"], env: { "a.b": "c" } })).stdout).toBe("c\n");
});
