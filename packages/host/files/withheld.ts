import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { digest, isNamedSecret, isObject, looksGenerated, showsSecret, TroupeError, urlMayHoldSecret } from "#core";
import { type Document, parseDocuments, Problems, readDocuments, readText } from "#formats/common";

/**
 * A secret that is written into a data file is left out of the source that runs carry. A short mark stands in its
 * place, by which a node finds it in the file again.
 */

/** Under these, a secret's name is enough. Elsewhere it may name a schema's field or a prompt's input. */
const SENT_FIELDS = /^(headers|env|query|body|json|data|arguments|auth)$/i;
/** What is sent as a whole, at any depth. */
const PAYLOAD_FIELDS = /^(body|json|arguments)$/i;
const SENT_TEXT = /(ur[li]|command|args)$|^(body|stdin)$/i;
const NOTIFICATION_FIELDS = /^(channels?|webhook|slack)$/;
const MARK = /"\[withheld [\w-]{8}\]"/g;

const markOf = (secret: string) => JSON.stringify(`[withheld ${digest(secret).slice(0, 8)}]`);

interface Field {
  text: string;
  name: string;
  /** The name of the field that holds this one, or of the payload that it is part of. */
  within: string;
}

function* fieldsIn(value: unknown, name = "", within = ""): Generator<Field> {
  if (typeof value === "string") yield { text: value, name, within };
  else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      // A command's argument takes its name from the option before it.
      const before: unknown = value[index - 1];
      const option = typeof item === "string" && typeof before === "string" && before.startsWith("-") && before;
      yield* option ? fieldsIn(item, option, "arguments") : fieldsIn(item, name, within);
    }
  } else if (isObject(value)) {
    const label = (value as { name?: unknown }).name;
    for (const [key, field] of Object.entries(value))
      yield* fieldsIn(
        field,
        key === "value" && typeof label === "string" ? label : key,
        PAYLOAD_FIELDS.test(within) ? within : name,
      );
  }
}

function isSecret({ text, name, within }: Field): boolean {
  // This one holds the name of a key.
  if (name === "credential") return false;
  const isSent = SENT_FIELDS.test(within);
  if (!text.includes("{{") && isNamedSecret(name, text) && (isSent || looksGenerated(text))) return true;
  // Whoever has a webhook's address can post to it.
  if (NOTIFICATION_FIELDS.test(within) && /url$/i.test(name) && urlMayHoldSecret(text)) return true;
  return (isSent || SENT_TEXT.test(name)) && showsSecret(name.startsWith("-") ? `${name} ${text}` : text);
}

/** The documents' JSON text with a mark for each secret, and the files in which to find those again. */
export function withhold(json: string, values: readonly unknown[], sources: readonly Document[]) {
  const secrets = new Set([...fieldsIn(values)].filter(isSecret).map(({ text }) => text));
  if (secrets.size === 0) return undefined;
  const holders = sources.filter(({ value }) => [...fieldsIn(value)].some(({ text }) => secrets.has(text)));
  return {
    documents: json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, (written) => {
      const text = JSON.parse(written) as string;
      return secrets.has(text) ? markOf(text) : written;
    }),
    secretsIn: [...new Set(holders.map(({ file }) => resolve(file)))].filter((file) => existsSync(file)),
  };
}

/** A file that a document names, by the name that it uses. */
export interface SideFile {
  path: string;
  file: string;
  text: string;
}

const textsIn = (text: string, file: string) => [
  ...fieldsIn(parseDocuments(text, file, new Problems()).map(({ value }) => value)),
];

/** Its text with a mark for each secret. If one is written with escapes, or in a comment, a mark stands for all of it. */
export function withholdInText({ file, text }: SideFile): string {
  const secrets = textsIn(text, file).flatMap((field) => (isSecret(field) ? field.text : []));
  const comments = text.match(/(?<!\S)#.*/g) ?? [];
  if (comments.some(showsSecret) || !secrets.every((secret) => text.includes(secret))) return markOf(text);
  if (secrets.length === 0) return text;
  const longestFirst = secrets.sort((a, b) => b.length - a.length).map((secret) => secret.replace(/\W/g, "\\$&"));
  return text.replace(new RegExp(longestFirst.join("|"), "g"), markOf);
}

/** The text as it was before `withholdInText`. */
export async function restoreInText(stored: string, file: string): Promise<string> {
  const text = existsSync(file) ? await readText(file) : "";
  return restore(stored, [text, ...textsIn(text, file).map((field) => field.text)], [file], String);
}

/** The JSON text as it was before `withhold`. */
export async function restoreWithheld(json: string, files: readonly string[]): Promise<string> {
  const documents = await Promise.all(
    files.map((file) => (existsSync(file) ? readDocuments(file, new Problems()) : Promise.resolve([]))),
  );
  const texts = [...fieldsIn(documents.flat().map(({ value }) => value))].map(({ text }) => text);
  return restore(json, texts, files, JSON.stringify);
}

function restore(stored: string, texts: string[], files: readonly string[], write: (secret: string) => string): string {
  const byMark = new Map(texts.map((text) => [markOf(text), text]));
  return stored.replace(MARK, (mark) => {
    const secret = byMark.get(mark);
    if (secret !== undefined) return write(secret);
    const lack = files.length > 0 ? `it is not in ${files.join(" or ")} on this node` : "it came from no file";
    throw new TroupeError(
      "MISSING_SECRET",
      `A secret that was written into this workflow is not stored with its runs, and ${lack}. ` +
        "Give this node the workflow as it was, and for new runs name the secret in place of writing it.",
    );
  });
}
