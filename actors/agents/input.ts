import { toText } from "#actors/tools";
import { isPlain, TroupeError } from "#core";
import { type ChatMessage, type ContentPart, isContentPart, toMessages } from "#models";

const isMessage = (value: unknown) => isPlain(value) && "role" in value && "content" in value;

/** A listing of a folder has items of the type `file` too, but none with content. */
function isAttachment(value: unknown): boolean {
  if (!isPlain(value)) return false;
  if (value.type === "file") return isContentPart(value) || value.data instanceof Uint8Array || isPlain(value.file);
  return value.type === "image" || value.type === "image_url" || value.type === "input_audio";
}

const isPart = (value: unknown) => isAttachment(value) || isContentPart(value);

const PART_FIELDS = new Set(["type", "text", "mediaType", "data", "url", "filename"]);

/** The parts that a tool's result is, if it has a file among them. A record with further fields is data, and stays JSON. */
export function partsIn(result: unknown): ContentPart[] | undefined {
  const items: unknown[] = Array.isArray(result) ? result : [result];
  const isOnlyPart = (item: unknown): item is ContentPart =>
    isContentPart(item) && Object.keys(item).every((name) => PART_FIELDS.has(name));
  return items.every(isOnlyPart) && items.some(({ type }) => type !== "text") ? items : undefined;
}

/** Messages stay as they are. Any other value, such as what an executor sent, is one message from the user. */
export function toConversation(input: unknown): ChatMessage[] {
  const items: unknown[] = Array.isArray(input) ? input : [input];
  if (items.some(isMessage)) return toMessages(items);
  if (items.some(isAttachment) && items.every(isPart)) return toMessages({ role: "user", content: items });
  const text = input === null ? "" : toText(input);
  if (text.trim() !== "") return toMessages(text);
  throw new TroupeError("INVALID_INPUT", "An agent takes text or a list of messages, and was given nothing.");
}
