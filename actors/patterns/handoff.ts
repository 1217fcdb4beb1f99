import { type Agent, fallbackFor, isAgent, runAgent } from "#actors/agents";
import { invalid } from "#actors/common";
import { tool, type Tool, toolName } from "#actors/tools";
import { type Context, executor, quote, type Workflow } from "#core";
import type { ChatMessage } from "#models";
import { type TurnMessage, turnMessageFor, messagesOf } from "./turn-message.ts";
import { descriptionOf, hostingOf, mayBeAbroad } from "./manager.ts";
import { type PatternOptions, readOptions, TURN_LIMITS, type TurnLimits } from "./options.ts";
import { type Conversation, ended, opening, type PatternInput, replyText, said, unfinished } from "./transcript.ts";
import { approvedReply } from "./turn.ts";

type Member = Agent<never, unknown>;

export interface HandoffOptions extends PatternOptions<Member>, TurnLimits {
  /** By an agent's id, those that it may hand over to. Default: each to all the others. */
  handoffs?: Readonly<Record<string, readonly (Member | string)[]>>;
  /** Asks no person. A plain reply ends it; or with `until`, the same agent goes on. */
  autonomous?: boolean;
}

const DEFAULT_MAX_TURNS = 50;

const transferTo = (peer: Member): Tool =>
  tool({
    name: toolName(`transfer_to_${peer.id}`),
    description: [`Hands the conversation over to ${peer.id}.`, descriptionOf(peer)].filter(Boolean).join(" "),
    input: { type: "object", properties: { note: { type: "string", description: "What they need to know." } } },
    run: ({ note }) => ({ to: peer.id, ...(typeof note === "string" && { note }) }),
  });

/** Runs the agent's own loop, with a tool for each peer that ends it. */
async function speak(ctx: Context, agent: Member, transfers: Tool[], seen: ChatMessage[], routes: boolean) {
  const spec = agent.specFor(ctx);
  const stopOn = transfers.map(({ name }) => name);
  const purpose = routes && stopOn[0] ? ({ kind: "handoff", transfer: stopOn[0] } as const) : undefined;
  const { text, value, stoppedBy } = await runAgent(
    ctx,
    { ...spec, tools: [...(spec.tools ?? []), ...transfers], stopOn, ...(purpose && { purpose }) },
    seen,
  ).catch((error: unknown) => ({ text: "", value: fallbackFor(error, spec.review), stoppedBy: undefined }));
  if (!stoppedBy) return { text: replyText(value), to: undefined };
  const { to, note } = value as { to: string; note?: string };
  return { text: [text, `(Handed over to ${to}${note ? `: ${note}` : ""})`].filter(Boolean).join("\n"), to };
}

/** The first agent begins, and each may pass the conversation to a peer. A plain reply asks the user for more. */
export function handoff(given: HandoffOptions | readonly Member[]): Workflow<PatternInput, Conversation> {
  const read = readOptions<Member, HandoffOptions>("handoff", given, {
    ...TURN_LIMITS,
    handoffs: "object",
    autonomous: "boolean",
  });
  const { id, agents, approved, member } = read;
  const { handoffs, autonomous, until, maxTurns = DEFAULT_MAX_TURNS } = read.options;
  const unfit = (agents as readonly { id: string }[]).find((agent) => !isAgent(agent) || agent.spec.key);
  if (unfit) throw invalid(`handoff() takes agents that have no key, and ${quote(unfit.id)} is not one.`);
  const allowed = new Map(
    Object.entries(handoffs ?? {}).map(([from, to]) => [
      member(from, "handoffs"),
      to.map((peer) => member(peer, "handoffs")),
    ]),
  );
  const peersOf = (agent: Member) =>
    agents.filter((peer) => peer !== agent && (!handoffs || allowed.get(agent.id)?.includes(peer.id)));
  const carriesAll = agents.some(mayBeAbroad);

  function speakerFor(agent: Member) {
    const transfers = peersOf(agent).map(transferTo);
    const speaker = agent.id;

    async function execute(received: TurnMessage, ctx: Context<TurnMessage>): Promise<undefined> {
      const [earlier, turns] = [await messagesOf(received, ctx), received.turns];
      const turn = { speaker, approve: approved.has(speaker), messages: earlier };
      const { text, to } = await approvedReply(ctx, turn, (seen) => speak(ctx, agent, transfers, seen, turns === 0));
      const transcript = { messages: [...earlier, said(speaker, text)], turns: turns + 1 };
      const passOn = (messages: ChatMessage[], to: string) => {
        const next = { ...transcript, messages };
        ctx.send(carriesAll ? next : turnMessageFor(next, received, messages.length - earlier.length, ctx), { to });
      };

      if ((await until?.(transcript.messages, ctx)) || (!to && autonomous && !until))
        return void ctx.output(ended(transcript));
      if (transcript.turns >= maxTurns && read.options.maxTurns === undefined)
        throw unfinished(id, "maxTurns", maxTurns);
      if (transcript.turns >= maxTurns) return void ctx.output(ended(transcript, "maxTurns"));
      if (to) ctx.emit("handoff", { from: speaker, to });
      if (to || autonomous) return void passOn(transcript.messages, to ?? speaker);

      const content = await ctx.ask<string>({ kind: "input", speaker, text }, { schema: { type: "string" } });
      if (content.trim()) passOn([...transcript.messages, { role: "user", content }], speaker);
      else ctx.output(ended(transcript));
    }
    return { agent, actor: executor({ id: speaker, ...hostingOf(agent), execute }) };
  }

  const start = opening(id);
  const speakers = agents.map(speakerFor);
  const graph = read.builder.start(start);
  for (const [index, { agent, actor }] of speakers.entries()) {
    if (index === 0) graph.edge(start, actor);
    for (const next of speakers)
      if (next.agent === agent || peersOf(agent).includes(next.agent)) graph.edge(actor, next.actor);
  }
  return graph.build<Conversation>();
}
