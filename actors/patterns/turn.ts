import { type Actor, type Context, executor, type Executor, isDefinition, isKeyed } from "#core";
import type { ChatMessage } from "#models";
import type { Participant } from "./options.ts";
import { replyText, said, seenBy, type Transcript } from "./transcript.ts";
import { messagesOf, TRANSCRIPT, transcriptFor, type TurnMessage } from "./turn-message.ts";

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

/** Brings the participant's own list up to date, and gives a way to call it that stores only what follows that list. */
function callerFor(ctx: Context, participant: Participant, messages: ChatMessage[], shown: number | undefined) {
  const target = participant as Actor<ChatMessage[]>;
  if (isDefinition(participant) && isKeyed(participant)) return (seen: ChatMessage[]) => ctx.call(target, seen);
  const sharedPrefix = transcriptFor(participant.id);
  const unseen = seenBy(participant.id, messages).slice(shown, messages.length);
  if (shown === undefined) ctx.shared.set(sharedPrefix, unseen);
  else for (const message of unseen) ctx.shared.append(sharedPrefix, message);
  return (seen: ChatMessage[]) => ctx.call(target, seen.slice(messages.length), { sharedPrefix });
}

/** One participant's turn. It is called, so that it runs with its own placement, limits and retries. */
export function turnOf<T extends TurnMessage = Transcript>(
  participant: Participant,
  approve: boolean,
  id = `${participant.id}.turn`,
): Executor<T, T> {
  const speaker = participant.id;
  return executor({
    id,
    uses: [participant],
    async execute(received: T, ctx): Promise<T> {
      const messages = await messagesOf(received, ctx);
      const shown = received.messages ? undefined : new Map(received.shown);
      const call = shown
        ? callerFor(ctx, participant, messages, shown.get(speaker))
        : (seen: ChatMessage[]) => ctx.call(participant as Actor<ChatMessage[]>, seen);
      const { text } = await approvedReply(ctx, { speaker, approve, messages }, async (seen) => ({
        text: replyText(await call(seen)),
      }));
      const next = { ...received, turns: received.turns + 1 };
      if (!shown) return { ...next, messages: [...messages, said(speaker, text)] };
      ctx.shared.append(TRANSCRIPT, said(speaker, text));
      return { ...next, shown: shown.set(speaker, messages.length) };
    },
  });
}
