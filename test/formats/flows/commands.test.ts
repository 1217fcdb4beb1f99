import { existsSync, readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { cli } from "../../support/processes.ts";
import { oneNode, savedFlow } from "./one-node.ts";
import { newWorkspace } from "../../adapters/support.ts";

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
