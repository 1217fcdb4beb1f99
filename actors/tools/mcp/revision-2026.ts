import type { InputResponses, Tool } from "@modelcontextprotocol/client";
import { isPlain, quote } from "#core";
import { type Call, type CallOptions, LOST, type Question, type Reply, type Task, ToolFailure } from "./connection.ts";
import type { Link } from "./link.ts";
import { type ListedTool, toMcpTool } from "./listing.ts";
import { questionIn } from "./questions.ts";
import { lookUp, taskFailure, taskIn } from "./tasks.ts";

/** Since 2026-07-28 a server keeps no request open: it replies with its questions or its task, and is called again. */

function questionsIn(requests: unknown, answered: readonly string[] = []): Record<string, Question> | undefined {
  const open = Object.entries(isPlain(requests) ? requests : {}).filter(([key]) => !answered.includes(key));
  const questions = open.map(([key, request]) => {
    const { method, params } = isPlain(request) ? request : {};
    if (method === "elicitation/create") return [key, questionIn(params)] as const;
    throw new ToolFailure(`it asks for ${quote(String(method))}, which Troupe does not offer`);
  });
  return questions.length > 0 ? Object.fromEntries(questions) : undefined;
}

async function poll(link: Link, known: Task, answers: Call["answers"], options: CallOptions): Promise<Reply> {
  const { signal, onProgress } = options;
  let found = await lookUp(link, known, signal);
  if (answers && found?.status === "input_required") {
    await link.send({ signal }, (all) => link.tasks.update(known.id, answers as InputResponses, all));
    found = await lookUp(link, known, signal);
  }
  if (!found) return LOST;
  if (found.status === "completed") return { result: found.result };
  if (found.status !== "working" && found.status !== "input_required") throw taskFailure(found);
  if (typeof found.statusMessage === "string") onProgress({ message: found.statusMessage });
  const answered = [...(known.answered ?? []), ...Object.keys(answers ?? {})];
  const task = { ...taskIn(link, found), answered };
  return { unfinished: { task, questions: questionsIn(found.inputRequests, answered) } };
}

export async function call2026(link: Link, call: Call, entry: ListedTool, options: CallOptions): Promise<Reply> {
  const { tool, args, task, answers, state, held } = call;
  // The server was of an older revision when the call began.
  if (held !== undefined) return LOST;
  if (task) return poll(link, task, answers, options);

  const params = {
    name: tool,
    arguments: args as Record<string, unknown>,
    inputResponses: answers,
    requestState: state,
  };
  // Without its output schema, against which the SDK would refuse a long number that has become text.
  const toolDefinition = toMcpTool(entry) as Tool;
  const { signal, onProgress: onprogress } = options;
  const outcome = await link.send(
    { signal, onprogress, resetTimeoutOnProgress: true, allowInputRequired: true },
    (all) => link.tasks.callTool(params, { ...all, toolDefinition }),
  );
  if (outcome.kind === "task") return { unfinished: { task: taskIn(link, outcome.task) } };
  const { resultType, inputRequests, requestState }: Record<string, unknown> = outcome.result;
  if (resultType !== "input_required") return { result: outcome.result };
  const given = typeof requestState === "string" ? requestState : undefined;
  return { unfinished: { questions: questionsIn(inputRequests), state: given } };
}
