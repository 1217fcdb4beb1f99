import { type Agent, type AgentConversation, type Troupe, TroupeError } from "#troupe";
import { checkOptions, type OptionRules, quote, wholeNumber } from "#troupe/internal";

export interface AgUiOptions {
  /** The application's access check. Gives the key of the conversation that this chat is, or nothing for 403. */
  conversation: (request: Request, chatId: string) => Key | Promise<Key>;
  /** The largest request. Default: 16 MiB. */
  maxBytes?: number;
}

export interface ChatOptions extends AgUiOptions {
  /** The path that the client's transport has as its `api`. Default: `/api/chat`. */
  base?: string;
}

type Key = string | undefined | null;

/** What the routes of either protocol are given. */
export interface Chats {
  maxBytes: number;
  /** Throws unless the access check lets this request use the chat. */
  open(request: Request, chatId: string): Promise<AgentConversation<unknown, unknown>>;
}

const MAX_BYTES = 16 * 1024 * 1024;
const AG_UI_OPTIONS: OptionRules<AgUiOptions> = { conversation: "function", maxBytes: wholeNumber(1) };
const CHAT_OPTIONS: OptionRules<ChatOptions> = { ...AG_UI_OPTIONS, base: "string" };

function chatsOf(name: string, troupe: Troupe, agent: Agent<never, unknown>, options: AgUiOptions): Chats {
  const { conversation, maxBytes = MAX_BYTES } = options;
  if (!conversation) {
    const problem = `${name} needs conversation(request, chatId), which says who may use which chat.`;
    throw new TroupeError("INVALID_ARGUMENT", problem);
  }
  const conversationOf = (key: string) => troupe.conversation(agent as Agent<unknown, unknown>, key);
  // An agent that has no key is refused now, and not at the first request.
  conversationOf("any");
  return {
    maxBytes,
    async open(request, chatId) {
      const key = await conversation(request, chatId);
      if (!key) throw new TroupeError("CHAT_FORBIDDEN", "This request may not use this chat.");
      return conversationOf(key);
    },
  };
}

/** The back end of the AI SDK's `useChat`, with its default transport. */
export function chatHandler(
  troupe: Troupe,
  agent: Agent<never, unknown>,
  options: ChatOptions,
): (request: Request) => Promise<Response> {
  checkOptions("chatHandler()", options, CHAT_OPTIONS);
  const { base = "/api/chat" } = options;
  if (!base.startsWith("/")) {
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `chatHandler(): base must be a path that begins with /, not ${quote(base)}.`,
    );
  }
  const chats = chatsOf("chatHandler()", troupe, agent, options);
  return async (request) => (await import("./ai-sdk/routes.ts")).answer(chats, base.replace(/\/$/, ""), request);
}

/** The back end of AG-UI's clients, such as `HttpAgent`. It answers at whatever path it is given. */
export function agUiHandler(
  troupe: Troupe,
  agent: Agent<never, unknown>,
  options: AgUiOptions,
): (request: Request) => Promise<Response> {
  checkOptions("agUiHandler()", options, AG_UI_OPTIONS);
  const chats = chatsOf("agUiHandler()", troupe, agent, options);
  return async (request) => (await import("./ag-ui/routes.ts")).answer(chats, request);
}
