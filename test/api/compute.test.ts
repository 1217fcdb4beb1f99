import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import * as flows from "../fixtures/compute.mjs";
import { ROOT, start } from "../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { newWorld } from "../support/world.ts";

describe.each(BACKENDS)("a cpu executor, %s", (backend) => {
  async function oneThread() {
    const world = await newWorld(backend, "compute.mjs");
    const node = await world.startNode({ compute: { threads: 1, memoryMb: 64 } });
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

  test("is stopped by a timeout, by cancel and by its memory limit, and the node goes on", async () => {
    const { start, output, marked } = await oneThread();
    await expect(output(flows.spin, `${"a".repeat(64)}!`)).rejects.toMatchObject({ code: "TIMEOUT" });
    const endless = await start(flows.endless);
    await marked("spinning");
    await endless.cancel();
    await expect(output(flows.hog)).rejects.toMatchObject({ code: "OUT_OF_MEMORY" });
    expect(await output(flows.twice, 1)).toBe(2);
  });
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
