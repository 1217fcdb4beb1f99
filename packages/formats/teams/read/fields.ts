import { z } from "zod";
import { nameProblem } from "#core";

/** The kinds of field that team documents share. */

/** Kubernetes reads a key with no value as absent. */
export const maybe = <T extends z.ZodType>(schema: T) => schema.nullish().transform((value) => value ?? undefined);

export const list = <T extends z.ZodType>(item: T) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

/** People leave the quotes off `true` and `3`. */
export const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);

export const texts = z
  .record(
    z.string(),
    text.nullable().transform((value) => value ?? ""),
  )
  .nullish()
  .transform((entries) => entries ?? {});

export const name = text.superRefine((value, ctx) => {
  const message = value === "" ? "is empty" : nameProblem(value);
  if (message) ctx.addIssue({ code: "custom", message });
});

/** A limit, of which 0 means none. */
export const limit = z
  .int()
  .min(0)
  .nullish()
  .transform((value) => value || undefined);

/** Takes the fields of the original that Troupe has no use for, so that they pass for no misspelling. */
export const ignored = z.unknown().optional().describe("Accepted and ignored.");

export const reference = z
  .union([name, z.object({ name })])
  .transform((value) => (typeof value === "string" ? value : value.name));

export const keyReference = z.object({ name, key: name });

export const jsonSchema = z
  .union([z.string(), z.record(z.string(), z.unknown())])
  .describe("A JSON Schema, as JSON text or a mapping.");

export const metadata = z.object({ name, namespace: maybe(text), labels: ignored, annotations: ignored });
