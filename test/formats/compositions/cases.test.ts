import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { runComposition } from "troupe";
import { expect, test } from "vitest";
import { cli, ROOT } from "../../support/processes.ts";
import { packOf, saved } from "./support.ts";
import * as tools from "./tools.mjs";

const written = JSON.parse(readFileSync(new URL("cases.json", import.meta.url), "utf8"));

/** What Troupe gives where it departs from a case. */
const DEPARTURES = {
  "quirk/ref-array-index-fails": { output: { v: "oak" }, ran: ["pick"] },
  "quirk/parallel-child-not-addressable": { output: { v: "east" }, ran: ["east", "pick", "west"] },
  "quirk/parallel-nested-parallel-fails-at-run": {
    output: { all: { solo: { at: "solo" }, inner: { pair: [{ at: "east" }, { at: "west" }] } } },
    ran: ["east", "solo", "west"],
  },
  "quirk/ref-to-later-step-fails-only-at-run": { error: "invalid" },
  "quirk/pred-in-with-non-list-fails-only-at-run": { error: "invalid" },
  "quirk/parallel-nested-branch-fails-at-run": { error: "invalid" },
};

const cases = written.map((each) => [each.name, { ...each, expected: DEPARTURES[each.name] ?? each.expect }]);

const distinct = (ids) => [...new Set(ids)].sort();

test.each(cases)("troupe run: %s", async (_, { composition, input, expected }) => {
  const file = saved({ "pack.json": packOf(composition), calls: "" });
  const CALLS = join(dirname(file), "calls");
  const flags = ["--json", "--tools", `${ROOT}test/formats/compositions/tools.mjs`, "--input", JSON.stringify(input)];
  const { code, stdout, stderr } = await cli(["run", file, ...flags], { cwd: dirname(file), env: { CALLS } });
  const ran = distinct(readFileSync(CALLS, "utf8").split("\n").filter(Boolean));

  expect(code, stderr).toBe({ invalid: 2, run: 1 }[expected.error] ?? 0);
  if (expected.error === "invalid") expect([stderr, ran]).toEqual([expect.stringMatching(/pack\.json:\d+:\d+: /), []]);
  if (!expected.error) expect({ output: JSON.parse(stdout).output, ran }).toEqual(expected);
});

// With no pack, no tool is undeclared.
test.each(cases.filter(([name]) => name !== "invalid/undeclared-tool"))("runComposition: %s", async (name, each) => {
  const ran = [];
  const execute = (step, args) => (ran.push(step.id), tools[step.tool](args, { id: step.id, runId: name }));
  const outcome = await runComposition(each.composition, each.input, { execute }).then(
    (output) => ({ output, ran: distinct(ran) }),
    ({ code }) => ({ error: code === "INVALID_FILE" ? "invalid" : "run" }),
  );
  expect(outcome).toEqual(each.expected);
});

test("the docs name every case from which Troupe departs", () => {
  const named = readFileSync(`${ROOT}docs/compositions.md`, "utf8").match(/quirk\/[\w-]+/g);
  expect(distinct(named)).toEqual(distinct(Object.keys(DEPARTURES)));
});
