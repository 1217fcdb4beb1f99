// @module-tag slow
import { executor, sweep, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { folderWith } from "../cli/support.ts";
import { cli, startCli } from "../support/processes.ts";
import { BACKENDS } from "../support/stores.ts";
import { served, shows, useBrowser } from "./support.ts";

const visit = useBrowser();
const pillOn = (page) => page.locator(".heading .pill");
const rowsOf = (page, name) => page.getByRole("table", { name }).locator("tbody tr");

/** A run "r" that spends its param `cost` and outputs it, unless `fails` says otherwise. */
async function spender(fails: (id: string) => boolean = () => false) {
  const spend = executor({
    id: "spend",
    execute(_, { params, charge, runId }) {
      if (fails(runId)) throw new Error("Out of luck.");
      charge({ costUsd: params.cost, totalTokens: 10 / params.cost });
      return params.cost;
    },
  });
  const graph = workflow("spending").start(spend).build();
  const { troupe, url } = await served([graph]);
  await (await troupe.start(graph, null, { id: "r", params: { cost: 1 } })).result();
  return async function swept(options, before?) {
    await sweep(troupe, "r", { id: "s", at: 2, vary: { cost: [1, 2] }, score: ({ output }) => output, ...options });
    await before?.(troupe);
    return visit(`${url}/#/sweeps/s`);
  };
}

test("a sweep whose every fork failed says so, and why", async () => {
  const page = await (await spender((id) => id !== "r"))({});
  await shows(page.locator(".heading .pill.failed"), "Failed");
  await shows(page.getByRole("alert"), /s-1 Out of luck/);
  await page.getByRole("link", { name: "cost 2" }).click();
  await shows(page.getByRole("heading", { level: 1 }), "s-2");
});

test("a sweep whose scorer threw is not done", async () => {
  const page = await (await spender())({ score: () => Promise.reject(new Error("No rubric.")) });
  await shows(page.locator(".heading .pill.failed"), "2 of 2 not scored");
  await shows(page.getByRole("alert"), /could not be scored: No rubric/);
  expect(await page.locator("td .letter").allTextContents()).toEqual(["–", "–"]);
});

test("the winner links to a repeat that is done, in the table and in the chart", async () => {
  const page = await (await spender((id) => id === "s-2-1"))({ repeat: 2 });
  await shows(pillOn(page), "1 of 4 failed");
  for (const link of [rowsOf(page, "Variants").first().getByRole("link"), page.getByRole("link", { name: "cost 2:" })])
    expect(await link.getAttribute("href")).toBe("#/compare?a=r&b=s-2-2");
});

test("equal scores share a rank", async () => {
  const page = await (
    await spender()
  )({ vary: { cost: [1, 2, 5] }, score: ({ output }) => [0, 0.1 + 0.2, 0.3][output] ?? 0 });
  await expect.poll(() => page.locator("td .letter").allTextContents()).toEqual(["=1", "=1", "3"]);
});

test("a sweep keeps its costs after a prune, and links to nothing that is gone", async () => {
  const page = await (await spender())({}, (troupe) => troupe.prune({ olderThanMs: 0 }));
  await shows(rowsOf(page, "Variants"), /has been pruned\.\s+2\.00\s+\$2\.00\s+5\s/);
  expect(await page.getByRole("table").getByRole("link").count()).toBe(0);
});

test("the chart's measure is in the address", async () => {
  const page = await (await spender())({});
  await page.getByRole("button", { name: "Tokens" }).click();
  await page.waitForURL(/against=tokens/);
  await page.reload();
  await page.getByRole("link", { name: "cost 2: 2 for 5" }).waitFor();
  expect(await page.getByRole("button", { pressed: true }).allTextContents()).toEqual(["Tokens"]);
});

const STUCK = `import { executor, workflow } from "troupe";
const work = (_, { params }) => params.stuck ? new Promise(() => setInterval(() => {}, 1000)) : 1;
export default workflow("stuck").start(executor({ id: "work", execute: work })).build();`;

describe.each(BACKENDS)("%s", (backend) => {
  test(`a sweep that is ${backend === "nats" ? "interrupted" : "killed"} no longer looks alive`, async () => {
    const { store, url } = await served([], { backend });
    const cwd = folderWith({ "workflow.mjs": STUCK });
    await cli([...store.flags, "run", "--id", "r"], { cwd });
    const args = ["sweep", "r", "--id", "s", "--at", "2", "--vary", "stuck=[false,true,true]", "--concurrency", "1"];
    const process = startCli([...store.flags, ...args], { cwd });
    await process.printed("Sweep s");
    const page = await visit(`${url}/#/sweeps/s`);
    await shows(page.locator(".heading .pill.running"), "1 of 3");
    await process.kill(backend === "nats" ? "SIGINT" : "SIGKILL");
    await shows(pillOn(page), "Stopped at 1 of 3");
    await shows(page.locator(".notice"), /same command again/);
  });

  test("cases stand against variants, the worst regression first, and lead to their comparison", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    const grade = ({ n }, { params }) => (params.v === "b" && n % 10 === 7 ? -n : params.v === "c" && n === 3 ? 0 : n);
    const graph = workflow("graded")
      .start(executor({ id: "grade", execute: grade }))
      .build();
    const { troupe, url } = await served([graph], { backend });
    const cases = Array.from({ length: 30 }, (_, n) => ({ id: `n${n}`, input: { n, markup }, expected: markup }));
    const score = ({ output }) => ({ score: output, reason: markup });
    await sweep(troupe, graph, { id: "s", cases, vary: { v: ["a", "b", "c"] }, score });

    const page = await visit(`${url}/#/sweeps`);
    await shows(rowsOf(page, "Sweeps"), /graded on 30 cases/);
    await page.getByRole("link", { name: "s", exact: true }).click();
    await shows(rowsOf(page, "Variants").nth(1), /B\s+v b\s+11\.1\s.*-3\.4\s+-7\.7 to \+0\.9\s+0 \/ 3/s);
    const names = () => rowsOf(page, "Cases").locator(".case b").allTextContents();
    expect((await names()).slice(0, 5)).toEqual(["n27", "n17", "n7", "n3", "n0"]);
    await page.getByRole("button", { name: "C", exact: true }).click();
    await expect.poll(async () => (await names())[0]).toBe("n3");
    await page.getByRole("button", { name: "Next" }).click();
    await page.waitForURL(/variant=3&page=2/);
    await page.reload();
    await expect.poll(names).toEqual(["n25", "n26", "n27", "n28", "n29"]);

    await page.setViewportSize({ width: 390, height: 844 });
    await expect.poll(() => page.evaluate("document.documentElement.scrollWidth")).toBe(390);
    expect(await page.locator("main img").count()).toBe(0);
    await page.locator(".case-score.worse").click();
    await page.waitForURL(/compare\?a=s-c28-1&b=s-c28-2$/);
  });
});
