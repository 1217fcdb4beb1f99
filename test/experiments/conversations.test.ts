// Forks of conversations, and the replay of keyed actors' turns.
import { agent, executor, workflow } from "troupe";
import { serveApi } from "troupe/server";
import { replay } from "troupe/testing";
import { expect, test } from "vitest";
import { follow, never, provider, refunding, refundTool, said, untilAsked } from "../agents/conversation-support.ts";
import { alone } from "../agents/support.ts";
import { folderWith } from "../cli/support.ts";
import { node } from "../support/graphs.ts";
import { cli } from "../support/processes.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const echoing = () => provider(({ messages, last }) => `${messages[0].content} ${last.content}`);
const chatOf = (model, options = {}) => agent({ id: "chat", key: "ann", model, instructions: "Kind.", ...options });
const idle = (conversation) => expect.poll(async () => (await conversation.status()).turn).toBeUndefined();

async function talked(backend, chat, texts, settings = {}) {
  const store = newStore(backend);
  const troupe = await store.node(chat, settings);
  const ann = troupe.conversation(chat, "ann");
  for (const [index, text] of texts.entries()) await ann.send(text, { id: `m${index}` });
  return { store, troupe, ann };
}

test.each(BACKENDS)("a fork answers a turn anew with other instructions, and goes on alone (%s)", async (backend) => {
  const chat = chatOf(echoing());
  const { store, troupe, ann } = await talked(backend, chat, ["One", "Two", "Three"]);
  const before = await ann.messages();
  const elsewhere = (await store.client()).conversation(chat, "ann");
  const fork = await elsewhere.fork({ at: "m1/1", key: "bo", instructions: "Rude." });
  await fork.send("Four");
  expect(said(await fork.messages())).toEqual([
    ...["user: One", "assistant: Kind. One", "user: Two", "assistant: Rude. Two"],
    ...["user: Four", "assistant: Rude. Four"],
  ]);
  expect([await ann.messages(), (await fork.messages()).slice(0, 3)]).toEqual([before, before.slice(0, 3)]);
  expect(await troupe.conversations(chat)).toContainEqual(expect.objectContaining({ key: "bo", forkedFrom: "ann" }));
  expect((await troupe.prune({ workflow: chat })).trimmed).toHaveLength(2);

  const kept = await fork.fork({ at: "m0", regenerate: false });
  expect([await kept.send("Five"), (await kept.messages()).length]).toEqual(["Rude. Five", 4]);
  await expect(ann.fork({ key: "bo" })).rejects.toMatchObject({ code: "ID_CONFLICT" });
  await expect(ann.fork({ at: "m9" })).rejects.toThrow('no turn or message "m9"');
  await expect(ann.fork({ turn: "m0" })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  expect(await troupe.conversations(chat)).toHaveLength(3);

  await expect(ann.run.erase()).rejects.toThrow("actor:chat/bo");
  for (const each of [kept, fork, ann]) await each.run.erase();
  expect(await troupe.conversations(chat)).toEqual([]);
});

test("at any turn of a pruned, summarised conversation, a fork's model is sent what the original's was", async () => {
  const model = provider(({ step }) => (step === "model" ? "Yes." : `Summary ${model.calls.length}`));
  const chat = chatOf(model, { contextTokens: 300 });
  const texts = Array.from({ length: 12 }, (_, index) => `${index} ${"word ".repeat(50)}`);
  const { troupe, ann } = await talked("embedded", chat, texts);
  const sent = model.calls.filter(({ step }) => step === "model").map(({ messages }) => said(messages));
  expect(model.calls.length).toBeGreaterThan(14);
  await troupe.prune({ workflow: chat });
  for (const [index, wanted] of sent.entries()) {
    const count = model.calls.length;
    const fork = await ann.fork({ at: `m${index}` });
    await idle(fork);
    expect(model.calls.slice(count).map(({ messages }) => said(messages))).toEqual([wanted]);
    expect(said(await fork.messages())).toEqual(said(await ann.messages()).slice(0, index * 2 + 2));
  }
});

test("over HTTP, with no agent's code, a wrong answer leads to its prompt, a fork, and both transcripts", async () => {
  const { store, troupe } = await talked("embedded", chatOf(echoing()), ["One", "Two"]);
  const server = await store.client({ http: 0 });
  serveApi(server);
  const call = async (id, path, body) => {
    const init = body && {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    };
    const response = await fetch(`${server.http.url}/api/runs/${encodeURIComponent(id)}/${path}`, init);
    return { code: response.status, ...(await response.json()) };
  };
  const promptOf = async (id, { seq }) => said((await call(id, `state?seq=${seq}`)).request.messages);

  const wrong = (await call("actor:chat/ann", "messages")).messages[1];
  expect(await promptOf("actor:chat/ann", wrong)).toEqual(["system: Kind.", "user: One"]);
  const fork = await call("actor:chat/ann", "messages/fork", { at: wrong.id, instructions: "Rude." });
  expect(fork).toMatchObject({ code: 201, forkedFrom: "actor:chat/ann" });
  await expect.poll(() => call(fork.id, "messages")).toSatisfy(({ turn }) => turn === undefined);
  const { messages, instructions } = await call(fork.id, "messages");
  expect([instructions, ...said(messages)]).toEqual(["Rude.", "user: One", "assistant: Rude. One"]);
  expect(await promptOf(fork.id, messages[1])).toEqual(["system: Rude.", "user: One"]);

  const plain = await troupe.start(alone(node("a", (text) => text)), "x");
  const refused = [call(plain.id, "messages"), call(plain.id, "messages/fork", {}), call("actor:chat/bo", "messages")];
  expect((await Promise.all(refused)).map(({ code }) => code)).toEqual([400, 400, 404]);
});

test("the command line shows, forks and replays a conversation", { tags: "slow" }, async () => {
  const fileWith = (instructions) => `import { agent } from "troupe";
    const generate = ({ messages }) => messages[0].content + " " + messages.at(-1).content;
    export default agent({ id: "chat", key: "ann", model: { offline: true, generate }, instructions: "${instructions}" });`;
  const cwd = folderWith({ "chat.mjs": fileWith("Kind."), "changed.mjs": fileWith("Rude.") });
  const { store, troupe } = await talked("embedded", chatOf(echoing()), ["One", "Two"]);
  await troupe.close();
  const run = (...words) => cli([...words, ...store.flags], { cwd });

  const { stdout } = await run("conversation", "show", "actor:chat/ann");
  expect(stdout).toMatch(/^user \(m0\):\n +One\nassistant \(m0\/1, event \d+\):\n +Kind\. One\n/);
  const fork = ["conversation", "fork", "actor:chat/ann", "--at", "m0", "--instructions", "Brief."];
  expect(await run(...fork, "chat.mjs")).toMatchObject({ code: 0, stdout: "Brief. One\n" });
  expect(await run(...fork, "--key", "bo")).toMatchObject({ code: 0, stdout: "actor:chat/bo\n" });
  expect(await run("replay", "actor:chat/ann", "chat.mjs")).toMatchObject({ code: 0 });
  expect(await run("replay", "actor:chat/ann", "changed.mjs")).toMatchObject({ code: 1 });
});

test.each(BACKENDS)("replay checks the turn of a keyed agent that a run called (%s)", async (backend) => {
  const model = echoing();
  const chat = chatOf(model);
  const { troupe, ann } = await talked(backend, chat, ["Earlier"]);
  const flows = [alone, (target) => alone(node("caller", (text, ctx) => ctx.call(target, text)))];
  const runs = [];
  for (const flowOf of flows) {
    await troupe.host(flowOf(chat));
    const run = await troupe.start(flowOf(chat), "Hi.");
    await run.output();
    runs.push(run);
    expect(await replay(run, flowOf(chat))).toEqual({ ok: true, replayed: 2, skipped: [] });
    expect(await replay(run, flowOf(chatOf(model, { instructions: "Rude." })))).toMatchObject({
      ok: false,
      divergence: { executor: "chat", step: "model", message: expect.stringContaining('calls "actor:chat/ann"') },
    });
  }
  expect(await replay(ann.run, chat)).toEqual({ ok: true, replayed: 3, skipped: [] });
  expect(model.calls).toHaveLength(3);

  const unchecked = { ok: false, replayed: 1, skipped: ["chat"] };
  expect(await replay(await runs[0].export(), alone(chat))).toEqual(unchecked);
  await troupe.prune({ workflow: chat });
  expect(await replay(runs[0], alone(chat))).toEqual(unchecked);
  await expect(replay(ann.run, chat)).rejects.toMatchObject({ code: "RUN_PRUNED" });
  await ann.send("Later");
  expect(await replay(ann.run, chat)).toEqual({ ok: true, replayed: 1, skipped: ["chat"] });
  expect((await replay(ann.run, chatOf(model, { instructions: "Rude." }))).ok).toBe(false);
});

test("turns that were approved, stopped, cancelled, regenerated or forked replay as they went", async () => {
  const { generate } = refunding();
  const model = provider((call) => (call.last.content === "Wait." ? never() : generate(call, {})));
  const chat = chatOf(model, { tools: [refundTool().refund] });
  const { ann } = await talked("embedded", chat, ["Hi."]);
  for (const end of [() => ann.answer("c1", true), () => ann.stop(), () => ann.run.cancel()]) {
    const reader = follow(ann, await ann.post("Refund me."));
    await untilAsked(ann);
    await end();
    await reader.ended;
  }
  await ann.stop({ id: await ann.post("Wait.") });
  await ann.send("Bye.");
  await follow(ann, await ann.regenerate()).ended;
  const fork = await ann.fork({ instructions: "Rude." });
  await idle(fork);
  expect(await replay(ann.run, chat)).toEqual({ ok: true, replayed: 7, skipped: [] });
  expect(await replay(fork.run, chat)).toEqual({ ok: true, replayed: 1, skipped: [] });
});

test("any other keyed actor is checked too, or listed as skipped", async () => {
  const tallyOf = (step) =>
    executor({ id: "tally", key: () => "all", state: () => ({ n: 0 }), execute: (_, ctx) => (ctx.state.n += step) });
  const flowOf = (step) => workflow("w").start(tallyOf(step)).build();
  const run = await (await newStore("embedded").client()).start(flowOf(1), "x");
  await run.output();
  expect((await replay(run, flowOf(2))).divergence.message).toMatch(/"tally" returns 2; the recording has 1/);
  expect(await replay(await run.export(), flowOf(2))).toEqual({ ok: true, replayed: 1, skipped: ["tally"] });
});
