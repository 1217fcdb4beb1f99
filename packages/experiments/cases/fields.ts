// How the fields of a file's row become a case. The same rules hold for a JSON object and a CSV row.
import { quote } from "#core";
import { badCase, type Case } from "./case.ts";

export interface Row {
  /** Where it begins in its file, from 1. */
  line: number;
  fields: [name: string, value: unknown][];
}

const KNOWN = /^(?:id$|(?:input|expected)(?:$|\.(?=.)))/i;

/** A heading is often typed as `Input`, or with a space after it. */
export const fieldName = (written: string): string => written.trim().replace(KNOWN, (known) => known.toLowerCase());

const belongsTo = (part: "input" | "expected", name: string) => name === part || name.startsWith(`${part}.`);

export const isInput = (name: string): boolean => belongsTo("input", name);

/** Without one of these nothing says which field is the answer, and the model might be given it as input. */
export const marksCase = (name: string): boolean => isInput(name) || belongsTo("expected", name);

/** The field of the input that this one fills, or `""` if it is all of the input, or nothing if it is no input. */
export function inputFieldOf(name: string, hasInput: boolean): string | undefined {
  if (hasInput) return isInput(name) ? name.slice("input.".length) : undefined;
  return name === "id" || marksCase(name) ? undefined : name;
}

export const HOW_TO_MARK =
  'Name the input "input", or its parts "input.NAME"; or name the answer "expected", and the rest is the input.';

/** `hasInput` says whether any row of the file names its input. */
export function toCase({ fields }: Row, hasInput: boolean, place: string): Case {
  const named = fields.map(([name, value]) => [fieldName(name), value] as const);
  const seen = new Set<string>();
  for (const [name] of named) {
    if (seen.has(name)) throw badCase(place, `${quote(name)} is given twice.`);
    seen.add(name);
  }

  function gather(part: string, fieldOf: (name: string) => string | undefined): unknown {
    const parts = named.flatMap(([name, value]) => (fieldOf(name) === undefined ? [] : [[fieldOf(name), value]]));
    const whole = parts.find(([field]) => field === "");
    if (whole && parts.length > 1) throw badCase(place, `Give ${quote(part)} whole or in parts, and not both.`);
    return whole ? whole[1] : parts.length > 0 ? Object.fromEntries(parts) : undefined;
  }
  const input = gather("input", (name) => inputFieldOf(name, hasInput));
  const expected = gather("expected", (name) =>
    belongsTo("expected", name) ? name.slice("expected.".length) : undefined,
  );
  if (input === undefined) throw badCase(place, "This case has no input.");
  const others = named.filter(([name]) => !marksCase(name) && inputFieldOf(name, hasInput) === undefined);
  return { ...Object.fromEntries(others), input, ...(expected !== undefined && { expected }) };
}
