import { isObject, TroupeError } from "#core";
import type { Predicate } from "../read/shapes.ts";
import { type Found, wholeReference } from "./references.ts";

export function pathsOf({ path, all_of, any_of, not }: Predicate): string[] {
  const own = wholeReference(path);
  return [...(own === undefined ? [] : [own]), ...(all_of ?? any_of ?? (not ? [not] : [])).flatMap(pathsOf)];
}

function equal(a: unknown, b: unknown): boolean {
  if (!isObject(a) || !isObject(b)) return a === b;
  const others = new Map(Object.entries(b));
  const own = Object.entries(a);
  return (
    Array.isArray(a) === Array.isArray(b) &&
    own.length === others.size &&
    own.every(([key, value]) => equal(value, others.get(key)))
  );
}

const ORDERINGS = {
  less_than: (a: number, b: number) => a < b,
  less_than_or_equals: (a: number, b: number) => a <= b,
  greater_than: (a: number, b: number) => a > b,
  greater_than_or_equals: (a: number, b: number) => a >= b,
};

/** Goes left to right, and stops once it is decided. `onMissing` hears of a comparison whose path has no value. */
export function holds(predicate: Predicate, found: Found, onMissing: (path: string) => void): boolean {
  const { op, value, exists, all_of, any_of, not } = predicate;
  const inner = (each: Predicate) => holds(each, found, onMissing);
  if (all_of) return all_of.every(inner);
  if (any_of) return any_of.some(inner);
  if (not) return !inner(not);

  const path = predicate.path ?? "";
  const subject = found.get(wholeReference(path) ?? "");
  if (!op) return (subject !== undefined) === exists;
  if (subject === undefined) onMissing(path);
  if (op === "equals" || op === "not_equals") return equal(subject ?? null, value) === (op === "equals");
  if (op === "in" || op === "not_in") {
    return (value as unknown[]).some((item) => equal(subject ?? null, item)) === (op === "in");
  }
  if (typeof subject === "number") return ORDERINGS[op](subject, value as number);
  const shown = subject === undefined ? "missing" : JSON.stringify(subject).slice(0, 100);
  throw new TroupeError("INVALID_INPUT", `${op} needs a number, and ${path} is ${shown}.`);
}
