import { isNamedSecret, isPlain, SCRUBBED } from "#core";
import type { ModelConfig } from "./config.ts";
import { withFileText } from "./files.ts";
import { isContentPart } from "./messages.ts";

/** The keys that a node holds, which are kept out of prompts and stores by their value. */

/** A shorter key is a dummy, such as `none`, and would be found in ordinary words. */
const MIN_SECRET_LENGTH = 8;

/** The keys that are known without asking a keyring or a resolver, and `found`. The longest come first. */
export function secretsOf({ providers, secrets }: ModelConfig, found?: string): string[] {
  const ofProviders = [...providers.values()].flatMap(({ apiKey, credential = [] }) => [
    apiKey,
    ...[credential].flat().flatMap((name) => [secrets[name], process.env[name]]),
  ]);
  // The whole environment may be given as the credentials, and most of that is no secret.
  const given = Object.entries(secrets).flatMap(([name, value = ""]) => (isNamedSecret(name, value) ? value : []));
  const keys = new Set([found, ...ofProviders, ...given].map((key) => key?.trim() ?? ""));
  return [...keys].filter((key) => key.length >= MIN_SECRET_LENGTH).sort((a, b) => b.length - a.length);
}

/** The value without the secrets, in its texts and text files at any depth. */
export function redacted<T>(value: T, secrets: readonly string[]): T {
  if (secrets.length === 0) return value;
  if (typeof value === "string")
    return secrets.reduce<string>((text, secret) => text.replaceAll(secret, SCRUBBED), value) as T;
  if (Array.isArray(value)) return value.map((item: unknown) => redacted(item, secrets)) as T;
  if (!isPlain(value)) return value;
  const fields =
    isContentPart(value) && value.type === "file" ? withFileText(value, (text) => redacted(text, secrets)) : value;
  return Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, redacted(field, secrets)])) as T;
}
