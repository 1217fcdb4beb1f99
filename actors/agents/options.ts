import { invalid } from "#actors/common";
import { checkDistinct, isTool, prepareTool, schemaProblem, shownSchema, type ToolSource } from "#actors/tools";
import {
  checkOptions,
  type Context,
  EXECUTOR_OPTIONS,
  type ExecutorOptions,
  type Fields,
  isPlain,
  isSchema,
  type JsonSchema,
  numberThat,
  omitRules,
  type OptionRules,
  type Params,
  quote,
  type Schema,
  wholeNumber,
} from "#core";
import {
  type ChatMessage,
  type ContentPart,
  isLanguageModel,
  type LanguageModel,
  type Provider,
  REQUEST_OPTIONS,
} from "#models";
import { checkReview, REVIEW_OPTIONS, type ReviewOptions } from "./review.ts";
import type { AgentSpec, ModelOptions } from "./spec.ts";
import { type Checks, toValidator, type Validation } from "./validate.ts";

/** A value, or a function of the run's `params` that gives it. It is a method, so that it may name their type. */
export type FromParams<T> = T | { of(params: Params, ctx: Context): T | undefined }["of"];

export type AgentInput = string | ChatMessage | readonly ChatMessage[] | readonly ContentPart[];

export interface AgentReview<Out = unknown> extends ReviewOptions {
  /** Sent in place of an output that is withheld. Without it the agent fails, onto its error edges. */
  fallback?: Out;
}

type Variable<Options> = { [Name in keyof Options]?: FromParams<Options[Name]> };

type VariableChecks<Out> = Variable<Omit<Checks, "check">> & Pick<Checks<Out>, "check">;

type Hosting<In> = Pick<
  ExecutorOptions<In, unknown, unknown, unknown, unknown>,
  "id" | "input" | "version" | "tags" | "place" | "concurrency" | "rate" | "retry" | "timeoutMs" | "retainMs" | "uses"
>;

export interface AgentOptions<In = unknown, Out = string>
  extends
    Hosting<In>,
    Variable<Omit<ModelOptions, "timeoutMs" | "model" | "credential">>,
    Pick<ModelOptions, "credential"> {
  /** A name, `provider/model`, a model of the AI SDK, or a provider such as a scripted model. Default: the run's or the node's. */
  model?: FromParams<string | LanguageModel | Provider>;
  /** Keeps a conversation across runs: one for each key, or one for all if it is text. With `true`, the caller names the key. */
  key?: true | string | ((message: In) => string);
  /** What it is for, as told to a model that has it as a tool or a colleague. */
  description?: string;
  instructions?: FromParams<string>;
  /** Makes the model's input from a message. */
  prompt?: (message: In, ctx: Context) => AgentInput;
  tools?: FromParams<readonly ToolSource[]>;
  /** It sends the checked value in place of the text. A mismatch goes back to the model. */
  output?: FromParams<Schema<Out> | JsonSchema>;
  /** A function here is the check itself; the fields of an object may be functions of `params`. */
  validate?: Validation<NoInfer<Out>> | VariableChecks<NoInfer<Out>>;
  review?: FromParams<boolean | AgentReview<NoInfer<Out>>>;
  /** The most model calls for one message, judges aside. Default: 20. */
  maxTurns?: FromParams<number>;
  /** Forbids tools on the last turn, so that the model answers with what it has. */
  answerOnLastTurn?: FromParams<boolean>;
  /** With `key`, the most of the conversation that a call carries. What no longer fits is summarised. Default: 32,000. */
  contextTokens?: FromParams<number>;
  /** With `key`, the most earlier messages that a call carries. Older ones are left out, and not summarised. */
  window?: FromParams<number>;
}

/** The options of one message's loop. */
export type ResolvedOptions = Omit<AgentSpec, "review"> & {
  review?: AgentReview;
  window?: number;
  contextTokens?: number;
};

export const HOSTING_OPTIONS: OptionRules<Hosting<unknown>> = {
  id: EXECUTOR_OPTIONS.id,
  input: EXECUTOR_OPTIONS.input,
  version: EXECUTOR_OPTIONS.version,
  tags: EXECUTOR_OPTIONS.tags,
  place: EXECUTOR_OPTIONS.place,
  concurrency: EXECUTOR_OPTIONS.concurrency,
  rate: EXECUTOR_OPTIONS.rate,
  retry: EXECUTOR_OPTIONS.retry,
  timeoutMs: EXECUTOR_OPTIONS.timeoutMs,
  retainMs: EXECUTOR_OPTIONS.retainMs,
  uses: EXECUTOR_OPTIONS.uses,
};

type LoopOption = Exclude<keyof AgentOptions, keyof Hosting<unknown> | "description" | "prompt" | "key">;

/** What each may be once the functions of `params` have given their values. */
const SETTLED_OPTIONS: OptionRules<Pick<AgentOptions, LoopOption>> = {
  ...omitRules(REQUEST_OPTIONS, "messages", "timeoutMs"),
  model: ["string", "object"],
  instructions: "string",
  tools: "list",
  output: ["schema", "object"],
  validate: ["object", "list", "function"],
  review: ["boolean", { ...REVIEW_OPTIONS, fallback: "any" } satisfies OptionRules<AgentReview>],
  maxTurns: numberThat((turns) => turns >= 1 && Math.floor(turns) === turns, "a whole number, at least 1"),
  answerOnLastTurn: "boolean",
  contextTokens: wholeNumber(100),
  window: wholeNumber(2),
};

const LOOP_OPTIONS = Object.keys(SETTLED_OPTIONS) as LoopOption[];

export const AGENT_OPTIONS: OptionRules<AgentOptions> = {
  ...HOSTING_OPTIONS,
  ...(Object.fromEntries(LOOP_OPTIONS.map((name) => [name, "any"])) as Record<LoopOption, "any">),
  description: "string",
  prompt: "any",
  key: ["boolean", "string", "function"],
};

type Resolve = (option: (params: Params, ctx: Context) => unknown) => unknown;

/** Where a function has a meaning of its own. */
const NOT_FROM_PARAMS = ["validate", "check", "credential"];

function resolved(fields: Fields, resolve: Resolve): Fields {
  const isVariable = (name: string, value: unknown) =>
    !NOT_FROM_PARAMS.includes(name) && typeof value === "function" && !isSchema(value);
  const entries = Object.entries(fields).map(([name, value]) => [
    name,
    isVariable(name, value) ? resolve(value as Parameters<Resolve>[0]) : value,
  ]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Fields;
}

function resolveOptions(options: Fields, resolve: Resolve): ResolvedOptions {
  const fields = resolved(Object.fromEntries(LOOP_OPTIONS.map((name) => [name, options[name]])), resolve);
  for (const [name, value] of Object.entries(fields)) {
    if (value instanceof Promise)
      throw invalid(`${name} cannot be a promise. Wait for it in an executor before this one.`);
  }
  checkOptions(`Agent ${quote(options.id as string)}`, fields, SETTLED_OPTIONS);
  const isProvider = (value: unknown) => typeof (value as Fields).generate === "function";
  if (typeof fields.provider === "object" && !isProvider(fields.provider))
    throw invalid("provider must be a name, or a provider with a generate function.");
  if (typeof fields.model === "object" && !isLanguageModel(fields.model)) {
    if (!isProvider(fields.model))
      throw invalid(
        "model must be a name, a language model of the AI SDK 5, 6 or 7, or a provider with a generate function.",
      );
    Object.assign(fields, { provider: fields.model, model: undefined });
  }
  const {
    review,
    validate,
    tools = [],
    ...rest
  } = fields as Omit<ResolvedOptions, "review"> & { review?: boolean | AgentReview };
  if (schemaProblem(rest.output)) throw invalid(`output ${schemaProblem(rest.output)}.`);
  if (rest.output) shownSchema(rest.output, "output");
  if (typeof review === "object") checkReview(review);

  const prepared = tools.flatMap(prepareTool);
  checkDistinct(prepared.filter(isTool));
  const checks = [validate ?? []]
    .flat()
    .map((each) => (isPlain(each) && !isSchema(each) ? resolved(each, resolve) : each)) as Validation<never>;
  toValidator(checks);
  return { ...rest, tools: prepared, validate: checks, ...(review && { review: review === true ? {} : review }) };
}

/** Checks and gives the options that are no functions of `params`. */
export const fixedOptions = (options: object): ResolvedOptions => resolveOptions(options as Fields, () => undefined);

export const optionsFor = (options: object, ctx: Context): ResolvedOptions =>
  resolveOptions(options as Fields, (option) => option(ctx.params, ctx));
