import {
  checkTags,
  hasTags,
  listOf,
  oneOf,
  type OptionRules,
  RUN_STATUSES,
  type RunStatus,
  type RunSummary,
  type Tags,
  TroupeError,
} from "#core";

export interface RunFilter {
  status?: RunStatus | readonly RunStatus[];
  /** A workflow or a keyed executor, or its name. */
  workflow?: string | { id: string };
  /** A run must have them all. */
  tags?: Tags;
}

const STATUS = oneOf(RUN_STATUSES);
export const FILTER_OPTIONS: OptionRules<RunFilter> = {
  status: [STATUS, listOf(STATUS)],
  workflow: ["string", "object"],
  tags: "object",
};

export const statusesOf = ({ status = RUN_STATUSES }: RunFilter): RunStatus[] => [...new Set([status].flat())];

export function workflowNameOf({ workflow }: RunFilter): string | undefined {
  const name = typeof workflow === "object" ? workflow.id : workflow;
  // Such as a builder, whose missing id would match every run.
  if (workflow !== undefined && typeof name !== "string")
    throw new TroupeError("INVALID_ARGUMENT", "workflow must be a built workflow, a keyed executor or a name.");
  return name;
}

export function matching(filter: RunFilter): (run: RunSummary) => boolean {
  const [statuses, name, tags] = [statusesOf(filter), workflowNameOf(filter), checkTags(filter.tags ?? {})];
  return (run) =>
    statuses.includes(run.status) && (name === undefined || run.workflow === name) && hasTags(run.tags, tags);
}
