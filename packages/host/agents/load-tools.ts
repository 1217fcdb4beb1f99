import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { toolIn, type ToolModule } from "#actors/tools";
import { importUserModule } from "#compute";
import { isPlain, messageOf, TroupeError } from "#core";

/** Reads a module whose named exports are tool functions, tools or actors, for `open({ tools })`. */
export async function loadTools(file: string): Promise<ToolModule> {
  if (!existsSync(file)) throw new TroupeError("FILE_NOT_FOUND", `There is no file ${file}.`);
  const { default: bundle, ...named } = await importUserModule(resolve(file)).catch((cause: unknown) => {
    throw new TroupeError("INVALID_MODULE", `Cannot load the tools of ${file}: ${messageOf(cause)}`, { cause });
  });
  // CommonJS exports, and names that are no identifiers, come in the default export.
  const tools = { ...(isPlain(bundle) && bundle), ...named };
  if (Object.keys(tools).some((name) => toolIn(tools, name))) return tools;
  throw new TroupeError("INVALID_MODULE", `${file} exports no tools. Add: export function name(args) { ... }`);
}
