// @module-tag slow
import { executor, workflow } from "troupe";
import { expect, test } from "vitest";
import { served, shows, useBrowser } from "./support.ts";

const visit = useBrowser();
const MANY = 10_000;
const FEW_ELEMENTS = 1500;

const count = executor({
  id: "count",
  pure: true,
  state: () => ({ seen: 0 }),
  execute: (left, ctx) => (ctx.state.seen++, left - 1),
});
const counting = workflow("counting")
  .start(count)
  .edge(count, count, { when: (left) => left > 0 })
  .build({ output: count });

test("10,000 runs are paged and searched", { timeout: 300_000 }, async () => {
  const { troupe, url } = await served([counting], { data: ":memory:" });
  for (let first = 0; first < MANY; first += 250) {
    const ids = Array.from({ length: 250 }, (_, index) => `run-${first + index}`);
    await Promise.all(ids.map(async (id) => (await troupe.start(counting, 1, { id })).result()));
  }

  const page = await visit(url);
  await page.getByText("1 to 50 of 10,000 runs").waitFor();
  expect(await page.locator("*").count()).toBeLessThan(FEW_ELEMENTS);
  await page.getByRole("button", { name: "Older" }).click();
  await page.getByText("51 to 100 of 10,000 runs").waitFor();
  await page.getByRole("searchbox").fill("run-123");
  await page.getByText("11 runs").waitFor();
  await page.getByRole("link", { name: "run-123", exact: true }).click();
  await page.getByRole("option", { name: /Run finished/ }).waitFor();
});

test("any of a run's 10,000 steps can be reached, with its state", { timeout: 300_000 }, async () => {
  const { troupe, url } = await served([counting]);
  const run = await troupe.start(counting, MANY, { id: "long" });
  await run.result();

  const page = await visit(`${url}/#/runs/long`);
  const selected = page.getByRole("option", { selected: true });
  await shows(selected, "Run finished");
  await page.getByText("×10,000").waitFor();
  expect(await page.locator("*").count()).toBeLessThan(FEW_ELEMENTS);

  await page.getByRole("slider").fill("5002");
  await shows(selected, /^5002.*count finished.*5000$/s);
  await shows(page.getByRole("region", { name: "State" }), /seen\s+5000/);
  await page.getByText("×5,000").waitFor();
  await page.getByRole("searchbox").fill("finished 9999");
  await page.getByRole("option", { name: /9999$/ }).click();
  await shows(page.getByRole("region", { name: "Input" }), /10000$/);
});
