import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, join, relative, resolve, sep } from "node:path";

export interface Location {
  /** The audited folder. */
  root: string;
  /** From there to the package, with links resolved. */
  path: string;
}

const isFolder = (path: string) => existsSync(path) && statSync(path).isDirectory();

/** Every package in a `node_modules` folder, or in a project's, once each. */
export function findPackages(folder: string): Location[] {
  if (!isFolder(folder)) throw new Error(`There is no folder ${resolve(folder)}. Name a project or its node_modules.`);
  const inner = join(folder, "node_modules");
  const root = realpathSync(isFolder(inner) ? inner : folder);
  const visited = new Set<string>();
  const found = new Set<string>();

  function visit(modules: string): void {
    if (!isFolder(modules) || visited.has(realpathSync(modules))) return;
    visited.add(realpathSync(modules));
    for (const path of readdirSync(modules).map((name) => join(modules, name))) {
      const name = basename(path);
      if (name.startsWith("@")) visit(path);
      else if (name === ".pnpm") readdirSync(path).forEach((entry) => visit(join(path, entry, "node_modules")));
      else if (!name.startsWith(".") && existsSync(join(path, "package.json"))) {
        found.add(relative(root, realpathSync(path)).replaceAll(sep, "/"));
        visit(join(realpathSync(path), "node_modules"));
      }
    }
  }

  visit(root);
  if (found.size === 0) throw new Error(`There are no installed packages in ${root}.`);
  return [...found].sort().map((path) => ({ root, path }));
}
