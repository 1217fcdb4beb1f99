import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/server";
import { textIn } from "#io";
import type { ContentPart, RunResult } from "#troupe";
import { fileOf, isPlain, partsIn } from "#troupe/internal";
import { replacer } from "../json.ts";

const text = (value: string): ContentBlock => ({ type: "text", text: value });

export const failure = ({ code, message }: { code: string; message: string }): CallToolResult => ({
  content: [text(`${code}: ${message}`)],
  isError: true,
});

function blockOf(part: ContentPart, index: number): ContentBlock {
  if (part.type === "text") return text(part.text);
  const file = fileOf(part);
  const { mediaType: mimeType, filename: name = `file-${index + 1}` } = file;
  if ("url" in file) return { type: "resource_link", uri: file.url, name, mimeType };
  const bytes = Buffer.from(file.base64, "base64");
  const blob = bytes.toString("base64");
  if (mimeType.startsWith("image/")) return { type: "image", mimeType, data: blob };
  if (mimeType.startsWith("audio/")) return { type: "audio", mimeType, data: blob };
  const about = { uri: `troupe:${encodeURIComponent(name.toWellFormed())}`, mimeType };
  const words = /^text\/|[/+](json|xml)\b/.test(mimeType) ? textIn(bytes) : undefined;
  return { type: "resource", resource: words === undefined ? { ...about, blob } : { ...about, text: words } };
}

/** Nothing unless the output has files, and all can be read. One that cannot is given as the data that it is. */
function filesIn(output: unknown): ContentBlock[] | undefined {
  const isBytes = output instanceof Uint8Array;
  const parts = partsIn(isBytes ? { type: "file", mediaType: "application/octet-stream", data: output } : output);
  try {
    return parts?.map(blockOf);
  } catch {
    return undefined;
  }
}

function outputResult(output: unknown): CallToolResult {
  if (output === undefined) return { content: [text("Done.")] };
  if (typeof output === "string") return { content: [text(output)] };
  const files = filesIn(output);
  if (files) return { content: files };
  const json = JSON.stringify(output, replacer);
  const structured: unknown = JSON.parse(json);
  return { content: [text(json)], ...(isPlain(structured) && { structuredContent: structured }) };
}

/** What a run that has ended gives as a tool's result. */
export const resultOf = ({ output, error }: RunResult): CallToolResult =>
  error ? failure(error) : outputResult(output);
