import type { Adapters } from "#actors/adapters";
import type { ToolModule } from "#actors/tools";
import { checkOptions, type Executor, type OptionRules, TroupeError, type Workflow } from "#core";
import type { Problem, Source } from "#formats/common";
import type { EdgeLoadOptions } from "../formats/foresthub/read/index.ts";
import { EDGE_SETTINGS } from "../formats/foresthub/extension.ts";
import { hostedBy, isModule, workflowOf } from "./files/modules.ts";

/** Each format reads its own. */
export interface LoadOptions extends EdgeLoadOptions {
  /** Hears of what is doubtful in a data file but does not stop it. */
  onWarning?: (warning: Problem) => void;

  // flows
  /** Your own adapters, for flow files. */
  adapters?: Adapters;

  // teams
  /** Which of several teams. Default: the first to run, and all to host. */
  team?: string;

  // compositions
  /** Which of a pack's compositions. Default: that of its entry state, or its only one. */
  composition?: string;
  /** The tools that the nodes will have. A pack that cannot do without another is refused. */
  tools?: ToolModule;
}

export const LOAD_OPTIONS: OptionRules<LoadOptions> = {
  onWarning: "function",
  adapters: ["object", "list"],
  team: "string",
  composition: "string",
  tools: "object",
  mapping: "any",
  resources: "any",
  secrets: "any",
  devices: "any",
  edge: EDGE_SETTINGS,
};

type Files = string | readonly string[];

async function fromData(files: string[], options: LoadOptions, purpose: Source["purpose"]) {
  const data = files.filter((file) => !isModule(file));
  return data.length > 0 ? (await import("./files/data-files.ts")).loadDataFiles(data, options, purpose) : [];
}

/**
 * Loads one workflow: the default export of a TypeScript or JavaScript module, or what data files of any format
 * describe. TypeScript needs no build step.
 */
export async function load(files: Files, options: LoadOptions = {}): Promise<Workflow<unknown>> {
  checkOptions("load()", options, LOAD_OPTIONS);
  const named = [files].flat();
  const notOne = (count: number, kind: string) =>
    new TroupeError("INVALID_ARGUMENT", `A run takes one ${kind}, not ${count}: ${named.join(", ")}.`);
  const module = named.find(isModule);
  if (module !== undefined && named.length > 1) throw notOne(named.length, "module");
  if (module !== undefined) return (await workflowOf(module)) as Workflow<unknown>;
  const [first, ...others] = await fromData(named, options, "run");
  if (!first || others.length > 0) throw notOne(first ? others.length + 1 : 0, "workflow");
  return first.workflow as Workflow<unknown>;
}

/** Loads all that a node can host: every workflow of data files, and the workflows and keyed executors of modules. */
export async function loadAll(files: Files, options: LoadOptions = {}): Promise<(Workflow | Executor)[]> {
  checkOptions("loadAll()", options, LOAD_OPTIONS);
  const named = [files].flat();
  const loaded = [];
  for (const file of named.filter(isModule)) loaded.push(...(await hostedBy(file)));
  for (const { workflow } of await fromData(named, options, "host")) loaded.push(workflow);
  return [...new Set(loaded)];
}

export interface FileCheck {
  workflows: { file: string; workflow: Workflow<unknown> }[];
  errors: { file: string; error: TroupeError }[];
}

/** Finds the faults of all these files. It needs no choice among their workflows, nor a setting that only a run needs. */
export async function checkFiles(files: Files, options: LoadOptions = {}): Promise<FileCheck> {
  checkOptions("checkFiles()", options, LOAD_OPTIONS);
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
  await attempt(named.find((file) => !isModule(file)) ?? "", fromData(named, options, "check"));
  return check;
}
