import type { z } from "zod";
import { mcp, type Toolset } from "#actors/tools";
import { hasCode, messageOf } from "#core";
import { type Document, parseDocuments, parseShape, type Path, Problems, type Source, valueAt } from "#formats/common";
import { listOf } from "../outline.ts";
import { idsOf, mapOf, type Pack, type Reading } from "./pack.ts";
import { arenaShape, type Prompt, promptConfigShape, toolConfigShape, type ToolDeclaration } from "./shapes.ts";

/** The first document of the file that is named at `path`, or why there is none. */
export async function documentAt(source: Source, path: Path): Promise<Document | string | undefined> {
  const [document] = source.documents;
  try {
    const { file, text } = await source.readBeside(document, String(valueAt(document.value, path)));
    // A run's stored files have passed once, perhaps under an earlier release's rules.
    const problems = source.services ? new Problems() : source.problems;
    return text.trim() === "" ? `${file} is empty.` : parseDocuments(text, file, problems)[0];
  } catch (error) {
    if (hasCode(error, "FILE_NOT_FOUND")) return messageOf(error);
    throw error;
  }
}

/** Reads the files of one of the Arena's lists. `written` has what even a faulty one holds. */
async function readAll<T>(source: Source, list: string, shape: z.ZodType<T>) {
  const { documents, problems } = source;
  const files: { item: unknown; document: Document | undefined; written: unknown; parsed: T | undefined }[] = [];
  for (const [at, item] of listOf(valueAt(documents[0].value, ["spec", list])).entries()) {
    const path = ["spec", list, at, "file"];
    const found = typeof valueAt(item, ["file"]) === "string" ? await documentAt(source, path) : undefined;
    if (typeof found === "string") problems.error(documents[0], path, found);
    const document = typeof found === "object" ? found : undefined;
    files.push({ item, document, written: document?.value, parsed: document && parseShape(shape, document, problems) });
  }
  return files;
}

const texts = (...values: unknown[]) => values.filter((value) => typeof value === "string");

function serversOf({ documents, problems }: Source, arena: z.infer<typeof arenaShape>): Toolset[] {
  return (arena.spec.mcp_servers ?? []).flatMap(({ name, command, args, url, env = {} }, at) => {
    const variables = Object.entries(env).map(([key, value]) => {
      const credential = /^\$\{(\w+)\}$/.exec(value)?.[1];
      return [key, credential === undefined ? value : { credential }] as const;
    });
    try {
      return [mcp({ name, command, args, url, env: Object.fromEntries(variables) })];
    } catch (error) {
      problems.error(documents[0], ["spec", "mcp_servers", at], messageOf(error));
      return [];
    }
  });
}

/** The source form of a pack, whose prompts and tools lie in files of their own. */
export async function readArena(source: Source): Promise<Reading> {
  const [document] = source.documents;
  const at = (...path: Path) => valueAt(document.value, ["spec", ...path]);
  const arena = parseShape(arenaShape, document, source.problems);
  const prompts = new Map<string, Prompt>();
  const promptPlaces: Pack["promptPlaces"] = new Map();
  const tools = new Map<string, ToolDeclaration>();
  const declared = {
    prompt: [] as string[],
    tool: [] as string[],
    eval: idsOf([...listOf(at("evals")), ...listOf(at("pack_evals"))]),
  };

  for (const { item, document: file, written, parsed } of await readAll(source, "prompt_configs", promptConfigShape)) {
    const [task, id] = [valueAt(written, ["spec", "task_type"]), valueAt(item, ["id"])];
    const allowed = texts(...listOf(valueAt(written, ["spec", "allowed_tools"])));
    declared.prompt.push(...texts(task, id));
    declared.tool.push(...allowed);
    for (const name of allowed) tools.set(name, { name, description: "" });
    if (!file || !parsed) continue;
    const prompt = {
      ...parsed.spec,
      tools: allowed,
      parameters: { ...arena?.spec.defaults, ...parsed.spec.parameters },
    };
    for (const name of [...texts(id).filter((each) => !prompts.has(each)), parsed.spec.task_type]) {
      prompts.set(name, prompt);
      promptPlaces.set(name, { document: file, path: ["spec"], blocksByDefault: true });
    }
  }
  for (const { written, parsed } of await readAll(source, "tools", toolConfigShape)) {
    for (const name of texts(valueAt(written, ["spec", "name"]), valueAt(written, ["metadata", "name"]))) {
      declared.tool.push(name);
      tools.set(name, { name, description: parsed?.spec.description ?? "", parameters: parsed?.spec.input_schema });
    }
  }

  const compositions = mapOf(at("compositions") as NonNullable<typeof arena>["spec"]["compositions"]);
  return {
    root: ["spec"],
    declared: { ...declared, prompt: [...new Set(declared.prompt)], tool: [...new Set(declared.tool)] },
    pack: arena && {
      compositions,
      prompts,
      promptPlaces,
      tools,
      fragments: new Map(),
      servers: serversOf(source, arena),
    },
  };
}
