import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { once } from "node:events";
import { join } from "node:path";
import { adapterTools, agent, executor, forEach, gpioOut, sweep, workflow } from "troupe";
import { serveApi } from "troupe/server";
import { scriptedModel } from "troupe/testing";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../scripts/nats-server.mjs";
import { z } from "zod";
import { temporaryFolder } from "../support/stores.ts";
import { buttonOn, served, shows, useBrowser } from "./support.ts";

const visit = useBrowser();
const alone = (name, only) => workflow(name).start(only).build();
const statusOn = (page) => page.getByRole("status", { name: "Status" });

test("markup in an id, a message, an error or a model's reply is text, and fits a phone", async () => {
  const markup = (what) => `<img src=x onerror=alert(1)><b>${what}${"w".repeat(60)}</b>`;
  const reply = agent({ id: markup("executor"), model: "any" });
  const fail = executor({
    id: "__proto__",
    async execute(text, ctx) {
      const option = z.object({ [markup("field")]: z.enum([markup("option")]).describe(markup("help")) });
      await ctx.ask({ text: markup("question"), [markup("key")]: text }, { schema: option });
      throw new Error(markup("error"));
    },
  });
  const hostile = workflow(markup("workflow")).start(reply).edge(reply, fail).build();
  const settings = { name: markup("node"), ...scriptedModel(() => markup("reply")).settings };
  const { troupe, url } = await served([hostile], settings);
  const id = markup("id");
  const run = await troupe.start(hostile, markup("message"), { id });
  await run.settled();
  await sweep(troupe, id, { id: markup("sweep"), at: 2, vary: { [markup("param")]: [markup("value")] } });

  const page = await visit(url, { viewport: { width: 390, height: 844 } });
  async function check(address, ...texts) {
    if (address) await page.goto(`${url}/#/${address}`);
    for (const text of texts) await expect.poll(() => page.locator("main").textContent()).toContain(markup(text));
    expect(await page.locator("main img, main b").count()).toBe(0);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(390);
  }
  await check("runs", "id", "workflow");
  await check("inbox", "question", "key", "reply", "field", "option", "help");
  await check("nodes", "node", "workflow");
  await check(`sweeps/${encodeURIComponent(markup("sweep"))}`, "sweep", "param", "value");
  await check(`runs/${encodeURIComponent(id)}`, "id", "executor", "message", "reply", "node");
  await page.getByRole("radio").check();
  await buttonOn(page, "Send answer").click();
  await check(undefined, "error");
  await page.getByRole("button", { name: /^__proto__: failed/ }).waitFor();
  const [other] = await troupe.runs();
  await check(`compare?${new URLSearchParams({ a: id, b: other.id })}`, "id", "error", "value");
});

test("a form made from a schema gives values of the right types, and shows why one is refused", async () => {
  const schema = z.object({
    name: z.string().regex(/^[A-Z]/),
    urgent: z.boolean(),
    size: z.enum(["xs", "s", "m", "l", "xl", "xxl"]).default("m"),
    weight: z.number().nullable(),
    tags: z.array(z.string()),
    days: z.array(z.enum(["mon", "tue"])),
    to: z.object({ city: z.string(), floor: z.int().optional() }),
    gift: z.object({ from: z.string().min(1) }).optional(),
    extra: z.record(z.string(), z.number()),
  });
  const parcel = alone("parcel", executor({ id: "ask", execute: (_, ctx) => ctx.ask("Which parcel?", { schema }) }));
  const { troupe, url } = await served([parcel]);
  const run = await troupe.start(parcel, null);
  const page = await visit(`${url}/#/inbox`, { expected: /status of 400/ });

  const texts = { name: "box", tags: "a\n\n1", city: "42", extra: "{" };
  for (const [name, text] of Object.entries(texts)) await page.getByLabel(name).fill(text);
  for (const name of ["No", "tue"]) await page.getByLabel(name, { exact: true }).check();
  await buttonOn(page, "Send answer").click();
  await shows(page.getByRole("alert"), "extra is not valid JSON");
  await page.getByLabel("extra").fill('{"n": 1}');
  await buttonOn(page, "Send answer").click();
  await shows(page.getByRole("alert"), "name must match the pattern ^[A-Z]");
  await page.getByLabel("name").fill("Box");
  await buttonOn(page, "Send answer").click();

  expect(await run.output()).toEqual({
    name: "Box",
    urgent: false,
    size: "m",
    weight: null,
    tags: ["a", "1"],
    days: ["tue"],
    to: { city: "42" },
    extra: { n: 1 },
  });
});

test("staged edits are diffs, which are applied, rejected or found in conflict", async () => {
  const workspace = temporaryFolder();
  const file = (name) => join(workspace, name);
  for (const name of ["a.txt", "c.txt"]) writeFileSync(file(name), "same\nold\n");
  const write = (path) => ({ name: "fs__write-file", arguments: { path, content: "same\nnew\n" } });
  const model = scriptedModel([{ toolCalls: ["a.txt", "b.txt", "c.txt"].map(write) }, "Done."]);
  const edit = alone("edit", agent({ id: "edit", model: "any", tools: adapterTools(["fs"]) }));
  const { troupe, url } = await served([edit], model.settings);
  await (await troupe.start(edit, "Go", { options: { workspace, stage: true } })).output();
  writeFileSync(file("c.txt"), "mine\n");

  const page = await visit(`${url}/#/inbox`);
  const staged = (name) => page.getByRole("article", { name });
  await shows(staged("a.txt"), /Pending.*same.*−\s+old.*\+\s+new/s);
  for (const [verb, name, outcome] of [
    ["Apply", "a.txt", "Applied"],
    ["Reject", "b.txt", "Rejected"],
    ["Apply", "c.txt", "Conflict"],
  ]) {
    await buttonOn(page, `${verb} ${name}`).click();
    await shows(staged(name), outcome);
  }
  expect(["a.txt", "c.txt"].map((name) => readFileSync(file(name), "utf8"))).toEqual(["same\nnew\n", "mine\n"]);
  expect(existsSync(file("b.txt"))).toBe(false);
});

test(
  "a run is started, paused, signalled, forked with other state and cancelled; its graph shows a child's members",
  { tags: "slow" },
  async () => {
    const double = executor({ id: "double", execute: (n) => n * 2 });
    const each = forEach({ id: "each", worker: alone("child", double) });
    const list = executor({
      id: "list",
      input: z.object({ count: z.int() }),
      execute: ({ count }) => Array(count).fill(1),
    });
    const keep = executor({
      id: "keep",
      state: () => ({ total: 0 }),
      execute: (items, ctx) => (ctx.state.total += items.length),
    });
    const wait = executor({ id: "wait", execute: async (_, ctx) => Array(await ctx.receive("more")).fill(0) });
    const loop = workflow("loop")
      .start(list)
      .edge(list, each)
      .edge(each, keep)
      .edge(keep, wait)
      .edge(wait, keep)
      .build();
    const { troupe, url } = await served([loop], { name: "here" });
    const page = await visit(url, { expected: /status of 400/ });
    const dialog = page.getByRole("dialog");

    await buttonOn(page, "Start a run").click();
    await page.getByLabel("count").fill("3");
    await page.getByLabel("Id").fill("r");
    await buttonOn(page, "Start").click();
    await buttonOn(page, "double: done on here").click();
    await expect.poll(() => page.getByRole("listbox").getByRole("option").count()).toBe(3);
    await buttonOn(page, "double").click();

    await buttonOn(page, "Pause").click();
    await shows(statusOn(page), "Paused");
    await buttonOn(page, "Resume").click();
    await buttonOn(page, "Send it").click();
    await dialog.getByLabel("Value").fill("2");
    await buttonOn(page, "Send").click();
    await expect.poll(() => troupe.run("r").state("keep")).toEqual({ total: 5 });

    await page.getByRole("option", { name: /keep finished.*5$/ }).click();
    await shows(page.getByRole("region", { name: "State" }), /keep\s+total\s+5/);
    await buttonOn(page, "Fork from here").click();
    await buttonOn(page, "Change a value").click();
    await dialog.getByLabel("Path").fill("keep.totl");
    await dialog.getByLabel("Value").fill("40");
    await dialog.getByLabel("Id").fill("f");
    await buttonOn(page, "Fork").click();
    await shows(dialog.getByRole("alert"), /no "keep.totl"/);
    await dialog.getByLabel("Path").fill("keep.total");
    await buttonOn(page, "Fork").click();
    await shows(page.getByRole("heading", { level: 1 }), /^f$/);
    await expect.poll(() => troupe.run("f").state("keep")).toEqual({ total: 42 });

    await buttonOn(page, "Cancel").click();
    await buttonOn(page, "Cancel the run").click();
    await shows(statusOn(page), "Cancelled");
    await page.getByRole("button", { name: /^wait: cancelled/ }).waitFor();
  },
);

test("a sweep is a chart of score against cost", async () => {
  const spend = executor({
    id: "spend",
    execute: (_, { params, charge }) => (charge({ costUsd: params.cost }), params.cost),
  });
  const spending = alone("spending", spend);
  const { troupe, url } = await served([spending]);
  await (await troupe.start(spending, null, { id: "r", params: { cost: 1 } })).result();
  await sweep(troupe, "r", { id: "s", at: 2, vary: { cost: [1, 2, 3] }, score: ({ output }) => [0, 5, 9, 7][output] });

  const page = await visit(`${url}/#/sweeps`);
  await page.getByRole("link", { name: "s", exact: true }).click();
  const spots = ["cost 1: 5 for $1.00", "cost 2: 9 for $2.00", "cost 3: 7 for $3.00"].map((name) =>
    page.getByRole("link", { name }),
  );
  const [cheap, best, dear] = await Promise.all(spots.map((spot) => spot.boundingBox()));
  expect([cheap.x < best.x, best.x < dear.x, best.y < dear.y, dear.y < cheap.y]).toEqual([true, true, true, true]);
  expect(await page.locator(".spot.best text").allTextContents()).toEqual(["3", "1"]);
  await spots[1].click();
  await shows(page.getByRole("region", { name: "Run B" }), /\$2\.00\s+\+100%/);
});

test("nodes are shown with their devices, and with the work that waits for one", async () => {
  const water = alone("water", gpioOut({ id: "valve", device: "header", line: 17 }));
  const look = alone("look", executor({ id: "look", place: { device: "camera" }, execute: () => 1 }));
  const devices = { gpios: { header: { chip: "gpiochip0" } } };
  const { troupe, url } = await served([water, look], {
    name: "pi",
    labels: { site: "shed" },
    devices,
    simulate: true,
  });
  await (await troupe.start(water, true)).output();
  await troupe.start(look, null, { id: "stuck" });

  const page = await visit(`${url}/#/nodes`);
  await shows(page.getByRole("region", { name: "pi" }), /water.*site=shed.*header/s);
  await shows(page.getByRole("table", { name: "Lines" }), /header:17.*valve.*true.*Simulated/s);
  await shows(page.getByRole("table", { name: "Waiting work" }), /stuck.*device camera/s);
  await page.getByRole("link", { name: "stuck" }).click();
  await shows(statusOn(page), "Needs a node");
  await buttonOn(page, "look: waiting").waitFor();
});

const signalled = alone("signalled", executor({ id: "wait", execute: (_, ctx) => ctx.receive("go") }));

test("it asks for the token, and follows a run across a restart of the server", async () => {
  const { store, troupe, url } = await served([signalled], { token: "s3cret", http: await freePort() });
  await (await troupe.start(signalled, null, { id: "r" })).settled();
  const page = await visit(`${url}/#/runs/r`, { expected: /status of 401|net::ERR_/ });
  await page.getByLabel("Token").fill("guess");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "The token is wrong.");
  await page.getByLabel("Token").fill("s3cret");
  await page.keyboard.press("Enter");
  await page.getByRole("option", { name: /awaits the signal/ }).waitFor();

  await troupe.close();
  await page.getByText("Reconnecting").waitFor();
  const again = await store.node([signalled], { http: troupe.http.port });
  serveApi(again, { token: "s3cret" });
  await again.run("r").signal("go", 1);
  await page.getByRole("option", { name: /Run finished/ }).waitFor();
  const seqs = (await again.run("r").history()).map(({ seq }) => String(seq));
  expect(await page.locator(".event .seq").allInnerTexts()).toEqual(seqs);
});

test("a page from another origin cannot drive it", async () => {
  const { troupe, url } = await served([signalled]);
  const run = await troupe.start(signalled, null, { id: "r" });
  await run.settled();
  const other = createServer((_, response) => response.end("Another site")).listen(0, "127.0.0.1");
  onTestFinished(() => void other.close());
  await once(other, "listening");

  const page = await visit(`http://127.0.0.1:${other.address().port}`, { expected: /status of 403/ });
  const answered = page.waitForResponse(/cancel$/);
  await page.evaluate((api) => fetch(api, { method: "POST", mode: "no-cors" }), `${url}/api/runs/r/cancel`);
  expect((await answered).status()).toBe(403);
  expect((await run.status()).status).toBe("waiting");
});
