import { isTool, tool, type Tool, type ToolOptions } from "#actors/tools";
import { describeError, type Logger, messageOf, quote, reviveError } from "#core";
import { backoffMs, pause } from "#io";
import { changesIn, Scope, toValue } from "../../api/scope.ts";
import type { DataType, Value } from "../../api/values.ts";
import type { Frame } from "../graph/frame.ts";
import type { QueuedEvent } from "../graph/variables.ts";
import type { Exit, OutgoingEdge, Part } from "../program.ts";
import type { Session } from "../session/session.ts";
import type { ToolOffer } from "./tools.ts";

/** A node of the file, as its type is shown it while the workflow is built. */
export interface CustomNode {
  readonly id: string;
  readonly arguments: Readonly<Record<string, unknown>>;
  /** Its control edges, in the file's order. */
  readonly edges: readonly Readonly<Pick<OutgoingEdge, "port" | "to" | "description">>[];
  /** An argument. Throws a `MissingFieldError` if it is absent or empty. */
  required<T = unknown>(field: string): T;
  /** The node that a port leads to, by default `ctrl`; or `""` if it is not wired. */
  next(port?: string): string;
}

export interface CustomNodeContext {
  /** Aborts when the workflow stops. */
  readonly signal: AbortSignal;
  readonly log: Logger;
}

interface Lifecycle {
  /** Before the workflow starts, and again when its node restarts. If it throws, the deploy is refused. */
  setup?(ctx: CustomNodeContext & Pick<Scope, "subscribe">): unknown;
  close?(): unknown;
  /** The outputs that it writes under its own id, which hold their zero values until then. */
  slots?: Readonly<Record<string, DataType>>;
  /** What it offers an agent that has a `tool` edge to it. */
  tools?: readonly (Tool | ToolOptions<never>)[];
}

export interface CustomAction extends Lifecycle {
  /** `linear` (the default) takes one edge on each port, and `branching` many. */
  wiring?: "linear" | "branching";
  /**
   * Runs as one stored step, and gives the id of the next node, to which it must have an edge. `""` ends the pass, and
   * nothing follows `ctrl`. `key` is the same if a crash makes it run again.
   */
  execute(scope: Scope, ctx: CustomNodeContext & { key: string }): string | void | Promise<string | void>;
}

export interface CustomTriggerEvent {
  /** Default: where the trigger's edge leads. `""` starts no pass. */
  target?: string;
  /** Stored in its slot `output`. */
  output?: Value;
  /** Makes the changes that the pass begins with. It runs when the event comes, so it cannot read variables. */
  update?(scope: Pick<Scope, "set" | "setConversation">): void;
}

export interface CustomTrigger extends Lifecycle {
  /** Gives the next event, and is called again once that is stored. `null` says that there will be no more. */
  wait(ctx: CustomNodeContext): Promise<CustomTriggerEvent | null | void>;
}

export interface CustomToolProvider extends Lifecycle {
  tools: NonNullable<Lifecycle["tools"]>;
}

/** Makes what one node does. It runs while a workflow is checked, so it must have no effect: those go in `setup`. */
export type CustomNodeType = (node: CustomNode) => CustomAction | CustomTrigger | CustomToolProvider;

const RETRY = { firstMs: 250, longestMs: 30_000 };

export function exitTo(edges: readonly OutgoingEdge[], target: string | undefined): Exit {
  const edge = edges.find(({ port, to }) => (target === undefined ? port === "ctrl" : to === target));
  if (target && !edge) throw new Error(`It chose the node ${quote(target)}, to which it has no edge.`);
  return edge;
}

/** What it wrote before it failed stands. */
export async function runCustomAction(
  frame: Frame,
  action: CustomAction,
  edges: readonly OutgoingEdge[],
): Promise<Exit> {
  const values = await frame.resolveAll();
  const { changes, next, error } = await frame.step("execute", async ({ subscriptions }, { key, signal }) => {
    const scope = new Scope(values, frame.scope.conversation, subscriptions);
    try {
      const chosen = await action.execute(scope, { key, signal, log: frame.ctx.log });
      return { changes: changesIn(scope), next: typeof chosen === "string" ? chosen : undefined };
    } catch (thrown) {
      return { changes: changesIn(scope), error: describeError(thrown) };
    }
  });
  frame.apply(changes);
  if (error) throw reviveError(error);
  return exitTo(edges, next);
}

function toQueued(id: string, { slots }: CustomTrigger, event: CustomTriggerEvent): QueuedEvent {
  const scope = new Scope();
  const { target, output } = event;
  if (output !== undefined) scope.set({ srcId: id, varId: "output" }, toValue(output, slots?.output));
  event.update?.(scope);
  return { trigger: id, to: target, changes: changesIn(scope) };
}

/** A trigger that fails is asked again, after a while. */
async function pump(id: string, trigger: CustomTrigger, { signal, log, inbox }: Session): Promise<void> {
  for (let failures = 0; !signal.aborted;) {
    try {
      const event = await trigger.wait({ signal, log });
      if (event === null || signal.aborted) return;
      await inbox.offer(toQueued(id, trigger, event ?? {}));
      failures = 0;
    } catch (error) {
      if (signal.aborted) return;
      log.error({ nodeId: id }, `The trigger ${quote(id)} failed: ${messageOf(error)}`);
      await pause(backoffMs(RETRY, failures++), { signal });
    }
  }
}

export function partOf(id: string, made: ReturnType<CustomNodeType>): Part | undefined {
  if (!made.setup && !made.close && !("wait" in made)) return undefined;
  return {
    async setup({ signal, log, subscriptions }) {
      const scope = new Scope(undefined, undefined, subscriptions);
      try {
        await made.setup?.({ signal, log, subscribe: (reference, listener) => scope.subscribe(reference, listener) });
      } catch (cause) {
        throw Object.assign(new Error(`Node ${quote(id)} cannot be set up: ${messageOf(cause)}`, { cause }), {
          code: "NODE_FAILED",
        });
      }
    },
    listen: (session) => void ("wait" in made && pump(id, made, session)),
    close: () => made.close?.(),
  };
}

export const offersOf = ({ tools = [] }: Lifecycle): ToolOffer[] =>
  tools.map((each) => (isTool(each) ? each : tool(each))).map((ready) => ({ name: ready.name, ready }));
