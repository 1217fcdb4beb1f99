import { useRef, useState } from "preact/hooks";

export interface Kept<Item> {
  key: string;
  item: Item;
  /** Whether the server still lists it. */
  listed: boolean;
  /** Keeps it until it is dropped, however many others come. */
  pin: () => void;
  drop: () => void;
  /** Moves it to the place of another, which goes. */
  replace: (other: string) => void;
}

/** Of those that the server no longer lists. A page may stay open for days. */
const MOST_UNLISTED = 50;

/** A list that holds still: what has been shown keeps its place, also once it is not listed, and what is new comes last. */
export function useKept<Item>(items: readonly Item[], keyOf: (item: Item) => string): Kept<Item>[] {
  const [, redraw] = useState({});
  const memory = useRef({ shown: new Map<string, Item>(), pinned: new Set<string>(), dropped: new Set<string>() });
  const { shown, pinned, dropped } = memory.current;

  const listed = new Map(items.map((item) => [keyOf(item), item]));
  // The list may be older than the drop, and must not bring the item back.
  for (const key of dropped) if (!listed.has(key)) dropped.delete(key);
  for (const [key, item] of listed) if (!dropped.has(key)) shown.set(key, item);
  const spare = [...shown.keys()].filter((key) => !listed.has(key) && !pinned.has(key));
  for (const key of spare.slice(0, -MOST_UNLISTED)) shown.delete(key);

  function drop(key: string) {
    memory.current.shown.delete(key);
    pinned.delete(key);
    dropped.add(key);
    redraw({});
  }

  function replace(other: string, key: string, item: Item) {
    if (!memory.current.shown.has(other)) return;
    const rest = [...memory.current.shown].filter(([each]) => each !== key);
    memory.current.shown = new Map(rest.map((entry) => (entry[0] === other ? [key, item] : entry)));
    drop(other);
  }

  return Array.from(shown, ([key, item]) => ({
    key,
    item,
    listed: listed.has(key),
    pin: () => void pinned.add(key),
    drop: () => drop(key),
    replace: (other) => replace(other, key, item),
  }));
}
