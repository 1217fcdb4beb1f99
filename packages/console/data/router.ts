import { Cell } from "./cell.ts";
import { type Query, withQuery } from "./client.ts";

/** What follows the `#`: `/runs/ID?at=3`. */
export interface Address {
  section: string;
  id?: string;
  query: Partial<Record<string, string>>;
}

/** Browsers limit how often a page may change its address, and a slider would pass that. */
const WRITE_DELAY_MS = 200;

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function parse(hash: string): Address {
  const [, section, id, query] = /^#?\/?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s.exec(hash) ?? [];
  return {
    section: section || "runs",
    id: id ? decoded(id) : undefined,
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

const address = new Cell(parse(location.hash));
let unwritten: { from: string; to: string } | undefined;
let resting: number | undefined;

function write(): void {
  const change = unwritten;
  clearTimeout(resting);
  resting = unwritten = undefined;
  if (change?.from !== location.hash) return;
  history.replaceState(null, "", change.to);
  resting = setTimeout(write, WRITE_DELAY_MS);
}

addEventListener("hashchange", () => {
  unwritten = undefined;
  address.set(parse(location.hash));
});
// A click may follow a link, and Back must then return to the view as it was left.
addEventListener("click", write, { capture: true });

export const useAddress = (): Address => address.use();

export const link = (section: string, id?: string, query?: Query): string =>
  withQuery(`#/${section}${id === undefined ? "" : `/${encodeURIComponent(id)}`}`, query);

export function go(to: string): void {
  write();
  location.hash = to;
}

/** Changes this page's query, and adds nothing to the browser's history. */
export function amend(change: Query): void {
  const { section, id, query } = address.value;
  unwritten = { from: location.hash, to: link(section, id, { ...query, ...change }) };
  address.set(parse(unwritten.to));
  if (resting === undefined) write();
}
