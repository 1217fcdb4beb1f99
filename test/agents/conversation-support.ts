import { tool } from "troupe";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";

export const said = (messages) => messages.map(({ role, content }) => `${role}: ${content}`);

export const never = () => new Promise(() => undefined);

/** A provider that gives each call to `reply`, with a way to stream. */
export function provider(reply) {
  const calls = [];
  const generate = async (prompt, call) => {
    calls.push({ ...prompt, ...call });
    return reply({ ...prompt, ...call, last: prompt.messages.at(-1) });
  };
  return { offline: true, generate, calls };
}

/** Gathers a conversation's events, and the text that a reader would show. */
export function follow(conversation, turn) {
  const [events, leaving] = [[], new AbortController()];
  onTestFinished(() => leaving.abort());
  const stream = conversation.events({ turn, signal: leaving.signal });
  const ended = (async () => {
    for await (const event of stream) events.push(event);
    return events;
  })();
  // The store may close under a reader that its test has left behind.
  ended.catch(() => undefined);
  const shown = (part) =>
    events.reduce((text, event) => (event.part === part ? "" : event.type === part ? text + event.delta : text), "");
  return { events, ended, text: () => shown("text"), reasoning: () => shown("reasoning") };
}

export function refundTool() {
  const made = [];
  const run = (args) => (made.push(args), { refunded: args.amount });
  return {
    made,
    refund: tool({ name: "refund", input: z.object({ amount: z.number().max(100) }), approve: true, run }),
  };
}

export const refunding = () =>
  provider(({ last }) =>
    last.content === "Refund me." ? { toolCalls: [{ id: "c1", name: "refund", arguments: { amount: 90 } }] } : "Done.",
  );

export const untilAsked = (conversation) =>
  expect.poll(async () => (await conversation.status()).approvals).toHaveLength(1);
