import { type BlobRef, type Blobs, digest, isObject, TroupeError } from "#core";
import { piecesOf } from "./file-pieces.ts";

/** A value from this size on goes to the object store, and the journal holds its hash. */
export const LARGE_VALUE_BYTES = 128 * 1024;

const isLarge = (part: object): part is Uint8Array => part instanceof Uint8Array && part.length >= LARGE_VALUE_BYTES;
const isBlobRef = (part: object): part is BlobRef => "hash" in part && "run" in part;

/** Users' values are opaque bytes by now, so walking the kernel's own structures finds them all and nothing else. */
function collect<T extends object>(part: object, matches: (part: object) => part is T, found: T[] = []): T[] {
  if (matches(part)) found.push(part);
  else if (Array.isArray(part)) {
    for (const item of part) if (isObject(item)) collect(item, matches, found);
  } else if (!(part instanceof Uint8Array)) {
    for (const key in part) {
      const field = (part as Record<string, unknown>)[key];
      // The coordinator applies shared writes and steps' requests itself, and an error's details and a budget have the user's own keys.
      if (key === "request" && Array.isArray(field)) continue;
      if (isObject(field) && key !== "operand" && key !== "details" && key !== "budget") collect(field, matches, found);
    }
  }
  return found;
}

function replace(part: unknown, replacements: Map<unknown, unknown>): unknown {
  if (replacements.has(part)) return replacements.get(part);
  if (!isObject(part) || part instanceof Uint8Array) return part;
  if (Array.isArray(part)) return part.map((item) => replace(item, replacements));
  return Object.fromEntries(Object.entries(part).map(([key, field]) => [key, replace(field, replacements)]));
}

async function swap<T, Part>(structure: T, parts: Part[], convert: (part: Part) => Promise<unknown>): Promise<T> {
  if (parts.length === 0) return structure;
  const replacements = new Map<unknown, unknown>();
  for (const part of new Set(parts)) replacements.set(part, await convert(part));
  return replace(structure, replacements) as T;
}

export const hasLargeValues = (structure: object): boolean => collect(structure, isLarge).length > 0;

/** The large values in `structure` that lie under this run. */
export const blobsOf = (run: string, structure: object): string[] =>
  collect(structure, isBlobRef).flatMap((blob) => (blob.run === run ? (blob.pieces ?? blob.hash) : []));

export const hashesIn = (structure: object): string[] => collect(structure, isBlobRef).map(({ hash }) => hash);

export const hasBlobRefs = (structure: object): boolean => collect(structure, isBlobRef).length > 0;

/**
 * A copy of `structure` in which each large value is stored and replaced by a reference. Equal values share one
 * object only if they have the same `salt`.
 */
export function spill<T extends object>(blobs: Blobs, run: string, structure: T, salt = ""): Promise<T> {
  return swap(structure, collect(structure, isLarge), async (bytes): Promise<BlobRef> => {
    const nameOf = (content: Uint8Array) => (salt ? `${digest(content)}.${salt}` : digest(content));
    const [hash, pieces] = [nameOf(bytes), piecesOf(bytes, LARGE_VALUE_BYTES)];
    const names = pieces.length > 1 ? pieces.map(nameOf) : [hash];
    for (const [index, name] of names.entries()) await blobs.put(run, name, pieces[index] as Uint8Array);
    return { run, hash, ...(names.length > 1 && { pieces: names }) };
  });
}

/** `structure` with the values that its references stand for. It is a promise only if there are any. */
export function inflate<T extends object>(blobs: Blobs, structure: T): T | Promise<T> {
  const references = collect(structure, isBlobRef);
  if (references.length === 0) return structure;
  return swap(structure, references, async ({ run, hash, pieces = [hash] }) => {
    const found = await Promise.all(pieces.map((name) => blobs.get(run, name)));
    const isComplete = found.every((piece) => piece !== undefined);
    const bytes = isComplete && (found.length > 1 ? Buffer.concat(found) : found[0]);
    if (bytes && hash.startsWith(digest(bytes))) return bytes;
    throw new TroupeError("STORE_CORRUPT", `The large value ${hash} is ${bytes ? "damaged" : "missing"} in the store.`);
  });
}
