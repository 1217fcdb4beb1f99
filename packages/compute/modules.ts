import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type * as Library from "jiti";
import { announceFile } from "#io";
import { emitOptionsFor, transpile } from "./transpile.ts";
import { tsconfigOf } from "./tsconfig.ts";

const EXTENSIONS = [".js", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".jsx"];
/** How Node refuses a JavaScript module that imports TypeScript, a path alias, or "troupe" from outside a project. */
const NOT_FOR_NODE =
  /^ERR_(MODULE_NOT_FOUND|UNKNOWN_FILE_EXTENSION|PACKAGE_IMPORT_NOT_DEFINED|UNSUPPORTED_DIR_IMPORT)$/;

let loader: Promise<Library.Jiti> | undefined;

async function createLoader(): Promise<Library.Jiti> {
  const self = "troupe";
  const troupe: unknown = await import(self);
  // `import` would first scan all of it for its exports, which takes twice as long as loading it.
  const { createJiti } = createRequire(import.meta.url)("jiti") as typeof Library;
  const create = (options: Library.JitiOptions) => createJiti(import.meta.url, { interopDefault: true, ...options });
  const [stripper, uncached] = [create({}), create({ fsCache: false })];

  function transform(file: Library.TransformOptions): Library.TransformResult {
    const { filename = "", source } = file;
    announceFile(filename);
    const tsconfig = tsconfigOf(filename);
    // jiti reads this next, for this file's imports. Left to itself, it would also obey installed packages' files.
    jiti.options.tsconfigPaths = tsconfig?.path ?? false;

    const options = emitOptionsFor(file, tsconfig?.config.compilerOptions);
    if (!options) return { code: stripper.transform(file) };
    // jiti's cache goes by the source alone, so the settings are made part of it.
    const compiler = create({ transform: () => ({ code: transpile(file, options, uncached) }) });
    return { code: compiler.transform({ ...file, source: source + JSON.stringify(options) }) };
  }
  const jiti = create({ virtualModules: { troupe }, extensions: EXTENSIONS, fsCache: false, transform });
  return jiti;
}

/**
 * Loads a user's module, TypeScript included, as its project's `tsconfig.json` says. Its imports of "troupe" get this
 * very copy, so that a workflow works outside a project too.
 */
export async function importUserModule(path: string): Promise<Record<string, unknown>> {
  announceFile(path);
  const transpiled = async () => (await (loader ??= createLoader())).import<Record<string, unknown>>(path);
  if (!path.endsWith(".mjs") && !path.endsWith(".js")) return transpiled();
  try {
    return (await import(pathToFileURL(path).href)) as Record<string, unknown>;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (!(error instanceof SyntaxError) && !NOT_FOR_NODE.test(code ?? "")) throw error;
    return transpiled();
  }
}
