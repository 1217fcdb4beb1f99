import { z } from "zod";
import type { AnyAction, Field } from "#actors/adapters";
import type { JsonSchema } from "#core";
import { flowActions } from "../run/planner.ts";
import { canBeReviewed, REVIEW_FIELDS } from "./review.ts";
import { flowSchema, nodeSchema } from "./schema.ts";

const PLACEHOLDER = { type: "string", pattern: "\\{\\{" };

/** Types are left open, since any field may be a placeholder. */
function fieldsOf(use: string, { fields = {} }: AnyAction): JsonSchema {
  const schemaOf = ({ description, enum: choices }: Field) => ({
    ...(description && { description }),
    ...(choices && { anyOf: [{ enum: choices }, PLACEHOLDER] }),
  });
  const own = Object.entries(fields).flatMap(([name, field]) => [
    [name, schemaOf(field)],
    ...(field.aliases ?? []).map((alias) => [alias, { description: `The same as ${name}.` }]),
  ]);
  const reviewFields = canBeReviewed(use)
    ? REVIEW_FIELDS.map((name) => [name, { description: "For the review gate." }])
    : [];
  return { properties: Object.fromEntries([...own, ...reviewFields]) as JsonSchema, additionalProperties: false };
}

/** The format, with the built-in actions and their fields for an editor to complete. */
export function flowJsonSchema(): JsonSchema {
  const actions = [...flowActions()];
  const schema = z.toJSONSchema(flowSchema, {
    io: "input",
    target: "draft-7",
    override({ zodSchema, jsonSchema }) {
      if (zodSchema === nodeSchema.shape.use) jsonSchema.examples = actions.map(([use]) => use);
      // Editors read patterns without Unicode's classes.
      if (jsonSchema.pattern?.includes("\\p")) delete jsonSchema.pattern;
      if (zodSchema !== nodeSchema) return;
      jsonSchema.allOf = actions.map(([use, action]) => ({
        if: { properties: { use: { const: use } }, required: ["use"] },
        then: { description: action.description, properties: { with: fieldsOf(use, action) } },
      }));
    },
  });
  return { title: "Troupe flow file", ...schema, patternProperties: { "^x-": {} } };
}
