import { execFileSync } from "node:child_process";
import { join } from "node:path";
import * as library from "troupe";
import { expect, test } from "vitest";
import { follow } from "../agents/conversation-support.ts";
import { newStore } from "../support/stores.ts";
import { chatOf } from "./turns.mjs";

test("conversations that 0.1.0 left in mid-turn open with what they hold, and carry on in less context", async () => {
  const store = newStore("embedded");
  execFileSync("tar", ["-xzf", join(import.meta.dirname, "turns.tar.gz"), "-C", store.options.data]);
  const generate = ({ messages }, { step }) => (step === "model" ? `Now: ${messages.at(-1).content}` : "A summary.");
  const chat = chatOf(library, generate, { contextTokens: 500 });
  const troupe = await store.client();
  const [asked, calling] = ["asked", "calling"].map((key) => troupe.conversation(chat, key));
  const held = await asked.messages();
  expect(held.map(({ content }) => content.slice(0, 4)).join()).toBe("0 wo,Then,1 wo,Then,2 wo,Then,3 wo,Then");
  expect(new Set(held.map(({ id }) => id)).size).toBe(8);
  expect(held[0].at).toBeGreaterThan(0);

  const readers = [asked, calling].map((conversation) => follow(conversation, "last"));
  await expect.poll(() => readers[0].events.at(-1)).toMatchObject({ type: "approval", tool: "refund" });
  await troupe.host(chat);
  await asked.answer(readers[0].events.at(-1).toolCallId, { approved: true });
  for (const { ended } of readers) expect((await ended).at(-1)).toMatchObject({ output: "Now: refunded" });
  const messages = await asked.messages();
  expect(messages.slice(0, 8)).toEqual(held);
  expect(messages.slice(8).map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"]);
  expect(await calling.messages()).toHaveLength(12);
  expect(await calling.run.state()).toMatchObject({ summary: "A summary." });
});

test("the turns of 0.1.0 have no request, and replay unless the instructions have changed", async () => {
  const store = newStore("embedded");
  execFileSync("tar", ["-xzf", join(import.meta.dirname, "turns.tar.gz"), "-C", store.options.data]);
  const chatWith = (options) => chatOf(library, () => "Unused.", options);
  const { run } = (await store.client()).conversation(chatWith({}), "asked");
  const { seq } = (await run.history()).find(({ step }) => step === "model");
  expect(await run.inspect(seq)).not.toHaveProperty("request");
  expect(await run.replay(chatWith({}))).toEqual({ ok: true, replayed: 5, skipped: [] });
  expect((await run.replay(chatWith({ instructions: "Other." }))).divergence).toMatchObject({ seq, step: "model" });
});
