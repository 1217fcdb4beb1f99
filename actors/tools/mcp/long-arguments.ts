import { randomUUID } from "node:crypto";
import { isObject, isPlain, type JsonSchema } from "#core";
import { longNumberText } from "#io";

/** Stands before digits that go out as a number, which `JSON.stringify` cannot write. No model or server knows it. */
const BARE = randomUUID();
const MARKED = new RegExp(`"${BARE}(-?\\d+)"`, "g");

export const withBareNumbers = (json: string): string => json.replace(MARKED, "$1");

export function withBareNumbersIn({ body, headers, ...rest }: RequestInit): RequestInit {
  // Some arguments go in headers too.
  const unmarked = [...new Headers(headers)].map(([name, value]): [string, string] => [name, value.replace(BARE, "")]);
  return { ...rest, headers: unmarked, body: typeof body === "string" ? withBareNumbers(body) : body };
}

/** A schema, and all that it refers to or is made of. */
function alternatives(schema: unknown, root: JsonSchema, found = new Set<JsonSchema>()): JsonSchema[] {
  if (isPlain(schema) && !found.has(schema)) {
    found.add(schema);
    const path = typeof schema.$ref === "string" ? schema.$ref.split("/").slice(1) : undefined;
    const target = path?.reduce<unknown>((at, step) => (isObject(at) ? Reflect.get(at, step) : undefined), root);
    for (const each of [target, schema.anyOf, schema.oneOf, schema.allOf].flat()) alternatives(each, root, found);
  }
  return [...found];
}

/** A long number in a model's arguments has become text. This changes those where the schema takes a number and no text. */
function changeLongNumbers(args: unknown, root: JsonSchema, change: (digits: string) => unknown): unknown {
  function walk(value: unknown, given: unknown[]): unknown {
    const schemas = given.flatMap((each) => alternatives(each, root));
    if (schemas.length === 0) return value;
    if (Array.isArray(value))
      return value.map((item) =>
        walk(
          item,
          schemas.map(({ items }) => items),
        ),
      );
    if (isPlain(value)) {
      const schemasOf = (name: string) =>
        schemas.map(
          ({ properties, additionalProperties }) => (isPlain(properties) && properties[name]) || additionalProperties,
        );
      return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, walk(field, schemasOf(name))]));
    }
    const types = schemas.flatMap(({ type }) => type);
    const wantsNumber = (types.includes("integer") || types.includes("number")) && !types.includes("string");
    const isLong = typeof value === "string" && /^-?[1-9]\d*$/.test(value) && longNumberText(value) !== undefined;
    return wantsNumber && isLong ? change(value) : value;
  }
  return walk(args, [root]);
}

/** The arguments with their long numbers rounded, so that they can be checked. */
export const roundedArguments = (args: unknown, schema: JsonSchema): unknown => changeLongNumbers(args, schema, Number);

/** The arguments with their long numbers marked, so that they are sent digit for digit. */
export const exactArguments = (args: unknown, schema: JsonSchema): unknown =>
  changeLongNumbers(args, schema, (digits) => BARE + digits);
