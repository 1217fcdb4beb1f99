import { z } from "zod";
import { TroupeError } from "#troupe";
import { isObject, quote } from "#troupe/internal";

/** How a request gives the dates and big integers that JSON lacks. */

export const typesField = z
  .array(z.strictObject({ path: z.array(z.string()), type: z.enum(["date", "bigint"]) }))
  .optional()
  .describe("The places in the value whose text stands for a `Date` or a `bigint`.");

type Types = z.infer<typeof typesField>;

const READERS = {
  date: z.union([z.iso.datetime({ offset: true }), z.iso.date()]).transform((text) => new Date(text)),
  // Reading digits takes time by the square of their number.
  bigint: z
    .string()
    .regex(/^-?\d{1,1000}$/)
    .transform(BigInt),
};

export function withTypes(value: unknown, types: Types = []): unknown {
  const whole = { value };
  for (const { path, type } of types) {
    let [holder, key]: [unknown, string] = [whole, "value"];
    const held = () =>
      isObject(holder) && Object.hasOwn(holder, key) ? (Reflect.get(holder, key) as unknown) : undefined;
    for (const step of path) [holder, key] = [held(), step];
    const { success, data } = READERS[type].safeParse(held());
    if (!success)
      throw new TroupeError(
        "INVALID_ARGUMENT",
        `types: the value has no text of a ${type} at ${quote(path.join("."))}.`,
      );
    Reflect.set(holder as object, key, data);
  }
  return whole.value;
}
