import { describe, expect, test } from "vitest";
import { folderWith } from "../cli/support.ts";
import { latch, never } from "../support/graphs.ts";
import { modelServer } from "../support/model-servers.ts";
import { cli, startCli } from "../support/processes.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const WORKFLOW = `import { agent, workflow } from "troupe";
const restate = agent({ id: "restate", model: "gpt-4o-mini", instructions: "restate" });
const answer = agent({ id: "answer", model: "gpt-4o-mini", instructions: ({ style }) => style });
export default workflow("desk").start(restate).edge(restate, answer).build();`;

/** Of each ten cases, a style gets this many right. */
const RIGHT = { old: 7, new: 9, terse: 4 };
const AT_ONCE = 8;

/** A model that stops answering after `limit` calls, and lists those that it has answered. */
async function desk(backend, count) {
  const calls = { answered: [], limit: Infinity, onHold: () => {} };
  const server = await modelServer("openai", ({ messages: [system, user] }) => {
    if (calls.answered.length >= calls.limit) return (calls.onHold(), never());
    calls.answered.push(`${system.content} ${user.content}`);
    if (system.content.includes("Criteria"))
      return JSON.stringify({ reason: "", score: user.content.includes('"yes"}') });
    return system.content === "restate" ? user.content : user.content % 10 < RIGHT[system.content] ? "yes" : "no";
  });
  const rows = Array.from({ length: count }, (_, index) => `${index},yes\n`);
  const cwd = folderWith({ "workflow.mjs": WORKFLOW, "cases.csv": `input,expected\n${rows.join("")}` });
  const vary = `style=${JSON.stringify(Object.keys(RIGHT))}`;
  const args = [
    ...newStore(backend).flags,
    "sweep",
    "--cases",
    "cases.csv",
    "--vary",
    vary,
    "--concurrency",
    `${AT_ONCE}`,
  ];
  return { calls, args, options: { cwd, env: server.env } };
}

let undisturbed;

describe.each(BACKENDS)("%s", (backend) => {
  test(
    "3 variants over 200 cases, killed twice, end as if undisturbed, and repeat no call",
    { tags: "slow", timeout: 900_000 },
    async () => {
      undisturbed ??= await desk("embedded", 200).then(({ args, options }) => startCli(args, options).exited);
      const { calls, args, options } = await desk(backend, 200);
      for (const limit of [250, 530]) {
        const allHeld = latch();
        let held = 0;
        Object.assign(calls, { limit, onHold: () => ++held === AT_ONCE && allHeld.open() });
        const process = startCli(args, options);
        // Once every run under way waits for the model, all earlier replies are stored.
        expect(await Promise.race([allHeld.opened, process.exited])).toBeUndefined();
        await process.kill();
      }
      calls.limit = Infinity;

      const { code, stdout } = await startCli(args, options).exited;
      expect([code, stdout]).toEqual([0, undisturbed.stdout]);
      expect(stdout).toMatch(
        /^1 +new +0\.9 \(0\.851 to 0\.934\) +\+0\.2 \(\+0\.142 to \+0\.254\) +40 +0 +240 .* 200\/200$/m,
      );
      expect(stdout).toContain("runs used 96000 tokens");
      expect(calls.answered.filter((call) => call.startsWith("restate"))).toHaveLength(200);
      expect([calls.answered.length, new Set(calls.answered).size]).toEqual([800, 800]);
    },
  );
});

test("--min-score sets the exit code, --judge scores with a model, and --csv has the intervals", async () => {
  const { calls, args, options } = await desk("embedded", 5);
  const swept = (...more) => cli([...args, ...more], options);
  expect(await swept("--min-score", "0.8")).toMatchObject({ code: 0 });
  expect(await swept("--min-score", "0.9")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("style=terse scores 0.8, and --min-score is 0.9."),
  });
  expect(calls.answered).toHaveLength(20);

  const { code, stdout } = await swept("--judge", "It agrees.", "--judge-model", "gpt-4o-mini", "--csv");
  expect([code, calls.answered.length]).toEqual([0, 35]);
  expect(stdout).toMatch(/^style,score,scoreLow,scoreHigh,difference,differenceLow,differenceHigh,/);
  expect(stdout).toMatch(/^terse,0\.8,0\.3755\d+,0\.9637\d+,-0\.2,/m);
  for (const [more, reason] of [
    [["--at", "2"], /cannot be used with/],
    [["--min-score", "most"], /must be a number/],
    [["--cases", "none.csv"], /none\.csv cannot be read/],
  ])
    expect(await swept(...more)).toMatchObject({ code: 2, stderr: expect.stringMatching(reason) });
});

test.each(BACKENDS)("tagged runs become a data set, without forks or a sweep's own runs (%s)", async (backend) => {
  const source = `import { executor, workflow } from "troupe";
    const shout = ({ text }, { params }) => text.toUpperCase() + (params.end ?? "");
    export default workflow("shout").start(executor({ id: "shout", execute: shout })).build();`;
  const [store, cwd] = [newStore(backend), folderWith({ "workflow.mjs": source })];
  const troupe = (...args) => cli([...store.flags, ...args], { cwd });
  const tag = ["--tag", "set=good"];
  await troupe("run", "--id", "a", "--input", '{"text": "a\\nb"}', ...tag);
  await troupe("run", "--id", "b", "--input", '{"text": "b"}');
  await troupe("fork", "a", "--at", "2");
  const line = '{"id":"a","input":{"text":"a\\nb"},"expected":"A\\nB"}\n';

  expect(await troupe("runs", ...tag, "--cases", "good.jsonl")).toMatchObject({ stdout: "Wrote 1 case.\n" });
  expect(await troupe("runs", "--tag", "set=god", "--cases", "good.jsonl")).toMatchObject({ code: 2 });
  const { stdout } = await troupe("sweep", "--cases", "good.jsonl", "--vary", 'end=["","!"]', ...tag, "--json");
  expect(JSON.parse(stdout).results).toMatchObject([{ id: "a", scores: [1, 0] }]);
  expect((await troupe("runs", ...tag, "--cases", "--limit", "1")).stdout).toBe(line);
});
