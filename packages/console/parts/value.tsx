import { useState } from "preact/hooks";
import { counted, inline, whole } from "../data/format.ts";

const TEXT_AT_FIRST = 1500;
const ENTRIES_AT_ONCE = 50;
const OPEN_LEVELS = 2;
const OPEN_ENTRIES = 12;

const isBranch = (value: unknown): value is object =>
  typeof value === "object" && value !== null && Object.keys(value).length > 0;

export function Text({ text }: { text: string }) {
  const [all, setAll] = useState(false);
  if (all || text.length <= TEXT_AT_FIRST) return <span class="text">{text}</span>;
  return (
    <span class="text">
      {text.slice(0, TEXT_AT_FIRST).toWellFormed()}…{" "}
      <button type="button" class="more" onClick={() => setAll(true)}>
        Show all {whole(text.length)} characters
      </button>
    </span>
  );
}

const Leaf = ({ value }: { value: unknown }) =>
  typeof value === "string" && value !== "" ? (
    <Text text={value} />
  ) : (
    <span class="literal">{value === "" ? '""' : inline(value)}</span>
  );

/** What is folded is not drawn, so a large value costs little. */
function Branch({ name, value, level }: { name: string; value: object; level: number }) {
  const size = Object.keys(value).length;
  const [open, setOpen] = useState(level < OPEN_LEVELS && size <= OPEN_ENTRIES);
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span class="key">{name}</span>
        <span class="size">{counted(size, Array.isArray(value) ? "item" : "field")}</span>
      </summary>
      {open && <Entries value={value} level={level + 1} />}
    </details>
  );
}

function Entries({ value, level }: { value: object; level: number }) {
  const [shown, setShown] = useState(ENTRIES_AT_ONCE);
  const entries: [string, unknown][] = Object.entries(value);
  return (
    <div class="entries">
      {entries.slice(0, shown).map(([name, inner]) =>
        isBranch(inner) ? (
          <Branch key={name} name={name} value={inner} level={level} />
        ) : (
          <div key={name} class="entry">
            <span class="key">{name}</span>
            <Leaf value={inner} />
          </div>
        ),
      )}
      {entries.length > shown && (
        <button type="button" class="more" onClick={() => setShown(shown * 4)}>
          {whole(entries.length - shown)} more
        </button>
      )}
    </div>
  );
}

/** Any JSON value, as text or a tree. */
export const Value = ({ value }: { value: unknown }) => (
  <div class={typeof value === "string" ? "value prose" : "value"}>
    {isBranch(value) ? <Entries value={value} level={0} /> : <Leaf value={value} />}
  </div>
);
