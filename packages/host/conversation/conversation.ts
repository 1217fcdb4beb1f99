import {
  type Agent,
  type Approval,
  type ConversationEvent,
  type ConversationMessage,
  isAgent,
  REGENERATION,
  toolIn,
  toConversation,
} from "#actors/agents";
import { type ApprovalAnswer, approvalSchema, describedTool } from "#actors/tools";
import {
  ACTOR_PREFIX,
  actorRunId,
  checkName,
  checkOptions,
  conform,
  fixedPlace,
  ignoring,
  isKeyed,
  pack,
  quote,
  tolerated,
  TroupeError,
} from "#core";
import { randomId, Run, type Session, type Troupe, tryAnswer } from "#runtime";
import { followTurn, followTurns } from "./follow.ts";
import { type ConversationForkOptions, forkConversation } from "./fork.ts";
import { type FailedTurn, questionsOf, Reader, toApproval } from "./reader.ts";
import { readMessages } from "./transcript.ts";

export interface ConversationStatus {
  /** The id of the turn that is under way, which may be waiting for an approval. */
  turn?: string;
  /** Those that wait behind it. */
  queued: string[];
  approvals: Approval[];
}

export interface ConversationSummary {
  key: string;
  /** Milliseconds since 1970. */
  createdAt: number;
  updatedAt: number;
  /** In a fork: the original's key. */
  forkedFrom?: string;
}

/** A stop is stored at once, but with no node alive the turn does not end. */
const STOP_WAIT_MS = 5000;

function checkAgent(agent: unknown): void {
  if (!isAgent(agent) || !isKeyed(agent))
    throw new TroupeError("INVALID_ARGUMENT", "A conversation needs an agent with a key, such as key: true.");
}

const keyIn = (runId: string) => runId.slice(runId.indexOf("/") + 1);

export async function listConversations(troupe: Troupe, agent: Agent<never, unknown>): Promise<ConversationSummary[]> {
  checkAgent(agent);
  const runs = await troupe.runs({ workflow: agent, actors: true });
  return runs
    .filter(({ id }) => id.startsWith(ACTOR_PREFIX))
    .map(({ id, createdAt, updatedAt, forkedFrom }) => ({
      key: keyIn(id),
      createdAt,
      updatedAt,
      ...(forkedFrom !== undefined && { forkedFrom: keyIn(forkedFrom) }),
    }))
    .sort((a, b) => b.updatedAt - a.updatedAt);
}

/** One conversation of a keyed agent. A turn is one message and all that answers it, and has that message's id. */
export class AgentConversation<In = unknown, Out = string> {
  /** The actor's own run, which has the turns' steps and questions. */
  readonly run: Run;
  readonly #session: Session;
  readonly #agent: Agent<In, Out>;
  readonly #reader: Reader;
  /** What this handle has sent and has no reply to, by id. */
  readonly #unanswered = new Map<string, In>();

  constructor(
    session: Session,
    agent: Agent<In, Out>,
    readonly key: string,
  ) {
    checkAgent(agent);
    this.#session = session;
    this.#agent = agent;
    this.run = new Run(session, actorRunId(agent.id, key), fixedPlace(agent.spec.place));
    this.#reader = new Reader(session, this.run);
  }

  /** Refuses what the agent could only fail on, and gives the turn's id. */
  #check(method: string, content: In, options: { id?: string }): string {
    checkOptions(method, options, { id: "string" });
    if (this.#agent.takesContent) toConversation(content);
    return options.id ?? randomId();
  }

  /** Sends a message, and waits for the reply: if the turn is stopped, for as much as was written. A repeated id counts once. */
  async send(content: In, options: { id?: string } = {}): Promise<Out> {
    const id = this.#check("send()", content, options);
    this.#unanswered.set(id, content);
    const reply = await this.#session.callers
      .call(this.#agent, content, { id }, this.key)
      .finally(() => this.#unanswered.delete(id));
    if (reply !== undefined) return reply as Out;
    throw new TroupeError("INTERRUPTED", `The turn ${quote(id)} was stopped before it had an output.`);
  }

  /** Sends a message, and gives its turn's id once it is stored. */
  async post(content: In, options: { id?: string } = {}): Promise<string> {
    const id = this.#check("post()", content, options);
    this.#unanswered.set(id, content);
    return this.#post(content, id).finally(() => this.#unanswered.delete(id));
  }

  async #post(message: unknown, id: string): Promise<string> {
    await this.#session.callers.send(this.#agent, message, { id }, this.key);
    return id;
  }

  /** Posts a turn that answers the user's last message anew, and replaces all that followed it. */
  async regenerate(options: { id?: string } = {}): Promise<string> {
    checkOptions("regenerate()", options, { id: "string" });
    if ((await this.messages({ limit: 1 })).length === 0)
      throw new TroupeError("INVALID_INPUT", `The conversation ${quote(this.key)} has no message to answer again.`);
    return this.#post(REGENERATION, options.id ?? randomId());
  }

  /** The last `limit` messages before the one with the id `before`, oldest first. */
  async messages(options: { limit?: number; before?: string } = {}): Promise<ConversationMessage[]> {
    return readMessages(this.#reader, options, this.#agent.takesContent);
  }

  /** Starts a new conversation from one of this one's turns, whose message is answered anew. This one does not change. */
  async fork(options: ConversationForkOptions = {}): Promise<AgentConversation<In, Out>> {
    const session = this.#session;
    const { key } = await forkConversation(session, this.#reader, options);
    if (!session.env.backend.distributed) await session.ensureNode().registry.takeActor(this.#agent);
    return new AgentConversation(session, this.#agent, key);
  }

  /** The turns that have failed since the last one that did not, oldest first. */
  failed(): Promise<FailedTurn[]> {
    return this.#reader.failedLast();
  }

  async status(): Promise<ConversationStatus> {
    const inbox = await this.#reader.inbox();
    const [turn, ...queued] = (inbox?.pending ?? []).map(({ id }) => id);
    const approvals = (await questionsOf(inbox)).flatMap((asked) => toApproval(asked) ?? []);
    return { ...(turn !== undefined && { turn }), queued, approvals };
  }

  async #accepted(toolCallId: string, answer: ApprovalAnswer) {
    const open = await questionsOf(await this.#reader.inbox());
    const asked = open.find((each) => toApproval(each)?.toolCallId === toolCallId);
    if (!asked)
      throw new TroupeError("UNKNOWN_QUESTION", `No approval is open for the tool call ${quote(toolCallId)}.`);
    const described = describedTool(asked.schema);
    const name = toApproval(asked)?.tool ?? "";
    const tool = toolIn(this.#agent, described?.executor ?? this.#agent.id, name) ?? described;
    const verdict = await conform(approvalSchema(tool), answer, "INVALID_ANSWER", "The answer");
    // A question that release 0.1.0 asked takes only true or false.
    const value = verdict.args === undefined && verdict.reason === undefined ? verdict.approved : verdict;
    return { questionId: asked.questionId, value };
  }

  /** Throws what `answer` would, and changes nothing. */
  async checkAnswer(toolCallId: string, answer: ApprovalAnswer): Promise<void> {
    const { questionId, value } = await this.#accepted(toolCallId, answer);
    await tryAnswer(this.#session, this.run.id, questionId, pack(value, "answer"));
  }

  /** Answers an open approval. Edited arguments must fit the tool. */
  async answer(toolCallId: string, answer: ApprovalAnswer): Promise<void> {
    const { questionId, value } = await this.#accepted(toolCallId, answer);
    await this.run.answer(questionId, value);
  }

  /**
   * Stops a turn, by default the one under way, and keeps its message and what was written. Gives false if there is
   * none. An `id` that has not arrived yet is stopped when it does.
   */
  async stop(options: { id?: string } = {}): Promise<boolean> {
    checkOptions("stop()", options, { id: "string" });
    if (options.id !== undefined) checkName("A turn's id", options.id);
    // A stop must not overtake what this handle has just sent. Since a repeat counts once, posting it waits for it.
    const [sending] = this.#unanswered;
    if (sending && !(await this.#reader.inbox())?.pending.length) await this.#post(sending[1], sending[0]);

    const inbox = await this.#reader.inbox();
    const current = inbox?.pending[0]?.id;
    const { id = current ?? sending?.[0] } = options;
    if (id === undefined) return false;
    if (!inbox) await this.#session.callers.interruptFirst(this.#agent, this.run.id, id);
    if (!inbox || !(await this.run.interrupt({ id }))) return false;
    if (id === current)
      for await (const { type } of followTurn(this.#reader, id, AbortSignal.timeout(STOP_WAIT_MS)))
        if (type === "end") break;
    return true;
  }

  /** Removes the conversation and all that it has stored, if there is one. The next message begins a new one. */
  async erase(): Promise<void> {
    await this.run.erase().catch(ignoring("UNKNOWN_RUN"));
  }

  /** With `turn`, that turn from its start to its end, whenever one joins. Without, the one under way and all later ones. */
  events(options: { turn?: string; signal?: AbortSignal } = {}): AsyncGenerator<ConversationEvent, void> {
    checkOptions("events()", options, { turn: "string", signal: "object" });
    const { turn, signal } = options;
    if (turn === undefined) return followTurns(this.#reader, tolerated(this.#reader.inbox()), signal);
    checkName("A turn's id", turn);
    return followTurn(this.#reader, turn, signal);
  }
}
