// Builds the package unless dist/ is newer than all that it is made from. npm asks twice as it installs from git.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { changedAt, root } from "./dist.mjs";

const sources = ["packages", "actors", "scripts"].flatMap((folder) => [
  folder,
  ...readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, name)),
]);
const settings = ["package.json", "package-lock.json", "tsconfig.json"];

const builtAt = changedAt("dist/packages/troupe/index.d.ts");
if ([...sources, ...settings].some((path) => changedAt(path) >= builtAt)) await import("./build.mjs");
