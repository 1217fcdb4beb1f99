import { expect, test } from "vitest";
import { project, writeFiles } from "../../project/support.ts";
import { startCli } from "../../support/processes.ts";

test("run --watch reloads a data file, and refuses an input that cannot be read twice", { tags: "slow" }, async () => {
  const flow = (prompt) => `flow: f\nnodes:\n  - { id: a, use: ai.generate, with: { model: m, prompt: ${prompt} } }\n`;
  const cwd = project({ "flow.yaml": flow("one") });
  const args = ["run", "flow.yaml", "--watch", "--provider", "mock", "--data", ":memory:"];
  const watcher = startCli(args, { cwd });
  await watcher.printed("Waiting for a file to change");
  writeFiles(cwd, { "flow.yaml": flow("[") });
  await watcher.printed(/Reloading[^]*flow\.yaml:\d[^]*Waiting/);
  await watcher.kill("SIGINT");

  writeFiles(cwd, { "flow.yaml": flow("one") });
  const { code, stderr } = await startCli([...args, "--input", "@-"], { cwd, input: "{}" }).exited;
  expect([code, stderr]).toEqual([2, expect.stringContaining("cannot read standard input again")]);
});
