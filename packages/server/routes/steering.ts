import { z } from "zod";
import type { Run as Handle } from "#troupe";
import { answerOf, checkSameRun } from "../answers.ts";
import { wholeNumber } from "../paging.ts";
import { type Api, route } from "../route.ts";
import { Answer, Run } from "../shapes.ts";
import { typesField, withTypes } from "../typed-values.ts";
import { startFields } from "./runs.ts";

async function steer({ troupe, attendant, id }: Api & { id: string }, change: (run: Handle) => Promise<void>) {
  const run = troupe.run(id);
  await change(run);
  const result = await run.status();
  if (result.status === "running" || result.status === "waiting") attendant.tell(run);
  return result;
}

const runCreatedAt = wholeNumber(0)
  .optional()
  .describe("The `createdAt` of the run that asked, since an erased run's id can be used again.");

const SUMMARIES = {
  pause: "Start nothing new in a run. Steps under way finish",
  resume: "End a run's pause",
  cancel: "End a run, and abort its work in flight",
};

export const steeringRoutes = [
  ...(["pause", "resume", "cancel"] as const).map((action) =>
    route({
      name: `${action}Run`,
      method: "POST",
      path: `/runs/{id}/${action}`,
      summary: SUMMARIES[action],
      reply: Run,
      handle: (call) => steer(call, (run) => run[action]()),
    }),
  ),
  route({
    name: "retryRun",
    method: "POST",
    path: "/runs/{id}/retry",
    summary: "Carry a failed run on from what failed, with its finished work kept",
    body: z.strictObject({ budget: startFields.budget }),
    reply: Run,
    handle: (call) => steer(call, (run) => run.retry(call.body)),
  }),
  route({
    name: "answerQuestion",
    method: "POST",
    path: "/runs/{id}/answer",
    summary: "Answer a question. Of two answers, one is refused",
    body: z.strictObject({ questionId: z.string(), runCreatedAt, value: z.unknown(), types: typesField }),
    reply: Run,
    handle: (call) =>
      steer(call, async (run) => {
        const { questionId, runCreatedAt, value, types } = call.body;
        await checkSameRun(run, runCreatedAt);
        await run.answer(questionId, withTypes(value, types));
      }),
  }),
  route({
    name: "showAnswer",
    method: "GET",
    path: "/runs/{id}/answer",
    summary: "What became of a question",
    query: z.strictObject({ questionId: z.string(), runCreatedAt }),
    reply: Answer,
    async handle({ troupe, id, query }) {
      await checkSameRun(troupe.run(id), query.runCreatedAt);
      return answerOf(troupe.run(id), query.questionId);
    },
  }),
  route({
    name: "signalRun",
    method: "POST",
    path: "/runs/{id}/signal",
    summary: "Send a run a signal",
    body: z.strictObject({
      name: z.string(),
      value: z.unknown().optional(),
      id: z.string().optional().describe("Signals with the same id count once."),
    }),
    reply: Run,
    handle: (call) => steer(call, (run) => run.signal(call.body.name, call.body.value, { id: call.body.id })),
  }),
  route({
    name: "forkRun",
    method: "POST",
    path: "/runs/{id}/fork",
    summary: "Start a new run from just before one of this run's events",
    body: z.strictObject({
      at: z.int().describe("The event's `seq`."),
      ...startFields,
      set: z.record(z.string(), z.unknown()).optional().describe("New values by path: `executor.field`, `shared.key`."),
      actors: z.boolean().optional().describe("Lets the fork call keyed actors."),
      devices: z.boolean().optional().describe("Lets the fork drive devices."),
    }),
    status: 201,
    reply: Run,
    async handle({ troupe, attendant, id, body }) {
      const fork = await troupe.run(id).fork(body);
      attendant.tell(fork);
      return fork.status();
    },
  }),
];
