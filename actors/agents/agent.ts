import { invalid } from "#actors/common";
import { type Described, isTool, type ToolSource } from "#actors/tools";
import {
  type Actor,
  checkOptions,
  type Context,
  copyOf,
  type Executor,
  executor,
  hasCode,
  isDefinition,
  type JsonSchema,
  messageOf,
  pickOptions,
  quote,
  type Schema,
} from "#core";
import type { ChatMessage } from "#models";
import { toConversation, trimmed } from "./input.ts";
import { runAgent } from "./loop.ts";
import {
  AGENT_OPTIONS,
  type AgentOptions,
  fixedOptions,
  type FromParams,
  HOSTING_OPTIONS,
  optionsFor,
} from "./options.ts";
import { fallbackFor } from "./review.ts";
import type { AgentSpec } from "./spec.ts";

const DEFAULT_WINDOW = 40;

export interface Agent<In = unknown, Out = string> extends Executor<In, Out>, Described {
  /** Its options as they are in this run, for an executor that runs its loop with more, such as a handoff. */
  specFor(ctx: Context): AgentSpec;
}

/** A keyed agent's state. */
interface Memory {
  messages: ChatMessage[];
}

export const isAgent = (value: unknown): value is Agent<never, unknown> => isDefinition(value) && "specFor" in value;

const actorsBehind = (tools: readonly ToolSource[]): Actor[] =>
  tools.filter(isTool).flatMap(({ spec: { run, uses = [] } }) => (typeof run === "function" ? uses : [run]));

/** Says whose options are wrong. */
function named<T>(id: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    const [name, message] = [`Agent ${quote(id)}`, messageOf(error)];
    throw hasCode(error, "INVALID_ARGUMENT") && !message.startsWith(name) ? invalid(`${name}: ${message}`) : error;
  }
}

/** An executor that gives each message to a model with tools, and sends its reply. */
export function agent<Out, In = unknown>(
  options: AgentOptions<In, Out> & { output: FromParams<Schema<Out> | JsonSchema> },
): Agent<In, Out>;
export function agent<In = unknown>(options: AgentOptions<In, string>): Agent<In, string>;
export function agent<In, Out>(given: AgentOptions<In, Out>): Agent<In, unknown> {
  const options = given as AgentOptions<unknown, unknown>;
  checkOptions("agent()", options, AGENT_OPTIONS);
  const { id, key, prompt, description, uses = [] } = options;
  const { tools = [] } = named(id, () => fixedOptions(options));
  if (prompt !== undefined && typeof prompt !== "function")
    throw invalid(`Agent ${quote(id)}: prompt must be a function of the message. Fixed text goes in instructions.`);
  if (options.window !== undefined && !key) throw invalid(`Agent ${quote(id)}: window needs key.`);

  function settledFor(ctx: Context) {
    const { window = DEFAULT_WINDOW, ...spec } = named(id, () => optionsFor(options, ctx));
    return { window, spec };
  }

  async function execute(message: unknown, ctx: Context<unknown, Memory | undefined>): Promise<unknown> {
    const { window, spec } = settledFor(ctx);
    const earlier = ctx.state ? copyOf(ctx.state.messages, "conversation") : [];
    const input = toConversation(prompt ? prompt(message, ctx) : message);
    try {
      const { value, added } = await runAgent(ctx, key ? { cache: true, ...spec } : spec, [...earlier, ...input]);
      if (ctx.state) {
        const kept = input.filter(({ role }) => role !== "system");
        ctx.state.messages = trimmed([...earlier, ...kept, ...added], window);
      }
      return value;
    } catch (error) {
      return fallbackFor(error, spec.review);
    }
  }

  const hosting = pickOptions(options, HOSTING_OPTIONS);
  const used = [...new Set([...uses, ...actorsBehind(tools)])];
  const made = executor({
    ...hosting,
    id,
    uses: used.length > 0 ? used : undefined,
    ...(key && {
      followsCaller: true,
      key: typeof key === "string" ? () => key : key,
      state: (): Memory | undefined => ({ messages: [] }),
    }),
    execute,
  });
  const toolInput =
    typeof key === "function" || prompt
      ? undefined
      : { type: "string", description: "The task, with all that it needs." };
  return Object.assign(made, { description, toolInput, specFor: (ctx: Context) => settledFor(ctx).spec });
}
