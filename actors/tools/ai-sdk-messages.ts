import { jsonOr } from "#actors/common";
import { isObject, isPlain, quote, TroupeError } from "#core";
import { type ChatMessage, textOf } from "#models";
import { toText } from "./text.ts";

/** Between Troupe's messages and those that an AI SDK tool gets and gives. */

type Fields = Record<string, unknown>;

function modelPart(part: object): Fields {
  const { type, text, url, data = url, mediaType } = part as Fields;
  if (type === "text") return { type, text };
  return type === "image" ? { type, image: data, mediaType } : { type, data, mediaType };
}

function modelMessage(message: ChatMessage): Fields {
  const { role, content } = message;
  if (message.role === "tool") {
    const output = { type: message.isError ? "error-text" : "text", value: textOf(message) };
    return { role, content: [{ type: "tool-result", toolCallId: message.toolCallId, toolName: message.name, output }] };
  }
  if (message.role !== "assistant")
    return { role, content: typeof content === "string" ? content : content.map(modelPart) };
  const calls = (message.toolCalls ?? []).map(({ id, name, arguments: json }) => ({
    type: "tool-call",
    toolCallId: id,
    toolName: name,
    input: jsonOr(json, {}),
  }));
  return { role, content: [...(content ? [{ type: "text", text: content }] : []), ...calls] };
}

export const modelMessages = (messages: readonly ChatMessage[]): Fields[] => messages.map(modelMessage);

interface Execution {
  toolCallId: string;
  input: unknown;
  output: unknown;
}

/**
 * Version 5 gives `toModelOutput` the output, and later ones `{ toolCallId, input, output }`. A tool does not say which
 * version made it, so this tries the later form, and watches whether the function reads those fields and no others.
 */
async function modelOutput(convert: (given: unknown) => unknown, execution: Execution): Promise<unknown> {
  const read = new Set<string | symbol>();
  const watched = new Proxy(execution, { get: (target, name): unknown => (read.add(name), Reflect.get(target, name)) });
  const readsItsOwn = () => read.size > 0 && [...read].every((name) => Object.hasOwn(execution, name));
  const { output } = execution;
  // A function of version 5 reads the same if the output has such fields too. It then gets an object in place of text.
  const isAmbiguous = () => isObject(output) && [...read].every((name) => name in output);
  try {
    const converted = await convert(watched);
    if (readsItsOwn() && !(isAmbiguous() && hasObjectAsText(converted))) return converted;
  } catch (error) {
    if (readsItsOwn() && !isAmbiguous()) throw error;
  }
  return convert(output);
}

function hasObjectAsText(converted: unknown): boolean {
  const { type, value } = isPlain(converted) ? converted : {};
  if (String(type).endsWith("json")) return false;
  const parts = type === "content" && Array.isArray(value) ? value.filter(isPlain) : [{ type: "text", text: value }];
  return parts.some((part) => part.type === "text" && String(part.text).includes("[object Object]"));
}

function toPart(part: unknown): Fields {
  const { type, text, mediaType, filename, ...rest } = isPlain(part) ? part : {};
  // Version 7 wraps a file's source.
  const { data, url, text: written = text } = isPlain(rest.data) ? rest.data : rest;
  if (typeof written === "string") return { type: "text", text: written };
  const source =
    typeof data === "string"
      ? { data: Buffer.from(data.replace(/^data:[^,]*,/, ""), "base64") }
      : data instanceof Uint8Array || data instanceof ArrayBuffer
        ? { data: new Uint8Array(data) }
        : (typeof url === "string" || url instanceof URL) && { url: String(url) };
  if (!source)
    throw new TroupeError(
      "TOOL_FAILED",
      `Its result has a part ${quote(String(type))}, which only one provider can read.`,
    );
  if (type === "image-url" || mediaType === "image") return { type: "image", ...source };
  return {
    type: "file",
    mediaType: mediaType ?? "application/octet-stream",
    ...source,
    ...(filename !== undefined && { filename }),
  };
}

/** What the tool's `toModelOutput` makes of an execution, as the result of a Troupe tool. */
export async function toolResultOf(convert: (given: unknown) => unknown, execution: Execution): Promise<unknown> {
  const converted = await modelOutput(convert, execution);
  const { type, value, reason = "The call was denied." } = isPlain(converted) ? converted : {};
  if (type === "text" || type === "json") return value;
  if (type === "error-text" || type === "error-json") throw new TroupeError("TOOL_FAILED", toText(value));
  if (type === "execution-denied") throw new TroupeError("TOOL_DENIED", toText(reason));
  if (type !== "content" || !Array.isArray(value))
    throw new TroupeError("TOOL_FAILED", "Its toModelOutput gave no text, json or content.");
  const parts = value.map(toPart);
  return parts.every((part) => part.type === "text") ? parts.map(({ text }) => text).join("\n") : parts;
}
