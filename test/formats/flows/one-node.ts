import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "troupe";
import { scriptedModel } from "troupe/testing";
import { newBench } from "../../adapters/support.ts";

export const oneNode = (use, fields, more = {}) => ({
  flow: "one",
  nodes: [{ id: "node", use, with: fields }],
  output: "{{ node }}",
  ...more,
});

export function savedFlow(folder, flow) {
  writeFileSync(join(folder, "flow.json"), JSON.stringify(flow));
  return join(folder, "flow.json");
}

/** Runs a flow file in a new workspace, with a scripted model, until it ends or asks. */
export async function flowing(flow, { files, script = [], input, settings, ...options } = {}) {
  const model = scriptedModel(script);
  const bench = await newBench(files, { ...model.settings, ...settings });
  const workflow = await load(savedFlow(bench.outside, flow), { adapters: settings?.adapters });
  const run = await bench.troupe.start(workflow, input, { options: { workspace: bench.root, ...options } });
  return { ...bench, error: undefined, ...(await run.settled()), run, calls: model.calls };
}
