import { type ConversationMessage, entriesOfFailed } from "#actors/agents";
import { ignoring } from "#core";
import type { Run } from "#runtime";
import { sessionOf, type Troupe } from "../troupe.ts";
import { type ConversationForkOptions, forkConversation } from "./fork.ts";
import { progressIn, Reader } from "./reader.ts";
import { type MessagePage, readMessages } from "./transcript.ts";

/** Conversations by their runs' ids, for the HTTP API and the command line, which may lack the agent's code. */

export interface Transcript {
  /** `seq` is that of a reply's model step, while the run's history has it. */
  messages: (ConversationMessage & { seq?: number })[];
  turn?: string;
  queued: string[];
  /** Those that a fork was given. */
  instructions?: string;
}

/** By the id of each reply, the last call that was made for it. */
async function stepsOfReplies(run: Run): Promise<Map<string, number>> {
  const steps = new Map<string, number>();
  let writing: { id: string; path?: string } | undefined;
  for (const event of await run.history()) {
    const id = progressIn(event)?.writing;
    if (id !== undefined) writing = { id, path: event.path };
    if (event.step === "model" && writing && event.path === writing.path) steps.set(writing.id, event.seq);
  }
  return steps;
}

export async function readTranscriptOf(troupe: Troupe, id: string, page: MessagePage): Promise<Transcript> {
  const reader = new Reader(sessionOf(troupe), troupe.run(id));
  const { memory } = await reader.stored();
  const [turn, ...queued] = ((await reader.inbox())?.pending ?? []).map((each) => each.id);
  const [messages, steps] = [await readMessages(reader, page), await stepsOfReplies(reader.run)];
  return {
    messages: messages.map((message) => (steps.has(message.id) ? { ...message, seq: steps.get(message.id) } : message)),
    ...(turn !== undefined && { turn }),
    queued,
    ...(memory?.instructions !== undefined && { instructions: memory.instructions }),
  };
}

/** Whether a keyed actor has begun on a turn of a conversation. */
export async function isConversation(troupe: Troupe, id: string): Promise<boolean> {
  const reader = new Reader(sessionOf(troupe), troupe.run(id));
  // The inbox comes first, so that a first turn which ends meanwhile is in the state.
  const [current] = (await reader.inbox())?.pending ?? [];
  const stored = await reader.stored().catch(ignoring("INVALID_ARGUMENT"));
  if (!stored) return false;
  if (stored.memory?.messages.length || stored.memory?.earlier || entriesOfFailed(stored.failed).length > 0)
    return true;
  return current !== undefined && (await reader.toldOf(current)).length > 0;
}

export async function forkConversationOf(troupe: Troupe, id: string, options: ConversationForkOptions) {
  const session = sessionOf(troupe);
  return forkConversation(session, new Reader(session, troupe.run(id)), options);
}
