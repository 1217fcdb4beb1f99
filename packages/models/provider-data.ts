import { createHash } from "node:crypto";
import type { ChatMessage } from "./messages.ts";
import type { Prompt } from "./request.ts";
import type { Route } from "./route.ts";

/**
 * Providers sign or encrypt reasoning, and some bind it to all that came before it. So a reply's `providerData` has a
 * digest of that history, and goes back only to the same model after the same history, as the sanitizer left it.
 */

/** What the model reads of a message. Bytes are given as they are, since JSON would spell out each one. */
function* piecesOf(message: ChatMessage): Generator<string | Uint8Array> {
  const calls =
    message.role === "assistant"
      ? message.toolCalls?.map(({ id, name, arguments: json }) => [id, name, json])
      : undefined;
  yield JSON.stringify([message.role, calls, message.role === "tool" && [message.toolCallId, message.isError]]);
  for (const part of typeof message.content === "string" ? [message.content] : message.content) {
    if (typeof part === "string" || part.type === "text" || !(part.data instanceof Uint8Array))
      yield JSON.stringify(part);
    else yield* [JSON.stringify({ ...part, data: part.data.length }), part.data];
  }
}

export function withoutProviderData(message: ChatMessage): ChatMessage {
  if (message.role !== "assistant") return message;
  const { providerData, ...rest } = message;
  return rest;
}

function checkHistory({ name, model }: Route, prompt: Prompt): { prompt: Prompt; history: string } {
  const { tools, toolChoice, output, extra } = prompt;
  // Most providers put all system messages first, and Claude is shown only the tool that it is told to call.
  const system = prompt.messages.flatMap(({ role, content }) => (role === "system" ? content : []));
  const onlyTool = typeof toolChoice === "object" ? toolChoice.name : undefined;
  const hash = createHash("sha256").update(JSON.stringify([name, model, system, tools, onlyTool, output, extra]));
  const digest = () => hash.copy().digest("base64url").slice(0, 16);

  const first = prompt.messages.findLastIndex(
    (each) => each.role === "assistant" && each.providerData?.replacesEarlier,
  );
  const messages = prompt.messages.map((message, index) => {
    const holds = message.role === "assistant" && message.providerData?.history === digest();
    for (const piece of piecesOf(message)) hash.update(piece);
    // Later reasoning is bound to this as well.
    if (holds) hash.update("with its data");
    return holds && index >= first ? message : withoutProviderData(message);
  });
  return { prompt: { ...prompt, messages }, history: digest() };
}

/** The prompt with only the data that still holds, and the digest for the data of its reply. */
export function withValidProviderData(route: Route, given: Prompt): { prompt: Prompt; history: () => string } {
  // Most models give no such data, so a conversation is hashed only once there is some.
  if (!given.messages.some((each) => each.role === "assistant" && each.providerData))
    return { prompt: given, history: () => checkHistory(route, given).history };
  const { prompt, history } = checkHistory(route, given);
  return { prompt, history: () => history };
}
