import { isDeepStrictEqual } from "node:util";
import { jsonOr } from "#actors/common";
import { isPlain } from "#core";
import { textIn } from "#io";
import { isTextType } from "#models";
import { ToolFailure } from "./connection.ts";

type Part = { type: "text"; text: string } | { type: "file"; mediaType: string; data: Uint8Array };

export interface McpResult {
  parts: Part[];
  /** The result's `structuredContent`. */
  structured?: unknown;
}

function toPart(part: Record<string, unknown>): Part {
  const { text, data, blob = data, uri, mimeType } = isPlain(part.resource) ? part.resource : part;
  if (typeof text === "string") return { type: "text", text };
  if (typeof blob !== "string" || blob === "") {
    const words = [part.type, uri ?? mimeType].filter((each) => typeof each === "string");
    return { type: "text", text: `[${words.join(" ")}]` };
  }
  const mediaType = typeof mimeType === "string" ? mimeType : "application/octet-stream";
  const bytes = Buffer.from(blob, "base64");
  // Secrets can be taken out of text, and not out of bytes.
  const decoded = isTextType(mediaType) ? textIn(bytes) : undefined;
  return decoded === undefined ? { type: "file", mediaType, data: bytes } : { type: "text", text: decoded };
}

/** Checks the protocol's result, and throws if it reports an error. `clean` is applied to its texts. */
export function readResult(result: unknown, clean: <T>(value: T) => T): McpResult {
  const { content, structuredContent, isError } = isPlain(result) ? result : {};
  const parts = (Array.isArray(content) ? content : []).filter(isPlain).map(toPart);
  const read = clean({ parts, structured: structuredContent });
  if (isError === true) throw new ToolFailure(textOf(partsForModel(read)) || "The tool reported an error.");
  return read;
}

/** The parts as text, in which a file is named in brackets. */
export function textOf(parts: readonly Part[]): string {
  const kindOf = (mediaType: string) => /^(image|audio)\//.exec(mediaType)?.[1] ?? "resource";
  return parts
    .map((part) => (part.type === "text" ? part.text : `[${kindOf(part.mediaType)} ${part.mediaType}]`))
    .join("\n");
}

/** Many servers repeat their structured result as text, and some wrap a lone value as `{ result }`. */
function repeats(part: Part, structured: unknown): boolean {
  if (part.type !== "text") return false;
  const forms = [part.text, jsonOr(part.text, part.text)].flatMap((value) => [value, { result: value }]);
  return forms.some((form) => isDeepStrictEqual(form, structured));
}

export function partsForModel({ parts, structured }: McpResult): Part[] {
  if (structured === undefined || parts.some((part) => repeats(part, structured))) return parts;
  return [...parts, { type: "text", text: JSON.stringify(structured) }];
}

/** A tool's result: text, or a list of parts if there is a file among them. */
export function toolResult(result: McpResult): string | Part[] {
  const parts = partsForModel(result);
  return parts.some(({ type }) => type === "file") ? parts : textOf(parts);
}
