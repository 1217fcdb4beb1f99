import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Executor, load, loadAll, type Run, TroupeError, type Workflow } from "#troupe";
import { commandLine } from "./print/shell.ts";

/** What a run stores so that it can be resumed by its id alone. It must never hold a secret, such as a server's URL. */
export interface Source {
  /** Absolute paths. */
  files: string[];
  options: { slots?: number };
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
export async function loadWorkflow(files: string[]): Promise<Workflow<unknown>> {
  const [file, ...others] = filesOrDefault(files);
  if (file !== undefined && others.length === 0) return load(file);
  throw new TroupeError("INVALID_ARGUMENT", `A run takes one module, not ${files.length}: ${files.join(", ")}.`);
}

/** Loads every workflow and keyed executor that these files export. */
export async function loadHosted(files: string[]): Promise<(Workflow | Executor)[]> {
  const loaded = [];
  for (const file of filesOrDefault(files)) loaded.push(...(await loadAll(file)));
  return [...new Set(loaded)];
}

export function sourceOf(files: string[], { slots }: Source["options"]): Source {
  return { files: files.map((file) => resolve(file)), options: slots === undefined ? {} : { slots } };
}

/** A program that starts a run may store any source, or none. */
export async function storedSource(run: Run): Promise<Source> {
  const { files, options } = ((await run.source()) ?? {}) as { files?: unknown; options?: { slots?: unknown } | null };
  return {
    files: Array.isArray(files) ? files.filter((file) => typeof file === "string") : [],
    options: typeof options?.slots === "number" ? { slots: options.slots } : {},
  };
}
