import { isPlain, type Schema } from "#core";

/** The message that has a keyed agent answer the last question again. */
export const REGENERATION = { "troupe.regenerate": true };

export const isRegeneration = (message: unknown): boolean => isPlain(message) && message["troupe.regenerate"] === true;

/** The agent's own schema, which also lets that message pass. It inherits the rest, by which its JSON form is found. */
export function orRegeneration(schema: Schema): Schema {
  const standard = schema["~standard"];
  const validate = (value: unknown) => (isRegeneration(value) ? { value } : standard.validate(value));
  const value: unknown = Object.create(standard, { validate: { value: validate } });
  return Object.create(schema, { "~standard": { value } }) as Schema;
}
