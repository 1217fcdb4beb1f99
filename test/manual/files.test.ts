import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { cli, ROOT } from "../support/processes.ts";
import { temporaryFolder } from "../support/stores.ts";
import { blocksIn, read } from "./pages.ts";

const blocks = blocksIn("yaml", "json");

/** Each of these files must load with no warning, but for the one that a destructive node always gets. */
async function check(files) {
  const { code, stdout, stderr } = await cli(["check", "--json", ...files]);
  const warnings = stderr.split("\n").filter((line) => line && !line.includes("This node is destructive"));
  expect({ code, warnings }, stdout).toEqual({ code: 0, warnings: [] });
  expect(new Set(JSON.parse(stdout).map(({ file }) => file))).toEqual(new Set(files));
}

function saved({ page, line, language, code }) {
  const file = join(temporaryFolder(), `${page.replaceAll("/", "-")}-${line}.${language}`);
  writeFileSync(file, code);
  return file;
}

test("every YAML and JSON snippet parses", () => {
  for (const { page, line, language, code } of blocks) {
    expect(() => (language === "json" ? JSON.parse : parse)(code), `${page}:${line}`).not.toThrow();
  }
});

test("every snippet that is a whole workflow loads", async () => {
  const whole = blocks.filter(({ code }) => /^ {0,2}"?(flow|kind|prompts|schemaVersion)"?:/m.test(code));
  expect(whole.length).toBeGreaterThan(0);
  await check(whole.map(saved));
});

test("the device manifest loads", async () => {
  const manifest = saved(blocks.find(({ code }) => code.startsWith("gpios:")));
  const { stdout } = await cli(["doctor", "--devices", manifest, "--simulate", "--data", temporaryFolder()]);
  expect(stdout).toMatch(/^ok +devices/m);
  expect(stdout).toContain("0 faults");
});

test("every example loads", async () => {
  const workflows = readdirSync(`${ROOT}examples`, { recursive: true })
    .map((name) => `examples/${name}`)
    .filter((file) => /\.(ts|yaml|json)$/.test(file))
    .filter((file) => file.endsWith(".yaml") || /\.build\(|"schemaVersion"/.test(read(file)));
  const folders = new Set(workflows.map((file) => file.split("/")[1]));
  // The support chat is a server with no workflow, which test/examples starts.
  expect([...folders, "support-chat"].sort()).toEqual(readdirSync(`${ROOT}examples`));
  await check(workflows);
});
