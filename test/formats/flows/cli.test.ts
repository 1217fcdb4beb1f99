import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../../cli/support.ts";
import { cli, ROOT, startCli } from "../../support/processes.ts";
import { newStore, temporaryFolder } from "../../support/stores.ts";
import { edges, saved, set, TIDY } from "./support.ts";

async function troupe(args, cwd = ROOT) {
  const { code, stdout, stderr } = await cli([...args, "--json"], { cwd });
  return { code, stderr, ...JSON.parse(stdout) };
}

const logs = () => folderWith({ "tidy.yaml": TIDY, "a.log": "a", "é b.log": "b" });
const listed = (archive) => execFileSync("tar", ["tzf", archive, "--quoting-style=literal"], { encoding: "utf8" });

test("a flow runs embedded, in the current folder, and a failure takes its fail edge", async () => {
  const cwd = logs();
  const name = `a; touch x $(touch y) '".tgz`;
  const packed = await troupe(["run", "tidy.yaml", "--input", JSON.stringify({ name })], cwd);
  expect(packed).toMatchObject({ code: 0, output: 2, succeeded: 3, failed: 0, skipped: 1 });
  expect(listed(join(cwd, name))).toBe("a.log\né b.log\n");
  expect(readdirSync(cwd)).toHaveLength(5);

  const explained = await troupe(["run", "tidy.yaml", "--input", '{"name":"no/such.tgz"}', "--provider", "mock"], cwd);
  expect(explained).toMatchObject({ code: 0, output: 2, succeeded: 3, failed: 1, skipped: 0 });
  expect(explained.stderr).toMatch(/^pack: tar.*no\/such/m);
});

test("a flow runs on a NATS node that was started with no files", async () => {
  const [store, cwd] = [newStore("nats"), logs()];
  const started = await troupe(
    ["run", "tidy.yaml", "--id", "t", "--input", '{"name":"all.tgz"}', "--detach", ...store.flags],
    cwd,
  );
  expect(started.code).toBe(0);
  rmSync(join(cwd, "tidy.yaml"));
  startCli(["node", ...store.flags], { cwd: temporaryFolder() });
  expect(await (await store.client()).run("t").result()).toMatchObject({
    status: "done",
    output: 2,
    succeeded: 3,
    skipped: 1,
  });
  expect(listed(join(cwd, "all.tgz"))).toBe("a.log\né b.log\n");
});

test("a flow that is killed in a command goes on from that command", async () => {
  const cwd = temporaryFolder();
  const shell = (id, command) => ({ id, use: "shell.run-command", with: { command } });
  const file = saved({
    nodes: [
      shell("a", "echo a >> trail"),
      shell("b", "if [ ! -e killed ]; then touch killed; kill -9 $PPID; else echo b >> trail; fi"),
    ],
  });
  expect((await cli(["run", file, "--id", "k"], { cwd })).signal).toBe("SIGKILL");
  expect(await troupe(["resume", "k"], cwd)).toMatchObject({ code: 0, succeeded: 2 });
  expect(readFileSync(join(cwd, "trail"), "utf8")).toBe("a\nb\n");
});

test("a path that leaves the workspace fails its node and the run", async () => {
  const file = saved({ nodes: [{ id: "read", use: "fs.read-file", with: { path: "{{ input }}" } }] });
  const result = await troupe([
    "run",
    file,
    "--input",
    JSON.stringify(file),
    "--workspace",
    temporaryFolder(),
    ...newStore("embedded").flags,
  ]);
  expect(result).toMatchObject({
    code: 1,
    failed: 1,
    error: { executor: "read", message: expect.stringContaining("workspace") },
  });
});

test.each([true, false])("a deletion waits across processes and folders, and is answered %s", async (answer) => {
  const { flags } = newStore("embedded");
  const cwd = folderWith({ "old.txt": "" });
  const file = saved({ nodes: [{ id: "rm", use: "fs.delete-file", with: { path: "old.txt" } }] });
  const asked = await troupe(["run", file, "--id", "d", ...flags], cwd);
  expect([asked.code, existsSync(join(cwd, "old.txt"))]).toEqual([3, true]);
  rmSync(file);
  expect((await cli(["answer", "d", asked.questions[0].id, String(answer), ...flags])).code).toBe(0);
  expect((await troupe(["resume", "d", ...flags])).code).toBe(answer ? 0 : 1);
  expect(existsSync(join(cwd, "old.txt"))).toBe(!answer);
});

test("--memory lasts across processes, and --adapters and --yes reach the run", { tags: "slow" }, async () => {
  const cwd = folderWith({
    "old.txt": "",
    "mine.mjs": "export const mine = { actions: { next: ({ n = 0 }) => n + 1 } };",
    "count.json": JSON.stringify({
      flow: "count",
      nodes: [
        { id: "next", use: "mine.next", with: { n: "{{ memory.n }}" } },
        set("keep", "n", "{{ next }}"),
        { id: "rm", use: "shell.run-command", with: { command: "rm -f old.txt" } },
      ],
      output: "{{ memory.n }}",
    }),
  });
  const args = ["run", "count.json", "--adapters", "mine.mjs", "--memory", "m"];
  expect(await troupe([...args, "--id", "first"], cwd)).toMatchObject({ code: 3, succeeded: 2 });
  await cli(["answer", "first", "q1", "true"], { cwd });
  expect(await troupe(["resume", "first"], cwd)).toMatchObject({ code: 0, output: 1 });
  expect(await troupe([...args, "--yes"], cwd)).toMatchObject({ code: 0, output: 2 });
});

test("a review waits across processes, and --no-review takes the fail edge", async () => {
  const flags = [...newStore("embedded").flags, "--provider", "mock"];
  const file = saved({
    nodes: [
      { id: "draft", use: "ai.generate", review: { autoApproveAbove: 1 }, with: { prompt: "Hi" } },
      set("sent", "way", "sent"),
      set("held", "way", "{{ draft.code }}"),
    ],
    edges: edges("draft sent", "draft held fail"),
    output: "{{ memory.way }}",
  });
  expect(await troupe(["run", file, "--no-review", "--yes", ...flags])).toMatchObject({
    code: 0,
    output: "REVIEW_UNAVAILABLE",
  });
  expect(await troupe(["run", file, "--id", "r", "--yes", ...flags])).toMatchObject({
    code: 3,
    questions: [{ question: { kind: "review" } }],
  });
  await cli(["answer", "r", "q1", "true", ...flags.slice(0, 2)]);
  expect(await troupe(["resume", "r", ...flags.slice(0, 2)])).toMatchObject({ code: 0, output: "sent" });
});

test("check reports the problems of all its files, and warns of hazards", async () => {
  const cwd = folderWith({
    "a.yaml": TIDY.replace("fs.glob", "fs.glb"),
    "b.yml": TIDY.replace("on: fail", "on: fial"),
    "c.yaml": "flow: c\nnodes:\n  - { id: a, use: shell.git, with: { args: [push], cwd: ../up } }\n",
  });
  const { code, stderr } = await cli(["check", "a.yaml", "b.yml", "c.yaml"], { cwd });
  expect(code).toBe(2);
  expect(stderr).toMatch(
    /a\.yaml:3:22: Unknown action .* Did you mean "fs.glob"\?\nb\.yml:10:32: .* Did you mean "fail"\?/,
  );
  expect(stderr).toMatch(/c\.yaml:3:5: warning: This node is destructive.*\nc\.yaml:3:57: warning: This path has/);
  expect((await cli(["run", "a.yaml"], { cwd })).code).toBe(2);
  expect(existsSync(join(cwd, ".troupe"))).toBe(false);
});

test("the release-notes example does its job on a git repository", { tags: "slow" }, async () => {
  const workspace = temporaryFolder();
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], { cwd: workspace });
  const commit = (subject) => git("commit", "-q", "--allow-empty", "-m", subject);
  const example = [
    "run",
    `${ROOT}examples/flows/release-notes.yaml`,
    "--workspace",
    workspace,
    ...newStore("embedded").flags,
  ];
  git("init", "-q");
  commit("Begin");
  expect((await troupe(example)).output).toMatchObject({ commits: 1, since: null });

  git("tag", "v1");
  expect((await troupe(example)).output).toMatchObject({ commits: 0, since: "v1" });
  for (const subject of ["feat(cli): add $(touch x)", "Fix the {{ clock }}", "Tidy up"]) commit(subject);
  writeFileSync(join(workspace, "RELEASE_NOTES.md"), "");
  expect((await troupe([...example, "--input", '{"version":"v2"}'])).output).toEqual({
    commits: 3,
    since: "v1",
    file: "RELEASE_NOTES.md",
  });
  expect(readFileSync(join(workspace, "RELEASE_NOTES.md"), "utf8").replace(/ \([0-9a-f]+\)$/gm, "")).toBe(
    "# v2\n\n## New\n\n- add $(touch x)\n\n## Fixed\n\n- Fix the {{ clock }}\n\n## Other\n\n- Tidy up\n",
  );
});

test("the triage example runs with the mock model", async () => {
  const args = [
    "run",
    `${ROOT}examples/flows/triage.yaml`,
    "--provider",
    "mock",
    "--input",
    '{"message":"My parcel is lost."}',
  ];
  const cwd = temporaryFolder();
  expect(await troupe(args, cwd)).toMatchObject({ code: 0, output: { kind: "refund", replied: true } });
  expect(readdirSync(join(cwd, "outbox"))).toHaveLength(1);
});
