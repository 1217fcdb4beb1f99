import { join } from "node:path";
import { expect, test } from "vitest";
import { cli } from "../support/processes.ts";
import { folderWith } from "./support.ts";

const source = `
import { executor, workflow } from "troupe";
const check = executor({
  id: "check",
  async execute(input, ctx) {
    if (input === "fail") throw new Error("fetch failed", { cause: Object.assign(new Error("no route"), { code: "EHOSTUNREACH" }) });
    return input === "wait" ? ctx.receive("go") : input;
  },
});
export default workflow("w").start(check).edge(check, executor({ id: "use", execute: String }), { when: (x) => x === "good" }).build();
`;

function project() {
  const cwd = folderWith({ "w.ts": source });
  const troupe = (...args) => cli([...args, "--data", join(cwd, "data")], { cwd });
  return { troupe, run: (input, ...flags) => troupe("run", "w.ts", "--id", "r", "--input", `"${input}"`, ...flags) };
}

test("a run that ends with no output because no edge took its message says so", async () => {
  const { troupe, run } = project();
  const why = expect.stringContaining('No edge took the last message of "check"');
  expect(await run("bad")).toMatchObject({ code: 0, stdout: "", stderr: why });
  expect(await troupe("show", "r")).toMatchObject({ stdout: why });
});

test("a failure shows its causes, and resuming it says that nothing was run", async () => {
  const { troupe, run } = project();
  const cause = expect.stringContaining("Caused by EHOSTUNREACH: no route");
  expect(await run("fail")).toMatchObject({ code: 1, stderr: cause });
  expect([(await troupe("show", "r")).stdout, (await troupe("history", "r")).stdout]).toEqual([cause, cause]);
  expect(await troupe("resume", "r", "--detach")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no route\n.*had already failed\. .*troupe retry r\b/),
  });
});

test("starting an id that was cancelled or pruned says why it does not run, also with --detach", async () => {
  const { troupe, run } = project();
  await run("wait", "--detach");
  await troupe("cancel", "r");
  const refusal = (why) => ({ code: 1, stdout: "", stderr: expect.stringContaining(`${why}, and cannot go on`) });
  expect(await run("wait", "--detach")).toMatchObject(refusal("had already been cancelled"));
  await troupe("prune", "--all");
  expect(await run("wait", "--detach")).toMatchObject(refusal("is pruned"));
  expect(await troupe("resume", "r")).toMatchObject(refusal("is pruned"));
});
