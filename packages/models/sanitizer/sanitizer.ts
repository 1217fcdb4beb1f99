import {
  type Finder,
  isObject,
  listOf,
  messageOf,
  type OptionRules,
  quote,
  SECRET_FINDERS,
  type Span,
  TroupeError,
} from "#core";
import { findEmail, findHost, findIpv4, findIpv6 } from "./addresses.ts";
import { CREDENTIAL, type Detector } from "./detector.ts";
import { markedBy } from "./marks.ts";
import { findCard, findIban, findLabelledPhone, findPhone } from "./numbers.ts";
import { Masker } from "./masker.ts";
import { Scanner } from "./scanner.ts";

const SANITIZER_KINDS = ["credential", "email", "iban", "card", "ip", "hostname", "phone"] as const;

export type SanitizerKind = (typeof SANITIZER_KINDS)[number];

export interface SanitizerRule {
  /** `order` gives the placeholders `[ORDER_1]`, `[ORDER_2]` and so on. */
  name: string;
  pattern: RegExp | string;
  /** `false` never turns it back, and a tool call that holds its placeholder is not made. Default: true. */
  restore?: boolean;
}

/** Each kind is on unless it is set to `false`. */
export interface SanitizerOptions extends Partial<Record<SanitizerKind, boolean>> {
  rules?: readonly SanitizerRule[];
  /** Has the last word on each text. What it changes is not turned back. */
  filter?: (text: string) => string;
}

const RULE_OPTIONS: OptionRules<SanitizerRule> = { name: "any", pattern: "any", restore: "boolean" };

export const SANITIZER_OPTIONS: OptionRules<SanitizerOptions> = {
  credential: "boolean",
  email: "boolean",
  iban: "boolean",
  card: "boolean",
  ip: "boolean",
  hostname: "boolean",
  phone: "boolean",
  rules: listOf(RULE_OPTIONS),
  filter: "function",
};

const restorable = (label: string, ...finders: Finder[]): Detector[] =>
  finders.map((find) => ({ label, restore: "anywhere", find }));

const BUILT_IN: Record<SanitizerKind, Detector[]> = {
  credential: SECRET_FINDERS.map((find) => ({ label: CREDENTIAL, restore: "source", find })),
  email: restorable("EMAIL", findEmail),
  iban: restorable("IBAN", findIban),
  card: restorable("CARD", findCard),
  ip: restorable("IP", findIpv6, findIpv4),
  hostname: restorable("HOSTNAME", findHost),
  phone: restorable("PHONE", findPhone, findLabelledPhone),
};

const invalid = (problem: string) => new TroupeError("INVALID_ARGUMENT", problem);

function expressionOf(rule: SanitizerRule): RegExp {
  const { name, pattern } = isObject(rule) ? rule : ({} as Partial<SanitizerRule>);
  if (
    typeof name !== "string" ||
    !/^[a-z][\w -]{0,39}$/i.test(name) ||
    !(typeof pattern === "string" || pattern instanceof RegExp)
  )
    throw invalid("A sanitizer rule needs a pattern, and a name of at most 40 letters, digits and underscores.");
  try {
    return new RegExp(pattern, `${typeof pattern === "string" ? "" : pattern.flags.replace(/[gy]/g, "")}g`);
  } catch (error) {
    throw invalid(`The sanitizer rule ${quote(name)} has a bad pattern: ${messageOf(error)}`);
  }
}

/** RE2 takes linear time. A pattern that it lacks the means for, such as a look-behind, runs as it is. */
async function finderFor(expression: RegExp): Promise<Finder> {
  const { RE2JS } = await import("re2js");
  const modes = expression.flags.replace(/[^ims]/g, "");
  try {
    const compiled = RE2JS.compile((modes && `(?${modes})`) + RE2JS.translateRegExp(expression.source));
    return function* (text) {
      for (const matcher = compiled.matcher(text); matcher.find();) yield [matcher.start(), matcher.end()];
    };
  } catch {
    return (text) =>
      Array.from(text.matchAll(expression), (match): Span => [match.index, match.index + match[0].length]);
  }
}

/** A node's rules for what no model may read. */
export class Sanitizer {
  readonly #options: SanitizerOptions;
  readonly #rules: { rule: SanitizerRule; expression: RegExp }[];
  #scanner: Promise<Scanner> | undefined;

  constructor(given: SanitizerOptions | boolean = true) {
    if (typeof given === "boolean") this.#options = Object.fromEntries(SANITIZER_KINDS.map((kind) => [kind, given]));
    else this.#options = given;

    this.#rules = (this.#options.rules ?? []).map((rule) => ({ rule, expression: expressionOf(rule) }));
  }

  /** For one call. `secrets` are hidden whatever is switched off. `marks` are those of the run's earlier replies. */
  async newMasker(secrets: readonly string[] = [], marks: readonly string[] = []): Promise<Masker> {
    const recall = marks.length > 0 && this.#options.credential !== false ? markedBy(marks) : undefined;
    return new Masker(await (this.#scanner ??= this.#compile()), secrets, this.#options.filter, recall);
  }

  /** The first to find a piece of text has it. The user's rules come after those whose finds they could split. */
  async #compile(): Promise<Scanner> {
    const own = await Promise.all(
      this.#rules.map(async ({ rule: { name, restore = true }, expression }): Promise<Detector> => {
        const label = name.toUpperCase().replace(/[ -]/g, "_");
        return { label, restore: restore ? "anywhere" : "never", find: await finderFor(expression) };
      }),
    );
    return new Scanner(
      SANITIZER_KINDS.flatMap((kind) => [
        ...(this.#options[kind] === false ? [] : BUILT_IN[kind]),
        ...(kind === "email" ? own : []),
      ]),
    );
  }
}
