import { dirname, isAbsolute, join, resolve } from "node:path";
import { type Services, TroupeError, withRecipe, type Workflow } from "#core";
import { type Document, documentOf, FileError, isMapping, Problems, readText, type Source } from "#formats/common";
import type { Extension } from "../extension.ts";
import type { Host } from "../host.ts";
import type { LoadOptions } from "../load-options.ts";
import { restoreInText, restoreWithheld, type SideFile, withhold, withholdInText } from "./withheld.ts";

/** What a run stores of its files. */
interface Recipe {
  format: string;
  /** As JSON text, which keeps every key and the order of all. */
  documents: string;
  options: object;
  /** The files that the documents name, by the names that they use. `secretsIn` has the secrets that `text` lacks. */
  beside: [path: string, text: string, secretsIn?: string][];
  /** The files that have the secrets which `documents` lacks. */
  secretsIn?: string[];
}

type Request = Omit<Source, "readBeside">;

function storedBeside(side: SideFile): Recipe["beside"][number] {
  const text = withholdInText(side);
  return text === side.text ? [side.path, text] : [side.path, text, resolve(side.file)];
}

async function compileAs(entry: Extension, request: Request, read: Source["readBeside"]): Promise<Workflow[]> {
  const beside = new Map<string, SideFile>();
  const readBeside: Source["readBeside"] = async (document, path) => {
    const found = await read(document, path);
    beside.set(path, { path, ...found });
    return found;
  };
  const compiled = await (await entry.load()).compile({ ...request, readBeside } as Source<never>);
  request.problems.check();
  const sides = [...beside.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
  return compiled.map(({ workflow, options = {}, documents = request.documents.map(({ value }) => value) }) => {
    const recipe: Recipe = {
      format: entry.name,
      documents: JSON.stringify(documents),
      options,
      beside: sides.map(({ path, text }) => [path, text]),
    };
    const stored = {
      ...recipe,
      beside: sides.map(storedBeside),
      ...withhold(recipe.documents, documents, request.documents),
    };
    return withRecipe(workflow, stored, JSON.stringify(recipe));
  });
}

export const formatOf = ({ extensions }: Host, documents: readonly Document[]): Extension | undefined =>
  extensions.find((entry) => documents.some(({ value }) => isMapping(value) && entry.claims(value)));

export interface CompileRequest {
  /** Names the source if it has no document. */
  file: string;
  options?: LoadOptions;
  purpose?: Source["purpose"];
  /** What was found while the documents were read. */
  problems?: Problems;
  /** Default: told by content. */
  format?: string;
}

/** Compiles documents to workflows that carry their source. Throws a `FileError` with all that is wrong. */
export async function compileDocuments(
  host: Host,
  documents: readonly Document[],
  request: CompileRequest,
): Promise<Workflow[]> {
  const { file, options = {}, purpose = "run", problems = new Problems(), format } = request;
  const [first, ...others] = documents;
  const entry = host.extensions.find(({ name }) => name === format) ?? formatOf(host, documents);
  if (!first || !entry) {
    problems.check();
    const message = first ? "This is no workflow that Troupe knows." : "The file is empty.";
    const suggestion = `A data file is ${host.extensions.map(({ looks }) => looks).join("; or ")}.`;
    throw new FileError([{ ...(first?.locate([]) ?? { file, line: 1, column: 1 }), message, suggestion }]);
  }
  try {
    return await compileAs(entry, { documents: [first, ...others], options, purpose, problems }, async (from, path) => {
      const file = isAbsolute(path) ? path : join(dirname(from.file), path);
      return { file, text: await readText(file) };
    });
  } finally {
    for (const warning of problems.warnings) options.onWarning?.(warning);
  }
}

/** Makes a workflow again from the source that its runs carry. */
export async function compileRecipe(host: Host, stored: unknown, services: Services): Promise<Workflow> {
  const recipe = stored as Recipe;
  const entry = host.extensions.find(({ name }) => isMapping(stored) && name === recipe.format);
  const json =
    entry && (recipe.secretsIn ? await restoreWithheld(recipe.documents, recipe.secretsIn) : recipe.documents);
  const values = json ? (JSON.parse(json) as unknown[]) : [];
  const [first, ...others] = values.map((value) => documentOf(value, "the stored source"));
  if (!entry || !first) throw new TroupeError("STORE_CORRUPT", "A run's stored source is of no known format.");

  const { options, beside } = recipe;
  const request: Request = {
    documents: [first, ...others],
    options,
    purpose: "run",
    problems: new Problems(),
    services,
  };
  const [workflow] = await compileAs(entry, request, async (_, file) => {
    const [, text, secretsIn] = beside.find(([path]) => path === file) ?? [];
    if (text === undefined) throw new TroupeError("FILE_NOT_FOUND", `There is no file ${file}.`);
    return { file, text: secretsIn === undefined ? text : await restoreInText(text, secretsIn) };
  });
  if (!workflow) throw new TroupeError("STORE_CORRUPT", "A run's stored source holds no workflow.");
  return { ...workflow, recipe };
}
