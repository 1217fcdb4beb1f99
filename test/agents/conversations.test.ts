import { agent, tool } from "troupe";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { latch } from "../support/graphs.ts";
import { modelServer } from "../support/model-servers.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { follow, never, provider, refunding, refundTool, said, untilAsked } from "./conversation-support.ts";
import { alone } from "./support.ts";

async function setUp(backend, model, options = {}, settings = {}) {
  const chat = agent({ id: "chat", model, key: true, ...options });
  const store = newStore(backend);
  const node = await store.node(chat, settings);
  const troupe = await store.client(settings);
  return { chat, store, node, troupe, ann: troupe.conversation(chat, "ann") };
}

describe.each(BACKENDS)("a conversation on %s, from a process that does not host it", (backend) => {
  test("keeps ids, times, files, reasoning and tool calls, and answers two messages in turn", async () => {
    const model = provider(({ last }) =>
      last.role === "user" && last.content !== "Thanks"
        ? { reasoning: "Hm.", toolCalls: [{ id: "c1", name: "look", arguments: { at: 1 } }] }
        : `Re: ${last.content}`,
    );
    const { ann, troupe, chat } = await setUp(backend, model, {
      tools: [tool({ name: "look", run: () => ({ n: 7 }) })],
    });
    expect([await ann.messages(), await ann.status(), await ann.stop()]).toEqual([
      [],
      { queued: [], approvals: [] },
      false,
    ]);
    const all = follow(ann);
    const began = Date.now();
    const content = [{ type: "file", mediaType: "application/pdf", data: Buffer.from("%PDF") }];
    await Promise.all([ann.post(content, { id: "a" }), ann.post(content, { id: "a" })]);
    expect(await ann.send("Thanks", { id: "b" })).toBe("Re: Thanks");
    expect(await ann.send("Thanks", { id: "b" })).toBe("Re: Thanks");

    const messages = await ann.messages();
    expect(messages).toMatchObject([
      { id: "a", turn: "a", role: "user", content: [{ mediaType: "application/pdf" }] },
      { turn: "a", role: "assistant", reasoning: "Hm.", toolCalls: [{ id: "c1", name: "look", args: { at: 1 } }] },
      { turn: "a", role: "tool", toolCallId: "c1", content: '{"n":7}', result: { n: 7 } },
      { turn: "a", role: "assistant", content: 'Re: {"n":7}' },
      { id: "b", role: "user" },
      { turn: "b", content: "Re: Thanks" },
    ]);
    expect(Buffer.from(messages[0].content[0].data).toString()).toBe("%PDF");
    const times = [began, ...messages.map(({ at }) => at), Date.now()];
    expect(times).toEqual(times.toSorted());
    expect(await ann.messages({ limit: 2, before: "b" })).toEqual(messages.slice(2, 4));
    await expect(ann.messages({ before: "x" })).rejects.toThrow('has no message "x"');

    await expect.poll(() => all.events.filter(({ type }) => type === "end").length).toBe(2);
    expect(all.events.flatMap(({ message }) => message ?? [])).toEqual(messages);
    expect(all.reasoning()).toBe("Hm.");
    expect((await follow(ann, "a").ended).flatMap(({ message }) => message ?? [])).toEqual(messages.slice(0, 4));
    expect(await troupe.conversations(chat)).toMatchObject([{ key: "ann" }]);
  });

  test("a late reader gets the reply from its first token, and a repeated call replaces it", async () => {
    const finish = latch();
    const model = provider(async ({ onToken, onReasoning }) => {
      onReasoning("Hm.");
      for (const word of model.calls.length === 1 ? ["One ", "two "] : ["Uno ", "dos "]) onToken(word);
      await (model.calls.length === 1 ? never() : finish.opened);
      return "Uno dos tres";
    });
    const chat = agent({ id: "chat", model, key: true });
    const store = newStore(backend);
    const node = await store.node(chat);
    await node.conversation(chat, "ann").post("Count.", { id: "a" });
    await expect.poll(() => model.calls.length).toBe(1);
    const ann = (await store.client()).conversation(chat, "ann");
    const reader = follow(ann, "a");
    await expect.poll(reader.text).toBe("One two ");
    expect(await ann.status()).toMatchObject({ turn: "a" });
    expect(said(await ann.messages())).toEqual(["user: Count."]);

    await node.close({ graceMs: 0 });
    await store.node(chat);
    await expect.poll(reader.text).toBe("Uno dos ");
    finish.open();
    expect((await reader.ended).at(-1)).toEqual({ turn: "a", type: "end", status: "done", output: "Uno dos tres" });
    expect([reader.text(), reader.reasoning()]).toEqual(["Uno dos tres", "Hm."]);
  });

  test("stop aborts the call, and keeps the message and the partial reply, also of a turn that had not begun", async () => {
    const model = provider(({ onToken, last }) =>
      last.content === "Go on." ? "Fine." : (onToken("Once upon"), never()),
    );
    const { ann } = await setUp(backend, model);
    const reply = ann.send("A story.", { id: "a" });
    const reader = follow(ann, "a");
    await expect.poll(reader.text).toBe("Once upon");
    await ann.post("Another.", { id: "b" });
    expect(await ann.status()).toMatchObject({ turn: "a", queued: ["b"] });
    expect(said(await ann.messages())).toEqual(["user: A story.", "user: Another."]);
    expect([await ann.stop({ id: "b" }), await ann.stop()]).toEqual([true, true]);

    expect(await reply).toBe("Once upon");
    expect(model.calls[0].signal.aborted).toBe(true);
    expect((await reader.ended).at(-1)).toMatchObject({ status: "stopped" });
    expect((await ann.run.status()).usage.outputTokens).toBeGreaterThan(0);
    await ann.send("Go on.");
    expect(model.calls).toHaveLength(2);
    expect(said(model.calls[1].messages)).toEqual([
      "user: A story.",
      "assistant: Once upon",
      "user: Another.",
      "assistant: (The reply was stopped.)",
      "user: Go on.",
    ]);
    expect((await ann.messages()).filter(({ stopped }) => stopped)).toMatchObject([
      { content: "Once upon" },
      { content: "" },
    ]);
  });

  test("an approval can edit the arguments, which are checked again", async () => {
    const [{ refund, made }, model] = [refundTool(), refunding()];
    const { ann } = await setUp(backend, model, { tools: [refund] });
    const reader = follow(ann, await ann.post("Refund me."));
    await untilAsked(ann);
    expect((await ann.status()).approvals).toMatchObject([{ toolCallId: "c1", tool: "refund", args: { amount: 90 } }]);
    expect((await ann.messages()).map(({ role }) => role)).toEqual(["user", "assistant"]);
    await expect(ann.answer("c2", true)).rejects.toMatchObject({ code: "UNKNOWN_QUESTION" });
    for (const answer of [{ approved: true, args: { amount: 900 } }, { approve: true }, "yes"])
      await expect(ann.answer("c1", answer)).rejects.toMatchObject({ code: "INVALID_ANSWER" });

    await ann.answer("c1", { approved: true, args: { amount: 40 } });
    const events = await reader.ended;
    expect(made).toEqual([{ amount: 40 }]);
    expect(events.findLast(({ type }) => type === "answer")).toMatchObject({ toolCallId: "c1", args: { amount: 40 } });
    expect((await ann.messages())[2]).toMatchObject({ result: { refunded: 40 }, editedArgs: { amount: 40 } });
    expect(model.calls[1].messages.at(-1).content).toMatch(/changed this call's arguments to \{"amount":40\}/);
  });
});

test("arguments that were edited without the tool's code are checked by the agent, which asks again", async () => {
  const { refund, made } = refundTool();
  const { node, chat, ann } = await setUp("embedded", refunding(), { tools: [refund] });
  await node.conversation(chat, "ann").post("Refund me.");
  await untilAsked(ann);
  await ann.run.answer("q1", { approved: true, args: { amount: 900 } });
  await expect.poll(async () => (await ann.status()).approvals[0]?.problem).toMatch(/amount/);
  expect(made).toEqual([]);
});

test("the model hears why a call was refused, and a stop at an approval leaves a whole history", async () => {
  const [{ refund, made }, model] = [refundTool(), refunding()];
  const { ann } = await setUp("embedded", model, { tools: [refund] });
  const refused = ann.send("Refund me.");
  await untilAsked(ann);
  await ann.answer("c1", { approved: false, reason: "Too late." });
  await refused;
  expect(model.calls[1].messages.at(-1).content).toMatch(/denied.*Too late\./);
  expect((await ann.messages())[2]).toMatchObject({ denied: true, isError: true });

  await ann.post("Refund me.");
  await untilAsked(ann);
  await ann.stop();
  await expect(ann.answer("c1", true)).rejects.toMatchObject({ code: "UNKNOWN_QUESTION" });
  await ann.send("Never mind.");
  expect(model.calls.at(-1).messages.slice(-4)).toMatchObject([
    { role: "assistant", toolCalls: [{ id: "c1" }] },
    { role: "tool", toolCallId: "c1", content: expect.stringContaining("was not made") },
    { role: "assistant", content: "(The reply was stopped.)" },
    { role: "user" },
  ]);
  expect(made).toEqual([]);
});

test.each(["openai", "anthropic", "gemini", "mistral", "deepseek"])(
  "%s takes the history of turns that were stopped at an approval and before they began",
  async (name) => {
    const call = { thinking: "Hm.", toolCalls: [{ name: "refund", arguments: { amount: 9 } }] };
    const server = await modelServer(name, [call, "Fine."]);
    const { ann } = await setUp(
      "embedded",
      `${name}/${name === "deepseek" ? "deepseek-v4-pro" : "m"}`,
      { tools: [refundTool().refund] },
      server.settings,
    );
    await ann.post("Refund me.");
    await untilAsked(ann);
    await ann.stop({ id: await ann.post("Hello?") });
    await ann.stop();
    expect([await ann.send("Never mind."), server.refusals]).toEqual(["Fine.", []]);
  },
);

test("cancelling the run that called the agent stops its turn, which stays in the transcript", async () => {
  const { refund, made } = refundTool();
  const { chat, node, ann } = await setUp("embedded", refunding(), { key: "ann", tools: [refund] });
  const run = await node.start(alone(chat), "Refund me.");
  expect((await run.settled()).questions).toMatchObject([{ question: { toolCallId: "c1" } }]);
  await run.cancel();
  await expect.poll(async () => (await ann.messages()).at(-1).stopped).toBe(true);
  expect([(await ann.status()).approvals, made]).toEqual([[], []]);
});

test("a stop that follows its message at once still stops it", async () => {
  const { ann } = await setUp("embedded", provider(never));
  const reply = ann.send("Hello.");
  expect([await ann.stop(), await reply]).toEqual([true, ""]);
});

test("regenerate replaces the last reply, also of an agent with an input schema and a prompt", async () => {
  const again = latch();
  const model = provider(async () => (model.calls.length === 3 && (await again.opened), `Reply ${model.calls.length}`));
  const { ann } = await setUp("embedded", model, { input: z.object({ text: z.string() }), prompt: ({ text }) => text });
  await expect(ann.regenerate()).rejects.toMatchObject({ code: "INVALID_INPUT" });
  await expect(ann.send("bare")).rejects.toMatchObject({ code: "INVALID_INPUT" });
  for (const text of ["One", "Two"]) await ann.send({ text });
  const reader = follow(ann, await ann.regenerate());
  const kept = ["user: One", "assistant: Reply 1", "user: Two"];
  await expect.poll(() => model.calls.length).toBe(3);
  expect([said(await ann.messages()), said(model.calls[2].messages)]).toEqual([kept, kept]);
  again.open();
  await reader.ended;
  expect(said(await ann.messages())).toEqual([...kept, "assistant: Reply 3"]);
});

test("a reader sees no rejected reply, and hears of a turn that failed, whose message is kept", async () => {
  const replies = ["bad", "good", "bad", "bad", "bad"];
  const model = provider(({ onToken }) => (onToken(replies[0]), replies.shift()));
  const { ann } = await setUp("embedded", model, { validate: { rejectPatterns: /bad/ } });
  expect(JSON.stringify(await follow(ann, await ann.post("One")).ended)).not.toContain("bad");
  const failed = await follow(ann, await ann.post("Two")).ended;
  expect(failed.at(-1)).toMatchObject({ status: "failed", error: { code: "VALIDATION_FAILED" } });
  expect(said(await ann.messages())).toEqual(["user: One", "assistant: good", "user: Two"]);
});

test("a credential in a partial reply stays hidden from the next call", async () => {
  const model = provider(({ onToken }) =>
    model.calls.length > 1 ? "Ok." : (onToken("Type -p[CREDENTIAL_1] and "), never()),
  );
  const { ann } = await setUp("embedded", model);
  const reader = follow(ann, await ann.post("My password: swordfish"));
  await expect.poll(reader.text).toContain("-pswordfish");
  await ann.stop();
  await ann.send("Go on.");
  expect(JSON.stringify(model.calls[1].messages)).not.toContain("swordfish");
});

test("an approval is still shown and answered after its history has been pruned", async () => {
  const { refund, made } = refundTool();
  const { ann, troupe, chat } = await setUp("embedded", refunding(), { tools: [refund] });
  const turn = await ann.post("Refund me.");
  await untilAsked(ann);
  expect((await troupe.prune({ workflow: chat })).trimmed).toHaveLength(1);
  const reader = follow(ann, turn);
  await expect.poll(() => reader.events.map(({ type }) => type)).toContain("approval");
  await ann.answer("c1", true);
  expect((await reader.ended).flatMap(({ message }) => message ?? [])).toHaveLength(4);
  expect(made).toHaveLength(1);
});

test("what is no conversation, and what is no message, is refused", async () => {
  const { troupe, chat, ann } = await setUp("embedded", provider(never));
  expect(() => troupe.conversation(agent({ id: "plain" }), "ann")).toThrow("needs an agent with a key");
  expect(() => troupe.conversation(chat, "")).toThrow("must be a non-empty string");
  expect(() => agent({ id: "plain", contextTokens: 500 })).toThrow("contextTokens needs key");
  await expect(troupe.call(chat, "Hello.")).rejects.toThrow("Use troupe.conversation");
  await expect(ann.post(" ")).rejects.toMatchObject({ code: "INVALID_INPUT" });
  expect(await troupe.conversations(chat)).toEqual([]);
});
