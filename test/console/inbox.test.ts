// @module-tag slow
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { adapterTools, agent, executor, settleEdits, tool, workflow } from "troupe";
import { serveApi } from "troupe/server";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { calling, toolResults } from "../agents/support.ts";
import { BACKENDS, temporaryFolder } from "../support/stores.ts";
import { withStoppedClock } from "./stopped-clock.ts";
import { buttonOn, gate, refused, served, shows, useBrowser } from "./support.ts";

const visit = useBrowser();
const alone = (name, only) => workflow(name).start(only).build();
const cardOn = (page, runId, questionId = "q1") =>
  page.getByRole("article", { name: `Question ${questionId} of ${runId}`, exact: true });

const pay = alone("pay", executor({ id: "pay", execute: (text, ctx) => ctx.ask(text, { schema: z.boolean() }) }));

async function asking(troupe, id) {
  const run = await troupe.start(pay, `Pay ${id}?`, { id });
  await run.settled();
  return run;
}

test("a click never reaches a card that has just come or moved, and no card moves for an answer", async () => {
  const { troupe, url } = await served([pay]);
  const runs = [await asking(troupe, "a"), await asking(troupe, "b")];
  const page = await visit("about:blank");
  const { posts, until, steady, middleOf, seen, click } = await withStoppedClock(page, `${url}/#/inbox`);
  const button = (id, name) => buttonOn(cardOn(page, id), name);
  const clickSoon = async (place, ms) => (await page.clock.runFor(ms), page.mouse.click(...place));

  const [top, second] = [await steady(button("b", "Yes")), await steady(button("a", "Yes"))];
  await page.mouse.click(...top);
  await seen(cardOn(page, "b").getByText("You answered: Yes"));
  await clickSoon(top, 200);
  await until(async () => (await page.locator(".badge").innerText()) === "1");
  await page.mouse.click(...top);
  expect(await middleOf(button("a", "Yes"))).toEqual(second);

  runs.push(await asking(troupe, "c"));
  await seen(cardOn(page, "c"));
  expect(await middleOf(button("a", "Yes"))).toEqual(second);
  await clickSoon(await middleOf(button("c", "Yes")), 400);
  await seen(page.getByText("so nothing was done"));

  await click(button("b", "Dismiss"));
  await cardOn(page, "b").waitFor({ state: "detached" });
  expect(await middleOf(button("a", "Yes"))).toEqual(top);
  expect(await middleOf(button("c", "Yes"))).toEqual(second);
  await clickSoon(top, 200);
  await clickSoon(second, 200);

  for (const id of ["a", "c"]) await click(button(id, "No"));
  expect(await Promise.all(runs.map((run) => run.output()))).toEqual([false, true, false]);
  await expect.poll(() => posts).toEqual(["b/answer", "a/answer", "c/answer"]);
});

test("a double click on Pause only pauses, and one on Cancel only asks", async () => {
  const { troupe, url } = await served([pay]);
  const run = await asking(troupe, "r");
  const page = await visit("about:blank");
  const { posts, steady, middleOf, seen, click } = await withStoppedClock(page, `${url}/#/runs/r`);
  await seen(page.getByRole("listbox"));

  const place = await steady(buttonOn(page, "Pause"));
  await page.mouse.click(...place);
  await seen(buttonOn(page, "Resume"));
  await page.clock.runFor(400);
  await page.mouse.click(...place);
  await page.keyboard.press("Enter");
  // The system may count two clicks as one double click however far apart they are.
  await steady(buttonOn(page, "Resume"));
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });

  await buttonOn(page, "Cancel").click();
  await seen(buttonOn(page, "Cancel the run"));
  await page.mouse.click(...(await middleOf(buttonOn(page, "Cancel the run"))));
  await buttonOn(page, "Close").click();
  expect((await run.status()).status).toBe("paused");

  await click(buttonOn(page, "Resume"));
  await seen(buttonOn(page, "Pause"));
  await expect.poll(() => posts).toEqual(["r/pause", "r/resume"]);
});

test("an answer does not reach a later run that has the same id", async () => {
  const { troupe, url } = await served([pay]);
  const first = await asking(troupe, "r");
  const page = await visit("about:blank", { expected: /status of 404/ });
  const { steady, seen, click } = await withStoppedClock(page, `${url}/#/inbox`);
  const yes = await steady(buttonOn(page, "Yes"));

  await first.erase();
  const second = await troupe.start(pay, "Pay more?", { id: "r" });
  await second.settled();
  await page.mouse.click(...yes);
  await seen(page.getByText("Its history has been removed"));
  await shows(page.getByRole("alert"), "Your answer was not taken: Yes");
  await click(buttonOn(page.getByRole("article").filter({ hasText: "Pay more?" }), "No"));
  expect(await second.output()).toBe(false);
});

describe.each(BACKENDS)("%s", (backend) => {
  test("a tab that loses the race to answer says what was answered, and goes on saying it", async () => {
    const { troupe, url } = await served([pay], { backend });
    const [lost, cancelled] = [await asking(troupe, "lost"), await asking(troupe, "cancelled")];
    const page = await visit("about:blank", { expected: /status of 409/ });
    const { steady, seen } = await withStoppedClock(page, `${url}/#/inbox`);
    const no = await steady(buttonOn(cardOn(page, "lost"), "No"));

    await lost.answer("q1", true);
    await page.mouse.click(...no);
    await cancelled.cancel();
    await seen(cardOn(page, "cancelled").getByText("The run withdrew it unanswered."));
    await seen(page.getByText("Another answer came first"));
    await page.clock.fastForward("10:00");
    await seen(page.getByText("Nothing needs an answer"));
    await shows(page.getByRole("alert"), /Your answer was not taken: No\s+Another answer came first: Yes/);
    expect(await lost.output()).toBe(true);
  });

  test("an apply names the version that was shown, and a binary file is said to be one", async () => {
    const workspace = temporaryFolder();
    const file = (name) => join(workspace, name);
    writeFileSync(file("a.txt"), "old\n");
    writeFileSync(file("logo.png"), Uint8Array.of(0x89, 0, 0xff, 0, 0xfe));
    const write = (path, content) => ["fs__write-file", { path, content }];
    const again = gate();
    const replies = [
      () => calling(write("a.txt", "first\n"), write("logo.png", "\0\0"), write("empty", "")),
      () => again.opened.then(() => calling(write("a.txt", "second\n"))),
      () => "Done.",
    ];
    const model = scriptedModel(() => replies.shift()());
    const edit = alone("edit", agent({ id: "edit", model: "any", tools: adapterTools(["fs"]) }));
    const { troupe, url, call } = await served([edit], { backend, ...model.settings });
    const run = await troupe.start(edit, "Go", { id: "r", options: { workspace, stage: true } });
    await expect.poll(() => model.calls).toHaveLength(2);

    const page = await visit("about:blank", { expected: /status of 409/ });
    const { steady, seen, click } = await withStoppedClock(page, `${url}/#/inbox`);
    const staged = (name) => page.getByRole("article", { name });
    const apply = await steady(buttonOn(page, "Apply a.txt"));
    await shows(staged("logo.png"), "This binary file changes.");
    await shows(staged("empty"), "An empty file is created.");

    again.open();
    await run.result();
    await page.mouse.click(...apply);
    await seen(page.getByRole("alert").getByText('The run has changed "a.txt" again'));
    await seen(buttonOn(page, "Show the new version"));
    await shows(staged("a.txt"), /\+\s+first/);
    expect(await page.getByRole("button", { name: /^Apply (a\.txt|all)$/ }).count()).toBe(0);

    const { id } = (await call("/api/runs/r/edits")).body.edits.find(({ path }) => path === "a.txt");
    for (const verdicts of [{ apply: [`${id}@1`] }, { apply: [id] }, { apply: ["a.txt"] }, { apply: true }])
      expect(await call("/api/runs/r/edits", verdicts)).toMatchObject(refused(409, "EDIT_CHANGED"));
    await expect(settleEdits(troupe, "r", { reject: [`${id}@1`] })).rejects.toMatchObject({ code: "EDIT_CHANGED" });
    expect(readFileSync(file("a.txt"), "utf8")).toBe("old\n");

    await buttonOn(page, "Show the new version").click();
    await shows(staged("a.txt"), /\+\s+second/);
    await click(buttonOn(page, "Apply all"));
    await seen(page.getByText("Nothing needs an answer"));
    await shows(staged("a.txt"), "Applied");
    expect(readFileSync(file("a.txt"), "utf8")).toBe("second\n");
  });

  test("a tool's call is approved with other arguments, or denied with a reason", async () => {
    const made = [];
    const input = z.object({
      amount: z.number().max(100, "Ask a manager"),
      to: z.string(),
      note: z.string().optional(),
    });
    const refund = tool({ name: "refund", input, approve: true, run: (args) => void made.push(args) });
    const refunding = (amount) => calling(["refund", { amount, to: "Ann" }]);
    const model = scriptedModel([refunding(90), refunding(50), "Done."]);
    const shop = alone("shop", agent({ id: "clerk", model: "any", tools: [refund] }));
    const { store, troupe } = await served([shop], { backend, ...model.settings });
    const run = await troupe.start(shop, "Refund me.", { id: "r" });
    // Without the tool's code, this server takes the answer, and the agent refuses it later.
    const viewer = await store.client({ http: 0 });
    serveApi(viewer);
    const page = await visit(`${viewer.http.url}/#/runs/r`);

    await buttonOn(page, "Edit the arguments").click();
    await page.getByLabel("amount").fill("900");
    await buttonOn(page, "Yes, as edited").click();
    const again = cardOn(page, "r", "q2");
    await shows(again.getByRole("alert"), /^amount: Ask a manager$/);
    await cardOn(page, "r").waitFor({ state: "detached" });
    expect(await again.getByLabel("amount").inputValue()).toBe("900");
    await again.getByLabel("amount").fill("40");
    await buttonOn(page, "Edit as JSON").click();
    const json = again.getByRole("textbox", { name: "Arguments" });
    await json.fill(JSON.stringify({ ...JSON.parse(await json.inputValue()), note: "Less" }));
    await buttonOn(page, "Yes, as edited").click();

    await shows(again.getByRole("status"), "You answered: Yes");
    const next = cardOn(page, "r", "q3");
    await buttonOn(next, "Give a reason").click();
    await next.getByLabel("Reason").fill("She has had hers.");
    await buttonOn(next, "No").click();
    await shows(next.getByRole("status"), "You answered: No (reason: She has had hers.)");
    await run.result();
    expect(made).toEqual([{ amount: 40, to: "Ann", note: "Less" }]);
    expect(toolResults(model.calls[2]).at(-1)).toContain("Their reason: She has had hers.");
  });

  test("a signal's dialog keeps its signal, refuses broken JSON, and every signal can be reached", async () => {
    const names = ["legal", "finance", "sales", "support", "board"];
    const all = alone(
      "all",
      executor({ id: "wait", execute: (_, ctx) => Promise.all(names.map((name) => ctx.receive(name))) }),
    );
    const { troupe, url } = await served([all], { backend });
    const run = await troupe.start(all, null, { id: "r" });
    const page = await visit(`${url}/#/runs/r`);
    const dialog = page.getByRole("dialog");
    const sendOf = (name) => buttonOn(page.locator(".notice div div", { hasText: name }), "Send it");
    await page.getByRole("option", { name: /board/ }).waitFor();

    await buttonOn(page, "Show more waits (2 left)").click();
    await sendOf("board").waitFor();
    await sendOf("legal").click();
    await dialog.getByLabel("Value").fill('{"signed": true');
    await buttonOn(dialog, "Send").click();
    await shows(dialog.getByRole("alert"), /^Value is not valid JSON/);

    await run.signal("legal", "theirs");
    await shows(dialog, /Send the signal legal.*The run no longer waits for legal/s);
    await dialog.getByLabel("Value").fill('{"signed": true}');
    await buttonOn(dialog, "Send anyway").click();
    await dialog.waitFor({ state: "detached" });
    const received = (await run.history()).filter(({ type }) => type === "signal.received");
    expect(received.map(({ name, data }) => [name, data])).toEqual([
      ["legal", "theirs"],
      ["legal", { signed: true }],
    ]);
  });
});
