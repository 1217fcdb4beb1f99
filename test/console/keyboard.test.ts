/** @module-tag slow */
import { expect, test } from "vitest";
import { modelServer } from "../support/model-servers.ts";
import { ROOT, startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { gate, pressOn, shows, startConsole, tabTo, useBrowser } from "./support.ts";

const visit = useBrowser();
const SAD = "The rain falls on the grey and empty town tonight";
const MERRY = "The sun shines on the bright and busy town tonight";

test("by keyboard alone: watch a live run, answer it, fork it and compare", { timeout: 180_000 }, async () => {
  const [watched, read] = [gate(), gate()];
  const model = await modelServer("local", ({ messages }) =>
    messages[0].content === "Be merry." ? MERRY : watched.opened.then(() => ({ text: SAD, breaks: read.opened })),
  );
  // The run is another process's, and the console is given neither its file nor its model's address.
  const { flags } = newStore("embedded");
  const poem = [`${ROOT}test/console/fixtures/poem.mjs`, "--input", '"A town"', "--params", '{"mood":"sad"}'];
  const command = startCli(["run", ...poem, "--id", "ode", "--local-url", model.url, ...flags]);
  const { url, call } = await startConsole(flags);
  const page = await visit(url);
  const { keyboard } = page;
  const [status, detail] = [page.getByRole("status", { name: "Status" }), page.getByRole("group", { name: "Event" })];
  const button = (name) => page.getByRole("button", { name, exact: true });

  await page.getByRole("link", { name: "ode", exact: true }).waitFor();
  await keyboard.press("/");
  await keyboard.type("nothing");
  await page.getByText("No run matches").waitFor();
  await pressOn(page.getByRole("link", { name: "Clear the filters" }));
  await pressOn(page.getByRole("link", { name: "ode", exact: true }));

  await button("write: running").waitFor();
  await button("review: not reached").waitFor();
  watched.open();
  await shows(page.getByRole("region", { name: "write is writing" }), /The rain/);
  expect(await page.getByText("tonight").count()).toBe(0);
  read.open();
  await shows(status, "Needs answer");
  await page.getByRole("button", { name: /^write: done on .+/ }).waitFor();
  await button("review: waiting").waitFor();
  expect((await command.exited).code).toBe(3);

  await pressOn(page.getByRole("link", { name: /^Inbox/ }));
  await pressOn(page.getByRole("radio", { name: "keep" }), "Space");
  await pressOn(page.getByRole("spinbutton", { name: "stars" }), "4");
  await tabTo(page.getByRole("textbox", { name: "note" }));
  await keyboard.type("moving");
  await pressOn(button("Send answer"));
  await page.getByText("Nothing needs an answer").waitFor();

  await pressOn(page.getByRole("link", { name: "Runs" }));
  await pressOn(page.getByRole("link", { name: "ode", exact: true }));
  await shows(status, "Done");
  await shows(page.getByRole("region", { name: "Output" }).last(), `${SAD} (keep, 5, moving)`);

  await page.getByRole("option", { name: /Run finished/ }).waitFor();
  await pressOn(page.getByRole("slider"), "Home");
  await button("review: not reached").waitFor();
  await pressOn(page.getByRole("listbox"), "ArrowDown");
  await shows(page.getByRole("option", { selected: true }), "A node took the run");
  await keyboard.press("ArrowDown");
  await shows(page.getByRole("option", { selected: true }), /write › model/);
  await shows(detail, new RegExp(`\\d+ in, \\d+ out.*Be sad.*Reply.*${SAD}.*Input\\s+A town.*mood\\s+sad`, "s"));

  await pressOn(button("Fork from here"));
  await pressOn(page.getByRole("textbox", { name: "mood" }), "Control+a");
  await keyboard.type("merry");
  await tabTo(page.getByRole("textbox", { name: "Id" }));
  await keyboard.type("jig\n");
  await shows(page.getByRole("heading", { level: 1 }), "jig");
  await shows(status, "Done");

  await pressOn(page.getByRole("link", { name: "Compare with the original" }));
  await shows(page.getByRole("region", { name: "params.mood" }), /sad\s+merry/);
  await shows(page.getByRole("region", { name: "write › model" }), new RegExp(`Be sad.*Be merry.*${MERRY}`, "s"));
  expect(await page.locator("ins").allInnerTexts()).toContain("bright");
  expect((await call("/api/runs/ode")).body.output).toBe(`${SAD} (keep, 5, moving)`);
  expect(model.requests).toHaveLength(2);
});
