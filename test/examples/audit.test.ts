import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { cli, ROOT } from "../support/processes.ts";
import { newStore, temporaryFolder } from "../support/stores.ts";
import { AUDIT, audit, inputOf, modulesWith } from "./support.ts";

const shell = (cwd, script) => execFileSync("sh", ["-c", script], { cwd, encoding: "utf8" }).trim();

/** What the system's own tools say of a package. */
function measure(folder) {
  const files = "find . -path ./node_modules -prune -o -type f -print | cut -c3- | LC_ALL=C sort | tr '\\n' '\\0'";
  return {
    files: Number(shell(folder, `${files} | tr -cd '\\0' | wc -c`)),
    bytes: Number(shell(folder, `${files} | xargs -0 cat | wc -c`)),
    hash: shell(folder, `${files} | xargs -0 sha256sum | sha256sum`).slice(0, 64),
  };
}

test("audits packages however they are installed and described", async () => {
  const modules = modulesWith({
    ".bin/tool": "not a package",
    ".cache/package.json": { name: "not a package" },
    "leftover/readme": "not a package",
    "plain/package.json": { name: "plain", version: "1.10.0", license: "MIT" },
    "plain/lib/a file.js": "x".repeat(5000),
    "plain/lib/package.json": { type: "module" },
    "@scope/outer/package.json": { name: "@scope/outer", version: "2.0.0", license: { type: "ISC", url: "x" } },
    "@scope/outer/node_modules/plain/package.json": { name: "plain", version: "1.9.0", license: "MIT" },
    "@scope/outer/node_modules/bom/package.json": { name: "bom", version: "1.0.0", license: "MIT" },
    "bom/package.json": '\uFEFF{\r\n"name": "bom", "version": "1.0.0", "license": "MIT"\r\n}\r\n',
    "old/package.json": { name: "old", version: "0.1.0", licenses: [{ type: "MIT" }, "Apache-2.0"] },
    "older/package.json": { name: "older", version: "0.0.1", licenses: { type: "ISC" } },
    "broken/package.json": '{ "name": ',
    "null/package.json": "null",
    "odd/package.json": { name: "odd\u001b[2J", version: 3, license: "__proto__" },
    ".pnpm/lock.yaml": "",
    ".pnpm/a@1.0.0/node_modules/a/package.json": { name: "a", version: "1.0.0", licenses: ["MIT"] },
    ".pnpm/b@1.0.0/node_modules/b/package.json": { name: "b", version: "1.0.0" },
  });
  const links = {
    a: ".pnpm/a@1.0.0/node_modules/a",
    ".pnpm/a@1.0.0/node_modules/b": "../../b@1.0.0/node_modules/b",
    ".pnpm/b@1.0.0/node_modules/a": "../../a@1.0.0/node_modules/a",
    "plain/node_modules": "..",
    "plain/lib/up": "..",
    dangling: "nowhere",
    itself: "itself",
  };
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(modules, path));

  const [summary, text] = await audit(dirname(modules));

  const problem = "package.json is not a JSON object";
  const packages = [
    [".pnpm/a@1.0.0/node_modules/a", "a", "1.0.0", "MIT"],
    [".pnpm/b@1.0.0/node_modules/b", "b", "1.0.0", "unknown"],
    ["@scope/outer", "@scope/outer", "2.0.0", "ISC"],
    ["@scope/outer/node_modules/bom", "bom", "1.0.0", "MIT"],
    ["@scope/outer/node_modules/plain", "plain", "1.9.0", "MIT"],
    ["bom", "bom", "1.0.0", "MIT"],
    ["broken", "broken", "unknown", "unknown", problem],
    ["null", "null", "unknown", "unknown", problem],
    ["odd", "odd\u001b[2J", "unknown", "__proto__"],
    ["old", "old", "0.1.0", "(MIT OR Apache-2.0)"],
    ["older", "older", "0.0.1", "ISC"],
    ["plain", "plain", "1.10.0", "MIT"],
  ].map(([path, name, version, licence, problem]) => {
    return { path, name, version, licence, problem, ...measure(join(modules, path)) };
  });
  expect(summary.packages).toEqual(packages);
  expect(summary.duplicates).toEqual([{ name: "plain", versions: ["1.9.0", "1.10.0"] }]);
  expect(summary.licences).toEqual([
    { licence: "MIT", count: 5 },
    { licence: "unknown", count: 3 },
    { licence: "ISC", count: 2 },
    { licence: "__proto__", count: 1 },
    { licence: "(MIT OR Apache-2.0)", count: 1 },
  ]);
  expect(summary.bytes).toBe(packages.reduce((total, { bytes }) => total + bytes, 0));
  expect(text).toMatch(/^12 packages, 14 files, 5\.\d kB\n/);
  expect(text).toContain("Duplicate versions\n  plain  1.9.0, 1.10.0\n");
  expect(text).toMatch(/Largest\n {2}plain 1\.10\.0 +5\.1 kB\n/);
  expect(text).toContain(`Problems\n  broken  ${problem}\n`);
  expect(text).not.toContain("\u001b");
});

test(
  "with no input, prints an audit of Troupe's own dependencies that agrees with the lock file",
  { tags: "slow" },
  async () => {
    const store = newStore("embedded");
    const { code, stdout, stderr } = await cli(["run", AUDIT, "--id", "own", ...store.flags]);
    expect(code, stderr).toBe(0);
    const [summary, text] = (await (await store.client()).run("own").status()).outputs;
    expect(stdout).toContain(text);

    // The lock file also lists other platforms' packages.
    const locked = Object.entries(JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8")).packages)
      .filter(([path]) => path && existsSync(join(ROOT, path, "package.json")))
      .map(([path, { version, license }]) => ({
        path: path.slice("node_modules/".length),
        version,
        licence: license ?? expect.any(String),
      }))
      .sort((a, b) => (a.path < b.path ? -1 : 1));
    expect(summary.packages).toMatchObject(locked);

    const files = "find * -type f ! -path '*/node_modules/.bin/*'";
    const modules = join(ROOT, "node_modules");
    expect(summary.files).toBe(Number(shell(modules, `${files} | wc -l`)));
    expect(summary.bytes).toBe(Number(shell(modules, `${files} -exec cat {} + | wc -c`)));
    expect(summary.packages.find(({ path }) => path === "xstate")).toMatchObject(measure(join(modules, "xstate")));
  },
);

test.for([
  ["is missing", (folder) => join(folder, "absent"), /There is no folder \S+absent\./],
  ["has no packages", (folder) => folder, /There are no installed packages in /],
])("says so if the folder %s", async ([, choose, message]) => {
  const input = inputOf(choose(temporaryFolder()));
  const { code, stdout, stderr } = await cli(["run", AUDIT, ...input, ...newStore("embedded").flags]);
  expect(code).toBe(1);
  expect(stdout + stderr).toMatch(message);
  expect(stdout + stderr).not.toMatch(/^\s+at /m);
});
