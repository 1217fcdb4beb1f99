import { agent, tool, workflow } from "troupe";
import { expect, test } from "vitest";
import { node } from "../support/graphs.ts";
import { modelServer } from "../support/model-servers.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";
import { follow, never, provider, refunding, refundTool, said, untilAsked } from "./conversation-support.ts";
import { alone } from "./support.ts";

const refuse = (status) => Promise.reject(Object.assign(new Error("No."), { status }));
const NO_REPLY = "assistant: (No reply could be made.)";

async function setUp(backend, model, options = {}, settings = {}) {
  const chat = agent({ id: "chat", model, key: "ann", ...options });
  const troupe = await newStore(backend).node(chat, { logLevel: "silent", ...settings });
  return { chat, troupe, ann: troupe.conversation(chat, "ann") };
}

test.each(BACKENDS)("a failed turn keeps its message, file and tool calls, through a prune (%s)", async (backend) => {
  const look = { toolCalls: [{ id: "c1", name: "look", arguments: {} }] };
  const replies = [look, undefined, undefined, "Here."];
  const model = provider(() => replies.shift() ?? refuse(401));
  const { ann, troupe, chat } = await setUp(backend, model, { tools: [tool({ name: "look", run: () => "seen" })] });
  const file = { type: "file", mediaType: "application/pdf", data: Buffer.alloc(200_000, 7) };
  await expect(ann.send("One", { id: "a" })).rejects.toMatchObject({ code: "MODEL_UNAUTHORIZED" });
  await expect(ann.send([file], { id: "b" })).rejects.toMatchObject({ code: "MODEL_UNAUTHORIZED" });
  expect((await troupe.prune({ workflow: chat })).trimmed).toHaveLength(1);

  const kept = await ann.messages();
  expect(kept).toMatchObject([
    { id: "a", content: "One", failed: true },
    { toolCalls: [{ name: "look" }] },
    { result: "seen" },
    { id: "b", failed: true },
  ]);
  expect(file.data.equals(kept[3].content[0].data)).toBe(true);
  expect((await ann.failed()).map(({ turn }) => turn)).toEqual(["a", "b"]);
  expect((await follow(ann, "a").ended).flatMap(({ message }) => message ?? [])).toEqual(kept.slice(0, 3));

  await ann.send("Hello?");
  await troupe.prune({ workflow: chat });
  expect(JSON.stringify((await ann.messages()).slice(0, -2)) === JSON.stringify(kept)).toBe(true);
  expect(said(model.calls[3].messages).toSpliced(4, 1)).toEqual([
    ...["user: One", "assistant: ", "tool: seen", NO_REPLY],
    ...[NO_REPLY, "user: Hello?"],
  ]);
  expect(await ann.failed()).toEqual([]);
});

test("a turn that is cancelled, runs out of budget, or has an option that throws keeps its message", async () => {
  const instructions = ({ broken }) => (broken ? JSON.parse("{") : "Help.");
  const model = refunding();
  const { ann, troupe, chat } = await setUp("embedded", model, { instructions, tools: [refundTool().refund] });
  await ann.post("Refund me.");
  await untilAsked(ann);
  await ann.run.cancel();
  const fail = async (input, options) => (await (await troupe.start(alone(chat), input, options)).result()).status;
  expect(await fail("Broken.", { params: { broken: true } })).toBe("failed");
  expect(await fail("Costly.", { budget: { totalTokens: 1 } })).toBe("failed");
  await ann.send("Hello?");

  const messages = await ann.messages();
  const asked = messages.filter(({ role }) => role === "user");
  expect(asked.map(({ content }) => content)).toEqual(["Refund me.", "Broken.", "Costly.", "Hello?"]);
  expect(messages[2]).toMatchObject({ toolCallId: "c1", content: expect.stringContaining("may or may not") });
});

test("a turn that times out keeps its message", () =>
  withEnoughTime(200, async (timeoutMs) => {
    const { ann } = await setUp("embedded", provider(never), { timeoutMs });
    await expect(ann.send("Slow.")).rejects.toMatchObject({ code: "TIMEOUT" });
    if (!(await ann.run.history()).some(({ type }) => type === "custom")) return TOO_SLOW;
    expect(await ann.messages()).toMatchObject([{ content: "Slow.", failed: true }]);
  }));

test("a message that the model refuses stays, and does not fail the turns after it", async () => {
  const model = provider(({ messages }) => (said(messages).includes("user: Rude.") ? refuse(400) : "Fine."));
  const { ann } = await setUp("embedded", model);
  await expect(ann.send("Rude.")).rejects.toMatchObject({ code: "MODEL_REJECTED" });
  expect(await ann.send("Sorry.")).toBe("Fine.");
  expect(said(await ann.messages())).toEqual(["user: Rude.", "user: Sorry.", "assistant: Fine."]);
});

test("a regeneration, and a caller's retry, take the place of the turn that failed", async () => {
  const model = provider(() => (model.calls.length % 2 ? refuse(503) : "Fine."));
  const { ann, troupe, chat } = await setUp("embedded", model, { attempts: 1 });
  await expect(ann.send("One")).rejects.toThrow();
  await follow(ann, await ann.regenerate()).ended;
  const retrying = node("retrying", (text, ctx) => ctx.call(chat, text), { retry: { attempts: 2 } });
  await (await troupe.start(workflow("w").start(retrying).build(), "Two")).output();
  const messages = await ann.messages();
  expect(said(messages)).toEqual(["user: One", "assistant: Fine.", "user: Two", "assistant: Fine."]);
  expect(messages.filter(({ failed }) => failed)).toEqual([]);
});

test.each(["openai", "anthropic", "gemini", "mistral"])(
  "%s takes the history of a turn that was cut off",
  async (name) => {
    const server = await modelServer(name, [{ toolCalls: [{ name: "refund", arguments: { amount: 9 } }] }, "Fine."]);
    const { ann } = await setUp("embedded", `${name}/m`, { tools: [refundTool().refund] }, server.settings);
    await ann.post("Refund me.");
    await untilAsked(ann);
    await ann.run.cancel();
    expect([await ann.send("Never mind."), server.refusals]).toEqual(["Fine.", []]);
  },
);
