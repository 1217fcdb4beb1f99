import { SCRUBBED } from "#core";
import { parseJson } from "../json.ts";
import type { ToolCall } from "../messages.ts";
import { destinationOf, originsAround } from "./places.ts";
import type { Entry, Masker } from "./masker.ts";

/** By a tool's name, the origin of the server that it calls. */
export type ToolOrigins = ReadonlyMap<string, string | undefined>;

/** Also as a model writes it into a URL. */
const WRITTEN_PLACEHOLDER = /(?:\[|%5[Bb])(([A-Z][A-Z\d_]{0,40})_\d{1,9})(?:\]|%5[Dd])/g;

/** The names of the placeholders that stand for a secret, and that the tool would get in its place. */
function leftIn(json: string, masker: Masker, isRestored: (entry: Entry) => boolean): string[] {
  const names = Array.from(json.matchAll(WRITTEN_PLACEHOLDER)).flatMap(([written, name = "", label = ""]) => {
    const entry = masker.entryOf(written);
    return masker.guarded.has(label) && !(entry && isRestored(entry)) ? name : [];
  });
  return [...new Set(json.includes(SCRUBBED) ? [...names, SCRUBBED.slice(1, -1)] : names)];
}

/**
 * Gives a tool call its real values, if each credential in it is going back to where it came from. Otherwise it gets
 * none of them, and is marked as `withheld`: with a placeholder in a secret's place, it must not be made either.
 */
export function restoreCall(call: ToolCall, masker: Masker, origins: ToolOrigins): ToolCall {
  const { text, credentials } = masker.unmask(call.arguments, true);
  const { places, isTool } = destinationOf(
    call.name,
    credentials.length > 0 && parseJson(text),
    origins.get(call.name),
  );
  const hidden = credentials.map(({ span }) => span);
  // A tool that names no address may still follow a link that it is given.
  const links = isTool ? originsAround(text, hidden) : [];

  const barred = new Set<Entry>();
  const returning = new Set<Entry>();
  for (const [index, { entry }] of credentials.entries()) {
    const link = links[index];
    const isSource = returning.has(entry) || places.every((place) => entry.places.has(place));
    if (isSource) returning.add(entry);
    if (!isSource || (link !== undefined && !entry.places.has(link))) barred.add(entry);
  }
  const isFree = ({ restore }: Entry) => restore === "anywhere";
  const withheld = leftIn(
    call.arguments,
    masker,
    (entry) => isFree(entry) || (returning.has(entry) && !barred.has(entry)),
  );
  if (withheld.length > 0) return { ...call, arguments: masker.unmask(call.arguments, true, isFree).text, withheld };
  return { ...call, arguments: text, ...(hidden.length > 0 && { hidden }) };
}
