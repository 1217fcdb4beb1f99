import { createRequire } from "node:module";
import { dirname, sep } from "node:path";
import type * as Library from "get-tsconfig";
import { messageOf } from "#core";
import { announceFile } from "#io";

/** The library's cache. Its keys are the only way to learn which files an `extends` led to. */
class Reads extends Map<string, unknown> {
  override set(key: string, value: unknown): this {
    const [, path] = /^(?:readFileSync|existsSync):(.*\.json)(?::utf8)?$/.exec(key) ?? [];
    if (path) announceFile(path);
    return super.set(key, value);
  }
}

const reads = new Reads();
const library = () => createRequire(import.meta.url)("get-tsconfig") as typeof Library;

/** The nearest `tsconfig.json` above a file, with all that it extends. An installed package's own was for its build. */
export function tsconfigOf(file: string): Library.TsConfigResult | undefined {
  if (file.split(sep).includes("node_modules")) return undefined;
  const { findTsconfig, parseTsconfig } = library();
  const path = findTsconfig(dirname(file), "tsconfig.json", reads);
  if (path === undefined) return undefined;
  try {
    return { path, config: parseTsconfig(path, reads as Library.Cache<string>) };
  } catch (cause) {
    throw new Error(`${path} cannot be read: ${messageOf(cause)}`, { cause });
  }
}

/** The paths that `paths` and `baseUrl` let a file's import stand for, in the order in which they are tried. */
export function aliasedPaths(file: string, specifier: string): string[] {
  const tsconfig = tsconfigOf(file);
  return (tsconfig && library().createPathsMatcher(tsconfig)?.(specifier)) ?? [];
}
