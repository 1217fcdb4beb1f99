import { type Context, TroupeError } from "#core";
import type { ChatMessage } from "#models";
import type { Transcript } from "./transcript.ts";

/** What one speaker passes to the next. A long conversation lies in shared state, so that no turn stores it again. */
export type TurnMessage<T extends Transcript = Transcript> = T | WithoutMessages<T>;

export type WithoutMessages<T extends Transcript> = Omit<T, "messages"> & {
  messages?: undefined;
  /** By participant, how many of the messages are in its own list. */
  shown?: Map<string, number>;
};

export const TRANSCRIPT = "troupe.transcript";

/** The shared list that has the conversation as this participant sees it. */
export const transcriptFor = (speaker: string): string => `${TRANSCRIPT}.${speaker}`;

/** Up to here, carrying the messages costs less than the commit that a read of shared state takes. */
const MOST_CARRIED = 8;

/** A file is stored once however often it is carried, but shared state copies it. So the text must first outweigh it. */
function mostCarried(messages: ChatMessage[]): number {
  const parts = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const fileBytes = parts.reduce(
    (sum, part) => sum + (part.type === "text" ? 0 : ((part.data ?? part.url)?.length ?? 0)),
    0,
  );
  return MOST_CARRIED + Math.sqrt(fileBytes / 256);
}

export async function messagesOf(received: TurnMessage, ctx: Context): Promise<ChatMessage[]> {
  const messages = received.messages ?? (await ctx.shared.get<ChatMessage[]>(TRANSCRIPT));
  if (messages) return messages;
  throw new TroupeError("INVALID_INPUT", `The conversation so far is not in the shared state, under ${TRANSCRIPT}.`);
}

/** What to pass on for a transcript that has grown by `added` messages since `received` came. */
export function turnMessageFor<T extends Transcript>(
  transcript: T,
  received: TurnMessage,
  added: number,
  ctx: Context,
): TurnMessage<T> {
  const { messages, ...rest } = transcript;
  if (!received.messages) {
    for (const message of messages.slice(messages.length - added)) ctx.shared.append(TRANSCRIPT, message);
    return { ...received, ...rest };
  }
  if (messages.length <= mostCarried(messages)) return transcript;
  ctx.shared.set(TRANSCRIPT, messages);
  return rest;
}
