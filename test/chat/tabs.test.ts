// Two tabs on one chat, and Stop.
import * as ai from "ai";
import { expect, test } from "vitest";
import { BACKENDS } from "../support/stores.ts";
import { chatOf, REFUND, seen, sees, shop } from "./support.ts";

const stop = async ({ post }, messageId, base = "/api/chat") => (await post(`${base}/chat/stop`, { messageId })).json();
const loaded = async ({ fetch }) => (await fetch("/api/chat/chat")).json();
const user = (id) => ({ id, role: "user", parts: [{ type: "text", text: id }] });

/** Tab A's reply is being written, and tab B's message waits behind it. */
async function twoTabs(backend) {
  const app = await shop(backend);
  const [a, b] = [chatOf(ai, app), chatOf(ai, app)];
  const sentByA = a.sendMessage(user("A"));
  const call = await app.model.next();
  call.say("To A");
  const sentByB = b.sendMessage(user("B"));
  await expect.poll(async () => (await app.troupe.conversation(app.support, "chat").status()).queued).toEqual(["B"]);
  return { app, a, b, call, sentByA, sentByB };
}

test.each(BACKENDS)("Stop in a tab whose message is queued ends that tab's stream alone (%s)", async (backend) => {
  const { app, a, b, call, sentByA, sentByB } = await twoTabs(backend);
  expect(await stop(app, "B")).toEqual({ stopped: true });
  await sentByB;
  expect([b.status, b.lastMessage.metadata.stopped, call.signal.aborted]).toEqual(["ready", true, false]);
  call.end();
  await sentByA;
  expect(seen(a)).toEqual(["A", "To A"]);
  await expect.poll(app.transcript).toEqual(["user: A", "assistant: To A", "user: B", "assistant: "]);
  expect([await stop(app, "A"), app.model.calls.length]).toEqual([{ stopped: false }, 1]);
});

test("a queued message is there after a reload, and the reply ahead of it can still be approved", async () => {
  const { app, call, sentByA, sentByB } = await twoTabs("embedded");
  expect(await loaded(app)).toMatchObject([{ id: "A" }, { id: "B", metadata: { queued: true } }]);
  call.end(REFUND);
  await sentByA;
  const threads = await (await app.fetch("/api/agent/chat")).json();
  expect(threads.map(({ id }) => id)).toEqual(["A", "B", "A/1"]);

  const page = chatOf(ai, { ...app, messages: await loaded(app) });
  await page.addToolApprovalResponse({ id: "A/1/call-1", approved: true });
  await app.model.reply("Paid.");
  await sees(page, "A", "B", 'To A|[tool-refund {"amount":48} output-available]|Paid.');
  await Promise.all([app.model.reply("To B"), sentByB]);
  expect((await loaded(app)).map(({ id }) => id)).toEqual(["A", "A:reply", "B", "B:reply"]);
});

test.each(BACKENDS)("Stop that overtakes its message stops it, also the first of a chat (%s)", async (backend) => {
  const app = await shop(backend);
  const chat = chatOf(ai, app);
  // The model never answers, so only the stop can end these.
  for (const [id, base] of [["A"], ["B", "/api/agent"]]) {
    await stop(app, id, base);
    await chat.sendMessage(user(id));
    expect(chat.lastMessage.metadata.stopped).toBe(true);
  }
  expect(await app.transcript()).toEqual(["user: A", "assistant: ", "user: B", "assistant: "]);
});

test("Stop finds a regeneration by its message, and refuses a body that it cannot read", async () => {
  const app = await shop();
  const chat = chatOf(ai, app);
  await Promise.all([chat.sendMessage(user("A")), app.model.reply("One.")]);
  const again = chat.regenerate();
  const call = await app.model.next();
  for (const body of ["{", { id: "A" }, { messageId: "" }])
    expect((await app.post("/api/chat/chat/stop", body)).status).toBe(400);
  expect(call.signal.aborted).toBe(false);
  expect(await stop(app, "A")).toEqual({ stopped: true });
  await again;
  expect(call.signal.aborted).toBe(true);
});

test("a message whose reply failed stays when the user writes on", async () => {
  const app = await shop();
  const chat = chatOf(ai, app);
  await Promise.all([chat.sendMessage(user("A")), app.model.next().then((call) => call.fail(401))]);
  await Promise.all([chat.sendMessage(user("B")), app.model.reply("To both.")]);
  expect(await loaded(app)).toMatchObject([{ id: "A", metadata: { failed: true } }, { id: "B" }, { id: "B:reply" }]);
});
