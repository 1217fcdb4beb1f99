// Whether a turn costs more time or space for its conversation being long.
import { equal, ok } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { agent } from "../../dist/packages/troupe/index.js";
import { storedBytes } from "../systems/troupe.mjs";
import { timed } from "./timing.mjs";

const WORDS = 80;
/** So that the short conversation is past `contextTokens` at any scale. At 5,000 messages it is the default. */
const TOKENS_PER_MESSAGE = 6.4;
const FEWEST_TOKENS = 1000;
const ROUNDS = 2;

/** 400 characters that no store gains by having seen. */
const text = () => Array.from(randomBytes(WORDS), (byte) => `w${byte.toString(36).padStart(3, "z")} `).join("");

export async function measure({ client, store, size }) {
  let [summaries, messages] = [0, 0];
  const generate = (_, { step }) => {
    if (step !== "model") summaries++;
    return text();
  };
  const contextTokens = Math.max(FEWEST_TOKENS, Math.round(size * TOKENS_PER_MESSAGE));
  const chat = agent({ id: "chat", model: { offline: true, generate }, key: true, contextTokens });
  await client.host(chat);
  const conversation = client.conversation(chat, "one");

  async function turn() {
    equal((await conversation.send(text())).length, WORDS * 5);
    messages += 2;
  }
  /** The state grows until a summary moves it to a page, so only whole rounds can be compared. */
  async function round() {
    for (const before = summaries; summaries === before;) await turn();
  }
  async function weigh() {
    await client.prune({ workflow: chat });
    return storedBytes(store);
  }
  async function costAt(length) {
    while (messages < length) await turn();
    await round();
    const [from, bytes] = [messages, await weigh()];
    const ms = await timed(async () => {
      for (let count = 0; count < ROUNDS; count++) await round();
    });
    const turns = (messages - from) / 2;
    return [ms / turns, ((await weigh()) - bytes) / turns];
  }

  const [shortTurnMs, shortTurnBytes] = await costAt(size / 10);
  const [longTurnMs, longTurnBytes] = await costAt(size);
  equal((await conversation.messages({ limit: messages + 1 })).length, messages);
  ok(shortTurnBytes > 0, "The store did not grow.");
  const ratios = { turnRatio: longTurnMs / shortTurnMs, turnBytesRatio: longTurnBytes / shortTurnBytes };
  return { shortTurnMs, longTurnMs, shortTurnBytes, longTurnBytes, ...ratios };
}
