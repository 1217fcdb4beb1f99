import { type AgentInput, toConversation } from "#actors/agents";
import { toText } from "#actors/tools";
import { executor, type Executor, isPlain, quote, TroupeError } from "#core";
import type { ChatMessage } from "#models";

/** What a pattern sends. */
export interface Conversation {
  /** The last reply, or the pattern's own answer. */
  text: string;
  /** The input, then every turn with its speaker's `name`. Agents' tool calls are not in it. */
  messages: ChatMessage[];
  /** `done`, or the limit that ended it. */
  stopped: "done" | "maxTurns" | "maxResets";
}

export type PatternInput = AgentInput | Conversation;

/** What travels along a pattern's edges. */
export interface Transcript {
  messages: ChatMessage[];
  /** How many replies there have been. */
  turns: number;
}

const isConversation = (value: unknown): value is Conversation =>
  isPlain(value) && typeof value.text === "string" && Array.isArray(value.messages);

export const replyText = (reply: unknown): string =>
  isConversation(reply) ? reply.text : reply === undefined ? "" : toText(reply);

export const opening = (id: string): Executor<PatternInput, Transcript> =>
  executor({
    id: `${id}.start`,
    pure: true,
    execute: (input: PatternInput): Transcript => ({
      messages: toConversation(isConversation(input) ? input.messages : input),
      turns: 0,
    }),
  });

export const said = (name: string, content: string): ChatMessage => ({ role: "assistant", name, content });

export function ended(
  { messages }: Pick<Transcript, "messages">,
  stopped: Conversation["stopped"] = "done",
): Conversation {
  const last = messages.findLast((message) => message.role === "assistant");
  return { text: last?.content ?? "", messages, stopped };
}

/** A limit that the author set is a way to end. One that nobody chose has cut the work short, which is a failure. */
export function unfinished(id: string, limit: "maxTurns" | "maxResets", count: number): TroupeError {
  const problem = `${quote(id)} was not done at its default ${limit} of ${count}.`;
  return new TroupeError("MAX_TURNS", `${problem} Set ${limit} to raise the limit, or to take what it has by then.`);
}

/** A model takes any assistant's message for its own, so the others' come to it as a user's, under their names. */
export function seenBy(speaker: string | undefined, messages: readonly ChatMessage[]): ChatMessage[] {
  const seen = messages.map((message): ChatMessage => {
    const fromOther = message.role === "assistant" && message.name && message.name !== speaker && !message.toolCalls;
    return fromOther ? { role: "user", content: `${message.name}: ${message.content}` } : message;
  });
  return seen.at(-1)?.role === "assistant" ? [...seen, { role: "user", content: "Go on." }] : seen;
}
