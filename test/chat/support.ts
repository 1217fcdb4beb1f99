import { agent, tool } from "troupe";
import { agUiHandler, chatHandler } from "troupe/server";
import { expect } from "vitest";
import { z } from "zod";
import { newStore } from "../support/stores.ts";

export const ORIGIN = "http://shop.test";
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
export const REFUND = { id: "call-1", name: "refund", arguments: { amount: 48 } };
export const LOOK_UP = { id: "call-2", name: "lookUp", arguments: { order: "7" } };

/** A model that says only what the test tells it to, when it tells it to. */
function puppet() {
  const calls = [];
  let taken = 0;
  const generate = ({ messages }, { onToken, onReasoning, signal }) =>
    new Promise((resolve, reject) => {
      const said = { text: "", reasoning: "" };
      signal.addEventListener("abort", () => reject(signal.reason));
      calls.push({
        messages,
        signal,
        say: (text) => ((said.text += text), onToken(text)),
        think: (text) => ((said.reasoning += text), onReasoning(text)),
        end: (...toolCalls) => resolve({ ...said, toolCalls }),
        fail: (status, message = "The model broke.") => reject(Object.assign(new Error(message), { status })),
      });
    });
  async function next() {
    const index = taken++;
    await expect.poll(() => calls.length, { interval: 5 }).toBeGreaterThan(index);
    return calls[index];
  }
  async function reply(text, ...toolCalls) {
    const call = await next();
    call.say(text);
    call.end(...toolCalls);
    return call;
  }
  return { calls, next, reply, settings: { model: "puppet/one", providers: { puppet: { offline: true, generate } } } };
}

/** An agent on a node, and both handlers. On NATS their process hosts nothing. Chats whose ids begin with "private" are refused. */
export async function shop(backend = "embedded", options = {}) {
  const [model, refunds, store] = [puppet(), [], newStore(backend)];
  const tools = [
    tool({
      name: "lookUp",
      description: "Finds an order.",
      input: z.object({ order: z.string() }),
      run: () => ({ paid: 48 }),
    }),
    tool({
      name: "refund",
      description: "Pays back.",
      input: z.object({ amount: z.number().max(100) }),
      approve: true,
      run: ({ amount }) => (refunds.push(amount), { refunded: amount }),
    }),
  ];
  const billing = agent({ id: "billing", description: "Handles money.", tools });
  const support = agent({ id: "support", key: true, instructions: "Help.", tools: [...tools, billing] });
  const node = await store.node(support, { ...model.settings, logLevel: "silent" });
  const troupe = backend === "nats" ? await store.client() : node;
  const conversation = (request, chatId) => (chatId.startsWith("private") ? undefined : chatId);
  const [useChat, agUi] = [chatHandler, agUiHandler].map((handler) =>
    handler(troupe, support, { conversation, ...options }),
  );

  /** As a network would, it cuts the response when the request is aborted. */
  async function fetch(url, init = {}) {
    const request = new Request(new URL(url, ORIGIN), init);
    const response = await (new URL(request.url).pathname.startsWith("/api/agent") ? agUi : useChat)(request);
    return new Response(
      response.body?.pipeThrough(new TransformStream(), { signal: init.signal ?? undefined }),
      response,
    );
  }
  const post = (url, body, headers = {}) =>
    fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
  const transcript = async (key = "chat") =>
    (await troupe.conversation(support, key).messages()).map(({ role, content }) => `${role}: ${content}`);
  return { model, refunds, troupe, support, fetch, post, transcript };
}

/** The client that `useChat` wraps, from one version of `ai`. */
export function chatOf(ai, { fetch, api = undefined, id = "chat", messages = [] }) {
  const state = {
    status: "ready",
    messages,
    snapshot: (value) => structuredClone(value),
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
  };
  const transport = new ai.DefaultChatTransport({ fetch, api });
  const sendAutomaticallyWhen = ai.lastAssistantMessageIsCompleteWithApprovalResponses;
  return new (class extends ai.AbstractChat {})({ id, state, transport, sendAutomaticallyWhen });
}

/** What a user would see of each message. */
export const seen = ({ messages }) =>
  messages.map(({ parts }) =>
    parts
      .filter(({ type }) => type !== "step-start")
      .map((part) => {
        if (part.type === "text") return part.text;
        if (part.type === "reasoning") return `(${part.text})`;
        return part.toolCallId ? `[${part.type} ${JSON.stringify(part.input)} ${part.state}]` : `[${part.type}]`;
      })
      .join("|"),
  );

export const sees = (chat, ...messages) => expect.poll(() => seen(chat), { interval: 5 }).toEqual(messages);
