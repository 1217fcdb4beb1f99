import { invalid } from "#actors/common";
import { type Described, isTool, type Tool, type ToolSource } from "#actors/tools";
import {
  type Actor,
  checkOptions,
  type Context,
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
import type { Memory } from "./conversation/memory.ts";
import { isRegeneration, orRegeneration } from "./conversation/regeneration.ts";
import { takeTurn } from "./conversation/turn.ts";
import { toConversation } from "./input.ts";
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

export interface Agent<In = unknown, Out = string> extends Executor<In, Out>, Described {
  /** Its options as they are in this run, for an executor that runs its loop with more, such as a handoff. */
  specFor(ctx: Context): AgentSpec;
  /** The tools that it has in every run. */
  readonly fixedTools: readonly Tool[];
  /** Whether the model gets a message as it was sent, with no `input` or `prompt` to change it. */
  readonly takesContent: boolean;
  /** Whether it has `key: true`, so that its caller names the key. */
  readonly needsKey: boolean;
}

export const isAgent = (value: unknown): value is Agent<never, unknown> => isDefinition(value) && "specFor" in value;

const actorsBehind = (tools: readonly ToolSource[]): Actor[] =>
  tools.filter(isTool).flatMap(({ spec: { run, uses = [] } }) => (typeof run === "function" ? uses : [run]));

/** The tool `name` that the agent `id` has in every run, if that agent is `root` or anything that `root` calls. */
export function toolIn(root: Actor, id: string, name: string): Tool | undefined {
  const reached = new Set([root]);
  for (const actor of reached) {
    if (isAgent(actor) && actor.id === id) return actor.fixedTools.find((tool) => tool.name === name);
    if (!isDefinition(actor)) continue;
    for (const next of actor.kind === "workflow" ? actor.members.values() : (actor.spec.uses ?? [])) reached.add(next);
  }
  return undefined;
}

function keyFunction(id: string, key: NonNullable<AgentOptions["key"]>): (message: unknown) => string {
  if (key !== true) return typeof key === "string" ? () => key : key;
  return () => {
    throw invalid(
      `Agent ${quote(id)} has key: true, so its caller names the key. Use troupe.conversation(agent, key).`,
    );
  };
}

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
  const { id, key, tags, prompt, description, uses = [] } = options;
  const { tools = [] } = named(id, () => fixedOptions(options));
  if (prompt !== undefined && typeof prompt !== "function")
    throw invalid(`Agent ${quote(id)}: prompt must be a function of the message. Fixed text goes in instructions.`);
  for (const name of ["window", "contextTokens", "retainMs"] as const)
    if (options[name] !== undefined && !key) throw invalid(`Agent ${quote(id)}: ${name} needs key.`);

  function settledFor(ctx: Context) {
    const { window, contextTokens, ...spec } = named(id, () => optionsFor(options, ctx));
    return { limits: { window, contextTokens }, spec };
  }

  async function execute(message: unknown, ctx: Context<unknown, Memory | undefined>): Promise<unknown> {
    const inputOf = () => toConversation(prompt ? prompt(message, ctx) : message);
    if (ctx.state) {
      const input = isRegeneration(message) ? undefined : inputOf();
      return takeTurn(ctx as Context<unknown, Memory>, () => settledFor(ctx), input);
    }
    const [{ spec }, input] = [settledFor(ctx), inputOf()];
    try {
      return (await runAgent(ctx, spec, input)).value;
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
      ...(tags && { tags: (message: unknown) => (isRegeneration(message) ? {} : tags(message)) }),
      key: keyFunction(id, key),
      ...(options.input && { input: orRegeneration(options.input) }),
      state: (): Memory | undefined => ({ messages: [] }),
    }),
    execute,
  });
  const toolInput =
    typeof key === "function" || prompt
      ? undefined
      : { type: "string", description: "The task, with all that it needs." };
  return Object.assign(made, {
    description,
    toolInput,
    fixedTools: tools.filter(isTool),
    needsKey: key === true,
    takesContent: !prompt && !options.input,
    specFor: (ctx: Context) => settledFor(ctx).spec,
  });
}
