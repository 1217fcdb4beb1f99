import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { INPUT, repeating, SECRET, seenBy } from "../../agents/passed-on.ts";
import { folderWith } from "../../cli/support.ts";
import { freshCli } from "../../support/processes.ts";
import { newStore } from "../../support/stores.ts";
import { asking, packOf, saved } from "./support.ts";

describe("a secret that is written into a file", () => {
  test.each([
    ["as it is", `{ headers: { Authorization: "Bearer ${SECRET}" } }`],
    ["with an escape", `{ headers: { Authorization: "Bearer\\x20${SECRET}" } }`],
    ["in a comment", `{} # token=${SECRET}`],
  ])("is not stored from an Arena's side file, where it stands %s", { tags: "slow" }, async (_, http) => {
    const steps = [{ id: "a", kind: "prompt", prompt_task: "sort" }];
    const spec = { prompt_configs: [{ file: "side/sort.yaml" }], tools: [{ file: "side/tool.yaml" }] };
    const arena = {
      kind: "Arena",
      metadata: { name: "desk" },
      spec: { ...spec, compositions: { main: { version: 1, steps } } },
    };
    const cwd = folderWith({ "arena.json": JSON.stringify(arena) });
    mkdirSync(join(cwd, "side"));
    writeFileSync(join(cwd, "side/sort.yaml"), "kind: PromptConfig\nspec: { task_type: sort, system_template: Sort. }");
    writeFileSync(
      join(cwd, "side/tool.yaml"),
      `kind: Tool\nmetadata: { name: t }\nspec:\n  description: Weighs.\n  http: ${http}\n`,
    );
    const { flags, options } = newStore("embedded");
    const started = await freshCli(
      ["run", "arena.json", "--input", '"x"', "--id", "r", "--detach", "--provider", "mock", ...flags],
      { cwd },
    );
    expect(started).toMatchObject({ code: 0 });
    expect(await freshCli(["resume", "r", ...flags])).toMatchObject({ code: 0 });
    const stored = readFileSync(join(options.data, "store.mdb"), "latin1");
    expect(stored).toContain("system_template");
    expect(stored).not.toContain(SECRET);
  });
});

describe("a credential that a reply holds without its label", () => {
  const pack = packOf([asking("a", { input: "${input}" }), asking("b", { input: "${a.output}" })]);

  test("is hidden from a composition's next step, and comes back in its reply", async () => {
    const model = repeating();
    const output = await simulate(await load(saved({ "pack.json": pack })), INPUT, model.settings).output();
    expect(model.calls).toHaveLength(2);
    expect(seenBy(model)).not.toContain(SECRET);
    expect(JSON.stringify(output)).toContain(`Use ${SECRET} today.`);
  });
});
