import { type Context, TroupeError } from "#core";
import type { ChatMessage } from "#models";
import type { Transcript } from "./transcript.ts";

/** What one speaker passes to the next. A long conversation lies in shared state, so that no turn stores it again. */
export type TurnMessage = Transcript | { turns: number; messages?: undefined };

const TRANSCRIPT = "troupe.transcript";
/** Up to here, carrying the messages costs less than the commit that a read of shared state takes. */
const MOST_CARRIED = 8;

export async function messagesOf(received: TurnMessage, ctx: Context): Promise<ChatMessage[]> {
  const messages = received.messages ?? (await ctx.shared.get<ChatMessage[]>(TRANSCRIPT));
  if (messages) return messages;
  throw new TroupeError("INVALID_INPUT", `The conversation so far is not in the shared state, under ${TRANSCRIPT}.`);
}

/** What to pass on for a transcript that has grown by `added` messages since `received` came. */
export function turnMessageFor(
  { messages, turns }: Transcript,
  received: TurnMessage,
  added: number,
  ctx: Context,
): TurnMessage {
  if (messages.length <= MOST_CARRIED) return { messages, turns };
  if (received.messages) ctx.shared.set(TRANSCRIPT, messages);
  else for (const message of messages.slice(-added)) ctx.shared.append(TRANSCRIPT, message);
  return { turns };
}
