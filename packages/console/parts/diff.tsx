import { type Change, diffLines, diffWordsWithSpace, parsePatch } from "diff";
import { Fragment } from "preact";
import { useMemo, useState } from "preact/hooks";
import { whole } from "../data/format.ts";

const LINES_AT_FIRST = 300;
const MOST_EDITS = 1000;
/** How many equal characters are shown on each side of a change. */
const CONTEXT = 80;

interface Line {
  kind: "added" | "removed" | "same" | "gap";
  old?: number;
  new?: number;
  text: string;
}

function linesOf(patch: string): Line[] {
  const lines: Line[] = [];
  for (const hunk of parsePatch(patch).flatMap(({ hunks }) => hunks)) {
    let { oldStart, newStart } = hunk;
    if (lines.length > 0) lines.push({ kind: "gap", text: "⋯" });
    for (const line of hunk.lines) {
      const text = line.slice(1);
      if (line.startsWith("+")) lines.push({ kind: "added", new: newStart++, text });
      else if (line.startsWith("-")) lines.push({ kind: "removed", old: oldStart++, text });
      else if (line.startsWith("\\")) lines.push({ kind: "gap", text });
      else lines.push({ kind: "same", old: oldStart++, new: newStart++, text });
    }
  }
  return lines;
}

/** A unified diff. */
export function Patch({ patch }: { patch: string }) {
  const lines = useMemo(() => linesOf(patch), [patch]);
  const [shown, setShown] = useState(LINES_AT_FIRST);
  if (lines.length === 0) return <p class="padded muted">No lines differ.</p>;
  return (
    <div class="patch">
      {lines.slice(0, shown).map((line, index) => (
        <div key={index} class={line.kind}>
          <span class="number">{line.old}</span>
          <span class="number">{line.new}</span>
          <span class="sign">{line.kind === "added" ? "+" : line.kind === "removed" ? "−" : ""}</span>
          <span class="text">{line.text}</span>
        </div>
      ))}
      {lines.length > shown && (
        <button class="more padded" onClick={() => setShown(shown * 4)}>
          {whole(lines.length - shown)} more lines
        </button>
      )}
    </div>
  );
}

interface Piece {
  value: string;
  changed: boolean;
  /** Its place among the parts of both sides. */
  place: number;
}

/** One side's parts. A space between two of its changes belongs to them. */
function sideOf(parts: Change[], other: "added" | "removed"): Piece[] {
  const own = parts.map((part, place) => ({ ...part, place })).filter((part) => !part[other]);
  const isChange = (part: Change | undefined) => part !== undefined && (part.added || part.removed);
  return own.map((part, index) => ({
    value: part.value,
    place: part.place,
    changed: isChange(part) || (part.value === " " && isChange(own[index - 1]) && isChange(own[index + 1])),
  }));
}

/** By words; or by lines where words would take too long, or where texts share so few that they would match by chance. */
function partsOf(a: string, b: string): Change[] | undefined {
  const words = diffWordsWithSpace(a, b, { maxEditLength: MOST_EDITS });
  const shared = words?.reduce((sum, part) => sum + (part.added || part.removed ? 0 : part.value.length), 0) ?? 0;
  return words && shared >= Math.min(a.length, b.length) / 2 ? words : diffLines(a, b, { maxEditLength: MOST_EDITS });
}

/** Two texts side by side, with what only one has marked, and long stretches that both have folded. */
export function WordDiff({ a, b, code }: { a: string; b: string; code?: boolean }) {
  const parts = useMemo(() => partsOf(a, b), [a, b]);
  const [unfolded, setUnfolded] = useState<number[]>([]);

  function shared({ value, place }: Piece) {
    // The cuts fall between words, unless a word is very long.
    const head = place === 0 ? "" : value.slice(0, CONTEXT).replace(/\s+\S*$/, "");
    const tail = place + 1 === parts?.length ? "" : value.slice(-CONTEXT).replace(/^\S*\s+/, "");
    const hidden = value.length - head.length - tail.length;
    if (hidden < 2 * CONTEXT || parts?.length === 1 || unfolded.includes(place)) return value;
    return (
      <Fragment key={place}>
        {head.toWellFormed()}
        <button class="fold" onClick={() => setUnfolded([...unfolded, place])}>
          {whole(hidden)} equal characters
        </button>
        {tail.toWellFormed()}
      </Fragment>
    );
  }

  const side = (text: string, other: "added" | "removed", Mark: "ins" | "del") => (
    <div class={code ? "value" : "value prose"}>
      <span class="text">
        {parts
          ? sideOf(parts, other).map((piece) =>
              piece.changed ? <Mark key={piece.place}>{piece.value}</Mark> : shared(piece),
            )
          : text}
      </span>
    </div>
  );
  return (
    <>
      {side(a, "added", "del")}
      {side(b, "removed", "ins")}
    </>
  );
}
