import { type Context, executor, type Workflow } from "#core";
import type { ChatMessage } from "#models";
import { checkManager, askManager, hostingOf, mayBeAbroad, type ModelManager, describeAgents } from "./manager.ts";
import { type Participant, type PatternOptions, readOptions, TURN_LIMITS, type TurnLimits } from "./options.ts";
import { type Conversation, ended, opening, type PatternInput, type Transcript, unfinished } from "./transcript.ts";
import { messagesOf, type TurnMessage, turnMessageFor } from "./turn-message.ts";
import { turnOf } from "./turn.ts";

type Speaker = Participant | string | null | undefined;

export interface GroupChatOptions extends PatternOptions, TurnLimits {
  /** Picks each speaker. A function gives an agent or its id, or nothing to end the chat. Default: each in turn. */
  manager?:
    | ModelManager
    | ((
        chat: { messages: ChatMessage[]; turns: number; agents: string[] },
        ctx: Context,
      ) => Speaker | Promise<Speaker>);
}

const DEFAULT_MAX_TURNS = 40;

async function askWhoIsNext(
  ctx: Context,
  manager: ModelManager,
  agents: readonly Participant[],
  { messages, turns }: Transcript,
) {
  const request = `You chair this conversation. These can speak:\n${describeAgents(agents)}\n\nSay whether the task is done, and if not, who speaks next.`;
  const ids = agents.map(({ id }) => id);
  const properties = { done: { type: "boolean" }, speaker: { type: "string", enum: ids } };
  const { done, speaker } = await askManager<{ done: boolean; speaker: string }>(ctx, manager, messages, request, {
    step: "choose",
    output: { type: "object", properties, required: ["done", "speaker"] },
    purpose: { kind: "manage", turns },
    quiet: true,
  });
  return done ? undefined : speaker;
}

/** A manager picks a speaker for each turn, or ends the chat. All see every reply. */
export function groupChat(given: GroupChatOptions | readonly Participant[]): Workflow<PatternInput, Conversation> {
  const read = readOptions<Participant, GroupChatOptions>("groupChat", given, {
    ...TURN_LIMITS,
    manager: ["string", "object", "function"],
  });
  const { id, agents, ids, approved } = read;
  const { manager = ({ turns }) => ids[turns % ids.length], maxTurns = DEFAULT_MAX_TURNS, until } = read.options;
  if (typeof manager !== "function") checkManager(manager, "a function, a model's name or an agent");
  // With no manager and no `until`, nothing else could end it.
  const limitEndsIt = read.options.maxTurns !== undefined || (read.options.manager === undefined && !until);
  const turns = agents.map((agent) => turnOf<TurnMessage>(agent, approved.has(agent.id)));
  const carriesAll = typeof manager !== "function" && mayBeAbroad(manager);

  async function chooseSpeaker(received: TurnMessage, ctx: Context<TurnMessage>): Promise<undefined> {
    const transcript = { messages: await messagesOf(received, ctx), turns: received.turns };
    if (transcript.turns > 0 && (await until?.(transcript.messages, ctx))) return void ctx.output(ended(transcript));
    if (transcript.turns >= maxTurns && limitEndsIt) return void ctx.output(ended(transcript, "maxTurns"));
    const speaker = await (typeof manager === "function"
      ? manager({ ...transcript, agents: ids }, ctx)
      : askWhoIsNext(ctx, manager, agents, transcript));
    if (speaker && transcript.turns >= maxTurns) throw unfinished(id, "maxTurns", maxTurns);
    if (!speaker) return void ctx.output(ended(transcript));
    const to = turns[ids.indexOf(read.member(speaker, "The manager"))];
    ctx.send(carriesAll ? transcript : turnMessageFor(transcript, received, 0, ctx), { to });
  }

  const start = opening(id);
  const moderator = executor({
    id: `${id}.manager`,
    ...(typeof manager !== "function" && hostingOf(manager)),
    execute: chooseSpeaker,
  });
  const graph = read.builder.start(start).edge(start, moderator);
  for (const turn of turns) graph.edge(moderator, turn).edge(turn, moderator);
  return graph.build<Conversation>();
}
