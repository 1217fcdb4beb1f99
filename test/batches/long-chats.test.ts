import { randomBytes } from "node:crypto";
import { agent, groupChat, magentic } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { line, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const [ann, bob] = ["ann", "bob"].map((id) => agent({ id }));
const round = (fields = {}) => ({
  json: { done: false, looping: false, progressing: true, speaker: "bob", instruction: "try.", ...fields },
});

describe("sharedPrefix", () => {
  const echo = node("echo", (message) => message);
  const resultOf = (execute) => simulate(line(node("caller", (_, ctx) => execute(ctx))), null).result();

  test("puts the shared list in front of the message, with the caller's own writes", async () => {
    const { output } = await resultOf(async (ctx) => {
      const absent = await ctx.call(echo, [1], { sharedPrefix: "list" });
      ctx.shared.append("list", new Date(0));
      return [absent, await ctx.call(line(echo), [[2], 3], { sharedPrefix: "list" })];
    });
    expect(output).toEqual([[1], [new Date(0), [2], 3]]);
  });

  test.each([
    ["SHARED_TYPE", (ctx) => (ctx.shared.set("list", 1), ctx.call(echo, [], { sharedPrefix: "list" }))],
    ["INVALID_ARGUMENT", (ctx) => ctx.call(echo, "text", { sharedPrefix: "list" })],
    ["INVALID_ARGUMENT", (ctx) => ctx.call(node("keyed", String, { key: String }), [], { sharedPrefix: "list" })],
  ])("is refused with %s (%#)", async (code, execute) => {
    expect((await resultOf(execute)).error).toMatchObject({ code, message: expect.stringContaining("sharedPrefix") });
  });
});

/** What a speaker must be given at a turn, when `replies` have been made before it. */
function seenBy(speaker, replies) {
  const seen = replies.map(([name, content]) =>
    name === speaker ? { role: "assistant", name, content } : { role: "user", content: `${name}: ${content}` },
  );
  const prompt = replies.at(-1)?.[0] === speaker ? [{ role: "user", content: "Go on." }] : [];
  return [{ role: "user", content: "Go." }, ...seen, ...prompt];
}

function recordedChat(order) {
  const given = [];
  const speak = (id) => (messages) => {
    const turn = messages.filter(({ content }) => /Turn/.test(content)).length;
    given[turn] = messages;
    return `Turn ${turn} of ${id}.`;
  };
  const agents = [node("a", speak("a")), line(node("b", speak("b"))), node("c", speak("c"), { key: () => "one" })];
  const replies = [...order].map((id, turn) => [id, `Turn ${turn} of ${id}.`]);
  return {
    graph: groupChat({ agents, manager: ({ turns }) => order[turns] }),
    check({ messages }) {
      expect(messages.slice(1).map(({ name, content }) => [name, content])).toEqual(replies);
      expect(given).toEqual(replies.map(([id], turn) => seenBy(id, replies.slice(0, turn))));
    },
  };
}

test.each(BACKENDS)("%s: in a long chat each kind of participant is given the whole of it", async (backend) => {
  const { graph, check } = recordedChat("abcabcabcaabbcba");
  check(await (await (await newStore(backend).node(graph)).start(graph, "Go.")).output());
});

test("a crash at any commit of a long chat changes nothing", { tags: "slow" }, async () => {
  const calm = simulate(recordedChat("ababababaaba").graph, "Go.");
  await calm.output();
  for (let crashAt = 1; crashAt < calm.commits; crashAt++) {
    const { graph, check } = recordedChat("ababababaaba");
    check(await simulate(graph, "Go.", { crashAt }).output());
  }
});

test("feedback late in a chat reaches its agent, and no later turn", async () => {
  const model = scriptedModel(({ messages }) => `Read ${messages.length}.`);
  const answer = ({ text }) => (text === "Read 11." ? "Again." : "");
  await simulate(groupChat({ agents: [ann, bob], approve: [ann], maxTurns: 13 }), "Go.", {
    ...model.settings,
    answer,
  }).output();
  const endings = model.calls.slice(-3).map(({ messages }) => messages.slice(-2).map(({ content }) => content));
  expect(endings).toEqual([
    ["Read 11.", "Again."],
    ["Read 10.", "ann: Read 13."],
    ["Read 13.", "bob: Read 12."],
  ]);
});

test("magentic keeps long stretches of work apart, and gives them all at the end", async () => {
  const good = Array(6).fill(round());
  const model = scriptedModel({
    "magentic.plan": ["Plan A.", "Plan B."],
    "magentic.assess": [...good, round({ looping: true }), ...good, round({ done: true })],
    "magentic.answer": "Answer.",
    bob: ({ messages }) => `${messages[1].content} ${messages.length}`,
  });
  const graph = magentic({ agents: [ann, bob], manager: agent({ id: "boss" }), maxStalls: 0 });
  const { messages } = await simulate(graph, "Go.", model.settings).output();
  const under = (plan) => [plan, ...[3, 5, 7, 9, 11, 13].flatMap((seen) => ["bob, try.", `boss: ${plan} ${seen}`])];
  expect(messages.map(({ content }) => content)).toEqual(["Go.", ...under("Plan A."), ...under("Plan B."), "Answer."]);
});

test.for([
  ["groupChat", (maxTurns) => groupChat({ agents: [ann, bob], maxTurns })],
  ["magentic", (maxTurns) => magentic({ agents: [ann, bob], maxTurns })],
])("what %s stores grows in step with the turns", { tags: "slow" }, async ([, pattern]) => {
  const model = scriptedModel(({ executor }) => (executor === "magentic.assess" ? round() : "word ".repeat(200)));
  const troupe = await newStore("embedded").client(model.settings);
  async function storedAfter(turns) {
    const run = await troupe.start(pattern(turns), "Go.");
    await run.output();
    return (await run.export()).length;
  }
  expect(await storedAfter(48)).toBeLessThan(4.4 * (await storedAfter(12)));
});

test("a chat that is larger than a NATS message reaches a participant on another node", { tags: "slow" }, async () => {
  const store = newStore("nats");
  const text = randomBytes(60_000).toString("hex");
  const far = node("far", (messages) => `${messages.filter(({ content }) => content.endsWith(text)).length}`, {
    place: { node: "far" },
  });
  const graph = groupChat({ agents: [node("near", () => text, { place: { node: "near" } }), far], maxTurns: 24 });
  const [troupe] = await Promise.all(["near", "far"].map((name) => store.node(graph, { name })));
  expect((await (await troupe.start(graph, "Go.")).output()).text).toBe("12");
});
