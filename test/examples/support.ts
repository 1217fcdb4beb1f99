import { mkdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { cli, ROOT } from "../support/processes.ts";
import { newStore, temporaryFolder } from "../support/stores.ts";

export const AUDIT = join(ROOT, "examples/audit/audit.ts");

export const inputOf = (folder: string) => ["--input", JSON.stringify(folder)];

/** Writes these files into a new node_modules folder. Objects are written as JSON. */
export function modulesWith(files: Record<string, string | object>) {
  const modules = join(realpathSync(temporaryFolder()), "node_modules");
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(modules, path)), { recursive: true });
    writeFileSync(join(modules, path), typeof content === "string" ? content : JSON.stringify(content));
  }
  return modules;
}

/** The summary and the text of an audit that nothing disturbs. */
export async function audit(folder?: string) {
  const input = folder === undefined ? [] : inputOf(folder);
  const { code, stdout, stderr } = await cli(["run", AUDIT, ...input, "--json", ...newStore("embedded").flags]);
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout).outputs;
}

/** Packages whose reads are traced in every process that is started with `env`. */
export function tracedPackages(count: number) {
  const files = Array.from({ length: count }, (_, index) => [
    [`p${index}/package.json`, { name: `n${index % 97}`, version: `1.${index}.0`, license: `L${index % 7}` }],
    [`p${index}/traced`, `${index}\n`.repeat(index)],
  ]);
  const folder = modulesWith(Object.fromEntries(files.flat()));
  const trace = temporaryFolder();
  writeFileSync(join(trace, "reads"), "");
  const preload = JSON.stringify(join(import.meta.dirname, "trace-reads.cjs"));

  return {
    folder,
    env: { AUDITED: folder, TRACE: trace, NODE_OPTIONS: `--require ${preload}` },
    /** Every read that has begun, in order. */
    reads: () =>
      [...readFileSync(join(trace, "reads"), "utf8").matchAll(/^(\d+) (.+)\n/gm)].map(([, pid, path]) => ({
        pid: Number(pid),
        path,
      })),
    /** Lets this many reads end, counted from the first. Later ones wait. */
    allow(limit: number) {
      writeFileSync(join(trace, "draft"), String(limit));
      renameSync(join(trace, "draft"), join(trace, "limit"));
    },
  };
}

/** The events of the packages whose step is stored. */
export const storedReads = async (run) =>
  (await run.history()).filter(({ type, step }) => type === "step.completed" && step === "read");
