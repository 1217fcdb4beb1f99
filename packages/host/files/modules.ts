import { statSync } from "node:fs";
import { extname, resolve } from "node:path";
import { importUserModule } from "#compute";
import { type Executor, isDefinition, isKeyed, isObject, messageOf, TroupeError, type Workflow } from "#core";
import { onDisk } from "#formats/common";
import { announceFile } from "#io";

const MODULE_EXTENSIONS = [".ts", ".mts", ".cts", ".tsx", ".jsx", ".js", ".mjs", ".cjs"];

export const isModule = (file: string): boolean => MODULE_EXTENSIONS.includes(extname(file).toLowerCase());

function whatWasExported(exported: unknown): string {
  if (isDefinition(exported))
    return "exports an executor. Put it in a workflow: workflow(name).start(executor).build()";
  if (isObject(exported) && "build" in exported) return "exports a workflow that is not built. Add .build()";
  return "has no default export that is a workflow. Add: export default workflow(name).start(executor).build()";
}

export async function exportsOf(file: string): Promise<Record<string, unknown>> {
  const path = onDisk(resolve(file));
  announceFile(path);
  let isFile: boolean;
  try {
    isFile = statSync(path).isFile();
  } catch (cause) {
    throw new TroupeError("FILE_NOT_FOUND", `There is no file ${file}.`, { cause });
  }
  if (!isFile) throw new TroupeError("FILE_NOT_FOUND", `${file} is a folder. Name the workflow's file in it.`);

  return importUserModule(path).catch((cause: unknown) => {
    if (cause instanceof TroupeError) throw cause;
    const reason = messageOf(cause)
      .replace(/\nRequire stack:[^]*/, "")
      .replace(/\s*\n\s*/g, " ")
      .trim();
    throw new TroupeError("INVALID_MODULE", `Cannot load ${file}: ${reason}`, { cause });
  });
}

export async function workflowOf(file: string): Promise<Workflow> {
  const exported = (await exportsOf(file)).default;
  if (isDefinition(exported) && exported.kind === "workflow") return exported;
  throw new TroupeError("INVALID_MODULE", `${file} ${whatWasExported(exported)}.`);
}

/** Each value that a module exports, once, with the default export first. */
export async function exportedBy(file: string): Promise<unknown[]> {
  const exports = await exportsOf(file);
  // The default export of a CommonJS module holds the others.
  const nested: unknown[] = Object.values(exports.default ?? {});
  return [...new Set([exports.default, ...Object.values(exports), ...nested])];
}

export async function hostedBy(file: string): Promise<(Workflow | Executor)[]> {
  const values = await exportedBy(file);
  const found = values.filter(isDefinition).filter((each) => each.kind === "workflow" || isKeyed(each));
  if (found.length > 0) return found;
  throw new TroupeError("INVALID_MODULE", `${file} ${whatWasExported(values[0])}.`);
}
