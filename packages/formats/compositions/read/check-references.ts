import { isObject, quote, suggest } from "#core";
import { isMapping, type Path, valueAt } from "#formats/common";
import { wholeReference } from "../run/references.ts";
import { type Entry, isEmpty, listOf, type Outline } from "./outline.ts";

const OPENING = /\$\{\s*([a-zA-Z_]\w*)?[^${}]*\}?/g;

/** Why a reference can never have a value, if it cannot. */
function deadEnd(outline: Outline, from: Entry, target: Entry, [, second, third]: string[]): string | undefined {
  const step = `the step ${quote(target.id)}`;
  if (target.fields.kind === "branch") return `${step} is a branch, which has no output`;
  if (target.position >= from.position) return `${step} has not finished by then`;
  if (second !== undefined && second !== "output") return `a step's result is \${${target.id}.output}`;
  if (third === undefined) return undefined;
  const into = valueAt(target.fields, ["reduce", "into"]);
  if (typeof into === "string" && into !== third) return `the result of ${step} is \${${target.id}.output.${into}}`;
  const givesText = ["prompt", "agent"].includes(String(target.fields.kind)) && isEmpty(target.fields.output_schema);
  const isParsed = valueAt(outline.fields, ["engine", "troupe", "parse_json"]) === true;
  const mayGiveArguments = !isEmpty(valueAt(target.fields, ["termination", "tool_called"]));
  return givesText && !isParsed && !mayGiveArguments ? `${step} gives text, since it has no output_schema` : undefined;
}

/** A dead end stops a leaf. To a predicate it is only a missing value, which packs in use rely on. */
export function checkReferences(outline: Outline, from: Entry, value: unknown, path: Path): void {
  if (isObject(value)) {
    for (const [key, inner] of Object.entries(value)) {
      checkReferences(outline, from, inner, [...path, Array.isArray(value) ? Number(key) : key]);
    }
  }
  for (const { 0: written, 1: name, index: offset } of typeof value === "string" ? value.matchAll(OPENING) : []) {
    const target = name === undefined ? undefined : outline.byId.get(name);
    const reference = wholeReference(written);
    if (name !== undefined && name !== "input" && !target) {
      const suggestion = suggest(name, ["input", ...outline.ids]);
      outline.error(path, `${written} refers to ${quote(name)}, which is no step and not the input.`, {
        offset,
        suggestion,
      });
    } else if (reference === undefined) {
      const suggestion = "A reference holds only names and dots, as in ${input.bins.0}.";
      outline.warn(path, `${written} is no reference, and stays as it is written.`, { offset, suggestion });
    } else if (target && name !== "input") {
      const reason = deadEnd(outline, from, target, reference.split("."));
      const isCertain =
        from.fields.kind !== "branch" && (target.position >= from.position || target.fields.kind === "branch");
      if (reason) outline[isCertain ? "error" : "warn"](path, `${written} never has a value: ${reason}.`, { offset });
    }
  }
}

const FORMS = ["op", "exists", "all_of", "any_of", "not"];

export function checkPredicate(outline: Outline, from: Entry, predicate: unknown, path: Path): void {
  if (!isMapping(predicate)) return;
  const { op, value } = predicate;
  const forms = FORMS.filter((form) => (predicate[form] ?? null) !== null);
  if (forms.length !== 1) {
    const problem = `The predicate of ${quote(from.id)} has ${forms.length === 0 ? "no form" : forms.join(" and ")}.`;
    outline.error(path, problem, { suggestion: `Give exactly one of: ${FORMS.join(", ")}.` });
  }
  if ((forms.includes("op") || forms.includes("exists")) && isEmpty(predicate.path)) {
    outline.error(path, '"path" is missing.', { suggestion: "Add it." });
  }
  if (typeof op === "string") {
    const wanted = /^(?:not_)?in$/.test(op)
      ? !Array.isArray(value) && "a list"
      : /_than/.test(op) && typeof value !== "number" && "a number";
    if (value === undefined) outline.error(path, '"value" is missing.', { suggestion: "Add it." });
    else if (wanted)
      outline.error([...path, "value"], `${op} needs ${wanted} as its value, in the step ${quote(from.id)}.`);
  }
  if (typeof predicate.path === "string" && predicate.path !== "") {
    checkReferences(outline, from, predicate.path, [...path, "path"]);
    if (wholeReference(predicate.path) === undefined) {
      const problem = `The path in ${quote(from.id)} is not one whole reference, so it never has a value.`;
      outline.warn([...path, "path"], problem, { suggestion: "Write it like ${input.name}." });
    }
  }
  checkPredicate(outline, from, predicate.not, [...path, "not"]);
  for (const form of ["all_of", "any_of"]) {
    listOf(predicate[form]).forEach((inner, at) => checkPredicate(outline, from, inner, [...path, form, at]));
  }
}
