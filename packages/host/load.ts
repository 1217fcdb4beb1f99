import { checkOptions, type Executor, TroupeError, type Workflow } from "#core";
import type { Source } from "#formats/common";
import type * as Compile from "./files/compile.ts";
import { hostedBy, isModule, workflowOf } from "./files/modules.ts";
import type { Host } from "./host.ts";
import type { LoadOptions } from "./load-options.ts";

/** Compiles documents that have been read already. */
export const compileDocuments: typeof Compile.compileDocuments = async (...args) =>
  (await import("./files/compile.ts")).compileDocuments(...args);

type Files = string | readonly string[];

async function fromData(host: Host, files: string[], options: LoadOptions, purpose: Source["purpose"]) {
  const data = files.filter((file) => !isModule(file));
  return data.length > 0 ? (await import("./files/data-files.ts")).loadDataFiles(host, data, options, purpose) : [];
}

export async function load(host: Host, files: Files, options: LoadOptions = {}): Promise<Workflow<unknown>> {
  checkOptions("load()", options, host.loadOptions);
  const named = [files].flat();
  const notOne = (count: number, kind: string) =>
    new TroupeError("INVALID_ARGUMENT", `A run takes one ${kind}, not ${count}: ${named.join(", ")}.`);
  const module = named.find(isModule);
  if (module !== undefined && named.length > 1) throw notOne(named.length, "module");
  if (module !== undefined) return (await workflowOf(module)) as Workflow<unknown>;
  const [first, ...others] = await fromData(host, named, options, "run");
  if (!first || others.length > 0) throw notOne(first ? others.length + 1 : 0, "workflow");
  return first.workflow as Workflow<unknown>;
}

export async function loadAll(host: Host, files: Files, options: LoadOptions = {}): Promise<(Workflow | Executor)[]> {
  checkOptions("loadAll()", options, host.loadOptions);
  const named = [files].flat();
  const loaded = [];
  for (const file of named.filter(isModule)) loaded.push(...(await hostedBy(file)));
  for (const { workflow } of await fromData(host, named, options, "host")) loaded.push(workflow);
  return [...new Set(loaded)];
}

/** The name of these data files' format, if they can be read and have one. */
export const formatOfFiles = async (host: Host, files: readonly string[]): Promise<string | undefined> =>
  (await import("./files/data-files.ts")).formatNameOf(host, files);

export interface FileCheck {
  workflows: { file: string; workflow: Workflow<unknown> }[];
  errors: { file: string; error: TroupeError }[];
}

export async function checkFiles(host: Host, files: Files, options: LoadOptions = {}): Promise<FileCheck> {
  checkOptions("checkFiles()", options, host.loadOptions);
  const named = [files].flat();
  const check: FileCheck = { workflows: [], errors: [] };
  const attempt = async (file: string, loading: Promise<{ file: string; workflow: Workflow }[]>) => {
    try {
      check.workflows.push(...((await loading) as FileCheck["workflows"]));
    } catch (error) {
      if (!(error instanceof TroupeError)) throw error;
      check.errors.push({ file, error });
    }
  };
  for (const file of named.filter(isModule))
    await attempt(
      file,
      workflowOf(file).then((workflow) => [{ file, workflow }]),
    );
  await attempt(named.find((file) => !isModule(file)) ?? "", fromData(host, named, options, "check"));
  return check;
}
