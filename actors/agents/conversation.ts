import { toText } from "#actors/tools";
import { isPlain, TroupeError } from "#core";
import { type ChatMessage, toMessages } from "#models";

const isMessage = (value: unknown) => isPlain(value) && "role" in value && "content" in value;

const isImage = (value: unknown) => isPlain(value) && (value.type === "image" || value.type === "image_url");

const isPart = (value: unknown) => isImage(value) || (isPlain(value) && value.type === "text" && "text" in value);

/** Messages stay as they are. Any other value, such as what an executor sent, is one message from the user. */
export function toConversation(input: unknown): ChatMessage[] {
  const items: unknown[] = Array.isArray(input) ? input : [input];
  if (items.some(isMessage)) return toMessages(items);
  if (items.some(isImage) && items.every(isPart)) return toMessages({ role: "user", content: items });
  const text = input === null ? "" : toText(input);
  if (text.trim() !== "") return toMessages(text);
  throw new TroupeError("INVALID_INPUT", "An agent takes text or a list of messages, and was given nothing.");
}

/**
 * The newest whole exchanges that fit in `size` messages, so that no tool's result is parted from its call. If even
 * the last is too long, only its question and its answer are kept.
 */
export function trimmed(messages: ChatMessage[], size: number): ChatMessage[] {
  if (messages.length <= size) return messages;
  const start = messages.findIndex(({ role }, index) => role === "user" && index >= messages.length - size);
  if (start >= 0) return messages.slice(start);
  const question = messages.findLast(({ role }) => role === "user");
  return question && size >= 2 ? [question, ...messages.slice(-1)] : [];
}
