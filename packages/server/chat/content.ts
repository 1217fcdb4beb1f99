// A user's text and files, between a client and the transcript.
import { z } from "zod";
import { type ContentPart, TroupeError } from "#troupe";

type FileContent = Exclude<ContentPart, { type: "text" }>;

export const MediaType = z.string().regex(/^[\w.+-]+\/[\w.+-]+(;.*)?$/, "must be a media type, such as image/png");

export function bytesIn(base64: string): Uint8Array {
  const bytes = Buffer.from(base64, "base64");
  // Node skips what is not base64, which would give the model a damaged file.
  if (bytes.toString("base64").replace(/=+$/, "") === base64.replace(/={1,2}$/, "")) return new Uint8Array(bytes);
  throw new TroupeError("INVALID_INPUT", "A file's data is not base64.");
}

export function sourceAt(url: string): { data: Uint8Array } | { url: string } {
  const [header] = /^data:[^,]*;base64,/.exec(url) ?? [];
  if (header) return { data: bytesIn(url.slice(header.length)) };
  if (url.startsWith("https://") && URL.canParse(url)) return { url };
  throw new TroupeError("INVALID_INPUT", "A file's url must be a data URL in base64, or begin with https://.");
}

/** Text alone becomes a string, which is what an agent's `input` or `prompt` expects. */
export function contentOf(parts: ContentPart[]): string | ContentPart[] {
  const kept = parts.filter((part) => part.type !== "text" || part.text.trim() !== "");
  if (kept.length === 0) throw new TroupeError("INVALID_INPUT", "The message has no text and no file.");
  return kept.every((part) => part.type === "text") ? kept.map(({ text }) => text).join("\n") : kept;
}

export const mediaTypeOf = ({ mediaType }: FileContent): string => mediaType ?? "image/*";

export function urlOf(part: FileContent): string {
  const { url, data = "" } = part;
  if (url !== undefined) return url;
  if (typeof data === "string" && data.startsWith("data:")) return data;
  return `data:${mediaTypeOf(part)};base64,${typeof data === "string" ? data : Buffer.from(data).toString("base64")}`;
}
