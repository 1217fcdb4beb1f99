// What the tests of each format use to show that experiments work on its files.
import { join } from "node:path";
import { diffRuns, load, sweep } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect } from "vitest";
import { folderWith } from "../cli/support.ts";
import { newStore } from "../support/stores.ts";

export const MODEL = "gpt-4o-mini";
export const fromFile = (document) => load(join(folderWith({ "w.json": JSON.stringify(document) }), "w.json"));

/** Answers with all that it was told. */
export const parrot = () => scriptedModel(({ messages }) => messages.map(({ content }) => content).join(" "));

export async function seqOf(run, wanted, nth = 0) {
  const matches = (event) => Object.entries(wanted).every(([name, value]) => event[name] === value);
  return (await run.history()).filter(matches).at(nth).seq;
}

/**
 * Sweeps, replays and moves a run, from the executor `second` on. `expected` matches its output with the param `n` at 7.
 * With `marksParams`, its messages tell which params they have taken, so even a fork with the same ones differs.
 */
export async function expectExperiments(backend, document, { second, expected, marksParams = false }) {
  const workflow = await fromFile(document);
  const troupe = await newStore(backend).node(workflow, parrot().settings);
  const run = await troupe.start(workflow, { n: 1 }, { params: { n: 1 }, options: { model: MODEL } });
  await run.output();
  const at = await seqOf(run, { executor: second });

  const { variants } = await sweep(troupe, run.id, { at, vary: { n: [1, 7] } });
  const [same, changed] = variants.map(({ runs }) => troupe.run(runs[0].id));
  expect(JSON.stringify(await changed.output())).toMatch(expected);
  expect(await changed.replay(workflow)).toMatchObject({ ok: true });
  const [alike, unlike] = await Promise.all([same, changed].map((fork) => diffRuns(run, fork)));
  expect(unlike.partsAt).toBeDefined();
  if (!marksParams) expect([alike.partsAt, alike.differences]).toEqual([undefined, []]);

  // The other store has no file, and makes the workflow from the run's source.
  const paused = await run.fork({ at, params: { n: 7 }, breakAt: [second] });
  const moved = await (await newStore("embedded").client(parrot().settings)).import(await paused.export());
  await moved.resume();
  expect(await moved.output()).toEqual(await changed.output());
}

/** Sweeps a file of two model calls over cases. The first reads the input's `q`, and only the second the param `tone`. */
export async function expectSharedFirstCall(document) {
  const model = parrot();
  const troupe = await newStore("embedded").client(model.settings);
  const cases = [{ input: { q: "tides" } }, { input: { q: "winds" } }];
  const options = { cases, vary: { tone: ["calm", "loud"] }, options: { model: MODEL } };
  const { variants } = await sweep(troupe, await fromFile(document), options);
  const words = ({ output }) => [...new Set(JSON.stringify(output).match(/tides|winds|calm|loud/g))].sort().join();
  expect(variants.flatMap(({ runs }) => runs.map(words))).toEqual([
    "calm,tides",
    "calm,winds",
    "loud,tides",
    "loud,winds",
  ]);
  expect(model.calls).toHaveLength(2 + 4);
}
