import { invalid } from "#actors/common";
import { type AnySchema, schemaProblem, shownIfPossible } from "#actors/tools";
import {
  checkOptions,
  type Context,
  hasCode,
  isPlain,
  isSchema,
  messageOf,
  type OptionRules,
  type Schema,
  wholeNumber,
} from "#core";
import { addUsage, type ModelTarget, type ModelUsage, NO_USAGE, TARGET_OPTIONS } from "#models";
import { judge } from "./judge.ts";
import { readOutput } from "./output.ts";
import { compilePattern, type Pattern } from "./patterns.ts";

/** True or nothing passes. Text is the reason for a failure, and so is what it throws. */
export type CheckResult = boolean | string | undefined | null | void;

export type CheckFunction<Out> = (output: Out, ctx: Context) => CheckResult | Promise<CheckResult>;

/** Without a `model`, the agent's own judges. */
export interface Judge extends ModelTarget {
  criteria: string;
}

export interface Checks<Out = unknown> {
  /** None of these may be found in the reply. */
  rejectPatterns?: Pattern | readonly Pattern[];
  /** Each of these must be found in it. */
  contains?: Pattern | readonly Pattern[];
  /** The reply must be JSON that fits. */
  schema?: AnySchema;
  check?: CheckFunction<Out>;
  /** Criteria in plain language, for a model. */
  judge?: string | Judge;
  /** How many replies may be tried, counting the first. Default: 3. */
  attempts?: number;
  /** The same, without counting the first. */
  retries?: number;
}

type OneValidation<Out> = Checks<Out> | RegExp | Schema | CheckFunction<Out>;

export type Validation<Out = unknown> = OneValidation<Out> | readonly OneValidation<Out>[];

/** A reply that is up for checking. */
export interface Candidate {
  text: string;
  value: unknown;
  /** What it answers. */
  request: string;
  /** The credentials in it, which a judge must not see. */
  secrets: string[];
}

interface Rule {
  /** What it is, so that replay can tell when it has changed. */
  about: unknown;
  reasonFor(candidate: Candidate, ctx: Context): string | undefined | Promise<string | undefined>;
}

export interface Validator {
  attempts: number | undefined;
  rules: Rule[];
  judges: Judge[];
}

const CHECKS: OptionRules<Checks> = {
  rejectPatterns: "any",
  contains: "any",
  schema: "any",
  check: "any",
  judge: "any",
  attempts: wholeNumber(),
  retries: wholeNumber(0),
};
const JUDGE_OPTIONS: OptionRules<Judge> = { criteria: "any", ...TARGET_OPTIONS };

function toChecks(given: unknown): Checks {
  if (given instanceof RegExp) return { contains: given };
  if (isSchema(given)) return { schema: given };
  if (typeof given === "function") return { check: given as CheckFunction<unknown> };
  if (isPlain(given) && ["type", "properties", "$schema"].some((name) => name in given)) return { schema: given };
  checkOptions("validate", given, CHECKS);
  const { retries, ...checks } = given as Checks;
  return retries === undefined ? checks : { ...checks, attempts: checks.attempts ?? retries + 1 };
}

function patternRule(pattern: Pattern, wanted: boolean): Rule {
  const matches = compilePattern(pattern);
  const reason = `The reply must ${wanted ? "" : "not "}match the pattern ${String(pattern)}`;
  return { about: reason, reasonFor: ({ text }) => (matches(text) === wanted ? undefined : reason) };
}

function schemaRule(schema: AnySchema): Rule {
  if (schemaProblem(schema)) throw invalid(`validate.schema ${schemaProblem(schema)}.`);
  const reasonOf = (error: unknown) =>
    hasCode(error, "INVALID_OUTPUT") ? messageOf(error) : Promise.reject(error as Error);
  return {
    about: shownIfPossible(schema) ?? {},
    reasonFor: ({ text }) => readOutput(text, schema).then(() => undefined, reasonOf),
  };
}

function functionRule(check: CheckFunction<unknown>): Rule {
  if (typeof check !== "function") throw invalid("validate.check must be a function.");
  return {
    about: "function",
    async reasonFor({ value }, ctx) {
      let result: unknown;
      try {
        result = await check(value, ctx);
      } catch (error) {
        return messageOf(error);
      }
      if (result === true || result === undefined || result === null) return undefined;
      if (result === false || typeof result === "string") return result || "The reply did not pass its check.";
      throw invalid("A validate function must give true, false, nothing or the reason as text.");
    },
  };
}

function toJudge(given: string | Judge): Judge {
  const asked = typeof given === "string" ? { criteria: given } : given;
  checkOptions("validate.judge", asked, JUDGE_OPTIONS);
  if (typeof asked.criteria !== "string" || !asked.criteria)
    throw invalid("validate.judge needs its criteria as text.");
  return asked;
}

/** Throws `INVALID_ARGUMENT` for anything that cannot be a check. */
export function toValidator(validation: Validation<never> | undefined): Validator {
  const list = [validation ?? []].flat().map(toChecks);
  const rules = list.flatMap(({ rejectPatterns = [], contains = [], schema, check }) => [
    ...[rejectPatterns].flat().map((pattern) => patternRule(pattern, false)),
    ...[contains].flat().map((pattern) => patternRule(pattern, true)),
    ...(schema === undefined ? [] : [schemaRule(schema)]),
    ...(check === undefined ? [] : [functionRule(check)]),
  ]);
  return {
    attempts: list.findLast(({ attempts }) => attempts !== undefined)?.attempts,
    rules,
    judges: list.flatMap((checks) => (checks.judge === undefined ? [] : [toJudge(checks.judge)])),
  };
}

/** Gives the first failure's reason. The free checks come first, as one stored step; then each judge. */
export async function validate(
  ctx: Context,
  { rules, judges }: Validator,
  candidate: Candidate,
  own: ModelTarget,
): Promise<{ reason: string | undefined; usage: ModelUsage }> {
  async function firstReason() {
    for (const rule of rules) {
      const reason = await rule.reasonFor(candidate, ctx);
      if (reason !== undefined) return { passed: false, reason: reason.toWellFormed() };
    }
    return { passed: true };
  }
  const input = [candidate.text, ...rules.map(({ about }) => about)];
  let reason = rules.length > 0 ? (await ctx.step("validate", firstReason, { input })).reason : undefined;
  let usage = NO_USAGE;
  for (const { criteria, ...target } of judges) {
    if (reason !== undefined) break;
    // Another model must not get the agent's address or key, and another address must not get its key.
    const inherited = (target.model ?? target.provider) ? {} : target.baseUrl ? { ...own, credential: undefined } : own;
    const judgement = await judge(ctx, { ...inherited, ...target }, { criteria, ...candidate });
    reason = judgement.reason;
    usage = addUsage(usage, judgement.usage);
  }
  return { reason, usage };
}
