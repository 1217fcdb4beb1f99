import { actionsNamed, type AnyAction, checkFields, type Field, fieldNamed, parametersOf } from "#actors/adapters";
import { type Fields, isPlain, messageOf, nearest, quote, suggest } from "#core";
import type { Path } from "#formats/common";
import type { Pattern, TemplateParser } from "../expressions/template.ts";
import type { FlowNodeDraft, Report } from "./draft.ts";
import { placed } from "./fields.ts";

export type Actions = ReadonlyMap<string, AnyAction>;

export const hasPlaceholder = (value: unknown): boolean => JSON.stringify(value ?? null).includes("{{");

function actionOf({ use, path }: FlowNodeDraft, actions: Actions, report: Report): AnyAction | undefined {
  const action = use === undefined ? undefined : actions.get(use);
  if (use === undefined || action) return action;
  const names = [...actions.keys()];
  const [adapter = ""] = use.split(".");
  const siblings = names.filter((name) => name.startsWith(`${adapter}.`));
  const near =
    nearest(use, names) ?? (siblings.length > 0 ? undefined : names.find((name) => name.endsWith(`.${use}`)));
  const adapters = [...new Set(names.map((name) => name.replace(/\..*/, "")))].join(", ");
  const message =
    siblings.length > 0
      ? `Unknown action ${quote(use)}: the adapter ${quote(adapter)} has none of that name.`
      : `Unknown adapter ${quote(adapter)} in ${quote(use)}.`;
  const otherwise = suggest(use, siblings) ?? `The adapters are ${adapters}. Give your own with --adapters.`;
  report.error([...path, "use"], message, { suggestion: near ? `Did you mean ${quote(near)}?` : otherwise });
}

/** The fields of an action, as far as its descriptor tells them, and whether it takes others too. */
function describe(action: AnyAction | undefined): { fields: Readonly<Record<string, Field>>; open: boolean } {
  if (!action || action.fields) return { fields: action?.fields ?? {}, open: !action };
  const { properties, required, additionalProperties } = parametersOf(action);
  const names = isPlain(properties) ? Object.keys(properties) : [];
  const field = (name: string): Field => ({ required: Array.isArray(required) && required.includes(name) });
  return { fields: Object.fromEntries(names.map((name) => [name, field(name)])), open: additionalProperties !== false };
}

function checkTools(tools: unknown, path: Path, actions: Actions, report: Report): void {
  for (const [index, name] of [tools ?? []].flat().entries()) {
    if (typeof name !== "string" || hasPlaceholder(name) || actionsNamed(name, actions).length > 0) continue;
    const known = [...actions].flatMap(([use, { authorOnly }]) => (authorOnly ? [] : use));
    report.error([...path, index], `No action ${quote(name)} can be a model's tool.`, {
      suggestion: suggest(name, known),
    });
  }
}

export interface ActionCheck {
  actions: Actions;
  report: Report;
  parser: TemplateParser;
  /** Keys that the node may have beside its action's, for suggestions. */
  alsoKnown: readonly string[];
}

/** Checks a node's action and the fields that it is given, and parses their placeholders. */
/** A command, or a list of arguments, with its placeholders kept apart from its text. */
function wordsOf(value: unknown, path: Path, parser: TemplateParser): Pattern {
  if (typeof value === "string") return parser.text(value, path, "words");
  if (!Array.isArray(value)) return parser.value(value, path);
  return { kind: "list", items: value.map((item, index) => wordsOf(item, [...path, index], parser)) };
}

export function checkAction(
  node: FlowNodeDraft,
  given: Fields,
  { actions, report, parser, alsoKnown }: ActionCheck,
): Pattern {
  const { use = "" } = node;
  const { fields, open } = describe(actionOf(node, actions, report));
  const at = [...node.path, "with"];
  const names = Object.keys(fields);
  const missing = new Set(names.filter((name) => fields[name]?.required));

  const parsed = Object.entries(given).map(([key, value]): [string, Pattern] => {
    const path = [...at, key];
    const [name = key, field] = fieldNamed(fields, key) ?? [];
    missing.delete(field ? name : (nearest(key, names) ?? name));
    if (!field && !open) {
      const suggestion = suggest(key, [...names, ...alsoKnown]) ?? "Remove it.";
      report.error(path, `Unknown key ${quote(key)} for ${use}.`, { key: true, suggestion });
    }
    if (use.startsWith("ai.") && name === "tools") checkTools(value, path, actions, report);
    if (field && !(typeof value === "string" && hasPlaceholder(value))) {
      try {
        checkFields(use, { [name]: field }, { [key]: value }, false);
      } catch (error) {
        report.error(path, messageOf(error), { suggestion: field.enum && suggest(String(value), field.enum) });
      }
    }
    const pattern = field?.words ? wordsOf(value, path, parser) : parser.value(value, path);
    return [key, placed(pattern, use, name, given)];
  });

  // A node with a misspelt `with` has no fields at all, and has been told so.
  for (const name of node.faulty && !node.with ? [] : missing)
    report.error(at, `${use} needs ${quote(name)}.`, { suggestion: 'Add it under "with".' });
  return { kind: "mapping", fields: parsed };
}
