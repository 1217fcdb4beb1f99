import { isObject } from "../values/plain.ts";
import { SECRET_FINDERS } from "./finders.ts";
import { disjoint, replaceSpans, type Span, withoutEscapes } from "./matching.ts";
import { hintsAtSecret, isNamedSecret, isSecretName } from "./names.ts";

/** Takes secrets out of errors, logs and traces, for good. */

/** Stands where a secret was taken out of a text. */
export const SCRUBBED = "[CREDENTIAL]";
const REDACTED_FIELD = "[Redacted]";

/** The oldest are forgotten, so that a resolver of short-lived tokens cannot fill the memory. */
const MOST_REMEMBERED = 256;
const MAX_DEPTH = 100;

const remembered = new Set<string>();

/** A short value, a plain word or a path would be found in ordinary text. */
const isDistinctive = (value: string) => value.length >= 8 && !/^(\p{L}{1,11}$|\/[\w.-]+(\/[\w.-]+)*$)/u.test(value);

/** From now on, this process finds the secret by its value too. It is kept in memory only. */
export function rememberSecret(secret: string | undefined): void {
  const value = secret?.trim() ?? "";
  if (!isDistinctive(value)) return;
  remembered.delete(value);
  remembered.add(value);
  const [oldest] = remembered;
  if (remembered.size > MOST_REMEMBERED && oldest) remembered.delete(oldest);
}

/** The remembered secrets that stand in this text. */
export const rememberedIn = (text: string): string[] => [...remembered].filter((secret) => text.includes(secret));

/** Those that were remembered, and the variables that are secrets by their names. Each also as a URL would hold it. */
function knownSecrets(): string[] {
  // Reading a variable is slow, so only those with a telling name are read.
  const variables = Object.keys(process.env).flatMap((name) => {
    const value = isSecretName(name) || hintsAtSecret(name) ? (process.env[name]?.trim() ?? "") : "";
    return isDistinctive(value) && isNamedSecret(name, value) ? value : [];
  });
  return [...new Set([...remembered, ...variables].flatMap((each) => [each, encodeURIComponent(each.toWellFormed())]))];
}

function spansIn(text: string, known: readonly string[]): { span: Span }[] {
  const readable = withoutEscapes(text);
  const finds = SECRET_FINDERS.flatMap((find) => Array.from(find(readable), (span) => ({ span })));
  for (const secret of known) {
    for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length))
      finds.push({ span: [at, at + secret.length] });
  }
  return disjoint(finds);
}

/** Whether a pattern finds a secret in it. The answer is the same in every process. */
export const showsSecret = (text: string): boolean => spansIn(text, []).length > 0;

/** One pass over a value, which reads the environment once. */
export class Scrubber {
  readonly #known = knownSecrets();
  readonly #seen = new Map<object, unknown>();

  text(text: string): string {
    return replaceSpans(text, spansIn(text, this.#known), () => SCRUBBED);
  }

  /** The value of a field, which its name alone can give away. */
  field(name: string, value: unknown, depth = 0): unknown {
    if (value === undefined || value === null || value === "" || typeof value === "boolean") return value;
    const isSecret = isSecretName(name) || (typeof value === "string" && isNamedSecret(name, value));
    return isSecret ? REDACTED_FIELD : this.value(value, depth);
  }

  /** Gives the very same value if it holds no secret, and otherwise a copy. */
  value(value: unknown, depth = 0): unknown {
    if (typeof value === "string") return this.text(value);
    if (!isObject(value) || ArrayBuffer.isView(value)) return value;
    if (value instanceof URL) return this.text(value.href) === value.href ? value : this.text(value.href);
    if (depth > MAX_DEPTH) return "[Too deep]";
    if (!this.#seen.has(value)) {
      this.#seen.set(value, "[Circular]");
      this.#seen.set(value, Array.isArray(value) ? this.#list(value, depth + 1) : this.#object(value, depth + 1));
    }
    return this.#seen.get(value);
  }

  /** Headers also come as names and values in turn. */
  #list(items: unknown[], depth: number): unknown[] {
    const clean = items.map((item, index) => {
      const before = index % 2 === 1 ? items[index - 1] : undefined;
      return this.field(typeof before === "string" && /^[\w-]+$/.test(before) ? before : "", item, depth);
    });
    return clean.every((item, index) => Object.is(item, items[index])) ? items : clean;
  }

  #object(object: object, depth: number): object {
    const fields = object as Record<string, unknown>;
    const isError = object instanceof Error;
    const names = isError ? ["message", "stack", ...Object.getOwnPropertyNames(object)] : Object.keys(object);
    const copy = isError ? (Object.create(Object.getPrototypeOf(object) as object) as object) : {};
    let changed = false;
    for (const name of new Set(names)) {
      const label = name === "value" ? (fields.name ?? fields.key) : name;
      const value = this.field(typeof label === "string" ? label : name, fields[name], depth);
      changed ||= !Object.is(value, fields[name]);
      const enumerable = Object.prototype.propertyIsEnumerable.call(object, name);
      Object.defineProperty(copy, name, { value, enumerable, writable: true, configurable: true });
    }
    return changed ? copy : object;
  }
}
