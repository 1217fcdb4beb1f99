/** @module-tag slow */
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { agent, executor, forEach, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { provider } from "../agents/conversation-support.ts";
import { alone } from "../agents/support.ts";
import { cli, ROOT } from "../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { buttonOn, gate, served, shows, startConsole, useBrowser } from "./support.ts";

const visit = useBrowser();
const statusOn = (page) => page.getByRole("status", { name: "Status" });
const selectedOn = (page) => page.getByRole("option", { selected: true });
const memberOn = (page, name) => page.getByRole("button", { name: new RegExp(`^${name}`) });

/** Pays each order, and fails for those that `bank.refuses` has. */
function payments() {
  const bank = { refuses: new Set(), paid: [], waits: {} };
  const pay = executor({
    id: "pay",
    async execute({ order }, ctx) {
      await ctx.step("quote", () => bank.paid.push(`quote ${order}`) && order);
      return ctx.step("charge", async () => {
        await bank.waits[order];
        if (bank.refuses.has(order)) throw new Error(`Order ${order} was refused.`, { cause: new Error("No funds.") });
        return bank.paid.push(`charge ${order}`) && order;
      });
    },
  });
  return { bank, pay };
}

describe.each(BACKENDS)("%s", (backend) => {
  test("a failed run opens on its step, with input and causes; a fork tries it again, and so does Retry", async () => {
    const { bank, pay } = payments();
    const flow = alone(pay);
    const { troupe, url } = await served([flow], { backend });
    bank.refuses.add(7);
    await (await troupe.start(flow, { order: 7 }, { id: "r" })).result();

    const page = await visit(`${url}/#/runs/r`);
    await shows(selectedOn(page), /pay › charge failed/);
    await shows(page.getByRole("list", { name: "Causes" }), "No funds.");
    await shows(page.getByRole("region", { name: "Input" }), /order\s+7/);
    await memberOn(page, "pay: failed").waitFor();

    bank.refuses.clear();
    await buttonOn(page, "Latest").click();
    await shows(selectedOn(page), "Run failed");
    await buttonOn(page, "Fork from here").click();
    await buttonOn(page, "Fork").click();
    await shows(statusOn(page), "Done");

    await page.getByRole("link", { name: "r", exact: true }).click();
    await buttonOn(page, "Retry").click();
    await buttonOn(page, "Retry the run").click();
    await shows(statusOn(page), "Done");
    await shows(selectedOn(page), "Run finished");
    await memberOn(page, "pay: done").waitFor();
    expect(bank.paid).toEqual(["quote 7", "charge 7", "charge 7"]);
  });

  test("the list shows errors and tags, finds runs by them, and erases one or all with a tag", async () => {
    const { bank, pay } = payments();
    const flow = alone(pay);
    const { troupe, url } = await served([flow], { backend });
    bank.refuses.add(2);
    for (const [order, customer] of ["ann", "ann", "bob, jr", "cy"].entries())
      await (await troupe.start(flow, { order }, { id: `r${order}`, tags: { customer } })).result();
    await (await troupe.run("r3").fork({ at: 3, id: "copy" })).result();

    const page = await visit(url, { expected: /status of 40[49]/ });
    const listed = () => page.locator("tbody .run-link").allInnerTexts();
    await shows(page.getByRole("row", { name: /r2/ }), /Order 2 was refused\.\s+customer=bob, jr/);
    await page.getByRole("searchbox").fill("was refused");
    await expect.poll(listed).toEqual(["r2"]);
    await page.getByRole("searchbox").fill("");
    await page.getByRole("link", { name: "customer=ann" }).first().click();
    await expect.poll(listed).toEqual(["r1", "r0"]);

    await buttonOn(page, "Erase by tag").click();
    await buttonOn(page, "Erase 2 runs").waitFor();
    // The dialog has not named this one.
    await (await troupe.start(flow, { order: 9 }, { id: "later", tags: { customer: "ann" } })).result();
    await buttonOn(page, "Erase 2 runs").click();
    await expect.poll(listed).toEqual(["later"]);

    await page.goto(`${url}/#/runs/r3`);
    await buttonOn(page, "Erase").click();
    await buttonOn(page, "Erase the run").click();
    await shows(page.getByRole("dialog").getByRole("alert"), "copy");
    await page.getByLabel("Also erase its 1 fork").check();
    await buttonOn(page, "Erase the run").click();
    await expect.poll(listed).toEqual(["later", "r2"]);
    await page.goto(`${url}/#/runs/r3`);
    await page.getByText("There is no such run").waitFor();
  });
});

test("a spent budget makes its executor red, and Retry raises it", async () => {
  const model = provider(() => ({ text: "Yes.", usage: { inputTokens: 90, outputTokens: 10 } }));
  const [draft, polish] = ["draft", "polish"].map((id) => agent({ id, model }));
  const flow = workflow("w").start(draft).edge(draft, polish).build();
  const { troupe, url } = await served([flow]);
  await (await troupe.start(flow, "Go.", { id: "r", budget: { totalTokens: 50 } })).result();

  const page = await visit(`${url}/#/runs/r`);
  async function retry(tokens) {
    if ((await page.getByRole("dialog").count()) === 0) await buttonOn(page, "Retry").click();
    await page.getByRole("spinbutton", { name: /^Tokens/ }).fill(tokens);
    await buttonOn(page, "Retry the run").click();
  }
  await shows(selectedOn(page), /draft › model/);
  await memberOn(page, "draft: failed").waitFor();
  await retry("60");
  await shows(page.getByRole("dialog").getByRole("alert"), "at least the 100");
  // Nothing is left for the second executor, which so has no event of its own.
  await retry("100");
  await memberOn(page, "polish: failed").waitFor();
  await memberOn(page, "draft: done").waitFor();
  await retry("1000");
  await shows(statusOn(page), "Done");
  expect(model.calls).toHaveLength(2);
});

test("a batch shows its progress, opens on its first failed item, and a fork tries all of those again", async () => {
  const { bank, pay } = payments();
  const flow = alone(forEach({ id: "orders", worker: pay, onError: "finish" }));
  const { troupe, url } = await served([flow]);
  const last = gate();
  Object.assign(bank, { refuses: new Set([2, 5]), waits: { 9: last.opened } });
  const orders = Array.from({ length: 10 }, (_, order) => ({ order }));
  await troupe.start(flow, orders, { id: "r" });

  const page = await visit(url);
  await shows(page.getByRole("row", { name: /Running/ }), "7/10");
  await page.getByRole("link", { name: "r", exact: true }).click();
  await shows(page.getByRole("region", { name: "Progress" }), /orders\s+7 of 10 done, 2 failed/);
  last.open();
  await shows(selectedOn(page), /orders\[2\]\/pay › charge failed/);

  bank.refuses.clear();
  await buttonOn(page, "Latest").click();
  await buttonOn(page, "Fork from here").click();
  await buttonOn(page, "Fork").click();
  await shows(statusOn(page), "Done");
});

test("a run that needs a node says why, and Resume carries it on once its code is back", async () => {
  const file = join(temporaryFolder(), "slow.mjs");
  writeFileSync(
    file,
    `import { executor, workflow } from ${JSON.stringify(`${ROOT}dist/packages/troupe/index.js`)};
     export default workflow("greet").start(executor({ id: "ask", execute: (_, ctx) => ctx.ask("Name?") })).build();`,
  );
  const { flags, client } = newStore("embedded");
  expect((await cli(["run", file, "--id", "r", ...flags])).code).toBe(3);
  await (await client()).run("r").answer("q1", "Ada");
  renameSync(file, `${file}.away`);

  const { url } = await startConsole(flags);
  const page = await visit(`${url}/#/runs/r`);
  await shows(statusOn(page), "Needs a node");
  await page.getByText('waits for a node that hosts "greet"').waitFor();
  await buttonOn(page, "Resume").click();
  await shows(page.getByRole("alert"), /slow\.mjs, which is gone/);
  renameSync(`${file}.away`, file);
  await buttonOn(page, "Resume").click();
  await shows(statusOn(page), "Done");
});

test("a fork from a keyed actor's failure calls it again", async () => {
  let isDown = true;
  const stock = executor({
    id: "stock",
    key: () => "all",
    execute: () => (isDown ? Promise.reject(new Error("Down.")) : 3),
  });
  const flow = alone(executor({ id: "order", uses: [stock], execute: (_, ctx) => ctx.call(stock, null) }));
  const { troupe, url } = await served([flow], { logLevel: "silent" });
  await (await troupe.start(flow, null, { id: "r" })).result();
  isDown = false;

  const page = await visit(`${url}/#/runs/r`);
  await memberOn(page, "order: failed").waitFor();
  await buttonOn(page, "Fork from here").click();
  await page.getByLabel("May change keyed actors").check();
  await buttonOn(page, "Fork").click();
  await shows(statusOn(page), "Done");
});
