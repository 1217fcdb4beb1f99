import { isPlain } from "#core";

/** Objects are merged at any depth. Anything else, a list too, takes the other's place, and `undefined` changes nothing. */
export function merged(base: unknown, over: unknown): unknown {
  if (over === undefined) return base;
  if (!isPlain(over)) return over;
  const fields = new Map(isPlain(base) ? Object.entries(base) : []);
  for (const [name, value] of Object.entries(over))
    if (value !== undefined) fields.set(name, merged(fields.get(name), value));
  return Object.fromEntries(fields);
}

/** `into` with the value that `from` has at the path, if it has one. */
function restored(into: unknown, from: unknown, [name, ...rest]: string[]): unknown {
  if (name === undefined) return from;
  if (!isPlain(from) || from[name] === undefined) return into;
  const fields = isPlain(into) ? into : {};
  return { ...fields, [name]: restored(fields[name], from[name], rest) };
}

/** A request's body with the user's `extra` in it. What the body has at the paths in `kept`, such as `text.format`, stays. */
export function withExtra<Body>(body: Body, extra: object | undefined, ...kept: string[]): Body {
  return kept.reduce((whole, path) => restored(whole, body, path.split(".")), merged(body, extra)) as Body;
}
