import { type Actor, type Context, executor, type Executor } from "#core";
import type { ChatMessage } from "#models";
import type { Participant } from "./options.ts";
import { replyText, said, seenBy, type Transcript } from "./transcript.ts";

/** Asks a person. Empty text or `true` accepts, and anything else is given back as feedback. */
export async function feedbackOn(ctx: Context, question: object): Promise<string | undefined> {
  const answer = await ctx.ask<string | boolean>(question, { schema: { type: ["string", "boolean"] } });
  if (typeof answer === "string") return answer.trim() || undefined;
  return answer ? undefined : "That was not accepted. Try again.";
}

/** Gets a reply from `speak`, again and again while a person sends it back. Only the accepted one is given. */
export async function approvedReply<Reply extends { text: string }>(
  ctx: Context,
  { speaker, approve, messages }: { speaker: string; approve: boolean; messages: readonly ChatMessage[] },
  speak: (seen: ChatMessage[]) => Promise<Reply>,
): Promise<Reply> {
  for (let seen = seenBy(speaker, messages); ;) {
    const reply = await speak(seen);
    const feedback = approve && (await feedbackOn(ctx, { kind: "reply", speaker, text: reply.text }));
    if (!feedback) return reply;
    seen = [...seen, said(speaker, reply.text), { role: "user", content: feedback }];
  }
}

/** One participant's turn. It is called, so that it runs with its own placement, limits and retries. */
export function turnOf<T extends Transcript = Transcript>(
  participant: Participant,
  approve: boolean,
  id = `${participant.id}.turn`,
): Executor<T, T> {
  const speaker = participant.id;
  return executor({
    id,
    uses: [participant],
    async execute(transcript: T, ctx): Promise<T> {
      const { text } = await approvedReply(ctx, { speaker, approve, messages: transcript.messages }, async (seen) => ({
        text: replyText(await ctx.call(participant as Actor<ChatMessage[]>, seen)),
      }));
      return { ...transcript, messages: [...transcript.messages, said(speaker, text)], turns: transcript.turns + 1 };
    },
  });
}
