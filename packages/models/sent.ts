import { referenceTo, rememberedIn, requestKeeper, SCRUBBED, Scrubber } from "#core";
import type { Exchange } from "./exchange.ts";
import type { Attachment } from "./files.ts";
import type { ChatMessage, ContentPart } from "./messages.ts";
import type { Prompt } from "./request.ts";

/** What a model's step stores of its request. */

/** An address, or a file this small, costs no more than a reference to it. */
const SMALL_FILE = 256;
/** A longer text that is a file's, with nothing hidden, is stored as that file. */
const SHORT_TEXT = 16 * 1024;

function withoutContent(part: Attachment): object {
  const field = part.url === undefined ? "data" : "url";
  const content = part[field] ?? "";
  const isAddress = typeof content === "string" && /^https?:/i.test(content);
  return isAddress || content.length <= SMALL_FILE ? part : { ...part, [field]: referenceTo(content) };
}

/** The long text files, by their texts. `read` is `given` with those as text. */
function longTextFiles(given: readonly ChatMessage[], read: readonly ChatMessage[]): Map<string, Attachment> {
  const files = new Map<string, Attachment>();
  for (const [index, { content }] of read.entries()) {
    for (const [place, part] of typeof content === "string" ? [] : content.entries()) {
      const source = given[index]?.content[place] as ContentPart;
      if (part.type === "text" && source.type !== "text" && part.text.length > SHORT_TEXT) files.set(part.text, source);
    }
  }
  return files;
}

/** Instructions are stored nowhere else, and may have been read from a secret. `secrets` are those that they had at first. */
function withoutSecrets(instructions: string, secrets: readonly string[]): string {
  // The sanitizer hides a key whole, but only parts of a secret that is prose, whose rest can then not be found.
  if (secrets.some((secret) => /\s/.test(secret) && !instructions.includes(secret))) return SCRUBBED;
  return secrets.reduce((text, secret) => text.replaceAll(secret, SCRUBBED), instructions);
}

/** Gives a function that keeps a prompt with the calling step, in place of any that it kept before. */
export function promptKeeper({ route }: Exchange, given: readonly ChatMessage[], read: readonly ChatMessage[]) {
  const [keep, textFiles] = [requestKeeper(), longTextFiles(given, read)];
  const secrets = read.flatMap(({ role, content }) =>
    role === "system" && typeof content === "string" ? rememberedIn(content) : [],
  );
  const storedPart = (part: ContentPart) => {
    const file = part.type === "text" ? textFiles.get(part.text) : part;
    return file ? withoutContent(file) : part;
  };
  function storedMessage(message: ChatMessage): object {
    if (typeof message.content !== "string") return { ...message, content: message.content.map(storedPart) };
    if (message.role === "system") return { ...message, content: withoutSecrets(message.content, secrets) };
    if (message.role !== "assistant" || !message.providerData) return message;
    // No one can read it, and its reply's step has it.
    const { providerData, ...said } = message;
    return said;
  }

  return ({ messages, mock, purpose, extra, ...settings }: Prompt): void =>
    keep({
      provider: route.name,
      model: route.model,
      ...Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)),
      // The sanitizer passes over this, since no model reads it. It may hold a token for the provider's own tools.
      ...(extra && { extra: new Scrubber().value(extra) }),
      // Last, so that a conversation's next request is this one with more at its end.
      messages: messages.map(storedMessage),
    });
}
