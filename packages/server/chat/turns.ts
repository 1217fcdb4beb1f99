// What a client may do to a conversation. Each action says which turn its reader then follows.
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type ContentPart, type AgentConversation, type ConversationMessage, TroupeError } from "#troupe";
import { quote } from "#troupe/internal";
import { toJson } from "./http.ts";

export type Chat = AgentConversation<unknown, unknown>;
export type MessageOf<Role> = Extract<ConversationMessage, { role: Role }>;

/** Where a reader begins. */
export interface Position {
  turn: string;
  /** The last of the model's messages that the reader has whole. Its tools' results are still to come. */
  after?: string;
  /** The approvals that the reader has just answered. */
  answered?: string[];
}

export interface UserMessage {
  id: string;
  content: string | ContentPart[];
}

export interface Answer {
  id: string;
  approved: boolean;
  /** The arguments as the user saw or edited them. */
  args?: unknown;
  reason?: string;
}

/** Some models number their calls anew in each reply, and an old answer must not pass for a new one. */
export const approvalId = (messageId: string, toolCallId: string): string => `${messageId}/${toolCallId}`;

/** Each further try at a user's message is a turn whose id is the message's, with a suffix. */
const firstTry = (id: string) => id.replace(/~[\da-f]{12}$/, "");
const nextTry = (id: string, attempt: string) =>
  `${firstTry(id)}~${createHash("sha256").update(attempt).digest("hex").slice(0, 12)}`;

/** Whole turns: a page that would begin in the middle of one goes back to its user's message. */
export async function pageOf(chat: Chat, page: { limit?: number; before?: string }): Promise<ConversationMessage[]> {
  let messages = await chat.messages(page).catch((error: unknown) => {
    // That error names the conversation's key, which is the server's own.
    const isUnknown = error instanceof TroupeError && error.code === "INVALID_ARGUMENT";
    throw isUnknown ? new TroupeError("INVALID_INPUT", `This chat has no message ${quote(page.before ?? "")}.`) : error;
  });
  while (messages[0] && messages[0].role !== "user") {
    const earlier = await chat.messages({ limit: 20, before: messages[0].id });
    if (earlier.length === 0) break;
    const start = earlier.findLastIndex(({ role }) => role === "user");
    messages = [...earlier.slice(Math.max(start, 0)), ...messages];
  }
  return messages;
}

/** Clients stream into their last message, and answer only its approvals, so queued messages come before the reply under way. */
export async function shownOf(chat: Chat, page: { limit?: number; before?: string }): Promise<ConversationMessage[]> {
  const { turn } = await chat.status();
  const messages = await pageOf(chat, page);
  const isUnderWay = (message: ConversationMessage) => message.turn === turn && message.role !== "user";
  const later = messages.slice(messages.findLastIndex(isUnderWay) + 1);
  // That turn has ended meanwhile, and the next has its reply.
  if (later.some(({ role }) => role !== "user")) return messages;
  return [...messages.filter((message) => !isUnderWay(message)), ...messages.filter(isUnderWay)];
}

/** Stops the reply to one message, even if that is queued or has not arrived; or without one, the reply under way. */
export async function stop(chat: Chat, messageId: string | undefined): Promise<boolean> {
  if (messageId === undefined) return chat.stop();
  const { turn, queued } = await chat.status();
  const tries = [turn ?? [], queued].flat().filter((id) => firstTry(id) === firstTry(messageId));
  // The last first, so that none begins because the one before it has ended.
  const stopped = [];
  for (const id of tries.length > 0 ? tries.reverse() : [messageId]) stopped.push(await chat.stop({ id }));
  return stopped.includes(true);
}

export async function send(chat: Chat, { id, content }: UserMessage): Promise<Position> {
  const before = await chat.status();
  // The repeat of a message whose reply has been made again gets the new reply, since the old one is gone.
  const latest = before.queued.at(-1) ?? before.turn ?? (await chat.messages({ limit: 1 }))[0]?.turn;
  if (latest !== undefined && latest !== firstTry(latest) && firstTry(latest) === firstTry(id)) return { turn: latest };
  await chat.post(content, { id });
  // A user who writes on instead of answering would wait for ever behind the approval. A repeat is not queued.
  if (before.approvals.length > 0 && !before.queued.includes(id) && (await chat.status()).queued.includes(id)) {
    await chat.stop({ id: before.turn });
  }
  return { turn: id };
}

/** An edit has the id of the message that it replaces, so it would pass for a repeat, and get the old reply. */
export async function refuseEdit(chat: Chat, { id, content }: UserMessage): Promise<void> {
  const kept = (await chat.messages()).find((message) => message.id === id);
  if (!kept || toJson(kept.content) === toJson(content)) return;
  throw new TroupeError("ID_CONFLICT", "A message that was sent cannot be edited. Send a new one.");
}

/** `attempt` is what a repeat of the request has too, if the client gives such a thing. */
export async function regenerate(chat: Chat, message: UserMessage, attempt?: string): Promise<Position> {
  const isTry = (id: string) => firstTry(id) === firstTry(message.id);
  const messages = await pageOf(chat, {});
  const asked = messages.filter(({ role }) => role === "user");
  const index = asked.findLastIndex(({ id }) => isTry(id));
  if (index !== -1 && index < asked.length - 1) {
    throw new TroupeError("ID_CONFLICT", "Only the reply to the last message can be made again.");
  }
  const underWay = async () => {
    const { turn, queued } = await chat.status();
    const busy = [...(turn === undefined ? [] : [turn]), ...queued];
    if (!busy.every(isTry)) throw new TroupeError("ID_CONFLICT", "A later message is being answered.");
    return { turn, begun: busy.find((each) => each !== firstTry(each)) };
  };
  const { turn, begun } = await underWay();
  if (begun !== undefined) return { turn: begun };
  if (turn !== undefined) await chat.stop({ id: turn });

  // Two requests that find the conversation at the same point are one.
  const failed = (await chat.failed()).map((each) => each.turn);
  const kept = await chat.messages({ limit: 1 });
  const hasBegun = kept.length > 0 || failed.length > 0;
  let id = nextTry(message.id, attempt ?? `${hasBegun ? (await chat.run.status()).seq : Date.now()}`);
  // After a try that failed, a page still shows the old reply, and so names the same attempt.
  while (failed.includes(id)) id = nextTry(id, id);
  const { begun: meanwhile } = await underWay();
  if (meanwhile !== undefined) return { turn: meanwhile };
  // A message that never arrived has left nothing to replace.
  const isKept = index !== -1 || kept.some((last) => isTry(last.turn));
  return { turn: await (isKept ? chat.regenerate({ id }) : chat.post(message.content, { id })) };
}

function unlessSettled(error: unknown): void {
  if (!(error instanceof TroupeError && /^(ALREADY_ANSWERED|UNKNOWN_QUESTION)$/.test(error.code))) throw error;
}

/** Answers those approvals that are still open. One that is not was sent twice, or was settled in another tab. */
export async function answerApprovals(chat: Chat, answers: Answer[]): Promise<Position> {
  const { approvals, turn } = await chat.status();
  const replies = (await chat.messages()).filter((message) => message.role === "assistant");
  const reply = replies.findLast(({ id }) => answers.some((answer) => answer.id.startsWith(approvalId(id, ""))));
  const open = reply && reply === replies.at(-1) && reply.turn === turn ? approvals : [];
  const callIds = [...open.map(({ toolCallId }) => toolCallId), ...(reply?.toolCalls ?? []).map(({ id }) => id)];
  const answerTo = (callId: string) => answers.find(({ id }) => reply && id === approvalId(reply.id, callId));
  if (!reply || !callIds.some(answerTo)) {
    throw new TroupeError("UNKNOWN_QUESTION", `This chat has no approval ${quote(answers[0]?.id ?? "")}.`);
  }

  const given = open.flatMap(({ toolCallId, args: shown }) => {
    const answer = answerTo(toolCallId);
    if (!answer) return [];
    const { approved, args, reason } = answer;
    const isEdited = approved && args !== undefined && !isDeepStrictEqual(args, JSON.parse(toJson(shown)));
    return { toolCallId, value: { approved, ...(isEdited && { args }), ...(reason && { reason }) } };
  });
  // All are checked before any is given, so that a request that is refused changes nothing.
  for (const { toolCallId, value } of given) await chat.checkAnswer(toolCallId, value).catch(unlessSettled);
  for (const { toolCallId, value } of given) await chat.answer(toolCallId, value).catch(unlessSettled);
  return { turn: reply.turn, after: reply.id, answered: given.map(({ toolCallId }) => toolCallId) };
}
