import { pathToFileURL } from "node:url";
import type { Jiti } from "jiti";

let loader: Promise<Jiti> | undefined;

/**
 * Loads a user's module, TypeScript included, in any kind of project. Its imports of "troupe" get this very copy,
 * so that a workflow works outside a project too.
 */
export async function importUserModule(path: string): Promise<Record<string, unknown>> {
  loader ??= (async () => {
    const self = "troupe";
    const [{ createJiti }, troupe] = await Promise.all([import("jiti"), import(self) as Promise<unknown>]);
    return createJiti(import.meta.url, { virtualModules: { troupe }, interopDefault: true });
  })();
  const jiti = await loader;
  if (!path.endsWith(".mjs") && !path.endsWith(".js")) return jiti.import(path);
  try {
    return (await import(pathToFileURL(path).href)) as Record<string, unknown>;
  } catch (error) {
    // Node cannot load it if it imports TypeScript, or "troupe" from outside a project.
    const { code } = error as NodeJS.ErrnoException;
    if (!(error instanceof SyntaxError) && !/^ERR_(MODULE_NOT_FOUND|UNKNOWN_FILE_EXTENSION)$/.test(code ?? ""))
      throw error;
    return jiti.import(path);
  }
}
