import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { aliasedPaths } from "#compute";

const MODULE = /\.[cm]?[jt]sx?$/;
const IMPORT = /\b(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']/g;

const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile() === true;

/** As TypeScript finds it: the extension may be left out, and `.js` may stand for `.ts`. */
function fileFor(path: string): string | undefined {
  const endings = ["", ".ts", ".js", ".tsx", ".jsx", ".mts", ".mjs", ".json"];
  const candidates = [...endings.map((ending) => path + ending), path.replace(/js(x?)$/, "ts$1")];
  return candidates.find(isFile) ?? [`${path}/index.ts`, `${path}/index.js`].find(isFile);
}

/** Those of the files that exist, and all that they import by relative paths or by aliases. */
export function withImports(files: string[]): string[] {
  const found = new Set(files.filter(isFile));
  for (const file of found) {
    for (const [, path = ""] of MODULE.test(file) ? readFileSync(file, "utf8").matchAll(IMPORT) : []) {
      const paths = path.startsWith(".") ? [resolve(dirname(file), path)] : aliasedPaths(resolve(file), path);
      const imported = paths.map(fileFor).find(Boolean);
      if (imported) found.add(imported);
    }
  }
  return [...found];
}
