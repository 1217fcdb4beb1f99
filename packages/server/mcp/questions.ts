import { type ClientCapabilities, type ElicitRequest, isSpecType } from "@modelcontextprotocol/server";
import { type RunResult, TroupeError } from "#troupe";
import { isPlain } from "#troupe/internal";
import type { FoundCall } from "./calls.ts";
import { CANNOT_BE_STORED, isError } from "./errors.ts";
import { type Form, formFor } from "./forms.ts";

/** Why answers were not accepted, by their questions' ids. */
export type Problems = ReadonlyMap<string, string>;

/** An empty `elicitation` means forms, which were once its only kind. */
export function showsForms({ elicitation }: ClientCapabilities = {}): boolean {
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

function formsOf({ questions, waiting }: RunResult, problems?: Problems): Map<string, Form> {
  const details = new Map(waiting.filter((wait) => wait.kind === "question").map((wait) => [wait.questionId, wait]));
  return new Map(
    questions.map(({ id, question }) => {
      const { schema, problem } = details.get(id) ?? {};
      return [id, formFor(question, schema, problems?.get(id) ?? problem)];
    }),
  );
}

/** A run's open questions as requests for input, by their ids. */
export function inputRequestsOf(status: RunResult, problems?: Problems): Record<string, ElicitRequest> {
  const forms = [...formsOf(status, problems)];
  return Object.fromEntries(forms.map(([id, { params }]) => [id, { method: "elicitation/create", params }]));
}

async function answer({ run }: FoundCall, questionId: string, form: Form, response: unknown): Promise<void> {
  if (!isSpecType.ElicitResult(response))
    throw new TroupeError("INVALID_ANSWER", `The answer to ${questionId} is not the result of an elicitation.`);
  if (response.action === "accept")
    return run.answer(questionId, form.read(isPlain(response.content) ? response.content : {}));
  if (response.action === "decline" && form.refusal) return run.answer(questionId, form.refusal.value);
  return run.cancel();
}

/** Stores the answers to open questions, and ignores the others. Gives the problems of those that do not fit. */
export async function takeAnswers(call: FoundCall, responses: Record<string, unknown> = {}): Promise<Problems> {
  const problems = new Map<string, string>();
  for (const [id, form] of formsOf(call.status)) {
    if (!Object.hasOwn(responses, id)) continue;
    await answer(call, id, form, responses[id]).catch((error: unknown) => {
      if (isError(error, "INVALID_ANSWER", ...CANNOT_BE_STORED)) problems.set(id, error.message);
      else if (!isError(error, "ALREADY_ANSWERED", "RUN_ENDED")) throw error;
    });
  }
  return problems;
}
