import { quote, suggest } from "#core";
import { type Document, isMapping, type Path, type Problems, valueAt } from "#formats/common";
import { checkPredicate, checkReferences } from "./check-references.ts";
import { type Entry, isEmpty, namesAt, Outline } from "./outline.ts";

/** The names that a pack declares. */
export type Declared = Record<"prompt" | "tool" | "eval", readonly string[]>;

const OWN_FIELDS = new Map([
  ["prompt", ["prompt_task", "input", "output_schema"]],
  ["agent", ["prompt_task", "input", "output_schema", "tools", "termination"]],
  ["tool", ["tool", "args"]],
  ["branch", ["predicate", "then", "else"]],
  ["parallel", ["branches", "reduce"]],
]);

const ALL_FIELDS = new Set([...OWN_FIELDS.values()].flat());

const namesIn = ({ fields, path }: Pick<Entry, "fields" | "path">, ...keys: string[]) =>
  namesAt(valueAt(fields, keys), [...path, ...keys]);

const targetsOf = (entry: Entry) =>
  entry.fields.kind === "branch" ? [...namesIn(entry, "then"), ...namesIn(entry, "else")] : [];

function checkNames(outline: Outline, what: string, named: [string, Path][], known: readonly string[]): void {
  for (const [name, path] of named) {
    if (!known.includes(name))
      outline.error(path, `There is no ${what} ${quote(name)}.`, { suggestion: suggest(name, known) });
  }
}

function checkStep(outline: Outline, entry: Entry, ids: string[], declared: Declared | undefined): void {
  const { id, fields, path, isChild } = entry;
  const kind = String(fields.kind);
  if (id !== "" && outline.byId.get(id) !== entry)
    outline.error([...path, "id"], `Two steps have the id ${quote(id)}.`);
  const own = OWN_FIELDS.get(kind);
  for (const key of Object.keys(fields)) {
    if (!own || !ALL_FIELDS.has(key) || own.includes(key) || isEmpty(fields[key])) continue;
    const suggestion = `A step of the kind ${kind} takes: ${own.join(", ")}.`;
    outline.error([...path, key], `The step ${quote(id)} cannot have ${quote(key)}.`, { key: true, suggestion });
  }

  const { termination } = fields;
  if (
    kind === "agent" &&
    isMapping(termination) &&
    isEmpty(termination.max_steps) &&
    isEmpty(termination.tool_called)
  ) {
    outline.error(
      [...path, "termination"],
      `The agent ${quote(id)} needs max_steps or tool_called in its termination.`,
    );
  }
  if (kind === "branch" && isChild)
    outline.error([...path, "kind"], `The branch ${quote(id)} cannot stand inside a parallel step.`);
  checkNames(outline, "step", [...namesIn(entry, "depends_on"), ...targetsOf(entry)], ids);
  for (const key of ["input", "args"]) checkReferences(outline, entry, fields[key], [...path, key]);
  checkPredicate(outline, entry, fields.predicate, [...path, "predicate"]);
  if (!declared) return;
  checkNames(outline, "prompt", namesIn(entry, "prompt_task"), declared.prompt);
  checkNames(outline, "tool", [...namesIn(entry, "tool"), ...namesIn(entry, "tools")], declared.tool);
  checkNames(outline, "eval", namesIn(entry, "modifiers", "eval"), declared.eval);
}

/** What each step comes after, with the place that says so. */
function precedence(outline: Outline): Map<string, [string, Path][]> {
  const after = new Map<string, [string, Path][]>();
  let previous: Entry | undefined;
  for (const entry of outline.entries) {
    const listed = namesIn(entry, "depends_on");
    if (!after.has(entry.id)) {
      after.set(entry.id, listed.length > 0 || entry.isChild || !previous ? listed : [[previous.id, entry.path]]);
    }
    if (!entry.isChild) previous = entry;
  }
  for (const entry of outline.entries)
    for (const [target, path] of targetsOf(entry)) after.get(target)?.push([entry.id, path]);
  return after;
}

/** Walks with a stack of its own, since a chain of steps may be long. */
function checkCycles(outline: Outline): void {
  const after = precedence(outline);
  const seen = new Set<string>();
  for (const start of after.keys()) {
    const trail = seen.has(start) ? [] : [{ id: start, via: [] as Path }];
    for (let last = trail.at(-1); last; last = trail.at(-1)) {
      seen.add(last.id);
      const [id, via = []] = after.get(last.id)?.pop() ?? [];
      if (id === undefined) trail.pop();
      else if (!seen.has(id)) trail.push({ id, via });
      else if (trail.some((each) => each.id === id)) {
        const cycle = [...trail.slice(trail.findIndex((each) => each.id === id) + 1), { id, via }];
        const positionOf = (step = id) => outline.byId.get(step)?.position ?? 0;
        const backwards = cycle.find((each, at) => positionOf(each.id) >= positionOf(cycle[at - 1]?.id));
        const shown = [id, ...cycle.map((each) => each.id)].map(quote).join(" after ");
        outline.error(backwards?.via ?? via, `The steps form a cycle: ${shown}.`, {
          suggestion: "Steps run in the order of their list.",
        });
      }
    }
  }
}

function warnOfLikelyMistakes(outline: Outline): void {
  const top = outline.entries.filter(({ isChild }) => !isChild);
  const targeted = new Set(outline.entries.flatMap(targetsOf).map(([id]) => id));
  for (const [at, entry] of top.entries()) {
    const before = top[at - 1];
    const kind = String(before?.fields.kind);
    if (before && (kind === "branch" || kind === "parallel") && isEmpty(entry.fields.depends_on)) {
      const problem = `${quote(entry.id)} follows the ${kind} step ${quote(before.id)}, and has no depends_on.`;
      outline.warn([...entry.path, "id"], problem, { suggestion: "Skips spread only along depends_on." });
    }
  }
  for (const entry of outline.entries) {
    const { id, fields, path } = entry;
    if (id === "input")
      outline.warn([...path, "id"], "Once this step has run, ${input} means its result, and not the input.");
    if ((fields.kind === "branch" || fields.kind === "parallel") && !isEmpty(valueAt(fields, ["modifiers", "retry"]))) {
      outline.warn([...path, "modifiers", "retry"], `retry has no effect on the ${fields.kind} step ${quote(id)}.`, {
        key: true,
      });
    }
    for (const [name, place] of targetsOf(entry)) {
      const target = outline.byId.get(name);
      if (target?.isChild)
        outline.warn(place, `${quote(name)} is a child of a parallel step, and runs whatever ${quote(id)} chooses.`);
      else if (target && targeted.has(id) && !namesIn(target, "depends_on").some(([other]) => other === id)) {
        outline.warn(place, `${quote(name)} runs when ${quote(id)} is skipped.`, {
          suggestion: `Give it depends_on: [${id}].`,
        });
      }
    }
  }
}

/** The rules that a shape cannot state. Without `declared`, prompts, tools and evals may have any names. */
export function checkComposition(document: Document, path: Path, problems: Problems, declared?: Declared): void {
  const fields = valueAt(document.value, path);
  if (!isMapping(fields)) return;
  const outline = new Outline(fields, path, document, problems);
  const { ids } = outline;
  for (const entry of outline.entries) checkStep(outline, entry, ids, declared);
  checkNames(outline, "step", namesIn(outline, "output"), ids);
  for (const [name, place] of namesIn(outline, "output")) {
    if (outline.byId.get(name)?.fields.kind === "branch")
      outline.error(place, `${quote(name)} is a branch, which has no output.`);
  }
  // With two steps of one id, a cycle would only be an echo of that fault.
  if (outline.byId.size === outline.entries.length) checkCycles(outline);
  warnOfLikelyMistakes(outline);
}
