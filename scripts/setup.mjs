// Brings a checkout up to date: installs dependencies and builds, each only when it is stale.
import { spawnSync } from "node:child_process";
import { changedAt, root } from "./dist.mjs";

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
run("node", "scripts/prepare.mjs");
