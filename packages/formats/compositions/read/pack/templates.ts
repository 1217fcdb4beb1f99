import { type Context, isPlain, quote, TroupeError } from "#core";
import { opened } from "../../jobs/index.ts";
import { readInput } from "../../run/scope.ts";
import { messageText } from "../../run/texts.ts";
import type { Prompt } from "./shapes.ts";

/** Each is read only where it is needed, since a sweep shares a run's past up to the first param that is read. */
export type Variables = Map<string, () => unknown>;

const PLACEHOLDER = /\{\{ *([^{}\s]+) *\}\}/g;
const MAX_PASSES = 10;
const MAX_LENGTH = 4 * 2 ** 20;

const fieldsOf = (value: unknown) =>
  isPlain(value) ? Object.keys(value).map((name) => [name, () => value[name]] as const) : [];

export const hasPlaceholders = (text: string): boolean => text.search(PLACEHOLDER) >= 0;

/** Lowest first: the prompt's defaults, the run's params, the composition's input and its fields, and a fork's params. */
export async function variablesOf({ variables }: Prompt, ctx: Context): Promise<Variables> {
  const held = await readInput(ctx);
  const input = held ? opened(held) : null;
  const defaults = (variables ?? []).flatMap((each) =>
    each.default === undefined ? [] : [[each.name, (): unknown => each.default] as const],
  );
  return new Map([
    ...defaults,
    ...fieldsOf(ctx.params),
    ...fieldsOf(input),
    ...fieldsOf(ctx.fork?.params),
    ["input", () => input],
  ]);
}

/** Fills each placeholder once, so that a value is never taken for a template. An unknown one stays. */
export const fill = (template: string, variables: Variables): string =>
  template.replace(PLACEHOLDER, (written, name: string) =>
    variables.has(name) ? messageText(variables.get(name)?.()) : written,
  );

/** Puts in the text that the pack's author wrote, which may hold further placeholders. */
function expand(template: string, pieces: ReadonlyMap<string, string>): string {
  let text = template;
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    let length = text.length;
    text = text.replace(PLACEHOLDER, (written, name: string) => {
      const piece = pieces.get(name) ?? written;
      if ((length += piece.length - written.length) <= MAX_LENGTH) return piece;
      throw new TroupeError("INVALID_INPUT", `The template grows past ${MAX_LENGTH} characters.`);
    });
  }
  return text;
}

export async function render(
  [key, prompt]: [string, Prompt],
  fragments: ReadonlyMap<string, string>,
  input: unknown,
  ctx: Context,
): Promise<string> {
  const declared = prompt.variables ?? [];
  const pieces = new Map([...fragments].map(([name, text]) => [`fragments.${name}`, text]));
  const template = expand(prompt.system_template, pieces);
  if (!hasPlaceholders(template) && declared.length === 0) return template;

  const variables = new Map([...(await variablesOf(prompt, ctx)), ...fieldsOf(input), ...fieldsOf(ctx.fork?.params)]);
  if (input !== null) variables.set("input", () => input);
  const missing = declared.filter(
    ({ name, required }) => required && messageText(variables.get(name)?.() ?? null) === "",
  );
  if (missing.length > 0) {
    const list = missing.map(({ name }) => quote(name)).join(", ");
    const advice = "Give each as a field of the input, or in --params.";
    throw new TroupeError("INVALID_INPUT", `The prompt ${quote(key)} lacks required variables: ${list}. ${advice}`);
  }
  for (const { name, default: preset = "" } of declared) {
    if (!variables.has(name)) variables.set(name, () => "");
    if (typeof preset === "string" && variables.get(name)?.() === preset) pieces.set(name, preset);
  }
  return fill(expand(template, pieces), variables);
}
