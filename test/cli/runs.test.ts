import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "troupe";
import { describe, expect, test } from "vitest";
import { cli, startCli } from "../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { fixture, folderWith, json, offered, probe, shell } from "./support.ts";

describe.each(BACKENDS)("%s", (backend) => {
  test("a run waits with no process alive, is answered by one of two rivals, is resumed and finishes", async () => {
    const { flags } = newStore(backend);
    const waiting = await cli([...probe("approve"), "--id", "r", "--json", ...flags]);
    expect(waiting.code).toBe(3);
    expect(waiting.stderr).toMatch(/^Run r\n/);
    expect(JSON.parse(waiting.stdout)).toMatchObject({
      status: "waiting",
      questions: [{ id: "q1", question: "Ship it?" }],
    });
    expect(await json(["nodes", ...flags])).toEqual([]);

    const rivals = await Promise.all(["true", "false"].map((value) => cli(["answer", "r", "q1", value, ...flags])));
    expect(rivals.map(({ code }) => code).sort()).toEqual([0, 2]);
    expect(rivals.find(({ code }) => code === 2).stderr).toMatch(/^ALREADY_ANSWERED: [^\n]+\n$/);

    const resumed = await cli(["resume", "r", ...flags], { cwd: temporaryFolder() });
    expect(resumed.code).toBe(0);
    expect(JSON.parse(resumed.stdout)).toEqual({ approved: rivals[0].code === 0 });
  });

  test("the printed commands work when pasted into a shell, whatever the id holds", { tags: "slow" }, async () => {
    const store = newStore(backend);
    const id = "-a.b c/../*>'$(x)`y` 日本語";
    const { stderr } = await cli([...probe("approve"), "--id", id, ...store.flags]);
    expect((await shell(offered(stderr, "answer").replace(/JSON/, "true"))).code).toBe(0);
    expect(await shell(offered(stderr, "resume"))).toMatchObject({ code: 0, stdout: '{\n  "approved": true\n}\n' });
    expect(await (await store.client()).runs()).toMatchObject([{ id, status: "done" }]);
  });

  test("a node works on a detached run, and finishes its step before SIGTERM ends it", async () => {
    const { flags, client } = newStore(backend);
    const gate = join(temporaryFolder(), "gate");
    const node = startCli(["node", fixture("probe"), "--name", "edge 1", "--slots", "3", ...flags]);
    await node.printed('Node edge 1 is ready, hosting "probe".');
    expect(await cli([...probe("hold", gate), "--id", "r", "--detach", ...flags])).toMatchObject({
      code: 0,
      stdout: "r\n",
    });
    await node.printed("holding held");
    expect((await cli(["nodes", ...flags])).stdout).toMatch(
      new RegExp(`^edge 1 +${node.child.pid} +ready +\\d/3 .* probe$`, "m"),
    );

    node.child.kill("SIGTERM");
    await node.printed("Stopping.");
    writeFileSync(gate, "");
    expect((await node.exited).code).toBe(0);
    expect(await json(["resume", "r", ...flags])).toMatchObject({ status: "done", output: ["held", "after"] });
    expect(readFileSync(`${gate}.log`, "utf8")).toBe("before\nheld\n");
    expect(await (await client()).nodes()).toEqual([]);
  });

  test("pause lets the step under way finish, and run --id without --input carries on", { tags: "slow" }, async () => {
    const { flags } = newStore(backend);
    const gate = join(temporaryFolder(), "gate");
    const running = startCli([...probe("hold", gate), "--id", "r", ...flags]);
    await running.printed("holding held");
    expect((await cli(["pause", "r", ...flags])).stdout).toBe('Run "r" is paused.\n');
    await running.printed("is paused");
    writeFileSync(gate, "");
    expect(await running.exited).toMatchObject({ code: 3, stdout: "" });

    expect(await json(["run", fixture("probe"), "--id", "r", ...flags])).toMatchObject({ output: ["held", "after"] });
    expect(readFileSync(`${gate}.log`, "utf8")).toBe("before\nheld\n");
  });

  test("cancel ends a run that another process is working on", async () => {
    const { flags } = newStore(backend);
    const running = startCli([...probe("hold", join(temporaryFolder(), "gate")), "--id", "r", ...flags]);
    await running.printed("holding held");
    expect(await json(["cancel", "r", ...flags])).toMatchObject({ status: "cancelled" });
    expect(await running.exited).toMatchObject({ code: 1, stderr: expect.stringContaining('Run "r" was cancelled.') });
  });
});

test("ids that are syntax elsewhere name different runs", { tags: "slow" }, async () => {
  const store = newStore("nats");
  const [troupe, workflow] = [await store.client(), await load(fixture("probe"))];
  const ids = ["a.b", "a b", "*", ">", "../a/b", "-a", "задача"];
  for (const id of ids) await troupe.start(workflow, { do: "echo" }, { id });
  const shown = await Promise.all(ids.map((id) => json(["show", ...store.flags, "--", id])));
  expect(shown.map(({ id }) => id)).toEqual(ids);
});

test("signals are stored in order, and once for each key", async () => {
  const { flags } = newStore("embedded");
  const waiting = await cli([...probe("receive", "go on"), "--id", "r", ...flags]);
  expect(waiting.code).toBe(3);
  expect(offered(waiting.stderr, "signal")).toBe(`troupe signal r 'go on' JSON ${flags.join(" ")}`);
  expect((await cli(["show", "r", ...flags])).stdout).toContain('Waiting for:\n  The signal "go on" in probe');
  for (const args of [["-1", "--id", "k"], ["2", "--id", "k"], ["3"]])
    await cli(["signal", "r", "go on", ...args, ...flags]);
  expect((await json(["resume", "r", ...flags])).output).toEqual([-1, 3]);
});

test("run waits through a timer, and beside a question only for a near one", async () => {
  const { flags } = newStore("embedded");
  const [slept, near, far] = await Promise.all([
    json([...probe("sleep", 400), ...flags]),
    ...["600", "3600000"].map((ms) => json(["run", fixture("branches"), "--input", ms, ...flags])),
  ]);
  expect(slept).toMatchObject({ status: "done", output: "slept" });
  expect(near).toMatchObject({ status: "waiting", outputs: ["woke"] });
  expect(far).toMatchObject({ status: "waiting", outputs: [], output: null });
});

test("a new run mentions an unfinished one, and runs filters the list", async () => {
  const { flags } = newStore("embedded");
  await cli([...probe("approve"), "--id", "old", ...flags]);
  const fresh = await cli([...probe("params"), "--params", '{"a":1}', ...flags]);
  expect(JSON.parse(fresh.stdout)).toEqual({ a: 1 });
  expect(offered(fresh.stderr, "resume")).toBe(`troupe resume old ${flags.join(" ")}`);

  const filters = [[], ["--status", "waiting,paused"], ["--workflow", "other"]];
  const lists = await Promise.all(filters.map((filter) => json(["runs", ...filter, ...flags])));
  expect(lists.map((list) => list.map(({ status }) => status))).toEqual([["done", "waiting"], ["waiting"], []]);
});

test.each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
])("%s stops cleanly and prints the command that resumes", async (signal, code) => {
  const { flags } = newStore("embedded");
  const gate = join(temporaryFolder(), "gate");
  const running = startCli([...probe("hold", gate), "--json", ...flags]);
  await running.printed("holding held");
  const stopped = await running.kill(signal);
  expect([stopped.code, JSON.parse(stopped.stdout).status]).toEqual([code, "running"]);

  writeFileSync(gate, "");
  expect(JSON.parse((await shell(offered(stopped.stderr, "resume"))).stdout)).toEqual(["held", "after"]);
  expect(readFileSync(`${gate}.log`, "utf8")).toBe("before\nheld\nheld\n");
});

test("a second Ctrl-C ends a draining node at once", async () => {
  const { flags } = newStore("embedded");
  await cli([...probe("hold", join(temporaryFolder(), "gate")), "--detach", ...flags]);
  const node = startCli(["node", fixture("probe"), ...flags]);
  await node.printed("holding held");
  await expect.poll(() => (node.child.kill("SIGINT"), node.child.exitCode), { interval: 50 }).toBe(130);
});

test(
  "resume keeps the run's slots, asks for a file that has moved, and refuses a changed graph",
  { tags: "slow" },
  async () => {
    const { flags, client } = newStore("embedded");
    const source = readFileSync(fixture("branches"), "utf8");
    const cwd = folderWith({ "a.ts": source, "changed.ts": source.replace('id: "sleeper"', 'id: "dozer"') });
    await cli(["run", "a.ts", "--input", "3600000", "--id", "r", "--slots", "2", ...flags], { cwd });
    renameSync(join(cwd, "a.ts"), join(cwd, "b.ts"));
    const troupe = await client();
    await troupe.run("r").answer("q1", "yes");

    const [gone, changed] = await Promise.all(
      [[], ["changed.ts"]].map((file) => cli(["resume", "r", ...file, ...flags], { cwd })),
    );
    expect(gone).toMatchObject({ code: 2, stderr: expect.stringMatching(/^FILE_NOT_FOUND: .*a\.ts, which is gone/) });
    expect(changed).toMatchObject({ code: 2, stderr: expect.stringMatching(/^GRAPH_CHANGED: .*dozer/) });

    const resumed = startCli(["resume", "r", "b.ts", ...flags], { cwd });
    await expect.poll(async () => (await troupe.run("r").status()).outputs).toEqual(["yes"]);
    expect(await troupe.nodes()).toMatchObject([{ slots: 2 }]);
    expect(offered((await resumed.kill("SIGINT")).stderr, "resume")).toBe(`troupe resume r b.ts ${flags.join(" ")}`);
  },
);

test("resume needs no file for a run that a live node hosts", async () => {
  const store = newStore("nats");
  const workflow = await load(fixture("probe"));
  const run = await (await store.node(workflow)).start(workflow, { do: "approve" }, { id: "r" });
  await run.settled();
  await run.pause();
  await run.answer("q1", true);
  expect(await json(["resume", "r", ...store.flags])).toMatchObject({ output: { approved: true } });
});
