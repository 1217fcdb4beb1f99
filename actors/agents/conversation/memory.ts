import { type Context, digest, NO_LIMITS, pack, quote, type Storage, storage, TroupeError, unpack } from "#core";
import { parseJson } from "#io";
import type { ChatMessage } from "#models";
import { withEditNoted } from "../tool-turn.ts";
import type { ConversationMessage } from "./types.ts";

/**
 * How a conversation is stored. The actor's state has the summary and the recent messages. Older ones lie in pages
 * among the run's objects, each of which names the one before, so the state does not grow with the conversation.
 */

/** What a transcript knows of a message beyond what a model is sent. */
interface Details {
  id: string;
  turn: string;
  /** Release 0.1.0 kept no times. */
  at?: number;
  reasoning?: string;
  /** What a reader sees in place of the content, such as a reviewed reply without its confidence. */
  shown?: string;
  stopped?: true;
  /** It is of a turn that failed. With `unsent` it may have been the cause, so no model is sent its content. */
  failed?: true;
  unsent?: true;
  /** It is there for the model, and is no part of the transcript. */
  standIn?: true;
  /** The content is the JSON of a tool's result. */
  isJson?: true;
  denied?: true;
  editedArgs?: unknown;
}

export type Entry = Exclude<ChatMessage, { role: "system" }> & Details;

interface PageLink {
  run: string;
  name: string;
}

export interface Memory {
  /** Release 0.1.0 stored nothing else, and these without `Details`. */
  messages: (Entry | ChatMessage)[];
  earlier?: PageLink;
  summary?: string;
  /** How many of `messages` the summary covers. They are yet to move to a page. */
  summarised?: number;
  /** How much a model took after it had refused more. */
  learned?: { model: string; tokens: number };
  /** In a fork: what stands in place of the agent's own. */
  instructions?: string;
}

export interface Page {
  messages: Entry[];
  /** For forks: the conversation's summary when this was stored, and how many messages lay between it and that turn. */
  summary?: string;
  gap?: number;
  earlier?: PageLink;
}

/** Gives ids to the messages that have none. They are numbered by place, and no place changes before they are stored. */
export function entriesOf(messages: Memory["messages"]): Entry[] {
  let turn = "old-1";
  return messages.flatMap((message, index) => {
    if (message.role === "system") return [];
    if ("id" in message) return message;
    const id = `old-${index + 1}`;
    if (message.role === "user") turn = id;
    return { ...message, id, turn };
  });
}

/** The entries for what was sent. The first has the turn's id. */
export function userEntries(input: readonly ChatMessage[], turn: string, at: number): Entry[] {
  const kept = input.filter((message) => message.role !== "system");
  return kept.map((message, index) => ({ ...message, id: index === 0 ? turn : `${turn}/sent-${index}`, turn, at }));
}

/** Whether it is a part of the message that began its turn. */
export const wasSent = ({ id, turn }: Entry): boolean => id === turn || id.startsWith(`${turn}/sent-`);

const LEFT_OUT = "(This could not be answered, and was left out.)";

/** Providers refuse an empty reply, and some refuse a question that follows a question or a tool's result. */
const NOTHING_SAID = "(The reply was stopped.)";

/** An entry as a model is sent it. */
export function toChatMessage(entry: Entry): ChatMessage {
  const { id, turn, at, reasoning, shown, stopped, isJson, denied, editedArgs, failed, unsent, standIn, ...message } =
    entry;
  if (unsent && message.role !== "assistant") return { ...message, content: LEFT_OUT };
  if (message.role === "tool") return withEditNoted(message, editedArgs);
  return stopped && message.role === "assistant" && !message.content.trim()
    ? { ...message, content: NOTHING_SAID }
    : message;
}

function parsedIfJson(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** An entry as a reader sees it. `began` is the time of one that has none. */
export function toMessage(entry: Entry, began = 0): ConversationMessage {
  const { id, turn, at = began, reasoning, shown, stopped, isJson, denied, editedArgs, failed } = entry;
  if (entry.role === "user") return { id, turn, at, role: "user", content: entry.content, ...(failed && { failed }) };
  if (entry.role === "assistant") {
    const toolCalls = entry.toolCalls?.map(({ id, name, arguments: json }) => ({ id, name, args: parsedIfJson(json) }));
    const details = { ...(reasoning && { reasoning }), ...(toolCalls && { toolCalls }), ...(stopped && { stopped }) };
    return { id, turn, at, role: "assistant", content: shown ?? entry.content, ...details };
  }
  const { content, toolCallId, name, isError } = entry;
  const result = isJson && typeof content === "string" ? parsedIfJson(content) : content;
  const details = { ...(name && { name }), ...(isError && { isError }), ...(denied && { denied }) };
  return {
    id,
    turn,
    at,
    role: "tool",
    content,
    result,
    toolCallId,
    ...details,
    ...(editedArgs !== undefined && { editedArgs }),
  };
}

/** Its name is its digest, so a page of a turn that then failed is in nobody's way. */
export async function putPage(store: Storage, run: string, page: Page): Promise<PageLink> {
  const bytes = pack(page, "page of the transcript", NO_LIMITS);
  const name = `transcript/${digest(bytes)}`;
  await store.putObject(run, name, bytes);
  return { run, name };
}

export const storePage = (ctx: Context, page: Page): Promise<PageLink> =>
  ctx.step("conversation:page", () => putPage(ctx.service(storage), ctx.runId, page));

/** From the last backwards. Each is read only when it is reached. */
export async function* pagesOf(store: Storage, memory: Memory | undefined): AsyncGenerator<Page, void> {
  for (let link = memory?.earlier; link;) {
    const bytes = await store.getObject(link.run, link.name);
    if (!bytes) throw new TroupeError("STORE_CORRUPT", `A page of the transcript of ${quote(link.run)} is missing.`);
    const page = unpack(bytes) as Page;
    yield page;
    link = page.earlier;
  }
}

/** The transcript from its end backwards. */
export async function* readTranscript(store: Storage, memory: Memory | undefined): AsyncGenerator<Entry, void> {
  yield* entriesOf(memory?.messages ?? []).reverse();
  for await (const { messages } of pagesOf(store, memory)) yield* messages.reverse();
}
