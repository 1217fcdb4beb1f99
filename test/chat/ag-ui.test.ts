import { HttpAgent } from "@ag-ui/client";
import { expect, test } from "vitest";
import { BACKENDS } from "../support/stores.ts";
import { LOOK_UP, ORIGIN, PNG, REFUND, shop } from "./support.ts";

const clientOf = ({ fetch }, initialMessages = []) =>
  new HttpAgent({ url: `${ORIGIN}/api/agent`, threadId: "chat", fetch, initialMessages });

function say(client, content, parameters = {}) {
  client.addMessage({ id: `m${client.messages.length}`, role: "user", content });
  return client.runAgent(parameters);
}

const seen = ({ messages }) =>
  messages.map(({ role, content, toolCalls = [] }) =>
    [
      `${role}: ${typeof content === "string" ? content : content?.map(({ type }) => type)}`,
      ...toolCalls.map((call) => call.function.name + call.function.arguments),
    ].join(" "),
  );
const sees = (client, ...messages) => expect.poll(() => seen(client), { interval: 5 }).toEqual(messages);

test.each(BACKENDS)("streams a reply, and gives it whole to clients that join in the middle (%s)", async (backend) => {
  const app = await shop(backend);
  const client = clientOf(app);
  const content = [
    { type: "text", text: "Look." },
    { type: "image", source: { type: "data", value: PNG, mimeType: "image/png" } },
  ];
  const runs = [say(client, content)];
  await app.model.reply("One moment.", LOOK_UP);
  const call = await app.model.next();
  call.think("Hm.");
  call.say("You paid ");
  const begun = [
    "user: text,image",
    'assistant: One moment. lookUp{"order":"7"}',
    'tool: {"paid":48}',
    "reasoning: Hm.",
  ];
  await sees(client, ...begun, "assistant: You paid ");

  // One has nothing, and one has what came before its connection broke.
  const joiners = [clientOf(app), clientOf(app, client.messages)];
  runs.push(...joiners.map((each) => each.runAgent()));
  await sees(joiners[0], ...begun, "assistant: You paid ");
  call.say("48");
  await sees(joiners[1], ...begun, "assistant: You paid 48");
  call.end();
  await Promise.all(runs);

  const later = clientOf(app);
  await later.runAgent();
  const stored = { messages: await (await app.fetch("/api/agent/chat")).json() };
  for (const each of [client, ...joiners, later, stored]) {
    expect(seen(each)).toEqual([...begun, "assistant: You paid 48"]);
    expect(each.messages.map(({ id }) => id)).toEqual(client.messages.map(({ id }) => id));
    expect(each.messages[0].content).toEqual(content);
  }
});

test("a call that is repeated in other words replaces what was shown", async () => {
  const app = await shop();
  const client = clientOf(app);
  const run = say(client, "Hi.");
  const call = await app.model.next();
  call.think("Early.");
  call.say("Good morning ");
  await sees(client, "user: Hi.", "reasoning: Early.", "assistant: Good morning ");
  call.fail(503);
  const again = await app.model.next();
  again.think("Late.");
  again.say("Good evening.");
  again.end();
  await run;
  expect(seen(client)).toEqual(["user: Hi.", "reasoning: Late.", "assistant: Good evening."]);
});

test.each([
  [{ status: "resolved", payload: { approved: true, args: { amount: 20 } } }, [20], /"refunded":20/],
  [{ status: "resolved", payload: true }, [48], /"refunded":48/],
  [{ status: "cancelled" }, [], /denied/],
])("an approval is an interrupt, answered with %j", async (answer, refunds, result) => {
  const app = await shop();
  const first = clientOf(app);
  await Promise.all([say(first, "Refund."), app.model.reply("I will.", REFUND)]);
  const client = clientOf(app);
  await client.runAgent();
  expect(client.pendingInterrupts).toEqual(first.pendingInterrupts);
  expect(client.pendingInterrupts).toMatchObject([{ reason: "tool_call", toolCallId: "call-1" }]);

  const resume = [{ interruptId: client.pendingInterrupts[0].id, ...answer }];
  await Promise.all([client.runAgent({ resume }), app.model.reply("Done.")]);
  await first.runAgent({ resume });
  const call = `assistant: I will. refund{"amount":${refunds[0] ?? 48}}`;
  for (const each of [client, first])
    expect(seen(each)).toEqual(["user: Refund.", call, expect.stringMatching(result), "assistant: Done."]);
  expect([app.refunds, client.pendingInterrupts]).toEqual([refunds, []]);
});

test("stop cancels the run, regenerate replaces its reply, and a failure is a run's error", async () => {
  const app = await shop();
  const client = clientOf(app);
  const ends = [];
  client.subscribe({
    onRunFinishedEvent: ({ outcome }) => void ends.push(outcome),
    onRunErrorEvent: ({ event }) => void ends.push(event.code),
  });
  const run = say(client, "Hi.");
  (await app.model.next()).say("Well, ");
  await sees(client, "user: Hi.", "assistant: Well, ");
  await app.post("/api/agent/chat/stop");
  await run;

  for (const repeat of [false, true]) {
    client.setMessages(client.messages.slice(0, 1));
    await Promise.all([
      client.runAgent({ runId: "again", forwardedProps: { regenerate: true } }),
      repeat || app.model.reply("Hello."),
    ]);
    expect(seen(client)).toEqual(["user: Hi.", "assistant: Hello."]);
  }
  expect(await app.transcript()).toEqual(seen(client));

  const failing = say(client, "And?");
  (await app.model.next()).fail(401);
  await failing;
  expect(ends).toEqual(["cancelled", "success", "success", "MODEL_UNAUTHORIZED"]);
});
