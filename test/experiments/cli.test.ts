import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { atTerminal, folderWith, json } from "../cli/support.ts";
import { latch } from "../support/graphs.ts";
import { modelServer } from "../support/model-servers.ts";
import { cli, ROOT, startCli } from "../support/processes.ts";
import { BACKENDS, newStore, shortenLease, temporaryFolder } from "../support/stores.ts";

const EXAMPLE = `${ROOT}examples/experiment`;
const SWEEP = [
  "sweep",
  "base",
  "--at",
  "9",
  "--vary",
  `voice=@${EXAMPLE}/voices.json`,
  "--score",
  `${EXAMPLE}/score.ts`,
];
const DRAFTS = {
  scholar: "The tides are a long affair of the moon.",
  child: "Seas go up. Then down.",
  telegram: "Moon. Tide.",
};

/** The example's original run, on a server whose drafts depend on the voice, and whose other agents repeat their input. */
async function article(backend, beforeReply?) {
  const server = await modelServer("openai", async ({ messages: [system, user] }) => {
    const voice = Object.keys(DRAFTS).find((each) => system.content.includes(each));
    await beforeReply?.(voice);
    return DRAFTS[voice] ?? user.content;
  });
  const store = newStore(backend);
  const file = join(temporaryFolder(), "article.ts");
  copyFileSync(`${EXAMPLE}/article.ts`, file);
  const options = { env: server.env };
  const troupe = (...args) => cli([...store.flags, ...args], options);
  expect(await troupe("run", file, "--id", "base", "--input", '"tides"')).toMatchObject({ code: 0, stdout: "tides\n" });
  return { server, store, file, options, troupe, read: (...args) => json([...store.flags, ...args], options) };
}

describe.each(BACKENDS)("%s", (backend) => {
  test(
    "a sweep before step four of five makes six new calls, ranks the variants and leaves the original",
    { tags: "slow" },
    async () => {
      const { server, troupe, read } = await article(backend);
      const history = await read("history", "base");
      expect(history[8]).toMatchObject({ seq: 9, type: "step.completed", executor: "draft" });

      const { code, stdout } = await troupe(...SWEEP);
      expect(code).toBe(0);
      expect(server.requests).toHaveLength(5 + 6);
      expect(stdout).toMatch(/^1 .*telegram.* 100 +240 .*Moon\. Tide\.\n2 .*child.*\n3 .*scholar/m);
      expect(await read("history", "base")).toEqual(history);

      const { variants } = await read(...SWEEP);
      expect(variants.map(({ output }) => output)).toEqual([DRAFTS.telegram, DRAFTS.child, DRAFTS.scholar]);
      expect(variants[0].costUsd.mean).toBeCloseTo((await read("show", "base")).usage.costUsd * 0.4, 9);
      expect(server.requests).toHaveLength(5 + 6);
    },
  );

  test("a sweep that is killed resumes, and repeats only the call that was under way", { tags: "slow" }, async () => {
    shortenLease();
    const held = latch();
    const { server, store, options, read } = await article(backend, (voice) => voice === "child" && held.opened);
    const first = startCli([...store.flags, ...SWEEP], options);
    const client = await store.client();
    await expect.poll(async () => (await client.runs({ status: "done" })).length).toBe(3);
    await expect.poll(() => server.requests.length).toBe(5 + 5);
    await first.kill();
    held.open();

    expect((await read(...SWEEP)).variants.map(({ done }) => done)).toEqual([1, 1, 1]);
    expect(server.requests).toHaveLength(5 + 7);
  });
});

test("fork changes a setting, diff names where the runs part, and replay names a changed step", async () => {
  const { server, file, troupe, read } = await article("embedded");
  const forked = await read("fork", "base", "--at", "9", "--id", "kid", "--params", '{"voice":"for a child"}');
  expect(forked).toMatchObject({ id: "kid", forkedFrom: "base", output: DRAFTS.child });
  await read("fork", "base", "--at", "9", "--id", "same");

  const diff = await read("diff", "base", "kid");
  expect(diff.partsAt).toMatchObject({ a: { seq: 9, executor: "draft" }, b: { executor: "draft" } });
  expect(diff.differences).toEqual([
    { path: "output", a: "tides", b: DRAFTS.child },
    { path: "params.voice", b: "for a child" },
  ]);
  expect(diff.totals.tokens).toEqual({ a: 600, b: 600 });
  expect((await troupe("diff", "base", "same")).stdout).toContain("did the same");

  const calls = server.requests.length;
  expect(await troupe("replay", "base")).toMatchObject({ code: 0, stdout: "No divergence in 5 messages.\n" });
  writeFileSync(file, readFileSync(file, "utf8").replace("short article", "long article"));
  expect(await troupe("replay", "base")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/event 7: "outline" gives the step/),
  });
  expect(server.requests).toHaveLength(calls);
});

const COUNTER = `import { executor, workflow } from "troupe";
const add = executor({ id: "add", state: () => ({ sum: 0 }), execute: (n, ctx) => (ctx.state.sum += 1) < 3 ? n : ctx.output(ctx.state.sum) });
const say = executor({ id: "say", execute: (n, ctx) => { if (ctx.params.text === "fail") throw new Error("no"); ctx.send(n); ctx.output(ctx.params.text); } });
export default workflow("counter").start(add).edge(add, say).edge(say, add).build();`;

async function counter(source = COUNTER, ...flags) {
  const cwd = folderWith({ "workflow.ts": source, "score.mjs": "let n = 0; export default () => n++;" });
  const troupe = (...args) => cli(args, { cwd });
  return { cwd, troupe, first: await troupe("run", "--id", "base", "--input", "1", ...flags) };
}

test("--set changes state, and a point, a path or code that does not fit is refused", async () => {
  const { cwd, troupe } = await counter();
  expect((await troupe("fork", "base", "--at", "4", "--set", "add.sum=10")).stdout).toBe("11\n");
  writeFileSync(join(cwd, "other.ts"), COUNTER.replace('id: "say"', 'id: "tell"'));
  for (const [args, reason] of [
    [["--at", "400"], /no such point as 400/],
    [["--at", "4", "--set", "add.total=1"], /total/],
    [["--at", "4", "--set", "add.sum"], /NAME=JSON/],
    [["other.ts", "--at", "4"], /GRAPH_CHANGED.*"say"/],
  ]) {
    expect(await troupe("fork", "base", ...args)).toMatchObject({ code: 2, stderr: expect.stringMatching(reason) });
  }
  expect(await json(["runs"], { cwd })).toHaveLength(2);
});

test("--break pauses before an executor each time, until it is cleared", async () => {
  const { troupe, first } = await counter(COUNTER, "--break", "say");
  expect(first.code).toBe(3);
  expect((await troupe("resume", "base")).code).toBe(3);
  expect(await troupe("resume", "base", "--no-break")).toMatchObject({ code: 0, stdout: "3\n" });
  expect((await troupe("run", "--break", "sya")).stderr).toContain('no executor "sya"');
});

test(
  "CSV keeps text as text, repeats give a spread, a failed fork is named, and a terminal gets a bar",
  { tags: "slow" },
  async () => {
    const { cwd, troupe } = await counter(COUNTER.replace("ctx.output(ctx.state.sum)", "undefined"));
    const vary = `text=${JSON.stringify(["=1+1", 'a,"b"\nc', "fail"])}`;
    const flags = [
      "--at",
      "2",
      "--vary",
      vary,
      "--repeat",
      "2",
      "--concurrency",
      "1",
      "--score",
      join(cwd, "score.mjs"),
    ];
    const { code, stdout, stderr } = await troupe("sweep", "base", ...flags, "--csv");
    const rows = stdout.split("\r\n");
    expect(rows[0]).toMatch(/^text,output,score,scoreStdev,tokens,/);
    expect(rows[1]).toMatch(/^"a,""b""\nc","a,""b""\nc",2\.5,0\.707/);
    expect(rows[2]).toMatch(/^'=1\+1,'=1\+1,0\.5,/);
    expect(rows[3]).toMatch(/^fail,,,.*,no$/);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/-3-1: no/)]);

    const terminal = atTerminal(["--data", join(cwd, ".troupe"), "sweep", "base", ...flags, "--id", "again"]);
    expect((await terminal.exited).screen).toMatch(/█+░+ 3\/6/);
    expect((await troupe("sweep", "base", "--at", "2", "--vary", "text=1")).stderr).toContain("needs a list");
  },
);

test("a waiting run is exported from an embedded store, imported into NATS, answered and finished", async () => {
  const source = `import { executor, workflow } from "troupe";
export default workflow("asking").start(executor({ id: "ask", execute: (_, ctx) => ctx.ask("Go?") })).build();`;
  const { cwd, troupe, first } = await counter(source);
  const { flags } = newStore("nats");
  expect(first.code).toBe(3);
  expect((await troupe("export", "base", "base.troupe")).code).toBe(0);
  writeFileSync(join(cwd, "cut.troupe"), readFileSync(join(cwd, "base.troupe")).subarray(0, -1));

  expect(await troupe("import", "cut.troupe", ...flags)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cut or altered"),
  });
  expect(await json(["runs", ...flags])).toEqual([]);
  expect(await troupe("import", "base.troupe", ...flags)).toMatchObject({ code: 0, stdout: "base\n" });
  await troupe("answer", "base", "q1", '"yes"', ...flags);
  expect(await troupe("resume", "base", ...flags)).toMatchObject({ code: 0, stdout: "yes\n" });
});
