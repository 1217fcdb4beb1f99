import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { cli, startCli } from "../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { outputOf, post } from "../triggers/support.ts";
import { crashes, visits } from "./fixtures/farm.ts";
import { fixture, folderWith, json, offered, probe } from "./support.ts";

const farm = fixture("farm");
const BARN = ["--label", "zone=barn", "--label", "rule=a=b", "--device", "camera", "--device", "pump"];

async function startNode(flags) {
  const node = startCli(["node", farm, ...flags]);
  await node.printed("is ready");
  return node;
}

describe.each(BACKENDS)("%s", (backend) => {
  test("a node hosts all that its file exports, and is listed with its labels and devices", async () => {
    const { flags, client } = newStore(backend);
    await startNode(["--name", "n1", ...BARN, ...flags]);
    const listing = async () => (await cli(["nodes", ...flags])).stdout;
    // Its last word may be from when its trigger's actor was still at work.
    await expect.poll(listing).toMatch(/^n1 .* 0\/1024 .* \d+ s ago +zone=barn, rule=a=b +camera, pump +photos, /m);
    const stdout = await listing();
    for (const name of ["account", "visits", "orders"]) expect(stdout).toContain(name);
    expect(stdout).not.toContain("trigger:");

    const troupe = await client();
    expect(await (await troupe.start(visits, "ada", { id: "v", detach: true })).output()).toBe(1);
    expect(await json(["runs", ...flags])).toMatchObject([{ id: "v" }]);
    const actors = await cli(["runs", "--actors", "--workflow", "account", ...flags]);
    expect(actors.stdout).toMatch(/^ID +EXECUTOR .*\nactor:account\/ada +account .*\n$/);

    await troupe.start(visits, "slow", { id: "s", detach: true });
    await expect
      .poll(async () => (await cli(["show", "s", ...flags])).stdout)
      .toMatch(/keyed actor ".*slow", called in visit/);
  });

  test("run and show say which node the work waits for, until it comes", { tags: "slow" }, async () => {
    const { flags } = newStore(backend);
    const absent = /A node with the label zone=barn and the device "camera" that hosts "photos"\./;
    const running = startCli(["run", farm, "--id", "r", "--label", "zone=yard", ...flags]);
    await expect.poll(() => running.output.stderr).toMatch(absent);
    expect((await cli(["show", "r", ...flags])).stdout).toMatch(absent);
    expect(offered((await running.kill("SIGINT")).stderr, "resume")).toMatch(/ --label 'zone=yard'$/);
    expect(await cli(["resume", "r", ...BARN, ...flags])).toMatchObject({ code: 0, stdout: "photo\n" });
  });

  test(
    "a node serves webhooks on --http, and triggers shows the counts after it has gone",
    { tags: "slow" },
    async () => {
      const { flags, client } = newStore(backend);
      expect((await cli(["triggers", ...flags])).stdout).toBe("No triggers.\n");
      const node = await startNode(["--http", "127.0.0.1:0", "--json", ...flags]);
      await node.printed(/"url".*\s+}\s+}/);
      const url = `${JSON.parse(node.output.stdout).http.url}/orders`;
      const troupe = await client();
      expect(await post(url, '{"n":"x"}')).toMatchObject({ status: 400 });
      expect(await outputOf(troupe, await post(url, '{"n":3}'))).toBe(3);
      await expect.poll(() => troupe.triggers()).toMatchObject([{ fired: 1, refused: 1 }]);
      expect((await node.kill("SIGTERM")).code).toBe(0);

      const { stdout } = await cli(["triggers", ...flags]);
      expect(stdout).toMatch(/^orders +webhook:\/orders +queue +1 +0 +0 +0 +1 +\d{4}-\S+ +-$/m);
      expect(stdout).toMatch(/last refused an event at .* n: /);
    },
  );

  test("run does not run triggers", async () => {
    const { flags } = newStore(backend);
    const cwd = folderWith({ "workflow.ts": `export { orders as default } from ${JSON.stringify(farm)};` });
    expect(await cli(["run", "--input", '{"n":1}', ...flags], { cwd })).toMatchObject({ code: 0, stdout: "1\n" });
    expect(await json(["triggers", ...flags])).toEqual([]);
  });

  test("prune removes only what its filters pick", async () => {
    const { flags } = newStore(backend);
    await cli(["run", farm, "--id", "done", ...BARN, ...flags]);
    await cli([...probe("approve"), "--id", "open", ...flags]);
    const ids = async () => (await json(["runs", ...flags])).map(({ id }) => id);

    expect(await cli(["prune", ...flags])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Removed 0 [^]*--all/),
    });
    for (const filter of [
      ["--older-than", "30d"],
      ["--status", "failed"],
      ["--workflow", "probe"],
    ]) {
      expect(await json(["prune", ...filter, ...flags])).toMatchObject({ removed: [] });
    }
    expect((await cli(["prune", "--all", "--dry-run", ...flags])).stdout).toMatch(
      /^remove +done\n[^]*Would remove 1 ended run,/,
    );
    expect(await ids()).toEqual(["open", "done"]);

    expect((await cli(["prune", "--older-than", "0s", "--status", "done", ...flags])).stdout).toMatch(
      /^Removed 1 ended run,/,
    );
    expect(await ids()).toEqual(["open"]);
    expect((await cli(["show", "done", ...flags])).stdout).toMatch(/^Status +done \(pruned\)$/m);
    expect((await cli(["resume", "done", ...flags])).stderr).toContain("has been pruned");
  });
});

test("show says why a run was set aside, and resume carries on", { tags: "slow" }, async () => {
  const { flags, client } = newStore("embedded");
  const mended = join(temporaryFolder(), "mended");
  const cwd = folderWith({ "workflow.ts": `export { crashes as default } from ${JSON.stringify(farm)};` });
  const run = await (await client()).start(crashes, mended, { id: "r", detach: true });
  const setAside = async () => (await run.status()).status === "paused";
  while (!(await setAside())) {
    const { child } = startCli(["node", ...flags], { cwd });
    await expect.poll(async () => child.signalCode !== null || (await setAside())).toBe(true);
  }
  expect((await cli(["show", "r", ...flags])).stdout).toMatch(
    /Set aside:\n {2}CRASH_LOOP.*\n\nResume it with:\n {2}troupe resume r /,
  );
  writeFileSync(mended, "");
  expect(await cli(["resume", "r", "workflow.ts", ...flags], { cwd })).toMatchObject({ code: 0, stdout: "true\n" });
});

test.each([
  [["node", farm, "--label", "zone"], /KEY=VALUE/],
  [["node", farm, "--label", "a=1", "--label", "a=2"], /one value/],
  [["node", farm, "--device", ""], /cannot be empty/],
  [["node", farm, "--http", "everywhere"], /PORT or HOST:PORT/],
  [["prune", "--older-than", "30"], /as in 30d/],
  [["prune", "--workflow", ""], /cannot be empty/],
  [["prune", "--all", "--status", "done"], /cannot be used with/],
  [["run", farm, "--token", "x"], /--token needs --nats/],
])("refuses %j, and makes no store", async (args, message) => {
  const cwd = temporaryFolder();
  expect(await cli(args, { cwd })).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  expect(existsSync(join(cwd, ".troupe"))).toBe(false);
});
