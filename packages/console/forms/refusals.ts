import { hasCode } from "../data/client.ts";
import { counted } from "../data/format.ts";
import type { Field } from "./schema.ts";
import { type Filled, FormError, readForm } from "./values.ts";

/** Puts the server's refusal of a value at the fields that it is about. The server alone decides what is refused. */

const LEAD = / does not fit its schema: /;
/** How Zod and Ajv word a broken constraint. Any other message is the author's own, and is shown as it is. */
const STOCK = /^(Too (small|big)|Invalid (input|string|number|option|email|URL|UUID|ISO)|must (be|NOT|match|have)) ?/;

const FORMATS: Record<string, string> = {
  email: "an email address",
  uri: "a full address, such as https://example.com",
  uuid: "a UUID",
};

/** The constraint that a value breaks, in plain words. */
function brokenRule({ field: { schema }, value }: Filled): string | undefined {
  const limit = (name: string) => (typeof schema[name] === "number" ? schema[name] : NaN);
  const size = (count: number, what: string, noun: string) => {
    const [least, most] = [limit(`min${what}`), limit(`max${what}`)];
    if (count < least) return count === 0 && least === 1 ? "cannot be empty" : `needs at least ${counted(least, noun)}`;
    return count > most ? `can have at most ${counted(most, noun)}` : undefined;
  };
  if (Array.isArray(value)) return size(value.length, "Items", "item");
  if (typeof value === "string") return size([...value].length, "Length", "character");
  if (typeof value !== "number") return undefined;
  if (schema.type === "integer" && !Number.isInteger(value)) return "must be a whole number";
  if (value < limit("minimum")) return `must be at least ${limit("minimum")}`;
  if (value > limit("maximum")) return `must be at most ${limit("maximum")}`;
  if (value <= limit("exclusiveMinimum")) return `must be more than ${limit("exclusiveMinimum")}`;
  if (value >= limit("exclusiveMaximum")) return `must be less than ${limit("exclusiveMaximum")}`;
  return undefined;
}

function expectedForm({ schema: { format, pattern, multipleOf } }: Field): string | undefined {
  if (typeof multipleOf === "number") return `must be a multiple of ${multipleOf}`;
  const known = FORMATS[String(format)];
  return known ? `must be ${known}` : typeof pattern === "string" ? `must match the pattern ${pattern}` : undefined;
}

/** Splits `a: why; b.c: why` into paths and reasons. A reason may itself list problems below its path. */
function problemsIn(message: string, paths: string[], base = ""): { path: string; reason: string }[] {
  const [, list = message] = new RegExp(`${LEAD.source}(.*)`, "s").exec(message) ?? [];
  const pathOf = (part: string) => {
    const written = `${base && `${base}.`}${part}`;
    return paths.find((path) => path !== base && [": ", "."].some((next) => written.startsWith(path + next)));
  };
  const parts: string[] = [];
  for (const part of list.replace(/; and \d+ more$/, "").split("; ")) {
    // An author's message may have a semicolon of its own.
    const goesOn = parts.length > 0 && (LEAD.test(parts.at(-1) ?? "") || (!pathOf(part) && !STOCK.test(part)));
    parts.push(goesOn ? `${parts.pop()}; ${part}` : part);
  }
  return parts.flatMap((part) => {
    const path = pathOf(part) ?? base;
    const reason =
      path === base ? part : part.slice(path.length - (base ? base.length + 1 : 0)).replace(/^(: |\.)/, "");
    return LEAD.test(reason) ? problemsIn(reason, paths, path) : { path, reason };
  });
}

/** `base` is where the form's value stands in the one that was refused. */
export function placed(message: string, field: Field, form: FormData, base = ""): FormError {
  const filled = readForm(field, form)
    .filled.filter((each) => each.field.kind !== "fixed")
    .map((each) => ({ ...each, path: [base, each.path].filter(Boolean).join(".") }));
  const paths = filled.map(({ path }) => path).sort((a, b) => b.length - a.length);
  const [byField, rest] = [new Map<string, string>(), [] as string[]];
  // For a union, a validator tells of every branch or of none. So broken constraints are looked for here.
  for (const each of filled) {
    const rule = brokenRule(each);
    if (rule) byField.set(each.field.name, `${each.field.label} ${rule}.`);
  }
  const isExplained = byField.size > 0;
  for (const { path, reason } of problemsIn(message, paths)) {
    const at = filled.find((each) => each.path === path)?.field;
    const isStock = STOCK.test(reason);
    const form = at && isStock && expectedForm(at);
    if (at && isStock && (byField.has(at.name) || (isExplained && !form))) continue;
    if (!at || (path === base && at.kind === "group")) rest.push(reason);
    else byField.set(at.name, form ? `${at.label} ${form}.` : `${at.label}: ${reason}`);
  }
  return new FormError(byField, rest.join("; ") || undefined);
}

/** For the `catch` of a request that carries a form's value. */
export const refusedAt =
  (field: Field, form: FormData, base?: string) =>
  (error: unknown): never => {
    const isMismatch = hasCode(error, "INVALID_ANSWER", "INVALID_INPUT") && LEAD.test(error.message);
    throw isMismatch ? placed(error.message, field, form, base) : error;
  };
