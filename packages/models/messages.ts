import { isPlain, type Span, TroupeError } from "#core";
import { normalizeMessage } from "./normalize-messages.ts";

export interface TextPart {
  type: "text";
  text: string;
}

/** Give `url` (http, https or data), or `data` (bytes or base64). `mediaType` is read from the bytes if left out. */
export interface ImagePart {
  type: "image";
  url?: string;
  data?: Uint8Array | string;
  mediaType?: string;
}

/** A PDF, a recording, an image or a text. Give `data` (bytes, base64 or a data URL), or a `url` for the provider to fetch. */
export interface FilePart {
  type: "file";
  mediaType: string;
  data?: Uint8Array | string;
  url?: string;
  filename?: string;
}

export type ContentPart = TextPart | ImagePart | FilePart;

/** What a provider wants back with its reply, such as signed reasoning. It is sent only after the same history. */
export interface ProviderData {
  /** A digest of the model and of all that it had been sent. */
  history: string;
  value: unknown;
  /** The provider refused what earlier messages had, so theirs is not sent again. */
  replacesEarlier?: true;
}

export interface ToolCall {
  id: string;
  name: string;
  /** JSON text as the model wrote it, so it may be malformed. */
  arguments: string;
  /** What the provider must be given back with this call, such as Gemini's thought signature. */
  extra?: unknown;
  /** Where credentials stand in `arguments`, so that the next call hides them again. Keep it with the call. */
  hidden?: Span[];
  /** The placeholders of secrets that may not go where this call leads. Do not make such a call: tell the model. */
  withheld?: string[];
}

/** `name` says who spoke. It is for transcripts, and is not sent to a model. `hidden` and `providerData` are as in a reply. */
export type ChatMessage =
  | { role: "system"; content: string; name?: string }
  | { role: "user"; content: string | ContentPart[]; name?: string }
  | {
      role: "assistant";
      content: string;
      name?: string;
      toolCalls?: ToolCall[];
      hidden?: Span[];
      providerData?: ProviderData;
    }
  | { role: "tool"; content: string | ContentPart[]; toolCallId: string; name?: string; isError?: boolean };

export type MessageOf<Role extends ChatMessage["role"]> = Extract<ChatMessage, { role: Role }>;

export function textOf({ content }: Pick<ChatMessage, "content">): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

export function isContentPart(part: unknown): part is ContentPart {
  if (!isPlain(part)) return false;
  const { type, text, url, data, mediaType, filename = "" } = part;
  if (type === "text") return typeof text === "string";
  const source = url ?? data;
  if (typeof source !== "string" && !(source instanceof Uint8Array)) return false;
  return type === "image" || (type === "file" && typeof mediaType === "string" && typeof filename === "string");
}

const isCall = (call: unknown): call is ToolCall =>
  isPlain(call) && [call.id, call.name, call.arguments].every((field) => typeof field === "string");

const isSpanOf = (text: string, span: unknown) =>
  Array.isArray(span) &&
  span.length === 2 &&
  span.every(Number.isInteger) &&
  0 <= span[0] &&
  span[0] < span[1] &&
  span[1] <= text.length;

const fitsText = (hidden: unknown, text: string) =>
  hidden === undefined || (Array.isArray(hidden) && hidden.every((span) => isSpanOf(text, span)));

function problemOf(message: unknown): string | undefined {
  if (!isPlain(message)) return "is not an object with a role and content";
  const { role, content } = message;
  if (role !== "system" && role !== "user" && role !== "assistant" && role !== "tool")
    return "needs the role system, user, assistant or tool";
  if (role === "tool" && typeof message.toolCallId !== "string") return "is a tool's result, and needs a toolCallId";
  const { toolCalls = [] } = message;
  if (!Array.isArray(toolCalls) || !toolCalls.every(isCall)) return "needs its toolCalls as { id, name, arguments }";
  const hiddenFits = toolCalls.every((call) => fitsText(call.hidden, call.arguments));
  if (!hiddenFits || (role === "assistant" && !fitsText(message.hidden, String(content))))
    return "needs its hidden as the reply gave it, with the text unchanged";
  if (typeof content === "string") return undefined;
  if (role !== "user" && role !== "tool") return "needs text as its content";
  if (Array.isArray(content) && content.every(isContentPart)) return undefined;
  return 'needs text as its content, or a list of { type: "text", text }, { type: "image", url or data } and { type: "file", mediaType, url or data }';
}

/** Takes text, a message or a list of messages, also as Chat Completions spells them, and refuses anything else. */
export function toMessages(input: unknown): ChatMessage[] {
  if (typeof input === "string") return [{ role: "user", content: input }];
  const messages: unknown[] = (Array.isArray(input) ? input : [input]).map(normalizeMessage);
  for (const [index, message] of messages.entries()) {
    const problem = problemOf(message);
    if (problem) throw new TroupeError("INVALID_INPUT", `Message ${index + 1} for the model ${problem}.`);
  }
  return messages as ChatMessage[];
}
