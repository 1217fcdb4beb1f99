// @module-tag slow
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { freePort } from "../../scripts/nats-server.mjs";
import { PNG } from "../chat/support.ts";
import { shows, useBrowser } from "../console/support.ts";
import { ROOT, start } from "../support/processes.ts";
import { newStore, temporaryFolder } from "../support/stores.ts";

const visit = useBrowser();
const WHOLE = /(?<=RETURNS = `)[^`]+/.exec(readFileSync(`${ROOT}examples/support-chat/stand-in.ts`, "utf8"))[0];

async function serve(DATA, { PORT = "0", endsLongReplies = true } = {}) {
  const [, ...args] = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8")).scripts["support-chat"].split(" ");
  if (!endsLongReplies) args.splice(-1, 1, "test/examples/unfinished-reply.ts");
  const server = start(process.execPath, args, { env: { DATA, PORT, MODEL: "" } });
  await server.printed(/^http:.*\n/m);
  return { ...server, url: new URL(server.output.stdout.trim()) };
}

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const isIdle = (page) => page.getByRole("button", { name: "Try again" }).waitFor();

async function write(page, text) {
  await page.getByLabel("Message").fill(text);
  await press(page, "Send");
}

test("the server's code is under 60 lines", () => {
  expect(readFileSync(`${ROOT}examples/support-chat/server.ts`, "utf8").split("\n").length).toBeLessThan(60);
});

test("a reply stays whole through a reload, and through a kill and restart of the server", async () => {
  const data = temporaryFolder();
  const server = await serve(data, { PORT: String(await freePort()), endsLongReplies: false });
  const page = await visit(server.url.href, { expected: /net::ERR_/ });
  // Every text that the reply ever has must be a beginning of the whole.
  const texts = new Set();
  await page.exposeFunction("note", (text) => void texts.add(text));
  await page.addInitScript(`new MutationObserver(() =>
    note([...document.querySelectorAll(".assistant")].map((each) => each.textContent).join("")),
  ).observe(document, { subtree: true, childList: true, characterData: true })`);

  const reply = page.locator(".assistant");
  await press(page, "How do returns work?");
  await shows(reply, /^You can return/);
  await page.reload();
  await shows(reply, /^You can return anything within 30 days/);
  await server.kill();
  await page.getByText("Reconnecting").waitFor();
  expect(await reply.textContent()).not.toBe(WHOLE);

  await serve(data, { PORT: server.url.port });
  await isIdle(page);
  expect(await page.locator("article").allTextContents()).toEqual(["How do returns work?", WHOLE]);
  expect(texts.size).toBeGreaterThan(3);
  expect([...texts].filter((text) => !WHOLE.startsWith(text))).toEqual([]);
});

test("an attachment, an edited approval, Stop and the list of chats", async () => {
  const { url } = await serve(temporaryFolder(), { endsLongReplies: false });
  const page = await visit(url.href);
  await page
    .getByLabel("Attach a file")
    .setInputFiles({ name: "pot.png", mimeType: "image/png", buffer: Buffer.from(PNG, "base64") });
  await page.getByText("pot.png").waitFor();
  await write(page, "Order 1042 is cracked");
  await page.getByLabel("Amount").waitFor();
  await page.reload();
  await isIdle(page);
  await page.getByLabel("Amount").fill("20");
  await press(page, "Approve");
  await shows(page.locator(".assistant"), /Refund of \$20\s+Done\. \$20 is .* days\.$/);

  await press(page, "New chat");
  await write(page, "How do returns work?");
  await shows(page.locator(".assistant"), /^You can return/);
  await press(page, "Stop");
  await isIdle(page);
  const partial = await page.locator(".assistant").textContent();
  expect(WHOLE.startsWith(partial) && partial.length < WHOLE.length).toBe(true);
  await page.reload();
  await isIdle(page);
  expect(await page.locator(".assistant").textContent()).toBe(partial);

  await press(page, "Order 1042 is cracked");
  await shows(page.locator(".assistant"), /Refund of \$20/);
  expect(await page.getByAltText("pot.png").evaluate((image) => image.naturalWidth)).toBe(1);

  const stranger = await visit(page.url());
  await shows(stranger.getByRole("log"), /How can we help/);
});

test("a second tab's queued message outlasts a reload, and its Stop spares the first tab's reply", async () => {
  const data = temporaryFolder();
  const first = await visit((await serve(data)).url.href);
  await write(first, "Hello");
  await isIdle(first);
  const second = await visit(first.url(), { storageState: await first.context().storageState() });
  await isIdle(second);
  // While the conversation is paused, the first tab's turn stays under way.
  const troupe = await newStore("embedded").client({ data });
  const run = troupe.run((await troupe.runs({ actors: true }))[0].id);
  const counts = (type, count) =>
    expect.poll(async () => (await run.history()).filter((event) => event.type === type)).toHaveLength(count);
  await run.pause();
  await write(first, "Where is order 1077?");
  await counts("message.received", 2);
  await write(second, "How do returns work?");
  await counts("message.received", 3);

  await second.reload();
  await shows(second.locator(".user").last(), /How do returns work\?\s*Waiting/);
  await press(second, "Stop");
  await counts("message.interrupted", 1);
  await run.resume();
  await shows(first.locator(".assistant").last(), /due on Friday\.$/);
  await expect
    .poll(async () => (await second.locator("article").allTextContents()).slice(2))
    .toEqual(["Where is order 1077?", expect.stringMatching(/due on Friday\.$/), "How do returns work?", ""]);
});
