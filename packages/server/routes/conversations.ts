import { z } from "zod";
import { forkConversationOf, readTranscriptOf } from "#troupe/internal";
import { limitOf } from "../paging.ts";
import { route } from "../route.ts";
import { Run, Transcript } from "../shapes.ts";

export const conversationRoutes = [
  route({
    name: "showTranscript",
    method: "GET",
    path: "/runs/{id}/messages",
    summary: "The last messages of a keyed agent's conversation, oldest first",
    query: z.strictObject({
      limit: limitOf(100, 1000),
      before: z.string().optional().describe("The id of the first message that you have."),
    }),
    reply: Transcript,
    handle: ({ troupe, id, query }) => readTranscriptOf(troupe, id, query),
  }),
  route({
    name: "forkConversation",
    method: "POST",
    path: "/runs/{id}/messages/fork",
    summary: "Start a new conversation from one of this one's turns. A node that hosts the agent answers it anew",
    body: z.strictObject({
      at: z.string().optional().describe("The id of a turn, or of any of its messages. Default: the last."),
      key: z.string().optional().describe("The new conversation's. Default: a random one."),
      instructions: z.string().optional().describe("In place of the agent's own."),
      params: z.record(z.string(), z.unknown()).optional(),
      regenerate: z.boolean().optional().describe("`false` keeps the turn's reply."),
      actors: z.boolean().optional().describe("Lets the fork call keyed actors."),
      devices: z.boolean().optional().describe("Lets the fork drive devices."),
    }),
    status: 201,
    reply: Run,
    handle: async ({ troupe, id, body }) => troupe.run((await forkConversationOf(troupe, id, body)).id).status(),
  }),
];
