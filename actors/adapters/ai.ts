import { type AgentSpec, passReview, reviewContract, runAgent, type Verdict } from "#actors/agents";
import { asText } from "#actors/common";
import { type Context, type JsonSchema, isPlain } from "#core";
import { embed, type ModelTarget } from "#models";
import type { ActionCall, Adapter, Field } from "./adapter.ts";
import { durable, refusal, report } from "./call.ts";

interface Request extends ModelTarget {
  prompt?: unknown;
  input?: unknown;
  system?: string;
  tools?: unknown[] | string;
  temperature?: number;
  maxTokens?: number;
  maxTurns?: number;
  allowToolLoop?: boolean;
}

const TARGET: Record<string, Field> = {
  model: { type: "string", description: "Default: the run's --model.", aliases: ["modelId"] },
  provider: { type: "string", description: "Default: told by the model's name." },
  baseUrl: { type: "string", description: "In place of the provider's own address." },
  credential: { type: "string", description: "The name of the key, never the key itself." },
  timeoutMs: { type: "number", description: "For each model call." },
};

export const REQUEST: Record<string, Field> = {
  ...TARGET,
  prompt: { description: "What the model is asked.", aliases: ["goal", "description"] },
  input: { description: "What it is asked about. It follows the prompt; data is sent as JSON.", aliases: ["text"] },
  system: { type: "string", description: "The system message.", aliases: ["instructions"] },
  tools: { type: ["array", "string"], description: "Actions that the model may call, such as fs.read-file or fs." },
  temperature: { type: "number" },
  maxTokens: { type: "number" },
  maxTurns: { type: "number", description: "The most model calls. Default: 20.", aliases: ["maxRounds"] },
  allowToolLoop: { type: "boolean", description: "With false, the model is given no tools." },
};

const paragraphs = (...parts: unknown[]) =>
  parts.flatMap((part) => (part === undefined || part === null || part === "" ? [] : [asText(part)])).join("\n\n");

/** Asks the model, through the review if the node has one. Gives its text, or the value that fits `task.output`. */
export async function askModel(
  request: Request,
  ctx: Context,
  call: ActionCall,
  task: AgentSpec & { output?: JsonSchema } = {},
) {
  // The table of actions holds this adapter too, so it cannot be imported above.
  const [{ actionsFor }, { toolsOf }] = await Promise.all([import("./run-action.ts"), import("./tools.ts")]);
  const { prompt, input, system, tools = [], allowToolLoop = true, ...options } = request;
  const message = paragraphs(prompt, input);
  if (message === "") throw refusal("INVALID_INPUT", "The model needs a prompt or an input, and both are empty.");

  const { review } = call;
  const contract = review && reviewContract(review, task.output);
  let isReported = false;
  const spec: AgentSpec = {
    ...options,
    ...task,
    instructions: paragraphs(system, task.instructions, contract?.instructions),
    tools: toolsOf(allowToolLoop ? [tools].flat().map(String) : [], actionsFor(ctx, call), call),
    // A model means its edits and commands in the order that it gave them.
    oneToolAtATime: true,
    onReply({ provider, model }) {
      const invocation = { provider, model, input: message, contract_version: review?.contractVersion ?? null };
      if (!isReported) report(ctx, call, "ai_invocation", invocation);
      isReported = true;
    },
  };
  if (!review || !contract) return { value: (await runAgent(ctx, spec, message)).value };

  // Tokens would show what the review may yet withhold.
  const reviewed = {
    output: contract.schema,
    purpose: { kind: "review" } as const,
    quiet: true,
    timeoutMs: review.maxInferenceMs ?? options.timeoutMs,
  };
  const { value } = await runAgent(ctx, { ...spec, ...reviewed, validate: { attempts: 1 } }, message);
  const verdict = value as Verdict;
  await passReview(ctx, review, verdict, (kind, fields) => report(ctx, call, kind, fields));
  return { value: verdict.primary_output, verdict };
}

const generate = durable<Request>({
  description: "Asks a model. Gives { text }.",
  fields: REQUEST,
  authorOnly: true,
  async perform(request, ctx, call) {
    const { value, verdict } = await askModel(request, ctx, call);
    return { ...verdict, text: value };
  },
});

/** Models answer with a bare word, a quoted one or a small object, and in any letter case. */
function labelIn(reply: string, labels: string[]): string | undefined {
  const bare = (text: string) => text.replace(/^[\s"'`*]+|[\s"'`*.!]+$/g, "").toLowerCase();
  const given = /"label"\s*:\s*("(?:\\.|[^"\\])*")/.exec(reply)?.[1] ?? reply;
  return labels.find((label) => label === given.trim()) ?? labels.find((label) => bare(label) === bare(given));
}

const classify = durable<Request & { labels: unknown[] | string }>({
  description: "Has a model pick one of some labels. Gives { label }.",
  fields: {
    ...REQUEST,
    labels: { type: ["array", "string"], description: "What to pick from.", required: true, aliases: ["categories"] },
  },
  authorOnly: true,
  async perform({ labels: given, ...request }, ctx, call) {
    const labels = typeof given === "string" ? given.split(",").map((label) => label.trim()) : given.map(asText);
    if (labels.length === 0) throw refusal("INVALID_INPUT", "ai.classify: labels is empty.");
    const demand = `Classify the user's message. Your answer is exactly one of these labels: ${JSON.stringify(labels)}.`;
    const check = (reply: unknown) => (labelIn(String(reply), labels) === undefined ? demand : undefined);
    const purpose = { kind: "classify", labels } as const;
    const task = call.review ? { output: { type: "string", enum: labels } } : { validate: { check }, purpose };
    const { value, verdict } = await askModel(request, ctx, call, { ...task, instructions: demand });
    return { ...verdict, label: labelIn(String(value), labels) };
  },
});

const structured = durable<Request & { schema?: JsonSchema }>({
  description: "Asks a model for JSON. Gives that value.",
  fields: {
    ...REQUEST,
    schema: { type: "object", description: "A JSON Schema. Default: any object.", aliases: ["outputSchema"] },
  },
  authorOnly: true,
  async perform({ schema = { type: "object" }, ...request }, ctx, call) {
    const instructions = `Your answer is JSON that fits this schema: ${JSON.stringify(schema)}`;
    const { value, verdict } = await askModel(request, ctx, call, { output: schema, instructions });
    return verdict && isPlain(value) ? { ...verdict, ...value } : value;
  },
});

const embedding = durable<ModelTarget & { model?: string; input: string | unknown[]; dimensions?: number }>({
  description: "Embeds a text, or each of a list. Gives { embedding } or { embeddings }.",
  fields: {
    ...TARGET,
    input: { type: ["string", "array"], required: true, aliases: ["text", "prompt"] },
    dimensions: { type: "number" },
  },
  authorOnly: true,
  async perform({ input, ...target }, ctx, call) {
    const { vectors, provider, model } = await embed(ctx, "embed", { ...target, input: [input].flat().map(asText) });
    report(ctx, call, "ai_invocation", { provider, model, input, contract_version: null });
    return typeof input === "string" ? { embedding: vectors[0] } : { embeddings: vectors };
  },
});

export const ai: Adapter = { name: "ai", actions: { generate, classify, structured, embedding } };
