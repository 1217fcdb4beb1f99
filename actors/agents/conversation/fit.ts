import { SECRET_FINDERS, type Span } from "#core";
import { type ChatMessage, type ContentPart, withTextFilesRead } from "#models";

/** Measures messages in tokens, by estimate, and cuts them to a size. */

export const BYTES_PER_TOKEN = 4;
const MESSAGE_TOKENS = 4;
/** A file's tokens cannot be told from its bytes, so it counts as a page or a few. */
const FILE_TOKENS = { least: 1000, most: 4000, bytesEach: 500 };
/** Below this, a piece would be little but the note of its cut. */
const SMALLEST_PIECE = 32;
const NOTE_BYTES = 64;
/** A secret is told by the words before it, so a cut keeps this far from one. */
const SECRET_MARGIN = 80;

export const tokensOfText = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

function tokensOfPart(part: ContentPart): number {
  if (part.type === "text") return tokensOfText(part.text);
  const { least, most, bytesEach } = FILE_TOKENS;
  return Math.min(most, Math.max(least, Math.ceil((part.data ?? part.url ?? "").length / bytesEach)));
}

/** Text files are given as the text that a model reads. */
export function partsOf(message: ChatMessage): ContentPart[] {
  let { content } = message;
  try {
    content = withTextFilesRead([message])[0]?.content ?? content;
  } catch {
    // The model's call says what is wrong with the file.
  }
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

const callsOf = (message: ChatMessage) => (message.role === "assistant" && message.toolCalls) || [];

const piecesOf = (message: ChatMessage): number[] => [
  ...partsOf(message).map(tokensOfPart),
  ...callsOf(message).map((call) => tokensOfText(call.arguments)),
];

const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);

export const tokensOf = (messages: readonly ChatMessage[]): number =>
  sum(messages.flatMap(piecesOf)) + messages.length * MESSAGE_TOKENS;

export const hasFile = (message: ChatMessage): boolean =>
  typeof message.content !== "string" && message.content.some(({ type }) => type !== "text");

export const noteOfFile = (part: Exclude<ContentPart, { type: "text" }>): string =>
  `[A file was left out here: ${("filename" in part && part.filename) || (part.mediaType ?? "an image")}]`;

export function withoutFiles(message: ChatMessage): ChatMessage {
  if (message.role === "system" || message.role === "assistant" || !hasFile(message)) return message;
  const content = partsOf(message).map((part) =>
    part.type === "text" ? part : { type: "text" as const, text: noteOfFile(part) },
  );
  return { ...message, content };
}

/** For a text that is about to change, after which the spans would no longer say where its credentials stand. */
export const withoutHidden = (text: string, hidden: readonly Span[] = []): string =>
  hidden.reduceRight((rest, [start, end]) => `${rest.slice(0, start)}(a secret)${rest.slice(end)}`, text);

/** Keeps a text's start and end. No cut goes through a secret or a word, since the sanitizer would not know half of one. */
export function shortened(text: string, tokens: number): string {
  if (tokensOfText(text) <= tokens) return text;
  const kept = Math.max(0, tokens * BYTES_PER_TOKEN - NOTE_BYTES) * (text.length / Buffer.byteLength(text));
  let [from, to] = [Math.floor(kept * 0.7), text.length - Math.floor(kept * 0.3)];
  from -= /[\w@.+-]{0,80}$/.exec(text.slice(Math.max(0, from - 80), from))?.[0].length ?? 0;
  to += /^[\w@.+-]{0,80}/.exec(text.slice(to, to + 80))?.[0].length ?? 0;
  const secrets = SECRET_FINDERS.flatMap((find) => [...find(text)]);
  for (const [start, end] of secrets.sort(([a], [b]) => a - b)) if (start - SECRET_MARGIN < to && to < end) to = end;
  for (const [start, end] of secrets.reverse()) if (start < from && from < end) from = start;
  return `${text.slice(0, from)}\n[${to - from} characters were left out here, to fit.]\n${text.slice(to)}`.toWellFormed();
}

function capped(message: ChatMessage, cap: number): ChatMessage {
  if (message.role === "system" || piecesOf(message).every((tokens) => tokens <= cap)) return message;
  if (message.role !== "assistant") {
    if (typeof message.content === "string") return { ...message, content: shortened(message.content, cap) };
    const content = partsOf(message).map((part): ContentPart => {
      if (tokensOfPart(part) <= cap) return part;
      return { type: "text", text: part.type === "text" ? shortened(part.text, cap) : noteOfFile(part) };
    });
    return { ...message, content };
  }
  const { hidden, providerData, toolCalls, ...rest } = message;
  const calls = toolCalls?.map((call) => {
    if (tokensOfText(call.arguments) <= cap) return call;
    // Providers take only a JSON object here, and its escapes need room too.
    const text = shortened(withoutHidden(call.arguments, call.hidden), cap / 2);
    return { ...call, arguments: JSON.stringify({ shortened: text }), hidden: undefined };
  });
  return { ...rest, content: shortened(withoutHidden(rest.content, hidden), cap), ...(calls && { toolCalls: calls }) };
}

/** Cuts the largest texts and files, all to one size, until the whole fits. Gives the same list if it does already. */
export function cutToFit(messages: ChatMessage[], tokens: number): ChatMessage[] {
  const pieces = messages.flatMap(piecesOf).sort((a, b) => a - b);
  let room = tokens - messages.length * MESSAGE_TOKENS;
  for (const [index, piece] of pieces.entries()) {
    const share = Math.floor(room / (pieces.length - index));
    if (piece > share) return messages.map((message) => capped(message, Math.max(share, SMALLEST_PIECE)));
    room -= piece;
  }
  return messages;
}

/** Where the newest whole exchanges begin that come to at most `most`, so that no tool's result is parted from its call. */
export function startOfNewest(
  messages: readonly ChatMessage[],
  most: number,
  sizeOf: (message: ChatMessage) => number,
): number {
  let [start, size] = [messages.length, 0];
  for (const [index, message] of [...messages.entries()].reverse()) {
    size += sizeOf(message);
    if (size > most) return start;
    if (message.role === "user") start = index;
  }
  return 0;
}

/** If even the last exchange is longer than the window, its question and its answer stay. */
export function inWindow(messages: ChatMessage[], window: number): ChatMessage[] {
  const start = startOfNewest(messages, window, () => 1);
  if (start < messages.length) return messages.slice(start);
  const question = messages.findLast(({ role }) => role === "user");
  return question ? [question, ...messages.slice(-1)] : [];
}
