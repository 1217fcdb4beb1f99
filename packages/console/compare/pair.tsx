import { WordDiff } from "../parts/diff.tsx";
import { Value } from "../parts/value.tsx";

const one = (value: unknown) => (value === undefined ? <p class="value muted">Not there</p> : <Value value={value} />);

const asJson = (value: unknown) => JSON.stringify(value, undefined, 2);

function Sides({ a, b }: { a: unknown; b: unknown }) {
  if (typeof a === "string" && typeof b === "string") return <WordDiff a={a} b={b} />;
  if (a !== undefined && b !== undefined) return <WordDiff a={asJson(a)} b={asJson(b)} code />;
  return (
    <>
      {one(a)}
      {one(b)}
    </>
  );
}

/** Two values side by side, with their differences marked. */
export const Pair = ({ name, a, b }: { name: string; a: unknown; b: unknown }) => (
  <section class="difference" aria-label={name}>
    <h3>{name}</h3>
    <div class="columns sides">
      <Sides a={a} b={b} />
    </div>
  </section>
);

/** Of these named pairs, those whose sides differ. */
export const differingIn = (pairs: Record<string, unknown[]>) =>
  Object.entries(pairs).flatMap(([name, [a, b]]) =>
    asJson(a) === asJson(b) ? [] : [<Pair key={name} name={name} a={a} b={b} />],
  );
