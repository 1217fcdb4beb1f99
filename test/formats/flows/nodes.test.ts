import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { oneNode } from "./one-node.ts";
import { cli, startCli } from "../../support/processes.ts";
import { BACKENDS, newStore } from "../../support/stores.ts";
import { folderWith } from "../../cli/support.ts";

describe.each(BACKENDS)("%s", (backend) => {
  const writing = (flow) => JSON.stringify({ ...oneNode("fs.write-file", { path: flow, content: "x" }), flow });

  async function startNode(args, cwd) {
    const node = startCli(["node", ...args], { cwd });
    await node.printed("is ready");
  }

  test("a node that is given files hosts only those", { tags: "slow" }, async () => {
    const [{ flags, client }, cwd] = [
      newStore(backend),
      folderWith({ "own.json": writing("own"), "other.json": writing("other") }),
    ];
    await cli(["run", "other.json", "--id", "other", "--detach", ...flags], { cwd });
    // A node has looked for stored flows by the time that it is ready.
    await startNode(["own.json", ...flags], cwd);
    await cli(["run", "own.json", "--id", "own", "--detach", ...flags], { cwd });
    const troupe = await client();
    await troupe.run("own").output();
    expect((await troupe.nodes()).flatMap(({ workflows }) => workflows.map(({ name }) => name))).toEqual(["own"]);
    expect(existsSync(join(cwd, "other"))).toBe(false);
  });

  test("a node with no files takes stored ones, inside its workspace", async () => {
    const [{ flags, client }, cwd, bound] = [newStore(backend), folderWith({ "f.json": writing("f") }), folderWith({})];
    mkdirSync(join(bound, "inner"));
    await startNode(["--workspace", bound, ...flags], bound);
    const troupe = await client();
    const outcome = async (...more) => {
      const { stdout } = await cli(["run", "f.json", "--detach", "--yes", ...more, ...flags], { cwd });
      const { status, error } = await troupe.run(stdout.trim()).result();
      return error?.code ?? status;
    };
    expect(await outcome("--workspace", cwd)).toBe("OUTSIDE_WORKSPACE");
    expect([await outcome(), await outcome("--workspace", join(bound, "inner"))]).toEqual(["done", "done"]);
    expect([cwd, bound, join(bound, "inner")].map((folder) => existsSync(join(folder, "f")))).toEqual([
      false,
      true,
      true,
    ]);
  });
});
