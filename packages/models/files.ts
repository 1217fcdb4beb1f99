import { charsetOf, textIn } from "#io";
import { Fault } from "./faults.ts";
import type { ChatMessage, ContentPart, FilePart, ImagePart } from "./messages.ts";

/** The files and images in messages. */

export type Attachment = FilePart | ImagePart;

/** A file as providers take it. An image whose address does not tell its type has `image/*`. */
export type ModelFile = { mediaType: string; filename?: string } & ({ url: string } | { base64: string });

/** How each format's first bytes look in base64. */
const SIGNATURES = { iVBOR: "image/png", "/9j/": "image/jpeg", R0lGOD: "image/gif", UklGR: "image/webp" };
const DATA_URL = /^data:([^;,]*)(?:;[^;,]*)*?;base64,/;
const TEXT = /^text\/|[/+](x-)?(jsonl?|ndjson|xml|yaml|toml|csv|sql|sh|javascript|typescript|rfc822) *(;|$)/i;

const EXTENSION = /\.(png|jpe?g|gif|webp)(?:$|[?#])/i;

export const isTextType = (mediaType: string): boolean => TEXT.test(mediaType);

const headerOf = (source: unknown) => (typeof source === "string" ? DATA_URL.exec(source) : null);

const toBase64 = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");

/** In lower case, and without parameters such as a charset. */
export function mediaTypeOf({ url, data, mediaType }: Attachment): string {
  const source = url ?? data ?? "";
  const start = typeof source === "string" ? source : toBase64(source.subarray(0, 6));
  const found =
    mediaType ?? headerOf(source)?.[1] ?? Object.entries(SIGNATURES).find(([each]) => start.startsWith(each))?.[1];
  const extension = url?.startsWith("http") ? EXTENSION.exec(url)?.[1] : undefined;
  return (found ?? `image/${extension ?? "*"}`)
    .replace(/;.*/s, "")
    .trim()
    .toLowerCase()
    .replace(/^image\/jpg$/, "image/jpeg");
}

export const cannotTake = (mediaType: string, why = ""): Fault =>
  new Fault("INVALID_INPUT", `cannot take a file of type ${mediaType}${why}`);

export function fileOf(part: Attachment): ModelFile {
  const source = part.url ?? part.data ?? "";
  const header = headerOf(source);
  const mediaType = mediaTypeOf(part);
  const named = { mediaType, ...(part.type === "file" && part.filename && { filename: part.filename }) };
  if (part.url !== undefined && !header) {
    if (/^https?:\/\//i.test(part.url) && URL.canParse(part.url)) return { ...named, url: part.url };
    throw cannotTake(mediaType, " whose url is not http, https or data. Give a file's bytes as data");
  }
  const base64 =
    typeof source === "string" ? source.slice(header?.[0].length).replace(/[\r\n]/g, "") : toBase64(source);
  if (base64 === "") throw cannotTake(mediaType, " that is empty");
  if (/[^\w+/=-]/.test(base64)) throw cannotTake(mediaType, " whose data is neither bytes nor base64");
  if (mediaType === "image/*") throw cannotTake(mediaType, " that is no PNG, JPEG, GIF or WebP, and has no mediaType");
  return { ...named, base64 };
}

export const urlOf = (file: ModelFile): string =>
  "url" in file ? file.url : `data:${file.mediaType};base64,${file.base64}`;

export const isImage = ({ mediaType }: ModelFile): boolean => mediaType.startsWith("image/");

export const attachmentsOf = ({ content }: ChatMessage): Attachment[] =>
  typeof content === "string" ? [] : content.filter((part) => part.type !== "text");

/** The message with each of its files changed. */
export function mapAttachments(message: ChatMessage, change: (part: Attachment) => ContentPart): ChatMessage {
  if ((message.role !== "user" && message.role !== "tool") || typeof message.content === "string") return message;
  return { ...message, content: message.content.map((part) => (part.type === "text" ? part : change(part))) };
}

/** Where the question begins that is being answered. What stands before it has had its answer. */
export const startOfQuestion = (messages: readonly ChatMessage[]): number =>
  messages.findLastIndex((message) => message.role === "assistant" && !message.toolCalls?.length) + 1;

/** Nothing for another kind of file, or for one at an address. Throws if it cannot be read. */
function textOfFile(part: FilePart): string | undefined {
  const [source, mediaType] = [part.url ?? part.data ?? "", mediaTypeOf(part)];
  if (!isTextType(mediaType) || (part.url !== undefined && !headerOf(source))) return undefined;
  const file = source.length > 0 ? fileOf(part) : { base64: "" };
  const text = textIn(Buffer.from("base64" in file ? file.base64 : "", "base64"), charsetOf(part.mediaType));
  if (text === undefined) throw cannotTake(mediaType, " that is not UTF-8. Name its charset in its mediaType");
  return text;
}

/** A text file with its text changed. Any other file, and one whose text stays the same, is given back as it is. */
export function withFileText(part: FilePart, change: (text: string) => string): FilePart {
  let text: string | undefined;
  try {
    text = textOfFile(part);
  } catch {
    return part;
  }
  const changed = text && change(text);
  if (changed === undefined || changed === text) return part;
  const { url, ...rest } = part;
  return { ...rest, mediaType: mediaTypeOf(part), data: Buffer.from(changed) };
}

function asText(part: Attachment, role: ChatMessage["role"]): ContentPart {
  if (part.type === "image") return part;
  try {
    const text = textOfFile(part);
    if (text === undefined) return part;
    return { type: "text", text: part.filename ? `File ${part.filename}:\n${text}` : text };
  } catch (error) {
    if (role !== "tool") throw error;
    return {
      type: "text",
      text: `Error: a file of type ${mediaTypeOf(part)} was left out here, since it is not readable text.`,
    };
  }
}

/** Text files become text, which every model takes and the sanitizer reads. */
export const withTextFilesRead = (messages: readonly ChatMessage[]): ChatMessage[] =>
  messages.map((message) => mapAttachments(message, (part) => asText(part, message.role)));
