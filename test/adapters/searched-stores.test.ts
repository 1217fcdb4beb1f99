import { expect, test } from "vitest";
import { adapterTools, agent } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { alone, calling } from "../agents/support.ts";
import { newWorkspace } from "./support.ts";

const PLAIN = { "a.txt": "key", "src/edge/b.txt": "key", "data/store.mdb": "\0key" };
const WITH_ENGINE = { ...PLAIN, "data/edge/secrets.1.json": '{ "key": "hush" }' };

test.each([
  ["grep -rn key .", WITH_ENGINE, true],
  ["grep -r key", WITH_ENGINE, true],
  ["grep -r -m 1 src", WITH_ENGINE, true],
  ["rg key", WITH_ENGINE, true],
  ["grep -rn key src", WITH_ENGINE, false],
  ["grep key a.txt", WITH_ENGINE, false],
  ["grep -rn key .", PLAIN, false],
])("a model's %s asks only if it would read an engine's secrets (%#)", async (command, files, asks) => {
  const model = scriptedModel([calling(["shell__run-command", { command }]), "Done"]);
  const searcher = alone(agent({ id: "searcher", model: "m", tools: adapterTools("shell") }));
  const run = simulate(searcher, "Search", { ...model.settings, options: { workspace: newWorkspace(files).root } });
  expect((await run.settled()).status).toBe(asks ? "waiting" : "done");
});
