import { join } from "node:path";
import { executor, forEach, workflow } from "troupe";
import { z } from "zod";
import { findPackages, type Location } from "./find.ts";
import { type Package, readPackage } from "./read.ts";
import { summarize, toText } from "./report.ts";

const OWN_DEPENDENCIES = join(import.meta.dirname, "../../node_modules");

const find = executor({
  id: "find",
  input: z.string().min(1).optional(),
  // A step's result is stored, so it is not done again after a crash.
  execute: (folder, ctx) => ctx.step("walk", () => findPackages(folder ?? OWN_DEPENDENCIES)),
});

const inspect = executor({
  id: "inspect",
  cpu: true, // Hashing runs in worker threads, on every node.
  execute: (location: Location, ctx) => ctx.step("read", () => readPackage(location)),
});

const inspectAll = forEach({ id: "packages", worker: inspect, concurrency: 32 });

const report = executor({
  id: "report",
  execute(packages: Package[], ctx) {
    const summary = summarize(packages);
    ctx.output(summary); // For programs.
    return toText(summary); // For people: the last output is the one that is printed.
  },
});

export default workflow("audit").start(find).edge(find, inspectAll).edge(inspectAll, report).build({ output: report });
