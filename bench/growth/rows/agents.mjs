// The size is the number of a model's replies.
import { equal, ok, rejects } from "node:assert/strict";
import { agent, groupChat, handoff, magentic, tool } from "../../../dist/packages/troupe/index.js";
import { alone, inTwenties, text, times } from "../programs.mjs";

const modelOf = (generate) => ({ offline: true, generate });
const talker = (id, options) => agent({ id, model: modelOf(() => text(400)), ...options });
const WHOLE = "each turn is given the whole conversation.";

const patternRow = (pattern) => ({
  size: 10,
  onlyStored: WHOLE,
  async prepare({ troupe, size }) {
    const graph = pattern({ agents: [talker("ann"), talker("bob")], maxTurns: size });
    await troupe.host(graph);
    return async () => equal((await (await troupe.start(graph, "Go.")).output()).stopped, "maxTurns");
  },
});

const ROUND = JSON.stringify({ done: false, looping: false, progressing: true, speaker: "bob", instruction: "go on." });
const calling = (name) => ({ toolCalls: [{ id: text(10), name, arguments: "{}" }] });

/** Little fits into a call, so that the short conversation is summarised too. */
const conversationRow = (size, covers, work, options) => ({
  size,
  covers,
  async prepare({ troupe, size }) {
    const chat = talker("chat", { key: true, contextTokens: 1000, ...options });
    await troupe.host(chat);
    return () => work(troupe.conversation(chat, "one"), size, { troupe, chat });
  },
});

async function untilEvent(conversation, turn, type) {
  for await (const event of conversation.events({ turn })) if (event.type === type) return event;
}

const approving = {
  tools: [tool({ name: "pay", approve: true, run: () => "paid" })],
  model: modelOf(({ messages }, { step }) =>
    step === "model" && messages.at(-1).role === "user" ? calling("pay") : "Done.",
  ),
};

const failing = {
  model: modelOf(({ messages }, { step }) => {
    const said = messages.at(-1).content.split("\n").at(-1);
    if (step === "model" && said.startsWith("Fail.")) throw new Error("The model has failed.");
    return text(400);
  }),
};

export const agentRows = {
  "group-chat": patternRow(groupChat),
  handoff: patternRow((options) => handoff({ ...options, autonomous: true, until: () => false })),
  magentic: patternRow((options) =>
    magentic({ ...options, manager: agent({ id: "boss", model: modelOf(() => ROUND) }) }),
  ),
  "tool-loop": {
    size: 10,
    onlyStored: WHOLE,
    async prepare({ troupe, size }) {
      const model = modelOf(({ messages }) => (messages.length < 2 * size ? calling("look") : "Done."));
      const tools = [tool({ name: "look", run: () => text(400) })];
      const graph = alone(agent({ id: "worker", model, tools, maxTurns: size + 1 }));
      await troupe.host(graph);
      return async () => equal(await (await troupe.start(graph, "Go.")).output(), "Done.");
    },
  },
  conversation: conversationRow(
    10,
    ["send", "messages", "fork", "erase"].map((name) => `conversation.${name}`),
    async (conversation, size) => {
      await times(size, () => conversation.send(text(400)));
      let [count, page] = [0, await conversation.messages({ limit: 5 })];
      for (; page.length > 0; page = await conversation.messages({ limit: 5, before: page[0].id }))
        count += page.length;
      equal(count, 2 * size);
      await (await conversation.fork({ regenerate: false })).erase();
    },
  ),
  "conversation-turns": conversationRow(
    4,
    ["post", "events", "status", "checkAnswer", "answer", "regenerate", "stop"].map((name) => `conversation.${name}`),
    (conversation, size) =>
      times(size, async () => {
        const turn = await conversation.post(text(400));
        const { toolCallId } = await untilEvent(conversation, turn, "approval");
        equal((await conversation.status()).approvals.length, 1);
        await conversation.checkAnswer(toolCallId, true);
        await conversation.answer(toolCallId, true);
        await untilEvent(conversation, turn, "end");
        await untilEvent(conversation, await conversation.regenerate(), "approval");
        ok(await conversation.stop());
      }),
    approving,
  ),
  "failed-turns": conversationRow(
    10,
    ["conversation.failed", "ctx.emitAndKeep"],
    (conversation, size) =>
      times(size, async () => {
        await rejects(conversation.send(`Fail. ${text(400)}`));
        equal((await conversation.failed()).length, 1);
        await conversation.send(text(400));
      }),
    failing,
  ),
  conversations: conversationRow(15, ["troupe.conversations"], async (_, size, { troupe, chat }) => {
    await inTwenties(size, (n) => troupe.conversation(chat, `k${n}`).send("Hello."));
    equal((await troupe.conversations(chat)).length, size);
  }),
};
