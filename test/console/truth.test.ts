// @module-tag slow
import { adapterTools, agent, executor, workflow } from "troupe";
import { serveApi } from "troupe/server";
import { scriptedModel } from "troupe/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { freePort, startNatsServer } from "../../scripts/nats-server.mjs";
import { calling } from "../agents/support.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";
import { buttonOn, served, shows, useBrowser } from "./support.ts";

const visit = useBrowser();
const alone = (name, execute) =>
  workflow(name)
    .start(executor({ id: name, execute }))
    .build();
const asking = alone("asking", (_, ctx) => ctx.ask("Go on?", { schema: z.boolean() }));
const range = (count) => [...Array(count).keys()];
const outOfDate = (page) => page.getByRole("status", { name: "Out of date" });

async function viewerOf(store, options = {}) {
  const viewer = await store.client({ http: 0, ...options });
  serveApi(viewer);
  return viewer;
}

test("with NATS down, no node is shown as ready", async () => {
  const server = await startNatsServer();
  onTestFinished(() => server.stop());
  const [store, options] = [newStore("nats"), { nats: server.url, logLevel: "silent" }];
  const node = await store.node([asking], { ...options, name: "worker" });
  const viewer = await viewerOf(store, options);
  const page = await visit(`${viewer.http.url}/#/nodes`, { expected: /status of 503/ });
  await shows(page.getByRole("region", { name: "worker" }), "Ready");

  await server.kill();
  await shows(page.getByRole("region", { name: "worker" }), "Unknown");
  await shows(outOfDate(page), /This page shows how things stood at/);
  expect(await page.locator("main").innerText()).not.toMatch(/Ready|1 node alive/);

  await server.start();
  await shows(page.getByRole("region", { name: "worker" }), "Ready");
  await outOfDate(page).waitFor({ state: "detached" });
  await node.close();
  await page.getByText("No node is alive").waitFor();
});

test("once the server answers again, nothing says that it does not", async () => {
  const { store, troupe, url } = await served([asking], { http: await freePort() });
  await (await troupe.start(asking, null, { id: "r" })).settled();
  const page = await visit(`${url}/#/runs/r`, { expected: /net::ERR_|status of 503/ });
  await page.getByRole("option", { name: /asked/ }).waitFor();

  await troupe.close();
  await shows(outOfDate(page), "The server does not answer.");
  await page.getByRole("slider").fill("1");
  await shows(page.getByRole("group", { name: "Event" }), "The server does not answer.");
  await buttonOn(page, "Yes").click();
  await shows(page.getByRole("article").getByRole("alert"), "The server does not answer.");

  await viewerOf(store, { http: troupe.http.port });
  await shows(page.getByRole("article").getByRole("alert"), "this may not have been done. It is back now.");
  await expect.poll(() => page.getByText("does not answer").count()).toBe(0);
});

test("a list's page is in the address, an emptied one says so, and the rest of every list can be reached", async () => {
  const far = workflow("far")
    .start(executor({ id: "far", place: { device: "camera" }, execute: () => 1 }))
    .build();
  const write = calling(["fs__write-file", { path: "a", content: "x" }]);
  const model = scriptedModel(({ messages }) => (messages.at(-1).role === "tool" ? "Done." : write));
  const edit = workflow("edit")
    .start(agent({ id: "edit", model: "any", tools: adapterTools(["fs"]) }))
    .build();
  const { troupe, url } = await served([asking, far, edit], model.settings);
  // Of runs that start in the same millisecond, the one with the lowest id counts as the oldest.
  const id = (name, index) => ({ id: `${name}-${String(index).padStart(2, "0")}` });
  const options = { workspace: temporaryFolder(), stage: true };
  for (const index of range(26)) await (await troupe.start(asking, null, id("ask", index))).settled();
  for (const index of range(11)) await (await troupe.start(edit, "Go", { ...id("edit", index), options })).result();
  for (const index of range(51)) await troupe.start(far, null, id("far", index));
  const page = await visit(`${url}/#/inbox`);
  const linkTo = (name) => page.getByRole("link", { name, exact: true });

  await buttonOn(page, "Older questions").click();
  await linkTo("ask-00").waitFor();
  await expect.poll(() => buttonOn(page, "Reject a").count()).toBe(10);
  await buttonOn(page, "Older edits").click();
  await linkTo("edit-00").waitFor();
  await expect.poll(() => page.url()).toMatch(/page=.*edits=/);
  await page.reload();
  await linkTo("edit-00").waitFor();
  await buttonOn(page, "Yes").click();
  await page.getByText("No open questions on this page").waitFor();
  await buttonOn(page, "Reject a").click();
  await page.getByText("No staged edits on this page").waitFor();
  expect(await page.getByText("Nothing needs an answer").count()).toBe(0);
  await buttonOn(page, "Go to the first page").first().click();
  await expect.poll(() => buttonOn(page, "Yes").count()).toBe(25);

  await page.getByRole("link", { name: "Nodes" }).click();
  await linkTo("far-50").waitFor();
  await page.getByText("1 node alive").waitFor();
  await buttonOn(page, "Older").click();
  await linkTo("far-00").waitFor();

  await page.getByRole("link", { name: "Runs" }).click();
  await page.getByText("1 to 50 of 88 runs").waitFor();
  await buttonOn(page, "Older").click();
  await linkTo("ask-00").click();
  await page.getByRole("listbox").waitFor();
  await page.goBack();
  await page.getByText("51 to 88 of 88 runs").waitFor();
  await page.getByRole("searchbox").fill("far");
  await page.getByText("1 to 50 of 51 runs").waitFor();
  await page.getByRole("button", { name: /^Running/ }).click();
  await buttonOn(page, "Older").click();
  await page.getByText("51 to 51 of 51 runs").waitFor();
  await troupe.run("far-00").cancel();
  await page.getByText("No run is left on this page").waitFor();
});

test("the waits that a large run's status leaves out can be reached", async () => {
  const many = alone("many", (_, ctx) =>
    Promise.all([
      ...range(102).map((n) => ctx.receive(`s${n}`)),
      ...range(52).map((n) => ctx.ask(`Q${n}?`, { schema: z.boolean() })),
    ]),
  );
  const { troupe, url } = await served([many]);
  const run = await troupe.start(many, null, { id: "r" });
  await expect.poll(async () => (await run.status({ all: true })).waiting).toHaveLength(154);
  expect((await run.status()).omitted).toEqual({ signal: 2 });

  const page = await visit(`${url}/#/runs/r`);
  for (const left of [99, 90, 54]) await buttonOn(page, `Show more waits (${left} left)`).press("Enter");
  await page.locator(".notice").getByText("s101", { exact: true }).waitFor();
  await page.goto(`${url}/#/inbox`);
  await page.getByText("Show more questions (2 left)").press("Enter");
  await page.getByText("Q51?").waitFor();
});

test.each(BACKENDS)(
  "%s: an overdue timer with no node is waiting work, and a question says that it timed out",
  async (backend) => {
    const napping = alone("napping", (ms, ctx) => ctx.sleep(ms));
    const hasty = alone("hasty", (timeoutMs, ctx) => ctx.ask("Why?", { timeoutMs }).catch(() => "nobody"));
    let store;
    await withEnoughTime(2000, async (ms) => {
      store = newStore(backend);
      const node = await store.node([napping, hasty]);
      const runs = [await node.start(napping, ms, { id: "nap" }), await node.start(hasty, ms, { id: "ask" })];
      for (const run of runs) await expect.poll(async () => (await run.status()).status).not.toBe("running");
      await node.close();
      const left = await (await store.client()).runs();
      return left.every(({ status }) => status === "waiting") || TOO_SLOW;
    });
    const viewer = await viewerOf(store);
    const page = await visit(`${viewer.http.url}/#/nodes`);
    await shows(page.getByRole("table", { name: "Waiting work" }), /(?=.*workflow hasty)(?=.*workflow napping)/s);
    await page.getByRole("link", { name: "Runs" }).click();
    await shows(page.getByRole("row", { name: /napping/ }), "Needs a node");

    await page.getByRole("link", { name: "Inbox" }).click();
    await page.getByLabel("Answer").fill("Half a thought");
    await store.node([napping, hasty]);
    await page.getByText("Nothing needs an answer").waitFor();
    await shows(page.getByRole("article").getByRole("status"), /It timed out unanswered at/);
    expect(await page.getByLabel("Answer").inputValue()).toBe("Half a thought");
  },
);

test("a live timeline stays where it was scrolled, and its filters are in the address", async () => {
  const tick = executor({ id: "tick", execute: (n) => n + 1 });
  const rest = executor({ id: "rest", execute: async (n, ctx) => (await ctx.receive("go"), n) });
  const atRest = (n) => n % 30 === 0;
  const ticking = workflow("ticking")
    .start(tick)
    .edge(tick, tick, { when: (n) => !atRest(n) })
    .edge(tick, rest, { when: atRest })
    .edge(rest, tick)
    .build();
  const { troupe, url } = await served([ticking]);
  const run = await troupe.start(ticking, 0, { id: "r" });
  const page = await visit(`${url}/#/runs/r`);
  const list = page.getByRole("listbox");
  const fromEnd = () => list.evaluate((each) => each.scrollHeight - each.scrollTop - each.clientHeight);
  async function caughtUp() {
    const { seq } = await run.settled();
    await expect.poll(async () => Number(await page.getByRole("slider").getAttribute("max"))).toBe(seq);
  }
  const goOn = async () => (await run.signal("go"), caughtUp());

  await caughtUp();
  await list.evaluate((each) => (each.scrollTop = 200));
  await goOn();
  expect(await list.evaluate((each) => each.scrollTop)).toBe(200);
  await list.evaluate((each) => (each.scrollTop = each.scrollHeight));
  await goOn();
  expect(await fromEnd()).toBe(0);
  await list.evaluate((each) => (each.scrollTop = 0));
  await buttonOn(page, "Live").click();
  await expect.poll(fromEnd).toBe(0);

  await page.getByRole("button", { name: /^tick:/ }).click();
  await page.getByLabel("Filter events").fill("finished 7");
  await expect.poll(() => page.url()).toMatch(/executor=tick.*q=finished\+7/);
  await page.reload();
  await buttonOn(page, "tick").waitFor();
  expect(await page.getByLabel("Filter events").inputValue()).toBe("finished 7");
  await expect.poll(() => list.getByRole("option").count()).toBe(11);
});
