import { type Fields, isObject, isPlain, messageOf, TroupeError } from "#core";
import { negateEquality, orderLongIds, SORTABLE, sortable } from "./analyse.ts";
import { type Bounds, TooHeavy } from "./bounds.ts";
import { jsonata } from "./jsonata.ts";
import { checkPath, encodeForUrls, escapeForJson, MisplacedValue } from "./places.ts";
import type { Expression, Pattern } from "./template.ts";

/** What a `words` pattern is filled to. */
export interface Words {
  texts: string[];
  values: unknown[];
}

const SEQUENCE_TOO_LONG = "D2015";

const AFTER_EACH_STEP = Symbol.for("jsonata.__evaluate_exit");

/** The kinds of step that make new numbers. A number that is only read is the data's own. */
const CALCULATIONS = new Set(["binary", "function", "apply"]);

/** JSONata gives Infinity and NaN without a word. A comparison would hide them, and JSON would make them `null`. */
function checkFinite(result: unknown): void {
  if (Array.isArray(result)) result.forEach(checkFinite);
  else if (typeof result === "number" && !Number.isFinite(result))
    throw new Error(`It calculates ${result}: it divides by zero, or a number is too large`);
}

/** JSONata marks its lists, makes objects with no prototype, and can give functions. */
function plain(value: unknown, bounds: Bounds): unknown {
  // Parts that an expression shares are written out here, and can be far more than it had to make.
  if (isObject(value)) bounds.afterStep(value);
  if (typeof value === "function") throw new Error("It gives a function, not a value");
  if (Array.isArray(value)) return Array.from(value, (item) => plain(item, bounds));
  if (!isPlain(value)) return value;
  const fields: [string, unknown][] = [];
  for (const key of Object.keys(value)) if (value[key] !== undefined) fields.push([key, plain(value[key], bounds)]);
  return Object.fromEntries(fields);
}

function asText(value: unknown): string {
  if (value === undefined || value === null) return "";
  if (value instanceof Date) return value.toISOString();
  if (typeof value === "number" && !Number.isInteger(value)) {
    // Rounding hides the error of arithmetic, so that 0.1 + 0.2 reads 0.3. A number that needs its digits keeps them.
    const rounded = Number(value.toPrecision(15));
    return String(rounded === Number(value.toPrecision(12)) && Math.abs(value) < 1e9 ? rounded : value);
  }
  return isObject(value) ? JSON.stringify(value) : `${value as string}`;
}

const failure = ({ written }: Expression, problem: string) =>
  new TroupeError("EXPRESSION_FAILED", `${written}: ${problem}`);

/** The values of a text's placeholders, each as its place needs it. */
function fitted({ texts, expressions, place }: Extract<Pattern, { texts: string[] }>, values: unknown[]): unknown[] {
  if (!place) return values;
  const pieces = values.map((value, index) => ({ text: asText(value), encoded: expressions[index]?.encodes ?? false }));
  try {
    if (place === "path") {
      checkPath(texts, pieces);
      return values;
    }
    const encoded = place === "json" ? escapeForJson(texts, pieces) : encodeForUrls(texts, pieces, place === "urls");
    return values.map((value, index) => encoded[index] ?? value);
  } catch (error) {
    throw error instanceof MisplacedValue ? failure(expressions[error.index] as Expression, error.message) : error;
  }
}

class Filler {
  constructor(
    private readonly scope: Fields,
    private readonly bounds: Bounds,
  ) {}

  async fill(pattern: Pattern): Promise<unknown> {
    switch (pattern.kind) {
      case "literal":
        return pattern.value;
      case "value":
        if (pattern.required === "filter") return this.#filter(pattern.expression);
        return pattern.required ? this.#demand(pattern.expression) : this.#evaluate(pattern.expression);
      case "condition":
        return this.#evaluate({ ...pattern.expression, code: `(${pattern.expression.code}) ? true : false` });
      case "list":
        return (await inTurn(pattern.items, (item) => this.fill(item))).map((item) => item ?? null);
      case "mapping": {
        const fields = await inTurn(pattern.fields, async ([key, field]) => [key, await this.fill(field)] as const);
        return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
      }
      default: {
        const { kind, texts, expressions } = pattern;
        const values = fitted(pattern, await inTurn(expressions, (expression) => this.#demand(expression)));
        if (kind === "words") return { texts, values } satisfies Words;
        return texts.map((text, index) => text + asText(values[index])).join("");
      }
    }
  }

  async #demand(expression: Expression): Promise<unknown> {
    const value = await this.#evaluate(expression);
    if (value !== undefined) return value;
    throw failure(expression, "It has no value. Check its names, or give a default with ??.");
  }

  /** A query has no way to say `null` or an empty list, so the request would go out with no filter. */
  async #filter(expression: Expression): Promise<unknown> {
    const value = await this.#demand(expression);
    const isLost = value === null ? !/\bnull[\s)]*$/.test(expression.code) : Array.isArray(value) && value.length === 0;
    if (!isLost) return value;
    throw failure(expression, `It is ${JSON.stringify(value)}, which would leave the request without this filter.`);
  }

  async #evaluate({ code, written }: Expression): Promise<unknown> {
    const { bounds } = this;
    try {
      const expression = jsonata(code, { sequence: bounds.items });
      if (code.includes("!=")) negateEquality(expression.ast());
      if (/[<>]/.test(code)) {
        orderLongIds(expression.ast());
        expression.assign(SORTABLE, sortable);
      }
      expression.assign(
        AFTER_EACH_STEP as never,
        ({ type }: { type: string }, _input: unknown, _frame: unknown, result: unknown) => {
          bounds.afterStep(result);
          if (CALCULATIONS.has(type) && !bounds.allowsNonFinite) checkFinite(result);
        },
      );
      return plain(await expression.evaluate(this.scope, { eval: undefined }), bounds);
    } catch (thrown) {
      const error = (thrown as { code?: string }).code === SEQUENCE_TOO_LONG ? bounds.exceeded() : thrown;
      if (error instanceof TooHeavy) throw error;
      const errorCode = error instanceof TroupeError ? error.code : "EXPRESSION_FAILED";
      throw new TroupeError(errorCode, `${written}: ${messageOf(error).replace(/\.$/, "")}.`);
    }
  }
}

async function inTurn<T, Result>(items: readonly T[], convert: (item: T) => Promise<Result>): Promise<Result[]> {
  const results = [];
  for (const item of items) results.push(await convert(item));
  return results;
}

/** Puts values in the place of a pattern's placeholders. A value is never read as an expression. */
export const fill = (pattern: Pattern, scope: Fields, bounds: Bounds): Promise<unknown> =>
  new Filler(scope, bounds).fill(pattern);
