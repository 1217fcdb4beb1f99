import type { KeyRange } from "#core";

/**
 * An ordered map, as a B-tree whose pages never change. An update writes new pages along the paths that it touches, so a
 * reader sees one whole version. Pages that thin out are not merged, and those that become empty are dropped.
 */
export type Page =
  | { keys: string[]; values: Uint8Array[] }
  /** Each key is the first of its child. */
  | { keys: string[]; children: number[] };

export interface Pages {
  read(id: number): Promise<Page>;
  /** Gives the new page's id. */
  write(page: Page): Promise<number>;
  /** Told of a page that the new version does not use. */
  replaced(id: number): void;
  readonly largestBytes: number;
}

export const EMPTY_PAGE: Page = { keys: [], values: [] };

type Change = [key: string, value: Uint8Array | undefined];
type Link = [firstKey: string, page: number];

const byKey = ([a]: [string, unknown], [b]: [string, unknown]) => Number(a > b) - Number(a < b);

/** The place of the last key that is not after `key`, or -1. */
function placeOf(keys: string[], key: string): number {
  let [low, high] = [0, keys.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((keys[middle] as string) <= key) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export async function valueIn(pages: Pages, page: Page, key: string): Promise<Uint8Array | undefined> {
  const place = placeOf(page.keys, key);
  if ("values" in page) return page.keys[place] === key ? page.values[place] : undefined;
  const child = page.children[place];
  return child === undefined ? undefined : valueIn(pages, await pages.read(child), key);
}

/** The last first. */
export async function keysIn(pages: Pages, page: Page, { after, before, limit }: KeyRange): Promise<string[]> {
  const found: string[] = [];
  for (let place = placeOf(page.keys, before); place >= 0 && found.length < limit; place--) {
    const key = page.keys[place] as string;
    if ("children" in page) {
      const child = await pages.read(page.children[place] as number);
      found.push(...(await keysIn(pages, child, { after, before, limit: limit - found.length })));
    } else if (key > after && key < before) found.push(key);
    if (key <= after) break;
  }
  return found;
}

/** Into as few parts as fit, of about equal size. */
function split<Value>(rows: [string, Value][], sizeOf: (value: Value) => number, largest: number): [string, Value][][] {
  const sizes = rows.map(([key, value]) => key.length + sizeOf(value) + 4);
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const share = total / Math.ceil(total / largest);
  const parts: [string, Value][][] = [];
  let filled = Infinity;
  for (const [index, row] of rows.entries()) {
    if (filled >= share) [filled] = [0, parts.push([])];
    parts.at(-1)?.push(row);
    filled += sizes[index] as number;
  }
  return parts;
}

const keysOf = (rows: [string, unknown][]) => rows.map(([key]) => key);
const valuesOf = <Value>(rows: [string, Value][]) => rows.map(([, value]) => value);

const branchesOf = (pages: Pages, links: Link[]): Page[] =>
  split(links, () => 5, pages.largestBytes).map((part) => ({ keys: keysOf(part), children: valuesOf(part) }));

const store = (pages: Pages, made: Page[]): Promise<Link[]> =>
  Promise.all(made.map(async (page): Promise<Link> => [page.keys[0] as string, await pages.write(page)]));

/** The pages, not yet stored, that take this one's place. */
async function changed(pages: Pages, page: Page, changes: Change[]): Promise<Page[]> {
  if ("values" in page) {
    const merged = new Map([...page.keys.map((key, place): Change => [key, page.values[place]]), ...changes]);
    const rows = [...merged].filter((row): row is [string, Uint8Array] => row[1] !== undefined).sort(byKey);
    const parts = split(rows, ({ length }) => length, pages.largestBytes);
    return parts.map((part) => ({ keys: keysOf(part), values: valuesOf(part) }));
  }
  const shares = page.children.map((): Change[] => []);
  for (const change of changes) shares[Math.max(placeOf(page.keys, change[0]), 0)]?.push(change);
  const links = page.children.map(async (child, place): Promise<Link[]> => {
    const own = shares[place] ?? [];
    if (own.length === 0) return [[page.keys[place] as string, child]];
    pages.replaced(child);
    return store(pages, await changed(pages, await pages.read(child), own));
  });
  return branchesOf(pages, (await Promise.all(links)).flat());
}

/** Stores the pages of a new version, and gives its top page for the caller to keep. No value removes a key. */
export async function update(pages: Pages, top: Page, changes: Iterable<Change>): Promise<Page> {
  let made = await changed(pages, top, [...changes]);
  while (made.length > 1) made = branchesOf(pages, await store(pages, made));
  let page = made[0] ?? EMPTY_PAGE;
  while ("children" in page && page.children.length === 1) {
    const [only] = page.children as [number];
    pages.replaced(only);
    page = await pages.read(only);
  }
  return page;
}
