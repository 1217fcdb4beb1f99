import { execFileSync } from "node:child_process";
import { join } from "node:path";
import * as library from "troupe";
import { expect, test } from "vitest";
import { newStore } from "../support/stores.ts";
import { OPTIONS, pricing } from "./sweeps.mjs";

const figuresOf = ({ variants }) => variants.map(({ score, costUsd }) => [score?.mean, costUsd?.mean]);

test("a sweep that 0.1.0 left unfinished opens with its scores, and the same call resumes it", async () => {
  const store = newStore("embedded");
  execFileSync("tar", ["-xzf", join(import.meta.dirname, "sweeps.tar.gz"), "-C", store.options.data]);
  const troupe = await store.client();
  const [{ id }] = await library.listSweeps(troupe);
  const before = await library.readSweep(troupe, id);
  expect([before.status, ...figuresOf(before)]).toEqual(["waiting", [2, 2], [1, 1], [undefined, undefined]]);

  await troupe.run(`${id}-3`).answer("q1", 9);
  const after = await library.sweep(troupe, "base", { ...OPTIONS, workflow: pricing(library) });
  expect([after.id, after.status, ...figuresOf(after)]).toEqual([id, "done", [9, 3], [2, 2], [1, 1]]);
  expect(await troupe.runs()).toHaveLength(4);
});
