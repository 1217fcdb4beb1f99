import { isMapping } from "#formats/common";

/** Secrets by where they stood. */
export type Secrets = Record<string, string>;

const SECRET_KEYS = /^(password|api_?key|key|token|secret)$/i;
const LOGIN = /^([a-z][\w+.-]*:\/\/)?[^/]*@/i;

function rewrite(
  value: unknown,
  path: string[],
  change: (text: string, key: string, place: string) => string,
): unknown {
  if (typeof value === "string") return change(value, path.at(-1) ?? "", JSON.stringify(path));
  if (!isMapping(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, rewrite(inner, [...path, key], change)]));
}

/** Parts a document of resources into what may be stored anywhere, and its passwords, keys and logins. */
export function splitSecrets(resources: unknown): { plain: unknown; secrets: Secrets } {
  const secrets: Secrets = {};
  const plain = rewrite(resources, [], (text, key, place) => {
    const kept = SECRET_KEYS.test(key) ? "" : /url$/i.test(key) ? text.replace(LOGIN, "$1").replace(/\?.*/s, "") : text;
    if (kept !== text) secrets[place] = text;
    return kept;
  });
  return { plain, secrets };
}

export const joinSecrets = (plain: unknown, secrets: Secrets): unknown =>
  rewrite(plain, [], (text, _, place) => secrets[place] ?? text);
