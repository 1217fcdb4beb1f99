import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { load } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { temporaryFolder } from "../../support/stores.ts";

export const prompt = (system_template, more = {}) => ({
  id: "p",
  name: "P",
  version: "1.0.0",
  system_template,
  ...more,
});

export const declared = (...names) =>
  Object.fromEntries(names.map((name) => [name, { name, description: `The tool ${name}.` }]));

export const packOf = (composition, more = {}) => ({
  id: "pack",
  name: "Pack",
  version: "1.0.0",
  template_engine: { version: "v1", syntax: "{{variable}}" },
  prompts: { ask: prompt("Answer.") },
  tools: declared("echo", "fail", "flaky"),
  workflow: {
    version: 1,
    entry: "only",
    states: { only: { orchestration: "composition", composition: "main", terminal: true } },
  },
  compositions: { main: Array.isArray(composition) ? { version: 1, steps: composition } : composition },
  ...more,
});

export const echoing = (id, args = { at: id }, more = {}) => ({ id, kind: "tool", tool: "echo", args, ...more });

export const asking = (id, more = {}) => ({ id, kind: "prompt", prompt_task: "ask", ...more });

export const parallel = (id, branches, strategy = "barrier") => ({
  id,
  kind: "parallel",
  branches,
  reduce: { strategy, into: "all" },
});

/** Writes files into a new folder, and gives the path of the first. */
export function saved(files) {
  const folder = temporaryFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 2),
    );
  }
  return join(folder, Object.keys(files)[0]);
}

/** Runs a pack in memory, with a scripted model. */
export async function simulated(pack, input, { script = [], files = {}, ...options } = {}) {
  const model = scriptedModel(script);
  const workflow = await load(saved({ "pack.json": pack, ...files }));
  const run = simulate(workflow, input, { logLevel: "silent", ...model.settings, ...options });
  return { ...(await run.result()), calls: model.calls, run };
}

export const eventsOf = async (run) =>
  (await run.history()).filter(({ type, name }) => type === "custom" && name.startsWith("composition."));
