import { hasCode, type JsonSchema } from "#core";
import { roundedArguments } from "./mcp/long-arguments.ts";
import { checked } from "./schemas.ts";

/** Throws `INVALID_INPUT` unless the arguments fit a tool's JSON Schema. One that cannot be used here is left to the tool. */
export async function checkDescribedArguments(schema: JsonSchema, args: unknown, what: string): Promise<void> {
  await checked(schema, roundedArguments(args, schema), "INVALID_INPUT", what).catch((error: unknown) => {
    if (!hasCode(error, "INVALID_ARGUMENT")) throw error;
  });
}
