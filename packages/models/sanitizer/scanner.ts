import { digest, replaceSpans, type Span } from "#core";
import type { Detector } from "./detector.ts";

/** Stands where an earlier detector has found something. */
export const TAKEN = "\0";

/** How many texts a scanner remembers. Each takes about 150 bytes. */
const REMEMBERED_TEXTS = 20_000;

export interface Detected {
  span: Span;
  detector: Detector;
}

export const blanked = (text: string, finds: readonly { span: Span }[]): string =>
  finds.length > 0 ? replaceSpans(text, finds, ({ span: [start, end] }) => TAKEN.repeat(end - start)) : text;

/** The parts of a span that are not taken, so that no value which is turned back can hold a credential. */
export const around = ([start, end]: Span, text: string): Span[] =>
  Array.from(text.slice(start, end).matchAll(/[^\0]+/g), ({ 0: part, index }): Span => [
    start + index,
    start + index + part.length,
  ]);

/** What the detectors find, in the order of the text. Each sees only what those before it have left. */
export function detect(text: string, detectors: readonly Detector[]): Detected[] {
  const found: Detected[][] = [];
  let rest = text;
  for (const detector of detectors) {
    const finds = [...detector.find(rest)].flatMap((whole) => around(whole, rest).map((span) => ({ span, detector })));
    if (finds.length === 0) continue;
    found.push(finds);
    rest = blanked(rest, finds);
  }
  return found.flat().sort((a, b) => a.span[0] - b.span[0]);
}

/**
 * Each call of a conversation sends its earlier messages again, so a node remembers where it found something in the
 * texts that it has read. It keeps their digests, and no text.
 */
export class Scanner {
  #recent = new Map<string, readonly Detected[]>();
  #older = new Map<string, readonly Detected[]>();

  constructor(readonly detectors: readonly Detector[]) {}

  scan(text: string): readonly Detected[] {
    if (!text || this.detectors.length === 0) return [];
    const key = digest(text);
    const found = this.#recent.get(key) ?? this.#older.get(key) ?? detect(text, this.detectors);
    if (this.#recent.size >= REMEMBERED_TEXTS / 2) {
      this.#older = this.#recent;
      this.#recent = new Map();
    }
    this.#recent.set(key, found);
    return found;
  }
}
