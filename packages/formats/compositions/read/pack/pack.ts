import type { Toolset } from "#actors/tools";
import { quote, suggest } from "#core";
import { type Document, isMapping, parseShape, type Path, type Problems, valueAt } from "#formats/common";
import type { Declared } from "../check.ts";
import { isEmpty, listOf, namesAt } from "../outline.ts";
import type { Composition } from "../shapes.ts";
import { packShape, type Prompt, type ToolDeclaration } from "./shapes.ts";

/** Where a prompt is written. */
export interface PromptPlace {
  document: Document;
  path: Path;
  /** Whether its validators block unless they say otherwise, as those of an Arena's prompts do. */
  blocksByDefault?: boolean;
}

/** What compositions need of a pack, in either of its forms. */
export interface Pack {
  compositions: Map<string, Composition>;
  prompts: Map<string, Prompt>;
  promptPlaces: Map<string, PromptPlace>;
  tools: Map<string, ToolDeclaration>;
  fragments: Map<string, string>;
  servers: Toolset[];
}

export interface Reading {
  /** Where `compositions` and `workflow` stand. */
  root: Path;
  declared: Declared;
  /** Nothing if its shape is wrong. */
  pack: Pack | undefined;
}

const RESERVED = ["workflow__transition", "workflow__set_artifact"];

export const entriesOf = (value: unknown): [string, unknown][] => (isMapping(value) ? Object.entries(value) : []);

export const keysOf = (value: unknown): string[] => entriesOf(value).map(([key]) => key);

export const idsOf = (list: unknown): string[] => listOf(list).map((item) => String(valueAt(item, ["id"])));

export const mapOf = <T>(fields: Record<string, T> | null | undefined): Map<string, T> =>
  new Map(Object.entries(fields ?? {}));

export function readPack(document: Document, problems: Problems): Reading {
  const at = (...path: Path) => valueAt(document.value, path);
  const parsed = parseShape(packShape, document, problems);
  const fragments = keysOf(at("fragments"));
  for (const key of keysOf(at("prompts"))) {
    const path = ["prompts", key, "system_template"];
    for (const { 1: name = "", index: offset } of String(at(...path)).matchAll(/\{\{ *fragments\.([^{}\s]+) *\}\}/g)) {
      if (fragments.includes(name)) continue;
      problems.warn(document, path, `There is no fragment ${quote(name)}.`, {
        offset,
        suggestion: suggest(name, fragments),
      });
    }
  }
  return {
    root: [],
    declared: { prompt: keysOf(at("prompts")), tool: keysOf(at("tools")), eval: idsOf(at("evals")) },
    pack: parsed && {
      // As written, since the parsed form has lost any key named __proto__.
      compositions: mapOf(at("compositions") as typeof parsed.compositions),
      prompts: mapOf(parsed.prompts),
      promptPlaces: new Map(keysOf(at("prompts")).map((key) => [key, { document, path: ["prompts", key] }])),
      tools: mapOf(parsed.tools),
      fragments: mapOf(parsed.fragments),
      servers: [],
    },
  };
}

/** Checks the states against the compositions, and gives the composition of the entry state, if it has one. */
export function checkWorkflow(document: Document, { root, declared }: Reading, problems: Problems): string | undefined {
  const at = (...path: Path) => valueAt(document.value, [...root, ...path]);
  const compositions = keysOf(at("compositions"));
  const states = keysOf(at("workflow", "states"));
  const checkName = (what: string, path: Path, known: readonly string[]) => {
    for (const [name, place] of namesAt(at(...path), [...root, ...path])) {
      if (!known.includes(name))
        problems.error(document, place, `There is no ${what} ${quote(name)}.`, { suggestion: suggest(name, known) });
    }
  };

  checkName("state", ["workflow", "entry"], states);
  for (const state of states) {
    const path = ["workflow", "states", state];
    const isComposed = at(...path, "orchestration") === "composition";
    const [needed, forbidden] = isComposed ? ["composition", "prompt_task"] : ["prompt_task", "composition"];
    const which = `The state ${quote(state)}, whose orchestration is ${isComposed ? "" : "not "}composition,`;
    if (!isEmpty(at(...path, forbidden)))
      problems.error(document, [...root, ...path, forbidden], `${which} cannot have ${forbidden}.`, { key: true });
    else if (isEmpty(at(...path, needed)))
      problems.error(document, [...root, ...path], `${which} needs ${needed}.`, { key: true });
    if (isComposed) checkName("composition", [...path, needed], compositions);
    else checkName("prompt", [...path, needed], declared.prompt);
  }

  const used = states.map((state) => at("workflow", "states", state, "composition"));
  for (const name of compositions) {
    const path = [...root, "compositions", name];
    if (RESERVED.includes(name)) problems.error(document, path, `The name ${quote(name)} is reserved.`, { key: true });
    if (states.length > 0 && !used.includes(name))
      problems.warn(document, path, `No state uses the composition ${quote(name)}.`, { key: true });
  }
  if (compositions.length > 0 && isEmpty(at("workflow"))) {
    problems.warn(document, [...root, "compositions"], "The pack has no workflow, so no state uses its compositions.", {
      key: true,
    });
  }
  const entry = at("workflow", "states", String(at("workflow", "entry")), "composition");
  return typeof entry === "string" && entry !== "" ? entry : undefined;
}
