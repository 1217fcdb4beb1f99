import * as ai6 from "ai";
import * as ai7 from "ai-7";
import { describe, expect, test } from "vitest";
import { BACKENDS } from "../support/stores.ts";
import { chatOf, LOOK_UP, PNG, REFUND, seen, sees, shop } from "./support.ts";

const VERSIONS = [
  { version: 6, ai: ai6 },
  { version: 7, ai: ai7 },
];

/** A page that has just been loaded. */
async function reloaded(ai, { fetch }) {
  const messages = await (await fetch("/api/chat/chat")).json();
  return chatOf(ai, { fetch, messages: await ai.validateUIMessages({ messages }) });
}

const asked = (chat) => chat.lastMessage.parts.filter(({ state }) => state === "approval-requested");
const settles = (chat) => expect.poll(() => chat.status, { interval: 5 }).toBe("ready");

async function askedToRefund(ai, app, ...calls) {
  const chat = chatOf(ai, app);
  await Promise.all([chat.sendMessage({ text: "Refund." }), app.model.reply("I will.", ...calls)]);
  return chat;
}

describe.each(VERSIONS)("ai $version", ({ version, ai }) => {
  test.each(BACKENDS)(
    "streams a reply, and gives it whole to a page that loads in the middle (%s)",
    async (backend) => {
      const app = await shop(backend);
      const chat = chatOf(ai, app);
      const file = { type: "file", mediaType: "image/png", filename: "a.png", url: `data:image/png;base64,${PNG}` };
      const sent = chat.sendMessage({ text: "Look.", files: [file] });
      const first = await app.model.next();
      first.think("Hm.");
      first.say("One moment.");
      first.end(LOOK_UP);
      const second = await app.model.next();
      second.say("You paid ");
      const begun = '(Hm.)|One moment.|[tool-lookUp {"order":"7"} output-available]|You paid ';
      await sees(chat, "[file]|Look.", begun);

      const page = await reloaded(ai, app);
      expect(seen(page)).toEqual(["[file]|Look."]);
      const resumed = page.resumeStream();
      await sees(page, "[file]|Look.", begun);
      second.say("48.");
      second.end();
      await Promise.all([sent, resumed]);

      const later = await reloaded(ai, app);
      for (const each of [chat, page, later]) {
        expect([each.status, ...seen(each)]).toEqual(["ready", "[file]|Look.", `${begun}48.`]);
        expect(each.messages.map(({ id }) => id)).toEqual(chat.messages.map(({ id }) => id));
        expect(each.messages[0].parts[0]).toEqual(file);
        expect(each.lastMessage.parts.find((part) => part.toolCallId).output).toEqual({ paid: 48 });
      }
      expect(first.messages.at(-1).content[0]).toMatchObject({ mediaType: "image/png" });
      expect((await app.fetch("/api/chat/chat/stream")).status).toBe(204);
    },
  );

  test("a call that is repeated in other words replaces what was shown", async () => {
    const app = await shop();
    const chat = chatOf(ai, app);
    const sent = chat.sendMessage({ text: "Hi." });
    const call = await app.model.next();
    call.say("Good morning ");
    await sees(chat, "Hi.", "Good morning ");
    call.fail(503);
    const again = await app.model.next();
    again.say("Good evening.");
    let resumed;
    if (version === 6) {
      await sent;
      expect(seen(chat)).toEqual(["Hi.", "Good morning "]);
      expect(chat.error.message).toContain("Call resumeStream()");
      resumed = chat.resumeStream();
    }
    await sees(chat, "Hi.", "Good evening.");
    again.end();
    await Promise.all([sent, resumed]);
    expect([chat.status, ...seen(chat)]).toEqual(["ready", "Hi.", "Good evening."]);
  });

  test.each(BACKENDS)("an approval outlives its page, and can edit the arguments (%s)", async (backend) => {
    const app = await shop(backend);
    const first = await askedToRefund(ai, app, REFUND);
    const chat = await reloaded(ai, app);
    await chat.resumeStream();
    for (const each of [first, chat])
      expect(seen(each)).toEqual(["Refund.", 'I will.|[tool-refund {"amount":48} approval-requested]']);

    asked(chat)[0].input = { amount: 20 };
    await chat.addToolApprovalResponse({ id: asked(chat)[0].approval.id, approved: true });
    await app.model.reply("Done.");
    const whole = ["Refund.", 'I will.|[tool-refund {"amount":20} output-available]|Done.'];
    await sees(chat, ...whole);
    await settles(chat);
    expect(seen(await reloaded(ai, app))).toEqual(whole);

    // The first tab still shows the question. Its answer changes nothing, and it learns what happened.
    await first.addToolApprovalResponse({ id: asked(first)[0].approval.id, approved: true });
    await sees(first, ...whole);
    expect(app.refunds).toEqual([20]);
  });

  test("a refusal's reason reaches the model, also beside a call that needs no approval", async () => {
    const app = await shop();
    const chat = await askedToRefund(ai, app, LOOK_UP, REFUND);
    await chat.addToolApprovalResponse({ id: asked(chat)[0].approval.id, approved: false, reason: "Too little." });
    const call = await app.model.reply("As you wish.");
    await expect.poll(() => seen(chat)[1]).toMatch(/As you wish.$/);
    await settles(chat);
    expect(call.messages.at(-1).content).toContain("Too little.");
    expect(seen(chat)[1].split("|").sort()).toEqual([
      "As you wish.",
      "I will.",
      '[tool-lookUp {"order":"7"} output-available]',
      '[tool-refund {"amount":48} output-denied]',
    ]);
    await ai.validateUIMessages(chat);
    expect(app.refunds).toEqual([]);
  });

  test("stop keeps the partial reply, and regenerate replaces it", async () => {
    const app = await shop();
    const chat = chatOf(ai, app);
    const sent = chat.sendMessage({ text: "Hi." });
    const call = await app.model.next();
    call.say("Well, ");
    await sees(chat, "Hi.", "Well, ");
    expect(await (await app.post("/api/chat/chat/stop")).json()).toEqual({ stopped: true });
    await sent;
    expect(call.signal.aborted).toBe(true);
    for (const each of [chat, await reloaded(ai, app)]) {
      expect([each.status, ...seen(each), each.lastMessage.metadata.stopped]).toEqual(["ready", "Hi.", "Well, ", true]);
    }

    for (const text of ["Hello.", "Good day."]) {
      const [, again] = await Promise.all([chat.regenerate(), app.model.reply(text)]);
      expect(again.messages.at(-1)).toMatchObject({ role: "user", content: "Hi." });
      expect(seen(chat)).toEqual(["Hi.", text]);
      expect(await app.transcript()).toEqual(["user: Hi.", `assistant: ${text}`]);
    }
  });
});

describe("either version", () => {
  test("a call that is repeated in the same words just goes on", async () => {
    const app = await shop();
    const chat = chatOf(ai6, app);
    const sent = chat.sendMessage({ text: "Hi." });
    const call = await app.model.next();
    call.say("Good morning ");
    await sees(chat, "Hi.", "Good morning ");
    call.fail(503);
    await Promise.all([sent, app.model.reply("Good morning to you.")]);
    expect([chat.status, ...seen(chat)]).toEqual(["ready", "Hi.", "Good morning to you."]);
  });

  test("a failed reply tells its code and not its cause, and regenerate tries it again", async () => {
    const app = await shop();
    const chat = chatOf(ai6, app);
    await Promise.all([chat.sendMessage({ text: "One." }), app.model.reply("1")]);
    const sent = chat.sendMessage({ text: "Two." });
    (await app.model.next()).fail(401, "Bad key for db.internal");
    await sent;
    expect(JSON.parse(chat.error.message)).toEqual({
      error: { code: "MODEL_UNAUTHORIZED", message: "The reply could not be made." },
    });
    for (const text of ["2", "II"]) {
      await Promise.all([chat.regenerate(), app.model.reply(text)]);
      expect(await app.transcript()).toEqual(["user: One.", "assistant: 1", "user: Two.", `assistant: ${text}`]);
    }
  });

  test.each(BACKENDS)("a message whose reply failed is there after a reload, once (%s)", async (backend) => {
    const app = await shop(backend);
    const fails = async (sent) => ((await app.model.next()).fail(401), sent);
    await fails(chatOf(ai6, app).sendMessage({ text: "One." }));
    await fails((await reloaded(ai6, app)).regenerate());
    const chat = await reloaded(ai6, app);
    expect(seen(chat)).toEqual(["One."]);
    await Promise.all([chat.regenerate(), app.model.reply("1")]);
    expect(seen(await reloaded(ai6, app))).toEqual(["One.", "1"]);

    const { id: messageId } = chat.lastMessage;
    await fails(chat.regenerate({ messageId }));
    const page = await reloaded(ai6, app);
    expect(seen(page)).toEqual(["One.", "1"]);
    await Promise.all([page.regenerate({ messageId }), app.model.reply("I")]);
    await fails(page.sendMessage({ text: "Two." }));
    expect(seen(await reloaded(ai6, app))).toEqual(["One.", "I", "Two."]);
  });

  test("a new message withdraws the approval that it passes over", async () => {
    const app = await shop();
    const chat = await askedToRefund(ai6, app, REFUND);
    const late = await reloaded(ai6, app);
    await Promise.all([chat.sendMessage({ text: "Never mind." }), app.model.reply("Fine.")]);
    expect(seen(chat).slice(2)).toEqual(["Never mind.", "Fine."]);
    await late.addToolApprovalResponse({ id: asked(late)[0].approval.id, approved: true });
    await expect.poll(() => late.lastMessage.metadata.stopped).toBe(true);
    expect(app.refunds).toEqual([]);
  });

  test.each([false, true])("an agent that serves as a tool can ask for approval (reloaded: %s)", async (reload) => {
    const app = await shop();
    const billing = { id: "call-0", name: "billing", arguments: { input: "Pay." } };
    const [first] = await Promise.all([askedToRefund(ai6, app, billing), app.model.reply("", REFUND)]);
    const chat = reload ? await reloaded(ai6, app) : first;
    await chat.addToolApprovalResponse({ id: asked(chat)[0].approval.id, approved: true });
    await app.model.reply("Paid.");
    await app.model.reply("Done.");
    const calls = '[tool-billing {"input":"Pay."} output-available]|[tool-refund {"amount":48} approval-responded]';
    await sees(chat, "Refund.", `I will.|${calls}|Done.`);
    expect(app.refunds).toEqual([48]);
  });

  test("two approvals are answered together", async () => {
    const app = await shop();
    await askedToRefund(ai6, app, REFUND, { ...REFUND, id: "call-3", arguments: { amount: 5 } });
    await expect.poll(async () => asked(await reloaded(ai6, app))).toHaveLength(2);
    const chat = await reloaded(ai6, app);
    const [one, other] = asked(chat).map(({ approval }) => approval.id);
    await chat.addToolApprovalResponse({ id: one, approved: false });
    await chat.addToolApprovalResponse({ id: other, approved: true });
    await app.model.reply("Done.");
    const calls = '[tool-refund {"amount":48} output-denied]|[tool-refund {"amount":5} output-available]';
    await sees(chat, "Refund.", `I will.|${calls}|Done.`);
    expect(app.refunds).toEqual([5]);
  });

  test("an answer does not pass for a later call that has the same id", async () => {
    const app = await shop();
    const chat = await askedToRefund(ai6, app, REFUND);
    const late = await reloaded(ai6, app);
    await chat.addToolApprovalResponse({ id: asked(chat)[0].approval.id, approved: true });
    await app.model.reply("And more.", { ...REFUND, arguments: { amount: 99 } });
    await expect.poll(() => seen(chat)[1]).toContain('{"amount":99} approval-requested');
    await late.addToolApprovalResponse({ id: asked(late)[0].approval.id, approved: true });
    await sees(late, ...seen(chat));
    expect(app.refunds).toEqual([48]);
  });

  test.each(BACKENDS)("two tabs that send at once are answered in turn (%s)", async (backend) => {
    const app = await shop(backend);
    const tabs = { A: chatOf(ai6, app), B: chatOf(ai7, app) };
    const sent = Object.entries(tabs).map(([text, chat]) => chat.sendMessage({ text }));
    const order = [];
    while (order.length < 2) {
      const call = await app.model.next();
      order.push(call.messages.at(-1).content);
      call.say(`To ${order.at(-1)}`);
      call.end();
    }
    await Promise.all(sent);
    expect(Object.values(tabs).map(seen)).toEqual([
      ["A", "To A"],
      ["B", "To B"],
    ]);
    expect(await app.transcript()).toEqual(order.flatMap((text) => [`user: ${text}`, `assistant: To ${text}`]));
  });

  test("messages come in pages of whole turns", async () => {
    const app = await shop();
    const chat = chatOf(ai6, app);
    for (const text of ["a", "b"]) {
      await Promise.all([chat.sendMessage({ text }), app.model.reply("Wait.", LOOK_UP), app.model.reply("48.")]);
    }
    const page = async (query) => ({ messages: await (await app.fetch(`/api/chat/chat?${query}`)).json() });
    const last = await page("limit=1");
    expect([...seen(await page(`limit=2&before=${last.messages[0].id}`)), ...seen(last)]).toEqual(seen(chat));
  });
});
