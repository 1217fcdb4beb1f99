import type { LanguageModelV3Message, LanguageModelV3Prompt, SharedV3ProviderOptions } from "@ai-sdk/provider";
import { fileOf, isImage, type ModelFile, startOfQuestion } from "../../files.ts";
import { fieldsOf, parseJson } from "../../json.ts";
import { type ChatMessage, type ContentPart, type MessageOf, textOf, type ToolCall } from "../../messages.ts";
import type { LanguageModel } from "../../provider.ts";
import { type Part, partsOf } from "../layout.ts";

/** Messages as the AI SDK's models take them. Its three versions differ only in how they spell a file. */

type Version = LanguageModel["specificationVersion"];
type PartOf<Role> = Exclude<Extract<LanguageModelV3Message, { role: Role }>["content"], string>[number];
type ToolOutput = Extract<PartOf<"tool">, { type: "tool-result" }>["output"];

function filePart(version: Version, file: ModelFile) {
  const data = "url" in file ? new URL(file.url) : file.base64;
  const tagged = "url" in file ? { type: "url", url: data } : { type: "data", data };
  return { type: "file", mediaType: file.mediaType, filename: file.filename, data: version === "v4" ? tagged : data };
}

function toolFilePart(version: Version, file: ModelFile) {
  if (version === "v4") return filePart(version, file);
  const kind = isImage(file) ? "image" : "file";
  if ("url" in file) return { type: `${kind}-url`, url: file.url };
  return {
    type: version === "v2" ? "media" : `${kind}-data`,
    data: file.base64,
    mediaType: file.mediaType,
    filename: file.filename,
  };
}

function contentOf<Spelt>(content: string | ContentPart[], spell: (file: ModelFile) => object): Spelt {
  const parts = typeof content === "string" ? [{ type: "text" as const, text: content }] : content;
  return parts.map((part) => (part.type === "text" ? { type: "text", text: part.text } : spell(fileOf(part)))) as Spelt;
}

function outputOf(version: Version, message: MessageOf<"tool">): ToolOutput {
  const { content, isError } = message;
  if (typeof content === "string" || content.every(({ type }) => type === "text"))
    return { type: isError ? "error-text" : "text", value: textOf(message) };
  return { type: "content", value: contentOf(content, (file) => toolFilePart(version, file)) };
}

/** Gemini's signature, as Chat Completions keeps it with the call. */
function signatureOf({ extra }: ToolCall): SharedV3ProviderOptions | undefined {
  const thoughtSignature = fieldsOf(fieldsOf(fieldsOf(extra).extra_content).google).thought_signature;
  return typeof thoughtSignature === "string" ? { google: { thoughtSignature } } : undefined;
}

/** Claude's thinking, as the first release stored it with the call that followed. */
function storedThinking({ toolCalls = [] }: MessageOf<"assistant">): Part[] {
  const { thinking } = fieldsOf(toolCalls[0]?.extra);
  return (Array.isArray(thinking) ? thinking : []).map(fieldsOf).map(({ thinking: text, signature, data }) => ({
    type: "reasoning",
    text: typeof text === "string" ? text : "",
    meta: { anthropic: { signature: signature ?? undefined, redactedData: data } },
  }));
}

function assistantPart(part: Part): PartOf<"assistant"> {
  const providerOptions = part.meta as SharedV3ProviderOptions | undefined;
  if (part.type !== "call") return { type: part.type, text: part.text, providerOptions };
  const { id, name, arguments: json } = part.call;
  return {
    type: "tool-call",
    toolCallId: id,
    toolName: name,
    input: parseJson(json),
    providerOptions: providerOptions ?? signatureOf(part.call),
  };
}

/** `messages` must have been through `portableHistory`. */
export function promptOf(
  { specificationVersion: version, modelId }: LanguageModel,
  messages: ChatMessage[],
): LanguageModelV3Prompt {
  const turns: LanguageModelV3Prompt = [];
  // Such thinking tells nothing of its history, so only the tool loop that is under way gets it back.
  const loopStart = modelId.includes("claude") ? startOfQuestion(messages) : Infinity;
  for (const [index, message] of messages.entries()) {
    if (message.role === "user")
      turns.push({ role: "user", content: contentOf(message.content, (file) => filePart(version, file)) });
    if (message.role === "assistant") {
      const parts = [...(index >= loopStart ? storedThinking(message) : []), ...partsOf(message)];
      turns.push({ role: "assistant", content: parts.map(assistantPart) });
    }
    if (message.role === "tool") {
      const { toolCallId, name: toolName = "" } = message;
      const [result, last] = [
        { type: "tool-result", toolCallId, toolName, output: outputOf(version, message) } as const,
        turns.at(-1),
      ];
      // Gemini wants all the results of a turn in one message.
      if (last?.role === "tool") last.content.push(result);
      else turns.push({ role: "tool", content: [result] });
    }
  }
  // Claude and Gemini want the system's words first, and the user's next.
  if (turns[0]?.role !== "user") turns.unshift({ role: "user", content: [{ type: "text", text: "Begin." }] });
  const system = messages.flatMap((message) => (message.role === "system" ? message.content : [])).join("\n\n");
  return system ? [{ role: "system", content: system }, ...turns] : turns;
}
