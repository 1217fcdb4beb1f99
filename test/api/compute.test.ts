import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { ComputePool } from "#compute";
import * as flows from "../fixtures/compute.mjs";
import { ROOT, start } from "../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { newWorld } from "../support/world.ts";

const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8");
const isRunning = (pid) => existsSync(`/proc/${pid}`) && !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));

describe.each(BACKENDS)("a cpu executor, %s", (backend) => {
  async function oneThread(threads = 1) {
    const world = await newWorld(backend, "compute.mjs");
    const node = await world.startNode({ compute: { threads, memoryMb: 64 } });
    const output = async (workflow, input?) => (await world.start(workflow, input)).output();
    return { ...world, node, output };
  }

  test("runs in a thread with the whole context, and frees it while it waits", async () => {
    const { start, output, marks, node } = await oneThread();
    const run = await start(flows.whole, 1, { id: "r" });
    const { questions } = await run.settled();
    expect([await output(flows.twice, 5), await output(flows.thrice, 5)]).toEqual([10, 15]);
    await run.answer(questions[0].id, "no");

    const { threads, helper, answer } = await run.output();
    expect([[...threads.values()].map(Boolean), helper, answer]).toEqual([[true, true], 0, "no"]);
    expect(marks()).toEqual(["step 1", "step 0"]);
    const logged = JSON.parse(node.output.stderr.split("\n")[0]);
    expect(logged).toMatchObject({
      msg: "asking",
      run: "r",
      executor: "tally",
      node: node.name,
      password: "[Redacted]",
    });
    expect(node.output.stdout).toBe("ready\n");
  });

  test(
    "is stopped by a timeout, by cancel and by its memory limit, and the node goes on",
    { tags: "slow" },
    async () => {
      const { start, output, marked } = await oneThread();
      await expect(output(flows.spin, `${"a".repeat(64)}!`)).rejects.toMatchObject({ code: "TIMEOUT" });
      const endless = await start(flows.endless);
      await marked("spinning");
      await endless.cancel();
      await expect(output(flows.hog)).rejects.toMatchObject({ code: "OUT_OF_MEMORY" });
      expect(await output(flows.twice, 1)).toBe(2);
    },
  );

  test("fails alone for a huge allocation, while another is at work", { tags: "slow" }, async () => {
    const { start, output, marked, openGate, node } = await oneThread(2);
    const neighbour = await start(flows.patient, "it");
    await marked("began it");
    const children = childrenOf(node.child.pid);
    for (const name of flows.allocations) {
      await expect(output(flows.allocate, name), name).rejects.toMatchObject({ code: "OUT_OF_MEMORY" });
    }
    openGate("after it");
    expect(await neighbour.output()).toBe(Number(children));
  });

  test("fails for what nothing catches while it is at work", { tags: "slow" }, async () => {
    const { output } = await oneThread();
    await expect(output(flows.reckless, "throw")).rejects.toThrow("stray");
    await expect(output(flows.reckless, "reject")).rejects.toThrow("stray");
    await expect(output(flows.reckless, "exit")).rejects.toThrow("process.exit(3)");
  });

  test(
    "is blamed in the log for what it leaves behind, and the next run in its thread ends well",
    { tags: "slow" },
    async () => {
      const { start, marked, marks, openGate, node } = await oneThread();
      const codes = {
        throw: "EXECUTOR_FAILED",
        reject: "EXECUTOR_FAILED",
        "throw in a microtask": "EXECUTOR_FAILED",
        exit: "COMPUTE_FAILED",
        loop: "TIMEOUT",
        "loop in microtasks": "TIMEOUT",
        // It meets whichever limit comes first: that on memory, or that on how long leftover code may hold the thread.
        allocate: expect.stringMatching(/^(OUT_OF_MEMORY|TIMEOUT)$/),
      };
      const logged = () => node.output.stderr.match(/{"level".*left behind.*\n/g)?.map((line) => JSON.parse(line));
      const expected = [];
      for (const [misdeed, code] of Object.entries(codes)) {
        const culprit = await start(flows.sloppy, misdeed);
        await culprit.output();
        const neighbour = await start(flows.patient, misdeed);
        await marked(`stored ${misdeed}`);
        openGate(misdeed);
        await marked(`did ${misdeed}`);
        openGate(`after ${misdeed}`);
        expect((await neighbour.result()).status, misdeed).toBe("done");
        expect(marks().filter((line) => line === `began ${misdeed}`)).toHaveLength(1);
        expected.push({ run: culprit.id, executor: "sloppy", code });
        await expect.poll(logged).toMatchObject(expected);
      }
    },
  );

  test("takes and gives large values whole", { tags: "slow" }, async () => {
    const { output } = await oneThread();
    const bytes = randomBytes(3 * 2 ** 20);
    expect(bytes.equals(await output(flows.echo, bytes))).toBe(true);
  });
});

test("a compute process starts when it is needed, outlasts its group's signals, and dies with its node", async () => {
  const { startNode, start, marks, marked, openGate } = await newWorld("embedded", "compute.mjs");
  const node = await startNode({ compute: { threads: 1 } });
  expect(childrenOf(node.child.pid)).toBe("");

  const run = await start(flows.patient, "it");
  await marked("began it");
  const pid = Number(childrenOf(node.child.pid));
  for (const signal of ["SIGINT", "SIGTERM"]) process.kill(pid, signal);
  openGate("after it");
  expect(await run.output()).toBe(pid);

  await start(flows.endless);
  await marked("spinning");
  expect(marks()).toContain(`process ${pid}`);
  await node.kill();
  await expect.poll(() => isRunning(pid)).toBe(false);
});

test("a job is not failed by what an earlier one left behind", { tags: "slow" }, async () => {
  const module = join(temporaryFolder(), "jobs.mjs");
  writeFileSync(
    module,
    `let release;
    export function leave(code) { new Promise((resolve) => (release = resolve)).then(() => eval(code)); }
    export function next() { release?.(); return new Promise((resolve) => setImmediate(resolve, "fine")); }
    export const huge = () => new Array(3e7).fill(1.5).length;
    export const uncloneable = () => () => 1;`,
  );
  const logged = [];
  const pool = new ComputePool(() => ({ error: (fields) => logged.push(fields) }), { threads: 1, memoryMb: 64 });
  onTestFinished(() => pool.close());
  const job = (name, ...args) => pool.job({ module, name, args });

  for (const code of ["throw 1", "process.exit()", "for (;;);"]) {
    await job("leave", code);
    expect(await job("next")).toBe("fine");
  }
  expect(logged.map(({ job }) => job)).toEqual(["leave", "leave", "leave"]);
  await expect(job("huge")).rejects.toMatchObject({ code: "OUT_OF_MEMORY" });
  await expect(job("uncloneable")).rejects.toThrow("could not be cloned");
});

test("a cpu executor that no module makes by loading is an error that says so", async () => {
  const troupe = await newStore("embedded").client();
  const { error } = await (await troupe.start(flows.madeLate(), 0)).result();
  expect(error).toMatchObject({ code: "COMPUTE_FAILED", message: expect.stringContaining("top level of a module") });
});

test("a cpu executor can be made in the main script, which its thread does not run past open()", async () => {
  const script = join(temporaryFolder(), "main.mjs");
  writeFileSync(
    script,
    `import { executor, open, workflow } from ${JSON.stringify(join(ROOT, "dist/packages/troupe/index.js"))};
    const graph = workflow("w").start(executor({ id: "add", cpu: true, execute: (n) => n + later })).build();
    const later = 2;
    const troupe = await open();
    console.log(await (await troupe.start(graph, 1)).output());`,
  );
  const { exited } = start(process.execPath, [script], { cwd: join(script, "..") });
  expect(await exited).toMatchObject({ code: 0, stdout: "3\n", stderr: "" });
});
