// Brings a checkout up to date: installs dependencies and builds, each only when it is stale.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const changedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command, ...args) {
  // Standard output is kept for the program that follows.
  const { status } = spawnSync(command, args, {
    cwd: root,
    stdio: ["ignore", 2, 2],
    shell: process.platform === "win32",
  });
  if (status !== 0) process.exit(status ?? 1);
}

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) run("npm", "ci", "--include=dev");

const builtAt = changedAt("dist/packages/troupe/index.d.ts");
const sources = ["packages", "actors"].flatMap((folder) =>
  readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, name)),
);
if (sources.some((source) => changedAt(source) > builtAt)) run("node", "scripts/build.mjs");
