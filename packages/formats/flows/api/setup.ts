import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { checkName, isDefinition, pickOptions, type Workflow } from "#core";
import { documentOf, parseDocuments, Problems } from "#formats/common";
import { compileDocuments, type Host, permissionsOption, load, openForRun, type RunOptions, type Troupe } from "#host";
import type { FlowRunOptions } from "../extension.ts";
import type { FlowSource, RunFlowOptions } from "./options.ts";

export async function workflowOf(
  host: Host,
  flow: FlowSource,
  { adapters, onWarning }: RunFlowOptions,
): Promise<Workflow<unknown>> {
  const options = { adapters, onWarning };
  if (isDefinition(flow)) return flow as Workflow<unknown>;
  if (flow instanceof URL) return load(host, fileURLToPath(flow), options);
  if (typeof flow === "string" && !/\n|^\s*\{/.test(flow)) return load(host, flow, options);

  const [file, problems] = ["flow", new Problems()];
  const documents = typeof flow === "string" ? parseDocuments(flow, file, problems) : [documentOf(flow, file)];
  const [workflow] = await compileDocuments(host, documents, { file, options, problems, format: "flow" });
  return workflow as Workflow<unknown>;
}

export function runOptionsOf(options: RunFlowOptions): RunOptions & FlowRunOptions {
  const { memory, workspace, yes, stage, review } = options;
  if (typeof memory === "string") checkName("A working memory's name", memory);
  return {
    memory: memory instanceof Map ? Object.fromEntries(memory) : memory,
    workspace: workspace === undefined ? undefined : resolve(workspace),
    defaultWorkspace: process.cwd(),
    yes,
    stage,
    review: Boolean(review),
    ...permissionsOption({ ...options, review: undefined }),
  };
}

/** Nothing is written to disk, unless a store is named or something must outlast the run. */
export async function withTroupe<T>(
  host: Host,
  options: RunFlowOptions,
  lasts: boolean,
  work: (troupe: Troupe) => Promise<T>,
): Promise<T> {
  if (options.troupe) return work(options.troupe);
  const data = options.data ?? (options.nats !== undefined || lasts ? undefined : ":memory:");
  const troupe = await openForRun(
    host,
    { ...pickOptions(options, host.openOptions), data, review: undefined, triggers: false },
    options.id,
  );
  try {
    return await work(troupe);
  } finally {
    await troupe.close();
  }
}
