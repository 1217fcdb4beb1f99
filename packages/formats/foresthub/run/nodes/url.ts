import { quote } from "#core";
import { toText, type Value } from "../../api/values.ts";
import { splitTemplate } from "../expressions/evaluate.ts";

/** A part of a path that is `.` or `..`, in any spelling that a URL folds. */
const DOT_SEGMENT = /(?:^|[/\\])(?:\.|%2e){1,2}(?:[/\\?]|$)/i;

/**
 * The values of a URL's template, so that none names another resource than the author meant. The format has no way
 * to ask for raw text, so a value may still give the URL's start, several parts of its path, or a whole query.
 */
export function fitToUrl(template: string, values: readonly Value[]): Value[] {
  const { texts } = splitTemplate(template);
  let before = "";
  return values.map((value, index) => {
    before = (before + (texts[index] ?? "")).trimStart();
    const fitted = typeof value === "string" && before !== "" ? fit(value, before, texts[index + 1] ?? "") : value;
    if (typeof fitted !== "object") before += toText(fitted);
    return fitted;
  });
}

function fit(text: string, before: string, after: string): string {
  const inQuery = before.includes("?");
  if (inQuery) return text.replace(before.endsWith("=") ? /[#&+]/g : /#/g, (sign) => encodeURIComponent(sign));
  const isWholePart = before.endsWith("/") && /^(?:[/?#]|\s*$)/.test(after);
  if (isWholePart && text.trim() === "") throw new Error("An empty value cannot be a part of a URL's path.");
  if (DOT_SEGMENT.test(text.trim()) && (isWholePart || /[/\\]/.test(text)))
    throw new Error(`${quote(text.slice(0, 80))} cannot be a part of a URL's path.`);
  return text.replaceAll("#", "%23");
}
