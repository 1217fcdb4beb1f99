import { request } from "node:http";
import { text } from "node:stream/consumers";
import { serveApi } from "troupe/server";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchBrowser } from "../../scripts/browser.mjs";
import { startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";

/** Sends any header, which `fetch` does not. A body makes it a POST. */
export function callerOf(url) {
  return (path, body = undefined, headers = {}, method = body === undefined ? "GET" : "POST") =>
    new Promise((resolve, reject) => {
      const { port } = new URL(url);
      const outgoing = request({ host: "127.0.0.1", port, path, method, headers, agent: false }, async (response) => {
        const raw = await text(response);
        const isJson = response.headers["content-type"]?.startsWith("application/json");
        resolve({ status: response.statusCode, headers: response.headers, body: isJson ? JSON.parse(raw) : raw });
      });
      outgoing.on("error", reject).end(typeof body === "string" ? body : JSON.stringify(body));
    });
}

export const refused = (status, code) => ({ status, body: { error: { code } } });

/** A node for these workflows that serves the API. */
export async function served(workflows, { backend = "embedded", token = undefined, ...settings } = {}) {
  const store = newStore(backend);
  const troupe = await store.node(workflows, { http: 0, ...settings });
  serveApi(troupe, { workflows: workflows.filter(({ kind }) => kind === "workflow"), token });
  return { store, troupe, url: troupe.http.url, call: callerOf(troupe.http.url) };
}

/** A real `troupe console`. */
export async function startConsole(args, options = {}) {
  const process = startCli(["console", "--http", "0", ...args], options);
  await process.printed(/^http:.*\n/m);
  const url = process.output.stdout.trim();
  return { ...process, url, call: callerOf(url) };
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** One browser for a file's tests. Each page fails its test if it logs an error or asks another origin for anything. */
export function useBrowser() {
  let browser;
  beforeAll(async () => void (browser = await launchBrowser()));
  afterAll(() => browser?.close());

  return async (address, { expected = undefined, ...options } = {}) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => faults.push(`A script opened a dialog: ${dialog.message()}`));
    page.on("console", (message) => /error|warning/.test(message.type()) && faults.push(message.text()));
    page.on("request", (each) => new URL(each.url()).hostname !== "127.0.0.1" && faults.push(each.url()));
    onTestFinished(async () => {
      await page.close();
      expect(faults.filter((fault) => !expected?.test(fault))).toEqual([]);
    });
    await page.goto(address);
    return page;
  };
}

export const buttonOn = (within, name) => within.getByRole("button", { name, exact: true });

export const shows = (locator, wanted) => expect.poll(() => locator.first().innerText()).toMatch(wanted);

/** Presses Tab until the element has the focus, as someone with no mouse would. */
export async function tabTo(locator) {
  await locator.waitFor();
  for (let presses = 0; presses < 80; presses++) {
    if (await locator.evaluate((element) => element.matches(":focus-visible"))) return;
    await locator.page().keyboard.press("Tab");
  }
  throw new Error(`Tab does not reach ${locator}.`);
}

export async function pressOn(locator, key = "Enter") {
  await tabTo(locator);
  await locator.page().keyboard.press(key);
}
