import { invalid } from "#actors/common";
import { type Context, isObject, isPlain, isSchema, type JsonSchema, quote } from "#core";
import { modelConfig, redacted, secretsOf } from "#models";
import { modelMessages, toolResultOf } from "./ai-sdk-messages.ts";
import type { AnySchema } from "./schemas.ts";
import { toText } from "./text.ts";
import { type ModelCall, type Tool, tool, type ToolContext, type Toolset } from "./tool.ts";

/** What `tool()` of the AI SDK gives, in its versions 5 to 7. Troupe does not depend on that package. */
export interface AiSdkTool {
  readonly inputSchema: unknown;
}

export type AiSdkTools = Readonly<Record<string, AiSdkTool>>;

interface Definition extends AiSdkTool {
  type?: string;
  description?: string | ((options: object) => string);
  contextSchema?: unknown;
  needsApproval?: boolean | ((input: unknown, options: object) => boolean | PromiseLike<boolean>);
  onInputAvailable?(options: object): unknown;
  execute?(input: unknown, options: object): unknown;
  toModelOutput?(output: unknown): unknown;
}

/** What the SDK's `jsonSchema()` and `zodSchema()` give. */
interface SdkSchema {
  jsonSchema: JsonSchema | PromiseLike<JsonSchema>;
  validate?(value: unknown): unknown;
}

const isSdkSchema = (value: unknown): value is SdkSchema => isObject(value) && Symbol.for("vercel.ai.schema") in value;

const isPromise = (value: unknown): value is PromiseLike<unknown> => isObject(value) && "then" in value;

export const isAiSdkTool = (value: unknown): value is AiSdkTool =>
  isPlain(value) && ("inputSchema" in value || typeof value.execute === "function");

export const isAiSdkTools = (value: unknown): value is AiSdkTools =>
  isPlain(value) && Object.values(value).every(isAiSdkTool);

function toSchema(schema: SdkSchema, json: JsonSchema): AnySchema {
  if (!schema.validate) return json;
  async function validate(value: unknown) {
    const result = (await schema.validate?.(value)) as { success: boolean; value: unknown; error: Error };
    if (result.success) return { value: result.value };
    const { issues } = result.error as { issues?: { message: string }[] };
    return { issues: Array.isArray(issues) ? issues : [{ message: result.error.message }] };
  }
  return { "~standard": { version: 1, vendor: "ai", validate, jsonSchema: { input: () => json } } };
}

function problemOf(definition: Definition): string | undefined {
  if (definition.type?.startsWith("provider")) return "is a provider's own tool, which Troupe cannot offer to a model";
  if (typeof definition.execute !== "function")
    return "has no execute. To have a person answer, use tool() with ownSteps and ctx.ask";
  if (definition.contextSchema) return "has a contextSchema, and Troupe has no such context to give it";
  return "parameters" in definition ? "has parameters, as in version 4. Name them inputSchema" : undefined;
}

/** A tool may yield as it goes. Its last value is its result. */
async function lastOf(output: unknown, onValue: (value: unknown) => void): Promise<unknown> {
  if (!isObject(output) || !(Symbol.asyncIterator in output)) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>) onValue(last);
  return last;
}

function adapt(name: string, definition: Definition, input: AnySchema | undefined): Tool {
  const { description, needsApproval } = definition;

  function serving(call: ModelCall | undefined): Pick<Tool["spec"], "run" | "approve"> {
    const optionsFor = (ctx: Context, toolCallId = "") => ({
      toolCallId: call?.id ?? toolCallId,
      messages: modelMessages(call?.messages ?? []),
      context: ctx,
      experimental_context: ctx,
    });
    async function run(args: unknown, ctx: ToolContext) {
      const options = { ...optionsFor(ctx, ctx.key), abortSignal: ctx.signal };
      await definition.onInputAvailable?.({ ...options, input: args });
      const output = await lastOf(await definition.execute?.(args, options), (value) =>
        ctx.live("tool.progress", { tool: name, value: redacted(toText(value), secretsOf(ctx.service(modelConfig))) }),
      );
      const convert = definition.toModelOutput?.bind(definition);
      return convert ? toolResultOf(convert, { toolCallId: options.toolCallId, input: args, output }) : output;
    }
    if (typeof needsApproval !== "function") return { run, approve: Boolean(needsApproval) };
    // It was not written to give the same answer on replay, so its answer is stored.
    const approve = (args: unknown, ctx: Context) =>
      ctx.step(`${name}:approval`, async () => Boolean(await needsApproval(args, optionsFor(ctx))));
    return { run, approve };
  }

  const text = typeof description === "function" ? description({}) : description;
  const made = tool<unknown>({ name, description: text, input, ...serving(undefined) });
  return { ...made, forCall: (call) => ({ ...made, spec: { ...made.spec, ...serving(call) } }) };
}

/** A toolset only if its schema comes as a promise. */
export function fromAiSdk(name: string, definition: Definition): Tool | Toolset {
  const problem = problemOf(definition);
  if (problem) throw invalid(`The AI SDK tool ${quote(name)} ${problem}.`);
  const given = definition.inputSchema;
  const schema: unknown = typeof given === "function" && !isSchema(given) ? (given as () => unknown)() : given;
  if (!isSdkSchema(schema)) return adapt(name, definition, schema as AnySchema | undefined);
  const { jsonSchema } = schema;
  if (!isPromise(jsonSchema)) return adapt(name, definition, toSchema(schema, jsonSchema));
  return {
    kind: "toolset",
    tools: async () => [adapt(name, definition, toSchema(schema, await jsonSchema))],
  };
}
