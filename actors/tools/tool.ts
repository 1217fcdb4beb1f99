import { invalid } from "#actors/common";
import {
  type Actor,
  checkOptions,
  type Context,
  digest,
  isDefinition,
  isPlain,
  isSchema,
  type JsonSchema,
  type OptionRules,
  quote,
  RETRY_OPTIONS,
  type RetryPolicy,
  retryProblem,
  type Schema,
  type StepInfo,
} from "#core";
import type { ChatMessage } from "#models";
import {
  type AnySchema,
  checked,
  isCombination,
  objectAround,
  readAs,
  schemaProblem,
  shownSchema,
  takesNonObjects,
} from "./schemas.ts";

/** The agent's context. Inside a tool's step, `signal` and `attempt` are that step's. */
export interface ToolContext extends Context {
  /** The same on every retry and after every crash: hand it to services that take an idempotency key. */
  readonly key: string;
}

export type ToolArguments = Record<string, unknown>;

export interface ToolOptions<Args = ToolArguments, Result = unknown> {
  /** Up to 64 letters, digits, `_` and `-`, which is what every provider takes. */
  name: string;
  description?: string;
  /** Arguments that do not fit go back to the model. Default: any object. */
  input?: Schema<Args> | JsonSchema;
  /** What the model is shown in place of `input`, for a library whose schemas have no JSON form. Alone, it is the input. */
  parameters?: JsonSchema;
  /** A function, which runs as one stored step; or an executor, agent or workflow, which is called. */
  run: ((args: Args, ctx: ToolContext) => Result) | Actor<NoInfer<Args>, Result>;
  /** Asks a person before each call, or before those for which the function gives true. Text is what they are asked. */
  approve?: boolean | string | ((args: Args, ctx: Context) => boolean | string | Promise<boolean | string>);
  retry?: RetryPolicy;
  /** For each attempt. */
  timeoutMs?: number;
  /** Runs `run` as part of the handler, so that it may ask, call and sleep. It must then store its own effects. */
  ownSteps?: boolean;
  /** What `run` calls, with `ownSteps`. */
  uses?: readonly Actor[];
}

/** Does more of a call's work, as a stored step. */
export type FurtherStep = (work: (step: StepInfo) => unknown) => Promise<unknown>;

/** A model's call of a tool: its id, and the messages that led to it. */
export interface ModelCall {
  id: string;
  messages: readonly ChatMessage[];
}

export interface Tool {
  readonly kind: "tool";
  readonly name: string;
  readonly description: string;
  /** The JSON Schema of an object, as the model is shown it. */
  readonly parameters: JsonSchema;
  /** Gives what `run` takes, or throws `INVALID_INPUT`. */
  readonly accept: (args: unknown) => Promise<unknown>;
  readonly spec: ToolOptions<unknown>;
  /** Of the server that it calls. A credential from one of that server's tools may go back through another. */
  readonly origin?: string;
  /** Runs in the handler after `run`'s step, for a call that may take more than one. Gives the call's result. */
  readonly finish?: (ctx: Context, first: unknown, args: unknown, step: FurtherStep) => Promise<unknown>;
  /** The tool as it serves one call of a model, if it needs to know of that. */
  readonly forCall?: (call: ModelCall) => Tool;
}

/** Tools that are known only at run time, such as a server's. */
export interface Toolset {
  readonly kind: "toolset";
  /** Runs in the handler, also on replay. */
  tools(ctx: Context): Promise<readonly Tool[]>;
}

/** An actor that says what it is for, as an agent does. */
export interface Described {
  readonly description?: string;
  /** What a model should send it. */
  readonly toolInput?: JsonSchema;
}

/** `problemOf` checks the values that are `any` here. */
export const TOOL_OPTIONS: OptionRules<ToolOptions> = {
  name: "any",
  description: "string",
  input: "any",
  parameters: "object",
  run: "any",
  approve: ["boolean", "string", "function"],
  retry: RETRY_OPTIONS,
  timeoutMs: "number",
  ownSteps: "boolean",
  uses: "list",
};

const MAX_NAME_LENGTH = 64;
const NAME = /^[\w-]{1,64}$/;

/** The nearest name that every provider takes. */
export function toolName(text: string): string {
  const name = text.replace(/[^\w-]/g, "_") || "_";
  return name.length <= MAX_NAME_LENGTH ? name : `${name.slice(0, MAX_NAME_LENGTH - 9)}_${digest(text).slice(0, 8)}`;
}

export const isTool = (value: unknown): value is Tool => isPlain(value) && value.kind === "tool";

export const isToolset = (value: unknown): value is Toolset => isPlain(value) && value.kind === "toolset";

function problemOf({ name, input = {}, parameters, run, retry, timeoutMs = 1 }: ToolOptions<unknown>) {
  if (typeof name !== "string" || !NAME.test(name)) return "its name must be 1 to 64 letters, digits, _ or -";
  if (schemaProblem(input)) return `input ${schemaProblem(input)}`;
  if (isSchema(parameters)) return "parameters must be a JSON Schema. Give a Standard Schema as input";
  if (typeof run !== "function" && !isDefinition(run))
    return "run must be a function, an executor, an agent or a built workflow";
  return timeoutMs > 0 ? retryProblem(retry) : "timeoutMs must be above 0";
}

function inputOf(actor: Actor | undefined): AnySchema | undefined {
  if (!isDefinition(actor)) return undefined;
  if (actor.kind === "workflow") return inputOf(actor.members.get(actor.shape.start));
  return actor.spec.input ?? (actor as Described).toolInput;
}

const ANY_OBJECT = { type: "object", properties: {} };
const ANY_MESSAGE = { type: "object", properties: { input: { description: "The message to hand over." } } };

const shownInput = (name: string, schema: AnySchema) => shownSchema(schema, `The input of the tool ${quote(name)}`);

/** A model's arguments are always one kind of object, so any other value, and a union, travels as the field `input`. */
function argumentsOf({ name, input, parameters, run }: ToolOptions<unknown>): Pick<Tool, "parameters" | "accept"> {
  const actor = typeof run === "function" ? undefined : run;
  const schema = input ?? inputOf(actor) ?? parameters;
  const toShow = parameters ?? schema;
  const json = toShow ? shownInput(name, toShow) : actor ? ANY_MESSAGE : ANY_OBJECT;
  const needsWrapping = takesNonObjects(json);
  const mayBeWrapped = needsWrapping || isCombination(json);
  const what = `The input of ${quote(name)}`;

  async function read(value: unknown): Promise<unknown> {
    if (!schema) return value;
    const found = await readAs(schema, value, "INVALID_INPUT", what);
    // An actor parses its message itself, and a schema need not accept its own output.
    return input ? found.parsed : found.input;
  }

  return {
    parameters: mayBeWrapped ? objectAround("input", json) : { ...ANY_OBJECT, ...json },
    async accept(args) {
      if (!isPlain(args) || (needsWrapping && !("input" in args))) {
        await checked({ type: "object", required: needsWrapping ? ["input"] : [] }, args, "INVALID_INPUT", what);
      }
      const fields = args as ToolArguments;
      const isWrapped = Object.keys(fields).join() === "input";
      if (needsWrapping || (json === ANY_MESSAGE && isWrapped)) return read(fields.input);
      // Callers that are no model, and replies in stored runs, give one of a union's objects as it is.
      return read(mayBeWrapped && isWrapped && isPlain(fields.input) ? fields.input : fields);
    },
  };
}

/** Something that a model can call. */
export function tool<Args = ToolArguments, Result = unknown>(options: ToolOptions<Args, Result>): Tool;
/** An executor, agent or workflow as a tool. Its id, description and input are the defaults. */
export function tool<Args>(actor: Actor<Args>, options?: Partial<Omit<ToolOptions<Args>, "run">>): Tool;
export function tool(first: ToolOptions<unknown> | Actor, overrides: Partial<ToolOptions<unknown>> = {}): Tool {
  checkOptions("tool()", isDefinition(first) ? overrides : first, TOOL_OPTIONS);
  const given = isDefinition(first) ? { ...overrides, run: first } : first;
  const spec = { ...given } as ToolOptions<unknown>;
  if (isDefinition(spec.run)) {
    spec.name ??= toolName(spec.run.id);
    spec.description ??=
      (spec.run as Described).description ?? `Gives a message to ${spec.run.id}, and returns its result.`;
  }
  const problem = problemOf(spec);
  if (problem) throw invalid(`The tool ${quote(spec.name)}: ${problem}.`);
  return { kind: "tool", name: spec.name, description: spec.description ?? "", ...argumentsOf(spec), spec };
}
