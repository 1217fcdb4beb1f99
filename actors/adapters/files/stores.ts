import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import { SIDE_FOLDER } from "#core";

const STORE_FILE = "store.mdb";
const PARTS_OF_A_STORE = new RegExp(`^(?:store\\.mdb.*|nodes|watchers|${SIDE_FOLDER})$`);

/** Whether a store in or below this folder has extensions' files beside it, which are text and may hold secrets. */
export async function holdsSideFiles(root: string, folder: string): Promise<boolean> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  for (const { name } of entries.filter(
    (entry) => entry.isDirectory() && !/^(?:\.git|node_modules)$/.test(entry.name),
  )) {
    const path = join(folder, name);
    if ((name === SIDE_FOLDER && isInStore(root, path)) || (await holdsSideFiles(root, path))) return true;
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
