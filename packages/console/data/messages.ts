import type { SentRequest } from "#server/shapes";
import { isRecord } from "./format.ts";

/** Reads a model's messages, whether they come from a request, a reply or a transcript. */

type Fields = Record<string, unknown>;

const recordsIn = (list: unknown): Fields[] => (Array.isArray(list) ? list.filter(isRecord) : []);

function partText({ type, text, filename, mediaType, url }: Fields): string {
  if (typeof text === "string") return text;
  const address = typeof url === "string" && !url.startsWith("data:") && url;
  return `[${[type, filename, mediaType, address].filter((word) => typeof word === "string").join(" ")}]`;
}

/** A file stands as its name and type. */
export const contentText = (content: unknown): string =>
  typeof content === "string" ? content : recordsIn(content).map(partText).join("\n");

/** A request has a call's arguments as the model wrote them, and a transcript has them parsed. */
export const callsIn = ({ toolCalls }: Fields): string[] =>
  recordsIn(toolCalls).map(({ name, args, arguments: given = args }) => {
    return `${String(name)}(${typeof given === "string" ? given : JSON.stringify(given ?? {})})`;
  });

const SPEAKERS: Partial<Record<string, string>> = { system: "Instructions", user: "User", assistant: "Assistant" };

export function speakerOf({ role, name, isError, denied }: Fields): string {
  const outcome = denied ? "Denied:" : isError ? "Error of" : "Result of";
  return SPEAKERS[String(role)] ?? `${outcome} ${typeof name === "string" ? name : "a tool"}`;
}

/** What a step gave, if that is a model's reply. */
export function replyIn(data: unknown): Fields | undefined {
  if (!isRecord(data) || typeof data.text !== "string" || !Array.isArray(data.toolCalls)) return undefined;
  return { role: "assistant", content: data.text, toolCalls: data.toolCalls, reasoning: data.reasoning };
}

/** An embedding's request has no messages. */
export const messagesIn = (request: SentRequest): Fields[] => recordsIn(request.messages);

export const settingsIn = ({ messages, tools, ...settings }: SentRequest): Fields => settings;

export const messageText = (message: Fields): string =>
  [contentText(message.content), ...callsIn(message).map((call) => `→ ${call}`)].filter(Boolean).join("\n");

/** Messages as one text, to be compared with another. */
export const dialogueText = (messages: Fields[]): string =>
  messages.map((message) => `${speakerOf(message)}\n${messageText(message)}`).join("\n\n");
