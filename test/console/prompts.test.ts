/** @module-tag slow */
import { agent, executor, forEach, tool, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { support } from "../../examples/support-chat/agent.ts";
import { provider } from "../agents/conversation-support.ts";
import { alone, calling } from "../agents/support.ts";
import { BACKENDS } from "../support/stores.ts";
import { buttonOn, gate, served, shows, useBrowser } from "./support.ts";

const visit = useBrowser();
const regionOn = (within, name) => within.getByRole("region", { name, exact: true });

describe.each(BACKENDS)("%s", (backend) => {
  test("a page that opens in mid-reply has it from its start, and then each step's prompt or arguments", async () => {
    const [begun, read] = [gate(), gate()];
    const model = provider(async ({ last, step, onToken }) => {
      if (step === "judge") return "VALID";
      if (last.role === "user") return calling(["look", { at: "the shelf" }]);
      for (const word of ["It ", "is ", "on "]) onToken(word);
      begun.open();
      await read.opened;
      return "It is on the shelf.";
    });
    const tools = [tool({ name: "look", description: "Looks around.", run: () => "A teapot." })];
    const settings = { temperature: 0.2, validate: { judge: "Is polite." } };
    const flow = alone(agent({ id: "helper", model, instructions: "Help <b>kindly</b>.", tools, ...settings }));
    // A reply that is judged is not streamed.
    const live = workflow("live")
      .start(agent({ id: "helper", model, tools }))
      .build();
    const { troupe, url } = await served([flow, live], { backend });
    await troupe.start(live, "Where is it?", { id: "live" });
    await begun.opened;
    const page = await visit(`${url}/#/runs/live`);
    await shows(regionOn(page, "helper is writing"), /It is on $/);
    read.open();

    await (await troupe.start(flow, "I am ann@example.com", { id: "r" })).output();
    await page.goto(`${url}/#/runs/r`);
    await page.getByRole("option", { name: /› model.*It is on/ }).click();
    await shows(
      regionOn(page, "Prompt"),
      /temperature 0\.2.*Instructions\s+Help <b>kindly<\/b>\.\s+User\s+I am \[EMAIL_1\].*look\(.*A teapot\..*1 tool: look/s,
    );
    await shows(regionOn(page, "Reply"), "It is on the shelf.");
    await page.getByRole("option", { name: /› look/ }).click();
    await shows(regionOn(page, "Arguments"), /at\s+the shelf/);
    await page.getByRole("option", { name: /› judge/ }).click();
    await shows(regionOn(page, "Prompt"), "Is polite.");
    await shows(regionOn(page, "Reply"), "VALID");
  });

  test("from a wrong answer in the support chat to its prompt, a fork with other instructions, and both compared", async () => {
    const model = provider(({ messages, last }) => {
      if (!last.content.includes("return")) return `Noted: ${last.content}`;
      return `You can return it within ${messages[0].content.includes("30 days") ? 30 : 90} days of its delivery.`;
    });
    const { troupe, url } = await served([support], { backend, model: "shop/any", providers: { shop: model } });
    const ann = troupe.conversation(support, "ann");
    for (const text of ["Hello.", "My teapot came.", "Can I return it?", "Thank you."]) await ann.send(text);

    const page = await visit(url);
    await page.getByRole("button", { name: /^Conversations/ }).click();
    await page.getByRole("link", { name: "actor:support/ann" }).click();
    const transcript = page.getByRole("group", { name: "Messages" });
    const wrong = transcript.getByRole("listitem").filter({ hasText: "90 days" });
    await buttonOn(wrong, "See the prompt").click();
    await shows(regionOn(page, "Reply"), "90 days");
    await shows(regionOn(page, "Prompt"), /Kettle & Leaf.*Can I return it\?.*2 tools: lookUpOrder, refund/s);

    await buttonOn(wrong, "Fork this turn").click();
    const instructions = page.getByRole("textbox", { name: "Instructions" });
    expect(await instructions.inputValue()).toMatch(/^You help the customers/);
    await instructions.fill(`${await instructions.inputValue()} Returns take 30 days.`);
    await page.getByLabel("Key", { exact: true }).fill("mended");
    await buttonOn(page, "Fork").click();
    await shows(page.getByRole("heading", { level: 1 }), "actor:support/mended");
    await shows(transcript, /My teapot came.*Can I return it\?.*within 30 days/s);

    await page.getByRole("link", { name: "Compare with the original" }).click();
    const turn = regionOn(page, "Can I return it?");
    await shows(regionOn(turn, "Prompt").locator("ins"), "Returns take 30 days.");
    expect(await regionOn(turn, "Reply").locator("del, ins").allInnerTexts()).toEqual(["90", "30"]);
    await shows(regionOn(page, "Thank you."), "Only in A");
    await buttonOn(page, "2 equal turns").click();
    await regionOn(page, "My teapot came.").waitFor();
    expect((await ann.messages()).map(({ content }) => content)).toContainEqual(expect.stringContaining("90 days"));
  });

  test("a change in item 45 of 60 is on the page, with its prompt and reply as diffs", async () => {
    const model = provider(({ last }) =>
      last.content.endsWith("44 stale") ? "The tea is stale." : "The tea is fine.",
    );
    const list = executor({
      id: "list",
      execute: (_, { params }) => Array.from({ length: 60 }, (_, n) => `Tin ${n}${n === 44 ? params.note : ""}`),
    });
    const each = forEach({ id: "each", worker: agent({ id: "taste", model }) });
    const flow = workflow("w").start(list).edge(list, each).build();
    const { troupe, url } = await served([flow], { backend });
    for (const [id, note] of Object.entries({ a: "", b: " stale" }))
      await (await troupe.start(flow, null, { id, params: { note } })).output();

    const page = await visit(`${url}/#/compare?a=a&b=b`);
    const step = regionOn(page, "each[44]/taste › model");
    await shows(regionOn(step, "Prompt").locator("ins"), "stale");
    expect(await regionOn(step, "Reply").locator("del, ins").allInnerTexts()).toEqual(["fine", "stale"]);
    await shows(regionOn(page, "output[44]"), "The tea is stale.");
    expect(await page.getByRole("region", { name: /^each\[(?!44\])/ }).count()).toBe(0);
    await page
      .getByRole("button", { name: /^\d\d equal steps$/ })
      .first()
      .click();
    await regionOn(page, "each[0]/taste › model").waitFor();
  });
});

test("every difference can be reached: among hundreds, and deep in a long text", async () => {
  const count = executor({
    id: "count",
    async execute(sign, ctx) {
      const items = [];
      for (let n = 1; n <= 250; n++) items.push(n <= 60 ? await ctx.step(`n${n}`, () => sign * n) : sign * n);
      return {
        text: `${"Some words.\n".repeat(200)}It is ${sign > 0 ? "up" : "down"}.\n${"More.\n".repeat(200)}`,
        items,
      };
    },
  });
  const flow = alone(count);
  const { troupe, url } = await served([flow]);
  for (const [id, sign] of Object.entries({ a: 1, b: -1 })) await (await troupe.start(flow, sign, { id })).output();

  const page = await visit(`${url}/#/compare?a=a&b=b`);
  const text = regionOn(page, "output.text");
  await shows(text.locator("ins"), "down");
  expect((await text.innerText()).length).toBeLessThan(1500);
  await text.getByRole("button").first().click();
  await expect.poll(async () => (await text.innerText()).split("Some words.").length).toBe(401);

  const more = page.getByRole("button", { name: /^Show more differences/ });
  while ((await more.count()) > 0) await more.click();
  await shows(regionOn(page, "output.items[249]"), /250\s+-250/);
  await page.getByRole("button", { name: /^Show more steps that differ/ }).click();
  await regionOn(page, "count › n60").getByRole("button").click();
  await shows(regionOn(regionOn(page, "count › n60"), "Output"), /60\s+-60/);
});

test("a turn that failed says why, with its prompt, and so does a fork whose reply could not be made", async () => {
  const model = provider(({ messages, last }) => {
    if (last.content !== "Break." && messages[0].content !== "Break.") return "Fine.";
    throw Object.assign(new Error(`No key for "${last.content}"`), { status: 401 });
  });
  const chat = agent({ id: "chat", key: true, instructions: "Help.", model });
  const { troupe, url } = await served([chat], { logLevel: "silent" });
  const ann = troupe.conversation(chat, "ann");
  await expect(ann.send("Break.")).rejects.toThrow();
  await ann.send("And now?");

  const page = await visit(`${url}/#/runs/${encodeURIComponent(ann.run.id)}`);
  const transcript = page.getByRole("group", { name: "Messages" });
  await shows(transcript.getByRole("alert"), 'No key for "Break."');
  await buttonOn(page, "See what failed").click();
  await shows(regionOn(page, "Prompt"), /Help\.\s+User\s+Break\.$/);

  await buttonOn(page, "Fork this turn").last().click();
  await page.getByRole("textbox", { name: "Instructions" }).fill("Break.");
  await buttonOn(page, "Fork").click();
  await shows(transcript.getByRole("alert"), 'No key for "And now?"');
});
