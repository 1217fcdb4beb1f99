import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Executor, load, loadAll, type Run, TroupeError, type Workflow } from "#troupe";
import { quote } from "#troupe/internal";
import { type FeatureFlags, lateWords, loadOptionsOf, storableWordsOf } from "./features/index.ts";
import type { NodeFlags } from "./flags/node.ts";
import type { Output } from "./print/output.ts";
import { commandLine } from "./print/shell.ts";

/** What a run stores so that it can be resumed by its id alone. It must never hold a secret, such as a server's URL. */
export interface Source {
  /** Absolute paths. */
  files: string[];
  options: { slots?: number };
  /** The feature flags, as they would be typed. */
  flags: string[];
}

export const DEFAULT_FILES = ["workflow.ts", "workflow.mts", "workflow.mjs", "workflow.js"];

/** The files that were named, or else the one that `init` writes. */
export function filesOrDefault(files: string[]): string[] {
  if (files.length > 0) return files;
  const found = DEFAULT_FILES.find((file) => existsSync(file));
  if (found) return [found];
  throw new TroupeError(
    "FILE_NOT_FOUND",
    `There is no workflow.ts here. Name a workflow's file, or write a starter with: ${commandLine("init")}`,
  );
}

/** Loads the one workflow that these files make up. */
export async function loadWorkflow(files: string[], flags: FeatureFlags): Promise<Workflow<unknown>> {
  return load(filesOrDefault(files), await loadOptionsOf(flags));
}

/** Loads every workflow and keyed executor that these files export. */
export async function loadHosted(files: string[], flags: FeatureFlags): Promise<(Workflow | Executor)[]> {
  const named = files.length > 0 ? files : DEFAULT_FILES.filter((file) => existsSync(file)).slice(0, 1);
  return named.length > 0 ? loadAll(named, await loadOptionsOf(flags)) : [];
}

/** Loads the keyed executor of this id, which the files export, or have in a workflow that they export. */
export async function loadActor(id: string, files: string[], flags: FeatureFlags): Promise<Executor> {
  const reached = new Set(await loadHosted(filesOrDefault(files), flags));
  for (const each of reached) {
    if (each.kind === "workflow") for (const member of each.members.values()) reached.add(member);
    else if (each.id === id && each.spec.key) return each;
  }
  throw new TroupeError("UNKNOWN_WORKFLOW", `${filesOrDefault(files).join(", ")} has no keyed executor ${quote(id)}.`);
}

export function sourceOf(files: string[], flags: NodeFlags): Source {
  const { slots } = flags;
  return {
    files: files.map((file) => resolve(file)),
    options: slots === undefined ? {} : { slots },
    flags: storableWordsOf(flags),
  };
}

/** A program that starts a run may store any source, or none. */
export async function storedSource(run: Run): Promise<Source> {
  const { files, options, flags } = ((await run.source()) ?? {}) as {
    files?: unknown;
    options?: { slots?: unknown } | null;
    flags?: unknown;
  };
  const texts = (list: unknown) => (Array.isArray(list) ? list.filter((each) => typeof each === "string") : []);
  return {
    files: texts(files),
    flags: texts(flags),
    options: typeof options?.slots === "number" ? { slots: options.slots } : {},
  };
}

export function mentionLateFlags(output: Output, given: FeatureFlags, { flags }: Source): void {
  const late = lateWords(given, flags);
  if (late.length > 0)
    output.note(`${late.join(" ")} has no effect on a run that has started. Start a new one, or fork this.`);
}
