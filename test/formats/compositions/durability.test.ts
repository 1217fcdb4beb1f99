import { rmSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { modelServer } from "../../support/model-servers.ts";
import { cli, ROOT, startCli } from "../../support/processes.ts";
import { newStore, shortenLease, temporaryFolder } from "../../support/stores.ts";
import { asking, eventsOf, packOf, parallel, saved } from "./support.ts";

test(
  "killed halfway, a composition finishes on a node with no files, and no finished call repeats",
  { tags: "slow" },
  async () => {
    shortenLease();
    const steps = [
      asking("first", { input: "first", output_schema: "size.json" }),
      parallel("fan", [asking("quick", { input: "quick" }), asking("slow", { input: "slow" })], "append"),
      asking("last", { input: "${first.output.kilos} ${fan.output.all.0} ${fan.output.all.1}" }),
    ];
    const file = saved({ "pack.json": packOf(steps), "size.json": { type: "object" } });
    const asked = [];
    const server = await modelServer("openai", ({ messages }) => {
      const text = messages.at(-1).content;
      const breaks = text === "slow" && !asked.includes(text) ? "stall" : undefined;
      asked.push(text);
      return { text: text === "first" ? '{"kilos":3}' : text.toUpperCase(), breaks };
    });
    const store = newStore("nats");
    const options = { cwd: temporaryFolder(), env: server.env };
    const first = startCli(
      ["run", file, "--id", "r", "--model", "gpt-4o-mini", "--allow-cloud", ...store.flags],
      options,
    );
    await first.printed("Run r");
    const run = (await store.client()).run("r");
    for await (const { type, executor } of run.events())
      if (type === "executor.completed" && executor === "quick") break;
    await expect.poll(() => asked).toContain("slow");
    await first.kill();

    rmSync(dirname(file), { recursive: true });
    startCli(["node", "--allow-cloud", ...store.flags], options);
    expect(await run.output()).toBe("3 QUICK SLOW");
    expect(asked.sort()).toEqual(["3 QUICK SLOW", "first", "quick", "slow", "slow"]);
  },
);

test.each([
  [1001, ["pickup", "accept"]],
  [1002, ["", "decline"]],
])("the example handles order %i", async (order, taken) => {
  const store = newStore("embedded");
  const flags = [
    "--tools",
    "tools.ts",
    "--provider",
    "mock",
    "--id",
    "r1",
    "--input",
    JSON.stringify({ order, message: "Too small." }),
  ];
  const { code, stderr } = await cli(["run", "returns.pack.yaml", ...flags, ...store.flags], {
    cwd: `${ROOT}examples/compositions`,
  });
  expect([code, stderr]).toEqual([0, expect.not.stringContaining("returns.pack.yaml:")]);
  const events = await eventsOf((await store.client()).run("r1"));
  expect(events.flatMap(({ data }) => data.taken ?? [])).toEqual(taken);
  expect((await cli(["replay", "r1", ...store.flags])).stdout).toMatch("No divergence");
});
