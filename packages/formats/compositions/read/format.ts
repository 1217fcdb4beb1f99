import { z } from "zod";
import type { ToolModule } from "#actors/tools";
import { isPlain, quote, suggest, type Workflow } from "#core";
import { type Compiled, documentOf, type Format, parseShape, Problems, type Source, valueAt } from "#formats/common";
import { compileComposition } from "../run/graph.ts";
import type { Host } from "../run/steps.ts";
import { checkComposition } from "./check.ts";
import { Outline } from "./outline.ts";
import { readArena } from "./pack/arena.ts";
import { PackHost } from "./pack/leaves.ts";
import { checkWorkflow, entriesOf, keysOf, type Reading, readPack } from "./pack/pack.ts";
import { checksOf, readSchemas, schemaProblem, type Schemas } from "./pack/schema-files.ts";
import { arenaShape, packShape } from "./pack/shapes.ts";
import { stepsWithoutCode, noCodeFor } from "./pack/tools.ts";
import { readValidators, type Validators } from "./pack/validators.ts";
import { type Composition, compositionShape } from "./shapes.ts";

export interface CompositionOptions {
  composition?: string;
  tools?: ToolModule;
}

function refuseOtherDocuments({ documents: [first, second], problems }: Source): void {
  const kind = valueAt(first.value, ["kind"]);
  if (second) problems.error(second, [], "A pack's file holds one document.", { suggestion: "Remove this one." });
  if (typeof kind === "string" && kind !== "Arena") {
    const [problem, suggestion] =
      kind.toLowerCase() === "arena"
        ? [`The kind ${quote(kind)} is in the wrong case.`, 'Write "Arena".']
        : [`A ${kind} holds no composition.`, "Run the Arena file that names it."];
    problems.error(first, ["kind"], problem, { suggestion });
    problems.check();
  }
}

/** The compositions to compile: all of them, unless one is named or a run needs one. */
function choose(source: Source<CompositionOptions>, { root }: Reading, entry: string | undefined): string[] {
  const {
    documents: [document],
    problems,
    purpose,
    options: { composition: wanted },
  } = source;
  const path = [...root, "compositions"];
  const names = keysOf(valueAt(document.value, path));
  const refuse = (problem: string, suggestion?: string) =>
    problems.error(document, path, problem, { key: true, suggestion });
  if (names.length === 0) {
    refuse(
      "This pack has no composition, so there is nothing to run.",
      "Troupe runs a pack's compositions, not its prompts or states.",
    );
  } else if (wanted !== undefined) {
    if (!names.includes(wanted)) refuse(`There is no composition ${quote(wanted)}.`, suggest(wanted, names));
    return [wanted];
  } else if (purpose === "run" && names.length > 1) {
    if (entry !== undefined) return [entry];
    refuse(
      "The pack has several compositions, and none is its entry state's.",
      `Pick one with --composition: ${names.join(", ")}.`,
    );
  }
  return names;
}

async function compile(source: Source<CompositionOptions>): Promise<Compiled[]> {
  const {
    documents: [document],
    problems,
  } = source;
  const at = (...path: (string | number)[]) => valueAt(document.value, path);
  refuseOtherDocuments(source);
  const reading = at("kind") === "Arena" ? await readArena(source) : readPack(document, problems);
  const { root, declared, pack } = reading;
  const pathOf = (name: string) => [...root, "compositions", name];
  const schemas: Schemas = new Map();
  for (const name of keysOf(at(...root, "compositions"))) {
    checkComposition(document, pathOf(name), problems, declared);
    await readSchemas(source, pathOf(name), schemas);
  }
  for (const [key, declaration] of entriesOf(at("tools"))) {
    const parameters = valueAt(declaration, ["parameters"]);
    const problem = isPlain(parameters) && (await schemaProblem(parameters, `The tool ${quote(key)}`));
    if (problem) problems.error(document, ["tools", key, "parameters"], problem);
  }
  const chosen = choose(source, reading, checkWorkflow(document, reading, problems));
  problems.check();

  return chosen.flatMap((name) => {
    const composition = pack?.compositions.get(name);
    if (!pack || !composition) return [];
    const { tools } = source.options;
    const { byId } = new Outline(composition, pathOf(name), document, problems);
    for (const { id, tool } of tools ? stepsWithoutCode(composition, pack, tools) : []) {
      problems.error(document, [...(byId.get(id)?.path ?? []), "tool"], noCodeFor(tool).message);
    }
    // A stored run that began without its validators goes on so, since they add steps.
    const validates = !source.services || "validates" in source.options;
    const validators: Validators = validates ? readValidators(composition, pack, problems) : new Map();
    const host = new PackHost(pack, schemas, composition, validators);
    const workflow = compileComposition(name, composition, host, checksOf(source, pathOf(name), schemas));
    return { workflow, options: { composition: name, ...(validators.size > 0 && { validates: true }) } };
  });
}

const forEditors = (shape: z.ZodType, title: string) => ({ title, ...z.toJSONSchema(shape, { io: "input" }) });

export const compositions: Format<CompositionOptions> = {
  compile,
  schemas: () => ({ pack: forEditors(packShape, "PromptPack"), arena: forEditors(arenaShape, "PromptPack Arena") }),
};

/** A composition with no pack around it, whose leaves mean what `host` makes of them. */
export function compileAlone(given: unknown, host: Host): Workflow {
  const document = documentOf(given, "composition");
  const problems = new Problems();
  parseShape(compositionShape, document, problems);
  checkComposition(document, [], problems);
  problems.check();
  return compileComposition("composition", given as Composition, host);
}
