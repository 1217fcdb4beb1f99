import { type AnySchema, checked, shownIfPossible } from "#actors/tools";
import { messageOf, TroupeError } from "#core";
import { parseJson } from "#io";

/** The body of the first fenced block. */
function unfenced(text: string): string | undefined {
  const opening = text.indexOf("```");
  const closing = text.lastIndexOf("```");
  return closing > opening ? text.slice(opening + 3, closing).replace(/^json/i, "") : undefined;
}

/** Some local servers leave a model's reasoning in front of its answer. */
export function withoutThinking(reply: string): string {
  const end = reply.trimStart().startsWith("<think>") ? reply.indexOf("</think>") : -1;
  return end < 0 ? reply : reply.slice(end + "</think>".length);
}

function parse(text: string, schema: AnySchema): unknown {
  let problem: unknown;
  for (const candidate of [text, unfenced(text)]) {
    try {
      if (candidate !== undefined) return parseJson(candidate);
    } catch (error) {
      problem = error;
    }
  }
  // Asked for a string, such as a label, models often leave out the quotes.
  if (shownIfPossible(schema)?.type === "string") return text.trim();
  throw new TroupeError("INVALID_OUTPUT", `The reply is not valid JSON: ${messageOf(problem)}`);
}

/** The value that a reply holds, as the schema parses it. Throws `INVALID_OUTPUT` with a reason for the model. */
export async function readOutput(text: string, schema: AnySchema): Promise<unknown> {
  return checked(schema, parse(withoutThinking(text), schema), "INVALID_OUTPUT", "The reply");
}
