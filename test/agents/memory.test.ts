import { agent, open, tool } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { shortened } from "../../actors/agents/conversation/fit.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { follow, provider, said } from "./conversation-support.ts";
import { calling } from "./support.ts";

const textOf = ({ messages }) =>
  messages.map(({ content }) => (typeof content === "string" ? content : JSON.stringify(content))).join("");
const isSummary = ({ step }) => step.startsWith("conversation:summary");
const refusal = (status, message) => Object.assign(new Error(message), { status });

/** Its summaries keep what was said of nuts, and it refuses a prompt past `takes` characters. */
const forgetful = (reply = () => "Ok.", takes = Infinity) =>
  provider((call) => {
    if (textOf(call).length > takes) throw refusal(400, "context_length_exceeded");
    return isSummary(call) ? (/allergic to nuts/.exec(textOf(call))?.[0] ?? "Small talk.") : reply(call);
  });

async function inMemory(model, options = {}) {
  const troupe = await open({ data: ":memory:", logLevel: "error" });
  onTestFinished(() => troupe.close());
  return troupe.conversation(agent({ id: "chat", model, key: true, ...options }), "ann");
}

async function talk(conversation, turns, words = 40) {
  for (let turn = 0; turn < turns; turn++) await conversation.send(`${turn} ${"word ".repeat(words)}`);
}

test.each(BACKENDS)(
  "on %s, what no longer fits is summarised, and the transcript outlives pruning",
  async (backend) => {
    const model = forgetful();
    const chat = agent({ id: "chat", model, key: true, contextTokens: 300 });
    const store = newStore(backend);
    const troupe = await store.node(chat);
    const ann = troupe.conversation(chat, "ann");
    await ann.send("I am allergic to nuts", { id: "first" });
    await talk(ann, 14);
    expect(textOf(model.calls.at(-1))).toContain("allergic to nuts");
    expect(Math.max(...model.calls.map((call) => textOf(call).length))).toBeLessThanOrEqual(300 * 4);
    expect((await ann.run.state()).messages.length).toBeLessThan(12);
    expect(await ann.run.history()).toContainEqual(expect.objectContaining({ step: "conversation:summary:1" }));

    expect((await troupe.prune({ workflow: chat })).trimmed).toEqual([ann.run.id]);
    const elsewhere = (await store.client()).conversation(chat, "ann");
    const read = [];
    for (let page; (page = await elsewhere.messages({ limit: 7, before: read[0]?.id })).length > 0;)
      read.unshift(...page);
    expect(read).toHaveLength(30);
    expect(
      read
        .filter(({ role }) => role === "user")
        .map(({ content }) => content.split(" ")[0])
        .join(),
    ).toBe("I,0,1,2,3,4,5,6,7,8,9,10,11,12,13");
    expect((await follow(elsewhere, "first").ended).flatMap(({ message }) => message ?? [])).toEqual(read.slice(0, 2));
  },
);

test("the transcript outlives the trimming of a long history, and an export", { tags: "slow" }, async () => {
  // With a prompt, only the history has the message of the turn under way, so no trim may take that.
  const seesItsMessage = async ({ last }) => String((await ann.messages({ limit: 1 }))[0].content === last.content);
  const ann = await inMemory(forgetful(seesItsMessage), { prompt: (text) => text });
  for (let turn = 0; turn < 20; turn++) await ann.send(`${turn} ${"word ".repeat(5000)}`);
  await expect.poll(async () => (await ann.run.history({ limit: 1 }))[0].seq).toBeGreaterThan(1);
  const messages = await ann.messages();
  expect(messages).toHaveLength(40);
  expect(messages.filter(({ content }) => content === "true")).toHaveLength(20);
  const other = await open({ data: ":memory:" });
  onTestFinished(() => other.close());
  await other.import(await ann.run.export());
  expect(await other.conversation(agent({ id: "chat", key: true }), "ann").messages()).toEqual(messages);
});

test("a window cuts only the prompt", async () => {
  const model = forgetful();
  const ann = await inMemory(model, { window: 2 });
  await talk(ann, 8, 2000);
  expect(model.calls.map(({ messages }) => messages.length)).toEqual([1, 3, 3, 3, 3, 3, 3, 3]);
  expect((await ann.run.state()).messages.length).toBeLessThan(16);
  expect(await ann.messages()).toHaveLength(16);
});

test("a model that takes less is sent less, and that is remembered", async () => {
  const model = forgetful(undefined, 3000);
  const ann = await inMemory(model);
  await ann.send("I am allergic to nuts");
  await talk(ann, 25, 100);
  expect(textOf(model.calls.at(-1))).toContain("allergic to nuts");
  expect(model.calls.filter((call) => textOf(call).length > 3000)).toHaveLength(1);
});

test.each([Infinity, 5000])("a huge tool result is cut for a model that takes %d, and kept whole", async (takes) => {
  const huge = `first ${"row ".repeat(50_000)}last`;
  const model = forgetful(({ last }) => (last.content === "Dump it." ? calling(["dump"]) : "Ok."), takes);
  const ann = await inMemory(model, { tools: [tool({ name: "dump", run: () => huge })] });
  await ann.send("I am allergic to nuts");
  expect(await ann.send("Dump it.")).toBe("Ok.");
  expect(model.calls.at(-1).messages.at(-1).content).toMatch(/^first row.*\n\[\d+ characters were left out.*\n.*last$/);
  expect(textOf(model.calls.at(-1)).length).toBeLessThanOrEqual(32_000 * 4);
  expect(await ann.send("And now?")).toBe("Ok.");
  expect(textOf(model.calls.at(-1))).toContain("allergic to nuts");
  expect((await ann.messages())[4].content).toBe(huge);
});

test("a model that refuses to summarise, or an old file, does not stop the conversation", async () => {
  let takesFiles = true;
  const model = provider((call) => {
    if (isSummary(call) || (!takesFiles && textOf(call).includes('"url"'))) throw refusal(400, "No.");
    return "Ok.";
  });
  const ann = await inMemory(model, { contextTokens: 2000 });
  await ann.send([
    { type: "text", text: "I am allergic to nuts" },
    { type: "image", url: "https://shop.example/a.png" },
  ]);
  takesFiles = false;
  await talk(ann, 8, 300);
  expect(model.calls.some(isSummary)).toBe(true);
  expect(said(model.calls.at(-1).messages)[0]).toContain("allergic to nuts");
});

test("instructions that no prompt has room for fail with the cause", async () => {
  const ann = await inMemory(forgetful(undefined, 100), { instructions: "word ".repeat(100) });
  await expect(ann.send("Hello.")).rejects.toMatchObject({ code: "CONTEXT_OVERFLOW" });
});

test("a summary holds no credential", async () => {
  const model = provider((call) => (isSummary(call) ? "They typed [CREDENTIAL_1]." : "Ok."));
  const ann = await inMemory(model, { contextTokens: 300 });
  await ann.send("My password: swordfish");
  await talk(ann, 5);
  expect((await ann.run.state()).summary).toBe("They typed (a secret).");
});

test("no cut parts a secret from the words that give it away", () => {
  for (let place = 0; place < 400; place++) {
    const text = `${"a ".repeat(place)}password: sw0rdfish ${"b ".repeat(400 - place)}`;
    expect(shortened(text, 100).replace("password: sw0rdfish", "")).not.toMatch(/\bsw|fish/);
  }
});
