import { invalid } from "#actors/common";
import { type Actor, type Context, executor, isDefinition, type Workflow } from "#core";
import { type ChatMessage, textOf } from "#models";
import { type Participant, type PatternOptions, readOptions } from "./options.ts";
import {
  type Conversation,
  opening,
  type PatternInput,
  replyText,
  said,
  seenBy,
  type Transcript,
} from "./transcript.ts";
import { turnOf } from "./turn.ts";

export interface ConcurrentOptions extends PatternOptions {
  /** Makes one answer of the replies. An agent reads the whole conversation. Default: each reply under its name. */
  aggregate?: Participant | ((replies: { name: string; text: string }[], ctx: Context) => string | Promise<string>);
}

/** All agents answer the input at once. The replies are in the agents' order, whichever came first. */
export function concurrent(given: ConcurrentOptions | readonly Participant[]): Workflow<PatternInput, Conversation> {
  const { options, id, agents, approved, builder } = readOptions<Participant, ConcurrentOptions>("concurrent", given, {
    aggregate: ["function", "object"],
  });
  const { aggregate = (replies) => replies.map(({ name, text }) => `${name}: ${text}`).join("\n\n") } = options;
  if (typeof aggregate !== "function" && !isDefinition(aggregate))
    throw invalid("aggregate must be a function or an agent.");

  async function gather(transcripts: Transcript[], ctx: Context): Promise<Conversation> {
    const replies = transcripts.flatMap(({ messages }) => messages.slice(-1));
    const messages = [...(transcripts[0]?.messages.slice(0, -1) ?? []), ...replies];
    if (typeof aggregate === "function") {
      const text = await aggregate(
        replies.map((reply) => ({ name: reply.name ?? "", text: textOf(reply) })),
        ctx,
      );
      return { text: replyText(text), messages, stopped: "done" };
    }
    const text = replyText(await ctx.call(aggregate as Actor<ChatMessage[]>, seenBy(aggregate.id, messages)));
    return { text, messages: [...messages, said(aggregate.id, text)], stopped: "done" };
  }

  const start = opening(id);
  const turns = agents.map((agent) => turnOf(agent, approved.has(agent.id)));
  const end = executor({ id: `${id}.end`, uses: typeof aggregate === "function" ? [] : [aggregate], execute: gather });
  return builder.start(start).fanOut(start, turns).join(turns, end).build({ output: end });
}
