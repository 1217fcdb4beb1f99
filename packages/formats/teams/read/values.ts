import { compilePattern } from "#actors/agents";
import { type JsonSchema, messageOf, suggest } from "#core";
import { isMapping } from "#formats/common";
import { type Field, parseTemplate, referencesOf, TemplateError } from "../run/index.ts";
import type { Location } from "./location.ts";

/** The fields that hold a language of their own: templates, patterns, JSON Schemas and addresses. */

/** Reports what is wrong with a path that a template reads. */
export type PathCheck = (path: string[], report: Pick<Location, "error" | "warn">) => void;

export interface TemplateUse {
  /** Ends the words "The template ...". */
  label: string;
  /** The names at the top of its data. */
  roots: string[];
  check?: PathCheck;
}

export function fieldOf(source: string, location: Location, { label, roots, check }: TemplateUse): Field | undefined {
  try {
    const template = parseTemplate(source);
    for (const { path, at: offset } of referencesOf(template)) {
      const report: Pick<Location, "error" | "warn"> = {
        error: (message, remark) => location.error(`The template ${label} ${message}`, { ...remark, offset }),
        warn: (message, remark) => location.warn(`The template ${label} ${message}`, { ...remark, offset }),
      };
      const [root] = path;
      if (root === undefined || roots.includes(root)) check?.(path, report);
      else report.error(`reads .${root}, which it is not given.`, { suggestion: suggest(root, roots) });
    }
    return { template, label, locate: (offset) => location.describe(offset) };
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    return location.error(`The template ${label} does not parse: ${error.reason}.`, { offset: error.offset });
  }
}

export function fieldsOf(
  sources: Record<string, string>,
  location: Location,
  use: (key: string) => TemplateUse,
): [string, Field][] {
  return Object.entries(sources).flatMap(([key, source]): [string, Field][] => {
    const field = fieldOf(source, location.at(key), use(key));
    return field ? [[key, field]] : [];
  });
}

export function patternOf(
  source: string,
  location: Location,
): { source: string; matches: (text: string) => boolean } | undefined {
  try {
    return { source, matches: compilePattern(source) };
  } catch (error) {
    const suggestion = /\(\?<?[=!]|\\[1-9]/.test(source)
      ? "Patterns are RE2, which has no lookaround and no backreference."
      : undefined;
    return location.error(messageOf(error).replace(/\.?$/, "."), { suggestion });
  }
}

/** Gives the schema, or why it is none. */
export function schemaOf(written: string | JsonSchema): JsonSchema | string {
  try {
    const schema: unknown = typeof written === "string" ? JSON.parse(written) : written;
    return isMapping(schema) ? schema : "This schema must be a JSON object.";
  } catch (error) {
    return `This schema is not valid JSON: ${messageOf(error).replace(/\s+/g, " ")}.`;
  }
}

export function checkedSchema(written: string | JsonSchema | undefined, location: Location): JsonSchema | undefined {
  const schema = written ? schemaOf(written) : undefined;
  return typeof schema === "string" ? location.error(schema) : schema;
}

export const isWebAddress = (url: string): boolean => /^https?:\/\//i.test(url) && URL.canParse(url);
