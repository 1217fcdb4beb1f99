import type { Logger } from "#core";
import type { Environment } from "../environment.ts";

export type Level = "debug" | "info" | "warn" | "error";

/** Writes a record to the node's log and, at best effort, to the backend's. */
export function report(
  { environment }: { environment: Environment },
  log: Logger,
  level: Level,
  msg: string,
  fields: Record<string, unknown> = {},
): void {
  // In the node's own log, `node` is that node's name.
  const { node, ...others } = fields;
  log[level]({ ...others, nodeId: node }, "%s", msg);
  if (level !== "debug" || log.isLevelEnabled(level)) environment.backend?.log({ ...fields, level, msg });
}

/** What a workflow asks of models and retrieval is shown by the backend as its activity. */
export function reportActivity(environment: Environment, action: string, summary: string, fields: object): void {
  environment.backend?.log({ ...fields, level: "info", msg: summary, summary, action });
}
