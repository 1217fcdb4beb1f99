import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { modelServer } from "../../support/model-servers.ts";
import { cli, startCli } from "../../support/processes.ts";
import { calling } from "../../agents/support.ts";
import { flowing, oneNode, savedFlow } from "./one-node.ts";
import { newWorkspace } from "../../adapters/support.ts";

const CODER = oneNode("ai.generate", { model: "gpt-4o-mini", prompt: "Edit.", tools: ["fs", "shell"] });
const write = (path, content) => ["fs__write-file", { path, content }];
const edit = (path, oldString, newString) => ["fs__edit-file", { path, oldString, newString }];
const remove = (path) => ["fs__delete-file", { path }];
const statuses = (edits) => edits.map(({ path, status }) => `${path} ${status}`);

test("while staging, a model's command needs confirmation, and the author's nodes act and see the stage", async () => {
  const nodes = [
    ...CODER.nodes,
    { id: "look", use: "fs.read-file", with: { path: "a" } },
    { id: "keep", use: "shell.run-command", with: { command: "echo {{ look.content }} > b" } },
  ];
  const flow = {
    ...CODER,
    nodes,
    edges: [
      { from: "node", to: "look" },
      { from: "look", to: "keep" },
    ],
  };
  const script = [calling(write("a", "staged"), ["shell__run-command", { command: "touch c" }]), "Done."];
  const { run, questions, path, read } = await flowing(flow, { script, stage: true });
  expect(questions).toMatchObject([
    { question: { action: "touch c", text: expect.stringContaining("cannot be staged") } },
  ]);
  await run.answer(questions[0].id, false);
  await run.output();
  expect([readdirSync(path(".")), read("b")]).toEqual([["b"], "staged\n"]);
});

test("a staged turn survives a SIGKILL, shows its diff, and is settled edit by edit", { tags: "slow" }, async () => {
  const { outside, root, read, write: put } = newWorkspace({ a: "one\n", b: "two\n", c: "three\n" });
  const replies = [
    calling(edit("a", "one", "one!"), edit("b", "two", "2\u001b[2J")),
    { text: "...", breaks: "stall" },
    calling(remove("c")),
    "Done.",
  ];
  const server = await modelServer("openai", replies);
  const options = { cwd: outside, env: server.env };
  const first = startCli(
    ["run", savedFlow(outside, CODER), "--id", "r", "--stage", "--workspace", root, "--allow-cloud"],
    options,
  );
  await expect.poll(() => server.requests.length).toBe(2);
  await first.kill();

  expect(await cli(["resume", "r"], options)).toMatchObject({ code: 0 });
  const shown = await cli(["edits", "r"], options);
  expect(shown.stdout).toMatch("--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-one\n+one!\n");
  expect(shown.stdout).toMatch("+2\\u001b[2J");
  expect([server.requests.length, read("a")]).toEqual([4, "one\n"]);

  put("c", "changed\n");
  expect(await cli(["edits", "r", "--reject", "b"], options)).toMatchObject({ code: 0 });
  const settled = await cli(["edits", "r", "--apply", "--json"], options);
  expect(settled).toMatchObject({ code: 1, stderr: expect.stringContaining('Conflict: "c"') });
  expect(statuses(JSON.parse(settled.stdout))).toEqual(["a applied", "b rejected", "c conflict"]);
  expect(["a", "b", "c"].map(read)).toEqual(["one!\n", "two\n", "changed\n"]);
});
