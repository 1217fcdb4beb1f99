import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { type Context, NonRetryableError, quote, Scrubber, service, type StepInfo } from "#core";
import { modelConfig, redacted, secretsOf } from "#models";
import type { ActionCall, AdapterContext, AdapterRunOptions, Args, DurableAction } from "./adapter.ts";

export const optionsOf = (ctx: Context): AdapterRunOptions => ctx.options;

/** The folder that a node confines all its runs to. It is also the workspace of those that name none. */
export const nodeWorkspace = service<string | undefined>({ name: "troupe.workspace", create: () => undefined });

export function workspaceOf(ctx: Context): string {
  const [{ workspace, defaultWorkspace = "." }, bound] = [optionsOf(ctx), ctx.service(nodeWorkspace)];
  const chosen = resolve(workspace ?? bound ?? defaultWorkspace);
  if (bound === undefined || chosen === bound || isInside(withoutLinks(bound), withoutLinks(chosen))) return chosen;
  throw refusal("OUTSIDE_WORKSPACE", `The run's workspace ${quote(chosen)} is outside this node's, ${quote(bound)}.`);
}

const withoutLinks = (path: string) => (existsSync(path) ? realpathSync(path) : path);

export function isInside(root: string, path: string): boolean {
  const way = relative(root, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** A failure that another attempt would only meet again. */
export const refusal = (code: string, message: string): Error =>
  Object.assign(new NonRetryableError(message), { code });

/**
 * What a question or an event may show of an action. A model's is shown whole: it is stored with its reply anyway, and
 * could otherwise hide a command in what looks like a password.
 */
export const shownOf = <T>({ byModel }: ActionCall, value: T): T =>
  byModel ? value : (new Scrubber().value(value) as T);

export function report(ctx: Context, call: ActionCall, kind: string, fields: Args): void {
  ctx.emit(kind, { node_id: call.node ?? ctx.id, ...fields });
}

/** Does an action's work as one stored step, whose result depends on `input`. */
export function inStep<T>(
  ctx: Context,
  call: ActionCall,
  name: string,
  input: unknown,
  work: (context: AdapterContext) => T,
): Promise<Awaited<T>> {
  const [executionId, nodeId] = [ctx.runId, call.node ?? ctx.id];
  const common = () => {
    const workspace = workspaceOf(ctx);
    return { executionId, nodeId, workspace, execution_id: executionId, node_id: nodeId, workspace_root: workspace };
  };
  const log = (line: string, stream = "stdout") =>
    report(ctx, call, "node_log", { stream, line: String(line).toWellFormed() });
  async function perform({ key, signal }: StepInfo) {
    const result = await work({ ...common(), log, key, signal });
    // A model that reads a file or runs a command may come upon the node's own keys, which no store may hold.
    return call.byModel ? redacted(result, secretsOf(ctx.service(modelConfig))) : result;
  }
  return ctx.step(name, perform, { input });
}

/** Types an action's arguments by what its `fields` let through. */
export const durable = <Input>(action: DurableAction<Input>): DurableAction => action as DurableAction;
