export type Span = [start: number, end: number];

/** The spans come in order, and do not overlap. */
export type Finder = (text: string) => Iterable<Span>;

/** What stands around a match, for telling an address from a version. */
export interface Surroundings {
  before: string;
  after: string;
  /** The match's group called `name`, if it has one. */
  name: string;
}

const GLANCE = 24;

/**
 * A finder for a global pattern. If it has a group called `value`, that group must end the match, and only it is
 * found. To take linear time, a pattern must bound each repetition after which it can still fail.
 */
export function matching(pattern: RegExp, accept?: (value: string, around: Surroundings) => boolean): Finder {
  return function* (text) {
    // `matchAll` would copy the pattern, which takes longer than searching a short text.
    for (let from = 0; ;) {
      pattern.lastIndex = from;
      const match = pattern.exec(text);
      if (!match) return;
      const { value = match[0], name = "" } = match.groups ?? {};
      const end = match.index + match[0].length;
      from = Math.max(end, match.index + 1);
      const start = end - value.length;
      const [before, after] = [text.slice(Math.max(0, start - GLANCE), start), text.slice(end, end + GLANCE)];
      if (value && (!accept || accept(value, { before, after, name }))) yield [start, end];
    }
  };
}

/** Spares `find` the texts that lack `clue`, which is quicker to search for. Every match must come with the clue. */
export const onlyWith =
  (clue: RegExp, find: Finder): Finder =>
  (text) =>
    clue.test(text) ? find(text) : [];

export const pattern = (flags: string, ...parts: string[]): RegExp => new RegExp(parts.join(""), `g${flags}`);

export const anyOf = (...choices: string[]): string => `(?:${choices.join("|")})`;

/**
 * The text as finders should read it, at the same length. In JSON text the `n` of `\n` is no part of the next word,
 * so it becomes a form feed, which ends a line but not a quoted value.
 */
export const withoutEscapes = (text: string): string =>
  text.replace(/\\[\\nrt]/g, (escape) => (escape === "\\\\" ? escape : escape === "\\n" ? "\f " : "  "));

/** In order. Of two that overlap the first is kept, and stretched over the other. */
export function disjoint<T extends { span: Span }>(finds: T[]): T[] {
  const kept: T[] = [];
  for (const find of finds.sort(({ span: a }, { span: b }) => a[0] - b[0] || b[1] - a[1])) {
    const last = kept.at(-1);
    if (!last || find.span[0] >= last.span[1]) kept.push(find);
    else if (find.span[1] > last.span[1]) kept[kept.length - 1] = { ...last, span: [last.span[0], find.span[1]] };
  }
  return kept;
}

/** `finds` must be disjoint. */
export function replaceSpans<T extends { span: Span }>(text: string, finds: readonly T[], by: (find: T) => string) {
  let [result, from] = ["", 0];
  for (const find of finds) {
    result += text.slice(from, find.span[0]) + by(find);
    from = find.span[1];
  }
  return result + text.slice(from);
}
