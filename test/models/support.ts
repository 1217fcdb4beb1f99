import { agent, callModel, executor, tool, workflow } from "troupe";
import { simulate } from "troupe/testing";

/** A model of each provider, as a user would name it. */
export const MODELS = {
  openai: "gpt-4o-mini",
  anthropic: "claude-haiku-4-5",
  gemini: "gemini-3.8-flash",
  mistral: "mistral-small-latest",
  nvidia: "nvidia/meta/llama-3.1-8b-instruct",
  local: "local/qwen3:8b",
};

/** Today's models, one for each way in which reasoning comes and goes back. */
export const REASONERS = [
  ["openai", "gpt-6-sol"],
  ["anthropic", "claude-sonnet-5-5"],
  ["gemini", "gemini-3.8-flash"],
  ["deepseek", "deepseek/deepseek-v4-pro"],
];

export const look = tool({ name: "look", description: "Looks.", run: () => "seen" });
export const LOOKING = { thinking: "I should look.", toolCalls: [{ name: "look" }] };

export const alone = (only, options = {}) => workflow("alone", options).start(only).build();

/** A node with no keys but those that the test gives it. */
const node = (settings) => ({ logLevel: "silent", credentials: {}, ...settings });

/** The result of a run of one agent. */
export const runAgent = (options, input, settings) =>
  simulate(alone(agent({ id: "helper", ...options })), input, node(settings)).result();

/** The same, with the data of its `setting.ignored` events as `ignored`. */
export async function watchAgent(options, input, settings) {
  const run = simulate(alone(agent({ id: "helper", ...options })), input, node(settings));
  const result = await run.result();
  const ignored = (await run.history()).flatMap(({ name, data }) => (name === "setting.ignored" ? data : []));
  return { ...result, ignored };
}

export const runHandler = (execute, settings) =>
  simulate(alone(executor({ id: "asker", execute })), null, node(settings)).result();

/** The result of a run of one call, whose output is the reply. */
export const runCall = (request, settings) =>
  runHandler(
    (_, ctx) => callModel(ctx, "ask", { messages: [{ role: "user", content: "Hello" }], ...request }),
    settings,
  );
