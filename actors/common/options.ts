import { isPlain, quote, TroupeError } from "#core";

export const invalid = (message: string): TroupeError => new TroupeError("INVALID_ARGUMENT", message);

/** Refuses a misspelt option, which would otherwise switch off a guard without a word. */
export function checkOptionNames(what: string, options: unknown, known: readonly string[]): void {
  if (!isPlain(options)) throw invalid(`${what} takes an object of options: ${known.join(", ")}.`);
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) throw invalid(`${what} has no option ${quote(unknown)}. It takes: ${known.join(", ")}.`);
}

/** The same for a maker that has taken the options that it knows, and is left with `others`. */
export function refuseUnknown(maker: string, others: object): void {
  const [name] = Object.keys(others);
  if (name !== undefined) throw invalid(`${maker}() has no option ${quote(name)}.`);
}

export function checkCount(what: string, count: unknown, least = 1): void {
  if (count === undefined || (Number.isInteger(count) && (count as number) >= least)) return;
  throw invalid(`${what} must be a whole number, at least ${least}.`);
}
