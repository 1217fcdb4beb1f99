import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type * as Library from "jiti";

let loader: Promise<Library.Jiti> | undefined;

async function createLoader(): Promise<Library.Jiti> {
  const self = "troupe";
  const troupe: unknown = await import(self);
  // `import` would first scan all of it for its exports, which takes twice as long as loading it.
  const { createJiti } = createRequire(import.meta.url)("jiti") as typeof Library;
  return createJiti(import.meta.url, { virtualModules: { troupe }, interopDefault: true });
}

/**
 * Loads a user's module, TypeScript included, in any kind of project. Its imports of "troupe" get this very copy,
 * so that a workflow works outside a project too.
 */
export async function importUserModule(path: string): Promise<Record<string, unknown>> {
  const transpiled = async () => (await (loader ??= createLoader())).import<Record<string, unknown>>(path);
  if (!path.endsWith(".mjs") && !path.endsWith(".js")) return transpiled();
  try {
    return (await import(pathToFileURL(path).href)) as Record<string, unknown>;
  } catch (error) {
    // Node cannot load it if it imports TypeScript, or "troupe" from outside a project.
    const { code } = error as NodeJS.ErrnoException;
    if (!(error instanceof SyntaxError) && !/^ERR_(MODULE_NOT_FOUND|UNKNOWN_FILE_EXTENSION)$/.test(code ?? ""))
      throw error;
    return transpiled();
  }
}
