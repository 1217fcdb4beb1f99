import { messageOf, TroupeError } from "#core";
import type { Reducer } from "../read/shapes.ts";
import { descend } from "../run/references.ts";

/**
 * A step's output. A large one stays JSON text, which is cheap to store and pass on, and is opened only in a thread.
 * The functions here run inline or in the compute pool.
 */
export type Held = { value: unknown } | { json: string };

const LARGE_LENGTH = 256 * 1024;

export const isLarge = (held: Held): held is { json: string } => "json" in held;

/** Takes a value as JSON would carry it. */
export function hold(value: unknown, what: string): Held {
  let json: string | undefined;
  try {
    json = JSON.stringify(value ?? null);
  } catch (error) {
    throw new TroupeError("UNSTORABLE_VALUE", `${what} is not JSON: ${messageOf(error)}`);
  }
  if (json === undefined) throw new TroupeError("UNSTORABLE_VALUE", `${what} is not JSON, but a ${typeof value}.`);
  return json.length > LARGE_LENGTH ? { json } : { value: JSON.parse(json) };
}

export const opened = (held: Held): unknown => (isLarge(held) ? JSON.parse(held.json) : held.value);

export const asJson = (value: unknown, what: string): unknown => opened(hold(value, what));

/** The values at these paths, each of which starts at `{ output }` if `isWrapped`. */
export function pick(held: Held, isWrapped: boolean, paths: string[][]): unknown[] {
  const root = isWrapped ? { output: opened(held) } : opened(held);
  return paths.map((keys) => descend(root, keys));
}

export function reduce({ strategy, into }: Reducer, children: [id: string, output: Held][]): Held {
  const kept = strategy === "replace" ? children.slice(-1) : children;
  const outputs = kept.map(([id, held]) => [id, opened(held)] as const);
  const values = outputs.map(([, value]) => value);
  const merged = strategy === "barrier" ? Object.fromEntries(outputs) : strategy === "append" ? values : values[0];
  return hold({ [into]: merged }, "The merged output");
}
