import { TroupeError } from "./errors.ts";
import { isSchema } from "./graph/schema.ts";
import { quote } from "./names.ts";
import { nearest, suggest } from "./suggest.ts";
import { isObject, isPlain } from "./values/plain.ts";

/** `any` leaves the value to the code that reads it. */
type Kind = "any" | "string" | "number" | "boolean" | "function" | "object" | "list" | "schema";

interface Table {
  readonly [name: string]: OptionRule;
}

type SingleRule = Kind | Table | Refined;

/** What an option may hold: a kind of value, an object of further options, or any one of a list of these. */
export type OptionRule = SingleRule | readonly SingleRule[];

/** A rule for each option of a type. The compiler refuses a table that lacks one of the type's names, or has another. */
export type OptionRules<Options> = { readonly [Name in keyof Required<Options>]: OptionRule };

/** The problems found so far, and what was given the options, such as `open()`. */
interface Findings {
  what: string;
  problems: string[];
}

/** A kind, and a further check of the values of that kind. */
class Refined {
  constructor(
    readonly kind: Kind,
    readonly check: (value: never, path: string, findings: Findings) => void,
  ) {}
}

export const oneOf = (choices: readonly string[]): Refined =>
  new Refined("string", (value: string, path, { what, problems }) => {
    if (!choices.includes(value))
      problems.push(`${what}: ${path} cannot be ${quote(value)}. ${suggest(value, choices)}`);
  });

/** A number that passes a test, which `wanted` puts in words. */
export const numberThat = (passes: (value: number) => boolean, wanted: string): Refined =>
  new Refined("number", (value: number, path, { what, problems }) => {
    if (!passes(value)) problems.push(`${what}: ${path} must be ${wanted}.`);
  });

export const atLeast = (least: number): Refined => numberThat((value) => value >= least, `at least ${least}`);

export const wholeNumber = (least = 1): Refined =>
  numberThat((value) => Number.isInteger(value) && value >= least, `a whole number, at least ${least}`);

export const listOf = (rule: OptionRule): Refined =>
  new Refined("list", (items: unknown[], path, findings) =>
    items.forEach((item, index) => checkValue(item, rule, `${path}[${index}]`, findings)),
  );

/** An object whose names are the user's own. */
export const recordOf = (rule: OptionRule): Refined =>
  new Refined("object", (fields: object, path, findings) => {
    for (const [name, value] of Object.entries(fields))
      if (value !== undefined) checkValue(value, rule, `${path}.${name}`, findings);
  });

/** The rules of a type that is made with `Omit`. */
export function omitRules<Rules extends Table, Name extends keyof Rules>(rules: Rules, ...names: Name[]) {
  return Object.fromEntries(Object.entries(rules).filter(([name]) => !names.includes(name as Name))) as Omit<
    Rules,
    Name
  >;
}

/** Those of the options that the rules name, to hand on to a function that takes no others. */
export function pickOptions<Options extends object, Rules extends Table>(options: Options, rules: Rules) {
  const known = Object.entries(options).filter(([name]) => Object.hasOwn(rules, name));
  return Object.fromEntries(known) as Pick<Options, keyof Rules & keyof Options>;
}

/** A list, a Map, a promise or an AbortSignal has no options in it, and would pass for an empty object. */
const holdsOptions = (value: unknown): value is object =>
  isPlain(value) || Object.prototype.toString.call(value) === "[object Object]";

const kindOf = (rule: SingleRule): Kind =>
  typeof rule === "string" ? rule : rule instanceof Refined ? rule.kind : "object";

function fits(value: unknown, rule: SingleRule): boolean {
  if (typeof rule === "object" && !(rule instanceof Refined)) return holdsOptions(value);
  const kind = kindOf(rule);
  if (kind === "list") return Array.isArray(value);
  if (kind === "object") return isObject(value) && !Array.isArray(value);
  if (kind === "schema") return isSchema(value);
  return kind === "any" || (typeof value === kind && !Number.isNaN(value));
}

const withArticle = (noun: string) => `${/^[aeio]/i.test(noun) ? "an" : "a"} ${noun}`;

/** Never the value itself, which may be a secret. */
function describeValue(value: unknown): string {
  if (value === null || value === undefined || Number.isNaN(value)) return String(value);
  if (Array.isArray(value)) return "a list";
  if (!isObject(value) || holdsOptions(value)) return withArticle(typeof value);
  return withArticle(Object.prototype.toString.call(value).slice("[object ".length, -1));
}

const describeKinds = (kinds: Kind[]) =>
  String(kinds) === "boolean" ? "true or false" : kinds.map(withArticle).join(" or ");

function checkValue(value: unknown, rule: OptionRule, path: string, findings: Findings): void {
  const choices = (Array.isArray(rule) ? rule : [rule]) as readonly SingleRule[];
  const fitting = choices.find((choice) => fits(value, choice));
  if (fitting === undefined) {
    const wanted = describeKinds(choices.map(kindOf));
    findings.problems.push(`${findings.what}: ${path} must be ${wanted}, not ${describeValue(value)}.`);
  } else if (fitting instanceof Refined) fitting.check(value as never, path, findings);
  else if (typeof fitting === "object") checkFields(value as object, fitting, `${path}.`, findings);
}

function checkFields(options: object, rules: Table, prefix: string, findings: Findings): void {
  for (const name of Object.keys(options)) {
    const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
    const value = (options as Record<string, unknown>)[name];
    if (rule === undefined) {
      const known = Object.keys(rules);
      // A duration's name often lacks only its unit.
      const hint = suggest(nearest(name, known) ?? nearest(`${name}Ms`, known) ?? name, known);
      findings.problems.push(`${findings.what} has no option ${quote(prefix + name)}. ${hint ?? "It takes none."}`);
    } else if (value !== undefined) checkValue(value, rule, prefix + name, findings);
  }
}

/** A sentence for each unknown name, and for each value of the wrong kind. An option may always be `undefined`. */
export function optionProblems(what: string, options: unknown, rules: Table): string[] {
  if (!holdsOptions(options)) return [`${what} takes an object of options, not ${describeValue(options)}.`];
  const findings: Findings = { what, problems: [] };
  checkFields(options, rules, "", findings);
  return findings.problems;
}

/** Refuses a misspelt option, which would otherwise be passed over without a word. */
export function checkOptions(what: string, options: unknown, rules: Table): void {
  const problems = optionProblems(what, options, rules);
  if (problems.length > 0) throw new TroupeError("INVALID_ARGUMENT", problems.join(" "));
}
