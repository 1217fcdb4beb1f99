import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join, relative, sep } from "node:path";

const STORE_FILE = "store.mdb";
const PARTS_OF_A_STORE = /^(?:store\.mdb.*|nodes|watchers|edge)$/;

/** Whether a store in or below this folder has a ForestHub engine's files, which are text and hold its secrets. */
export async function holdsForestHubFiles(root: string, folder: string): Promise<boolean> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  for (const { name } of entries.filter(
    (entry) => entry.isDirectory() && !/^(?:\.git|node_modules)$/.test(entry.name),
  )) {
    const path = join(folder, name);
    if ((name === "edge" && isInStore(root, path)) || (await holdsForestHubFiles(root, path))) return true;
  }
  return false;
}

/**
 * Whether a path inside the workspace `root` belongs to an embedded store: this node's, or any other. A workspace that
 * is itself a store's folder keeps the files that are not the store's.
 */
export function isInStore(root: string, path: string): boolean {
  let folder = root;
  for (const name of relative(root, path).split(sep)) {
    if (name.toLowerCase() === ".troupe") return true;
    const isStoreHere = folder !== root || PARTS_OF_A_STORE.test(name.toLowerCase());
    if (isStoreHere && existsSync(join(folder, STORE_FILE))) return true;
    folder = join(folder, name);
  }
  return relative(root, path) !== "" && existsSync(join(path, STORE_FILE));
}
