import type { Target, Path } from "./problems.ts";

/** Where a value stands in its text, as offsets. */
export interface Span {
  start: number;
  end: number;
  key?: number;
  holdsAnchor?: boolean;
  children?: Map<string, Span>;
  /** The value, if it is a text. */
  text?: string;
  /** How it is written, if it is a number or a boolean. */
  spelling?: string;
}

/** Quotes, escapes and folding only add to what is written, so a text's characters can be found in order. */
function offsetInText(source: string, { start, end, text = "" }: Span, offset: number): number {
  const isBlock = /[|>]/.test(source.charAt(start));
  let at = isBlock ? source.indexOf("\n", start) : start + Number(/["']/.test(source.charAt(start)));
  let found = start;
  for (const character of text.slice(0, offset + 1).replace(/\s/g, "")) {
    const next = source.indexOf(character, at);
    if (next < 0 || next >= end) continue;
    found = next;
    at = next + character.length;
  }
  return found;
}

export const spanAt = (root: Span, path: Path): Span | undefined =>
  path.reduce<Span | undefined>((span, part) => span?.children?.get(String(part)), root);

export function offsetOf(source: string, root: Span, path: Path, { key, offset }: Target = {}): number {
  let span = root;
  for (const part of path) {
    const child = span.children?.get(String(part));
    if (!child) return (span.children && span.key) ?? span.start;
    span = child;
  }
  if (key) return span.key ?? span.start;
  if (offset !== undefined && span.text !== undefined) return offsetInText(source, span, offset);
  // A list or mapping under a key begins on a later line than the one that people look for.
  return span.children ? (span.key ?? span.start) : span.start;
}
