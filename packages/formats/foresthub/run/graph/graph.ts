import {
  type Context,
  type Definition,
  describeError,
  executor,
  type Executor,
  type Place,
  quote,
  removeFromCatalog,
  TroupeError,
  workflow,
  type Workflow,
} from "#core";
import { toPlain, type Value } from "../../api/values.ts";
import type { ForestHubFunction, Exit, ForestHubNode, FunctionCall, Graph, Program } from "../program.ts";
import { report } from "../services/report.ts";
import { sessions } from "../session/sessions.ts";
import { Frame } from "./frame.ts";
import { declared, emptyScope, type QueuedEvent, type ScopeData } from "./variables.ts";

/** What one ForestHub node sends to the next during a pass. */
export interface PassMessage {
  scope: ScopeData;
  /** Only on the way to the trigger that fired it. */
  event?: QueuedEvent;
}

export interface ForestHubNodeError {
  node: string;
  code: string;
  message: string;
}

/** What a pass of the main graph gives back to the runner. */
export interface PassEnd {
  scope: ScopeData;
  /** The delay that it reached. */
  arm?: string;
  error?: ForestHubNodeError;
  /** Of a workflow that ends here: its declared variables, by name. */
  variables?: Record<string, Value>;
}

/** How a graph's passes end. What either gives is the graph's output. */
interface Endings {
  done(frame: Frame, arm: string | undefined): Promise<unknown>;
  failed(frame: Frame, error: Error & ForestHubNodeError): Promise<unknown>;
}

/** Names the node, unless the error comes from a function and names one already. */
function errorAt(thrown: unknown, node: string): Error & ForestHubNodeError {
  if (thrown instanceof TroupeError && "node" in thrown) return thrown as TroupeError & ForestHubNodeError;
  const { code, message } = describeError(thrown);
  const known = code === "EXECUTOR_FAILED" ? "NODE_FAILED" : code;
  return Object.assign(new TroupeError(known, `Node ${quote(node)}: ${message}`, { cause: thrown }), { node });
}

/** Work with effects stays with the devices, and with the memory files beside them. */
export function placeOf({ resources }: Program): Place | undefined {
  const [line] = resources.lines.values();
  return line && { device: line.device };
}

/** All of a workflow is reached through its graph, and the process's catalog would keep it in memory for good. */
export function unlisted<T extends Definition>(definition: T): T {
  removeFromCatalog(definition);
  return definition;
}

function executorOf(node: ForestHubNode, program: Program, endings: Endings): Executor<PassMessage, never> {
  const step = async (frame: Frame, event: QueuedEvent | undefined): Promise<Exit> => {
    const exit = await node.run(frame, event);
    if (exit && "to" in exit) await frame.follow(exit);
    else frame.ctx.output(await endings.done(frame, exit?.arm));
    return exit;
  };
  return executor({
    id: node.id,
    ...(node.pure ? { pure: true } : { place: placeOf(program) }),
    async execute({ scope, event }: PassMessage, ctx: Context) {
      const frame = new Frame(ctx, program, node.id, scope);
      try {
        frame.takeParams();
        const exit = await step(frame, event);
        if (exit && "to" in exit) ctx.send({ scope }, { to: exit.to });
      } catch (error) {
        ctx.output(await endings.failed(frame, errorAt(error, node.id)));
      }
    },
  });
}

/** An executor for each node that a trigger leads to, joined as the file draws them. */
function assemble<In>(name: string, graph: Graph, start: Executor<In, unknown>, program: Program, endings: Endings) {
  const builder = workflow(name, { shared: graph === program.main ? "inherit" : "own" }).start(start);
  const executors = new Map<string, Executor<unknown, never>>();
  const connect = (from: Executor, targets: string[]) => {
    for (const id of new Set(targets)) {
      const node = graph.nodes.get(id) as ForestHubNode;
      const to = executors.get(id) ?? unlisted(executorOf(node, program, endings) as Executor<unknown, never>);
      executors.set(id, to);
      builder.edge(from, to);
    }
  };
  const triggers = [...graph.nodes.values()].filter(({ trigger }) => trigger);
  connect(
    start,
    triggers.map(({ id }) => id),
  );
  // The map grows as it is walked.
  for (const [id, from] of executors) connect(from, graph.nodes.get(id)?.edges.map(({ to }) => to) ?? []);
  return unlisted(builder.build());
}

function unusedId({ nodes }: Graph, wanted: string): string {
  let id = wanted;
  while (nodes.has(id)) id += "'";
  return id;
}

/** The declared variables, by name. */
export async function variablesOf(frame: Frame): Promise<Record<string, Value>> {
  const entries: [string, Value][] = [];
  for (const { uid, name } of frame.program.main.variables) {
    entries.push([name, toPlain(await frame.resolve(declared(uid)))]);
  }
  return Object.fromEntries(entries);
}

/** The main graph. Each instance is one _pass_: it goes from a trigger to a port that is not wired. */
export function mainGraphOf(program: Program): Workflow<PassMessage, PassEnd> {
  const start = executor({
    id: unusedId(program.main, "event"),
    pure: true,
    execute: (message: PassMessage, ctx) => ctx.send(message, { to: message.event?.trigger }),
  });
  return assemble("flow", program.main, start, program, {
    async done(frame, arm): Promise<PassEnd> {
      const { scope } = frame;
      return program.finite ? { scope, variables: await variablesOf(frame) } : { scope, ...(arm && { arm }) };
    },
    async failed({ ctx, scope }, error): Promise<PassEnd> {
      const { node, code, message } = error;
      // A stop closes the lines under the node whose turn it is, which is no fault of that node.
      report(program, ctx.log, code === "CANCELLED" ? "debug" : "error", message, { node, code });
      if (!program.finite) return { scope, error: { node, code, message } };
      await ctx.service(sessions).finish(ctx);
      throw error;
    },
  }) as Workflow<PassMessage, PassEnd>;
}

const MAX_CALL_DEPTH = 1024;

/** A function's body, whose output is its returns by uid. */
export function bodyOf(program: Program, { id, name, body, returns }: ForestHubFunction) {
  const start = executor({
    id: unusedId(body, "call"),
    pure: true,
    execute({ values, depth }: FunctionCall, ctx) {
      if (depth > MAX_CALL_DEPTH) {
        throw new TroupeError("NODE_FAILED", `Calls of ${quote(name)} are nested more than ${MAX_CALL_DEPTH} deep.`);
      }
      const frame = new Frame(ctx, program, ctx.id, emptyScope(depth));
      frame.declare(body);
      for (const [varId, value] of Object.entries(values)) frame.set({ srcId: "fnarg", varId }, value);
      return { scope: frame.scope };
    },
  });
  return assemble(`function:${id}`, body, start, program, {
    async done(frame) {
      const entries: [string, Value][] = [];
      for (const { uid, value, ...returned } of returns) {
        if (!value) throw new Error(`The function ${quote(name)} assigns nothing to ${quote(returned.name)}.`);
        entries.push([uid, await frame.evaluate(value)]);
      }
      return Object.fromEntries(entries);
    },
    failed: (_, error) => Promise.reject(error),
  }) as Workflow<FunctionCall, Record<string, Value>>;
}
