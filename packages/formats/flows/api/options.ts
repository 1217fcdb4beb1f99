import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Budget, checkName, isDefinition, type OptionRules, type Params, pickOptions, type Workflow } from "#core";
import { documentOf, parseDocuments, Problems } from "#formats/common";
import type { FlowDefinition } from "../read/format.ts";
import type { TokenEvent } from "#models";
import { leaveOption } from "../../../host/leave.ts";
import { load, type LoadOptions } from "../../../host/load.ts";
import { OPEN_OPTIONS, type OpenOptions } from "../../../host/open-options.ts";
import { openForRun } from "../../../host/open.ts";
import type { RunOptions } from "../../../host/settings.ts";
import type { Troupe } from "../../../host/troupe.ts";
import type { FlowEvent } from "./events.ts";

/** A file's path, its text, its content as data, or what `load` made of it. */
export type FlowSource = string | URL | FlowDefinition | Workflow;

/** A function gives the verdict. With `true` the run waits for `answer`; with `false` the answer is no. */
type Judge<Event> = boolean | ((event: Event) => boolean | Promise<boolean>);

export interface RunFlowOptions extends Omit<OpenOptions, "review">, Pick<LoadOptions, "onWarning"> {
  /** Default: a random UUID. */
  id?: string;
  input?: unknown;
  /** The name of a working memory in the store; or your own Map or object, which is read and written. */
  memory?: string | Map<string, unknown> | Record<string, unknown>;
  workspace?: string;
  /** Who judges a destructive action. Default: false, which refuses it. */
  confirm?: Judge<FlowEvent<"awaiting_confirmation">>;
  /** Allows destructive actions beforehand. */
  yes?: boolean;
  /** Who judges an output that the review holds back. Default: false, which takes the `fail` edge. */
  review?: Judge<FlowEvent<"ai_review_required">>;
  stage?: boolean;
  params?: Params;
  budget?: Budget;
  onEvent?: (event: FlowEvent) => void;
  onToken?: (token: TokenEvent) => void;
  /** Cancels the run. */
  signal?: AbortSignal;
  /** Runs it there, in place of opening a store. */
  troupe?: Troupe;
}

export const RUN_FLOW_OPTIONS: OptionRules<RunFlowOptions> = {
  id: "string",
  input: "any",
  memory: ["string", "object"],
  confirm: ["boolean", "function"],
  yes: "boolean",
  stage: "boolean",
  params: "object",
  budget: "object",
  onEvent: "function",
  onToken: "function",
  onWarning: "function",
  signal: "object",
  troupe: "object",
  ...OPEN_OPTIONS,
  review: ["boolean", "function"],
};

export async function workflowOf(
  flow: FlowSource,
  { adapters, onWarning }: RunFlowOptions,
): Promise<Workflow<unknown>> {
  const options = { adapters, onWarning };
  if (isDefinition(flow)) return flow as Workflow<unknown>;
  if (flow instanceof URL) return load(fileURLToPath(flow), options);
  if (typeof flow === "string" && !/\n|^\s*\{/.test(flow)) return load(flow, options);

  const [file, problems] = ["flow", new Problems()];
  const documents = typeof flow === "string" ? parseDocuments(flow, file, problems) : [documentOf(flow, file)];
  const { compileDocuments } = await import("../../../host/files/compile.ts");
  const [workflow] = await compileDocuments(documents, { file, options, problems, format: "flow" });
  return workflow as Workflow<unknown>;
}

export function runOptionsOf(options: RunFlowOptions): RunOptions {
  const { memory, workspace, yes, stage, review } = options;
  if (typeof memory === "string") checkName("A working memory's name", memory);
  return {
    memory: memory instanceof Map ? Object.fromEntries(memory) : memory,
    workspace: workspace === undefined ? undefined : resolve(workspace),
    defaultWorkspace: process.cwd(),
    yes,
    stage,
    review: Boolean(review),
    ...leaveOption({ ...options, review: undefined }),
  };
}

/** Nothing is written to disk, unless a store is named or something must outlast the run. */
export async function withTroupe<T>(
  options: RunFlowOptions,
  lasts: boolean,
  work: (troupe: Troupe) => Promise<T>,
): Promise<T> {
  if (options.troupe) return work(options.troupe);
  const data = options.data ?? (options.nats !== undefined || lasts ? undefined : ":memory:");
  const troupe = await openForRun(
    { ...pickOptions(options, OPEN_OPTIONS), data, review: undefined, triggers: false },
    options.id,
  );
  try {
    return await work(troupe);
  } finally {
    await troupe.close();
  }
}
