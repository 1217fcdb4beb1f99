import { z } from "zod";
import { type ContentPart, TroupeError } from "#troupe";
import { isPlain } from "#troupe/internal";
import { bytesIn, contentOf, MediaType, sourceAt } from "../content.ts";
import type { Chats } from "../handlers.ts";
import {
  bodyOf,
  chatIdIn,
  checked,
  eventStream,
  Id,
  json,
  messageToStop,
  notAllowed,
  pageIn,
  refusalFor,
} from "../http.ts";
import { type Answer, answerApprovals, type Chat, regenerate, send, shownOf, stop } from "../turns.ts";
import { type AgUiRun, eventsOf, historyFor } from "./events.ts";
import { agUiMessagesOf } from "./messages.ts";

const Payload = z.union([
  z.boolean().transform((approved) => ({ approved })),
  z.strictObject({ approved: z.boolean(), args: z.unknown().optional(), reason: z.string().optional() }),
]);
const Resume = z.discriminatedUnion("status", [
  z.object({ status: z.literal("resolved"), interruptId: z.string(), payload: Payload }),
  z.object({ status: z.literal("cancelled"), interruptId: z.string() }),
]);
// The client's `tools`, `context` and `state` are not read: the agent has its own.
const Body = z.object({
  threadId: Id,
  runId: Id,
  messages: z.array(z.looseObject({ id: z.string(), role: z.string() })),
  resume: z.array(Resume).optional(),
  forwardedProps: z.unknown().optional(),
});

const UserPart = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({
    type: z.enum(["image", "audio", "video", "document"]),
    source: z.object({ type: z.enum(["data", "url"]), value: z.string(), mimeType: MediaType.optional() }),
    metadata: z.unknown().optional(),
  }),
]);
const UserMessage = z.object({ id: Id, content: z.union([z.string(), z.array(UserPart)]) });

function toPart(part: z.infer<typeof UserPart>): ContentPart {
  if (part.type === "text") return part;
  const { type, value, mimeType: mediaType } = part.source;
  const source = type === "data" ? { data: bytesIn(value) } : sourceAt(value);
  const filename = isPlain(part.metadata) ? part.metadata.filename : undefined;
  if (mediaType) return { type: "file", mediaType, ...source, ...(typeof filename === "string" && { filename }) };
  if (part.type === "image") return { type: "image", ...source };
  throw new TroupeError("INVALID_INPUT", `The source of a part of the type ${part.type} needs a mimeType.`);
}

const toAnswer = (entry: z.infer<typeof Resume>): Answer => ({
  id: entry.interruptId,
  ...(entry.status === "resolved" ? entry.payload : { approved: false }),
});

async function act(chat: Chat, body: z.infer<typeof Body>): Promise<AgUiRun> {
  const { threadId, runId, messages, resume = [], forwardedProps } = body;
  const run = { threadId, runId, held: new Set(messages.map(({ id }) => id)) };
  const last = messages.at(-1);
  const isNew = last?.role === "user";

  // A client must settle its interrupts to send at all. With a new message, cancelling them means that the user moved on.
  if (isNew && resume.every(({ status }) => status === "cancelled")) {
    const { id, content } = await checked(UserMessage, last, "The last message");
    const message = {
      id,
      content: contentOf(typeof content === "string" ? [{ type: "text", text: content }] : content.map(toPart)),
    };
    const isAgain = isPlain(forwardedProps) && forwardedProps.regenerate === true;
    return { ...run, position: await (isAgain ? regenerate(chat, message, runId) : send(chat, message)) };
  }

  // Whatever the client holds of the reply, the snapshot puts it right, and the events go on from there.
  const { turn: underWay } = await chat.status();
  const snapshot = await historyFor(chat, run.held);
  const answered = resume.length > 0 ? await answerApprovals(chat, resume.map(toAnswer)) : undefined;
  const turn = answered?.turn ?? underWay;
  if (turn === undefined) return { ...run, snapshot };
  const after = snapshot.findLast((message) => message.role === "assistant" && message.turn === turn)?.id;
  return { ...run, snapshot, position: { ...(answered?.after === after && answered), turn, after } };
}

async function route(chats: Chats, request: Request): Promise<Response> {
  const [last = "", beforeLast = ""] = new URL(request.url).pathname.split("/").reverse();
  if (request.method === "GET") {
    const chat = await chats.open(request, await chatIdIn(last));
    return json(agUiMessagesOf(await shownOf(chat, await pageIn(request))));
  }
  if (request.method !== "POST") return notAllowed("GET, POST");
  if (last === "stop") {
    const chat = await chats.open(request, await chatIdIn(beforeLast));
    return json({ stopped: await stop(chat, await messageToStop(request, chats.maxBytes)) });
  }

  const body = await bodyOf(request, Body, chats.maxBytes);
  const chat = await chats.open(request, body.threadId);
  const run = await act(chat, body);
  return eventStream((signal) => eventsOf(chat, run, signal));
}

export const answer = (chats: Chats, request: Request): Promise<Response> => route(chats, request).catch(refusalFor);
