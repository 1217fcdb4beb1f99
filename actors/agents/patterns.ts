import { createRequire } from "node:module";
import type { RE2JS } from "re2js";
import { invalid } from "#actors/common";
import { messageOf, quote } from "#core";

/** Text is read as RE2, which takes linear time and inline flags such as `(?i)`. */
export type Pattern = RegExp | string;

export type Matcher = (text: string) => boolean;

export function compilePattern(pattern: Pattern): Matcher {
  // Unlike `test`, `search` keeps no position between calls.
  if (pattern instanceof RegExp) return (text) => text.search(pattern) >= 0;
  if (typeof pattern !== "string") throw invalid("A pattern must be a RegExp or text.");
  // Loaded on first use, and at once, so that a bad pattern is refused where the agent is made.
  const engine = (createRequire(import.meta.url)("re2js") as { RE2JS: typeof RE2JS }).RE2JS;
  try {
    const compiled = engine.compile(pattern);
    return (text) => compiled.matcher(text).find();
  } catch (error) {
    throw invalid(`The pattern ${quote(pattern)} cannot be read: ${messageOf(error)}`);
  }
}
