import { z } from "zod";
import { type ContentPart, TroupeError } from "#troupe";
import { refusal } from "#troupe/internal";
import { contentOf, MediaType, sourceAt } from "../content.ts";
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
import { answerApprovals, type Chat, type Position, refuseEdit, regenerate, send, shownOf, stop } from "../turns.ts";
import { updatesOf } from "../updates.ts";
import { chunksOf } from "./chunks.ts";
import { uiMessagesOf } from "./messages.ts";

const Body = z.object({
  id: Id,
  // All but the last are the client's copy of the history, which is not read.
  messages: z.array(z.unknown()).min(1),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
  messageId: z.string().nullish(),
});

const Parts = z.array(z.looseObject({ type: z.string() }));
const LastMessage = z.discriminatedUnion("role", [
  z.object({ role: z.literal("user"), id: Id, parts: Parts }),
  z.object({ role: z.literal("assistant"), parts: Parts }),
]);
const UserParts = z.array(
  z.discriminatedUnion("type", [
    z.object({ type: z.literal("text"), text: z.string() }),
    z.object({ type: z.literal("file"), mediaType: MediaType, url: z.string(), filename: z.string().optional() }),
  ]),
);
const AnsweredParts = z.array(
  z.object({
    input: z.unknown().optional(),
    approval: z.object({ id: z.string(), approved: z.boolean(), reason: z.string().optional() }),
  }),
);

function toPart(part: z.infer<typeof UserParts>[number]): ContentPart {
  if (part.type === "text") return part;
  const { url, ...file } = part;
  return { ...file, ...sourceAt(url) };
}

async function act(chat: Chat, { messages, trigger, messageId }: z.infer<typeof Body>): Promise<Position> {
  const last = await checked(LastMessage, messages.at(-1), "The last message");
  if (last.role === "assistant") {
    const responded = last.parts.filter(({ state }) => state === "approval-responded");
    const parts = await checked(AnsweredParts, responded, "The answers");
    if (parts.length === 0)
      throw new TroupeError("INVALID_INPUT", "The last message must be the user's, or answer an approval.");
    return answerApprovals(
      chat,
      parts.map(({ approval, input }) => ({ ...approval, args: input })),
    );
  }

  // Data parts are the application's own, and no model reads them.
  const parts = await checked(
    UserParts,
    last.parts.filter(({ type }) => !type.startsWith("data-")),
    "The message's parts",
  );
  const message = { id: last.id, content: contentOf(parts.map(toPart)) };
  const namesItself = messageId === last.id;
  if (trigger === "regenerate-message")
    return regenerate(chat, message, namesItself ? undefined : (messageId ?? undefined));
  if (namesItself) await refuseEdit(chat, message);
  return send(chat, message);
}

const stream = (chat: Chat, position: Position) =>
  eventStream((signal) => chunksOf(position, updatesOf(chat, position, signal)), {
    "x-vercel-ai-ui-message-stream": "v1",
  });

async function route(chats: Chats, base: string, request: Request): Promise<Response> {
  const path = new URL(request.url).pathname.replace(/\/$/, "");
  if (path === base) {
    if (request.method !== "POST") return notAllowed("POST");
    const body = await bodyOf(request, Body, chats.maxBytes);
    const chat = await chats.open(request, body.id);
    return stream(chat, await act(chat, body));
  }

  const below = path.startsWith(base) ? path.slice(base.length) : "";
  const [, id, action] = /^\/([^/]+)(?:\/(stream|stop))?$/.exec(below) ?? [];
  if (id === undefined) return refusal(404, "NOT_FOUND", `Nothing is served at this path. Chats are at ${base}.`);
  const method = action === "stop" ? "POST" : "GET";
  if (request.method !== method) return notAllowed(method);
  const chat = await chats.open(request, await chatIdIn(id));

  if (action === "stop") return json({ stopped: await stop(chat, await messageToStop(request, chats.maxBytes)) });
  if (action === "stream") {
    const { turn } = await chat.status();
    return turn === undefined ? new Response(null, { status: 204 }) : stream(chat, { turn });
  }
  const status = await chat.status();
  return json(uiMessagesOf(await shownOf(chat, await pageIn(request)), status));
}

export const answer = (chats: Chats, base: string, request: Request): Promise<Response> =>
  route(chats, base, request).catch(refusalFor);
