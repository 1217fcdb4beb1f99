import { type Agent, type AgentSpec, isAgent, runAgent } from "#actors/agents";
import { invalid } from "#actors/common";
import type { Context } from "#core";
import type { ChatMessage } from "#models";
import type { Participant } from "./options.ts";
import { seenBy } from "./transcript.ts";

/** A model's name, or an agent whose model, instructions and tools are used. */
export type ModelManager = string | Agent<never, unknown>;

export function checkManager(manager: unknown, choices: string): void {
  if (manager !== undefined && typeof manager !== "string" && !isAgent(manager))
    throw invalid(`manager must be ${choices}.`);
}

/** For an executor that runs an agent's loop itself, and so must run where and as the agent would. */
export function hostingOf(agent: ModelManager | undefined) {
  if (typeof agent !== "object") return {};
  const { place, concurrency, rate, retry, timeoutMs, uses } = agent.spec;
  return { place, concurrency, rate, retry, timeoutMs, uses };
}

/** A placed agent may work in another domain, where the run's shared state is out of reach. */
export const mayBeAbroad = (agent: ModelManager | undefined): boolean => hostingOf(agent).place !== undefined;

export const descriptionOf = (participant: Participant): string | undefined =>
  isAgent(participant) ? participant.description : undefined;

export const describeAgents = (agents: readonly Participant[]): string =>
  agents.map((each) => [`- ${each.id}`, descriptionOf(each)].filter(Boolean).join(": ")).join("\n");

/** Puts a request to the manager, after the conversation. */
export async function askManager<T = string>(
  ctx: Context,
  manager: ModelManager | undefined,
  messages: readonly ChatMessage[],
  request: string,
  more: Pick<AgentSpec, "step" | "output" | "purpose" | "quiet">,
): Promise<T> {
  const own = typeof manager === "object" ? manager.specFor(ctx) : { model: manager };
  // Its own checks are for its own output, and not for a choice of speaker.
  const spec = { ...own, output: undefined, validate: undefined, review: undefined, ...more };
  return (await runAgent(ctx, spec, seenBy(undefined, [...messages, { role: "user", content: request }]))).value as T;
}
