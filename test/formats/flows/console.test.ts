import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { newStore, temporaryFolder } from "../../support/stores.ts";
import { shows, startConsole, useBrowser } from "../../console/support.ts";

const visit = useBrowser();
const statusOn = (page) => page.getByRole("status", { name: "Status" });

test("the graph of a flow file shows which of its nodes failed, and which were skipped", async () => {
  const file = join(temporaryFolder(), "flow.json");
  const log = (id) => ({ id, use: "utility.log", with: { message: id } });
  const nodes = [{ id: "read", use: "fs.read-file", with: { path: "absent" } }, log("good"), log("bad")];
  const edges = [
    { from: "read", to: "good" },
    { from: "read", to: "bad", on: "fail" },
  ];
  writeFileSync(file, JSON.stringify({ flow: "reading", nodes, edges }));
  const { url, call } = await startConsole([file, "--workspace", temporaryFolder(), ...newStore("embedded").flags]);
  await call("/api/runs", { workflow: "reading", id: "r" });

  const page = await visit(`${url}/#/runs/r`);
  await shows(statusOn(page), "Done");
  for (const name of [/^read: failed/, /^good: skipped$/, /^bad: done/])
    await page.getByRole("button", { name }).waitFor();
});
