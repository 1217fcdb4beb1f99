import { chmodSync, mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));
export const outdir = join(root, "dist");

export const changedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Replaces a file in one move, so that a process starting meanwhile never sees half of it. */
export function replace(path, contents) {
  const draft = `${path}.${process.pid}.tmp`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(draft, contents);
  if (typeof contents === "string" && contents.startsWith("#!")) chmodSync(draft, 0o755);
  renameSync(draft, path);
  return resolve(path);
}

/** Removes the files with this ending that the build has not just written. */
export function removeStale(ending, written) {
  for (const name of readdirSync(outdir, { recursive: true })) {
    const path = resolve(outdir, name);
    if (name.endsWith(ending) && !written.includes(path)) rmSync(path);
  }
}
