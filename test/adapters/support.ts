import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { executor, open, workflow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { onTestFinished } from "vitest";
import { CommandText, runAction } from "#actors/adapters";
import { temporaryFolder } from "../support/stores.ts";

/** A command with placeholders, as a flow would hand it over. */
export const command = (texts, ...values) => new CommandText([...texts.raw], values);

/** A workflow that makes one action. */
export const acting = (use, args, call = {}) =>
  workflow("act")
    .start(executor({ id: "node", execute: (_, ctx) => runAction(ctx, use, args, call) }))
    .build();

/** A workspace with these files, inside a folder of its own that stands for the rest of the machine. */
export function newWorkspace(files = {}) {
  const outside = realpathSync(temporaryFolder());
  const root = join(outside, "workspace");
  const path = (name) => join(root, name);
  function write(name, content) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), content);
  }
  mkdirSync(root);
  for (const [name, content] of Object.entries(files)) write(name, content);
  return { outside, root, path, write, read: (name) => readFileSync(path(name), "utf8") };
}

/** A workspace, and a node in memory that acts in it. */
export async function newBench(files = {}, settings = {}) {
  const workspace = newWorkspace(files);
  const troupe = await open({ data: ":memory:", logLevel: "silent", ...settings });
  onTestFinished(() => troupe.close({ graceMs: 0 }));
  let started = 0;
  const start = (use, args, { call, ...options } = {}) => {
    const node = executor({ id: "node", execute: (_, ctx) => runAction(ctx, use, args, call) });
    const act = workflow(`act-${++started}`).start(node).build();
    return troupe.start(act, null, { options: { workspace: workspace.root, ...options } });
  };
  return {
    ...workspace,
    troupe,
    start,
    output: async (...given) => (await start(...given)).output(),
    error: async (...given) => (await (await start(...given)).settled()).error,
  };
}

/** Makes one action in a new workspace, with a scripted model, until it ends or asks. */
export async function acted(use, args, { files, script = [], settings, ...options } = {}) {
  const model = scriptedModel(script);
  const bench = await newBench(files, { ...model.settings, ...settings });
  const run = await bench.start(use, args, options);
  return { ...bench, error: undefined, ...(await run.settled()), run, calls: model.calls };
}

export const customEvents = async (run, name) =>
  (await run.history()).filter((event) => event.type === "custom" && event.name === name).map(({ data }) => data);
