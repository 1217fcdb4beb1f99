import { type Item, sizeOf } from "./items.ts";

const AHEAD_BYTES = 256 * 1024;

async function firstItemsOf(items: AsyncGenerator<Item>): Promise<Item[]> {
  const first: Item[] = [];
  for (let size = 0; size < AHEAD_BYTES;) {
    const next = await items.next();
    if (next.done) break;
    first.push(next.value);
    size += sizeOf(next.value);
  }
  return first;
}

/** The items of each source in turn. The beginnings of `width` sources are read at once, to hide the store's latency. */
export async function* readAhead<Source>(
  sources: AsyncIterable<Source>,
  width: number,
  itemsOf: (source: Source) => AsyncGenerator<Item>,
): AsyncGenerator<Item> {
  const begun: { first: Promise<Item[]>; rest: AsyncGenerator<Item> }[] = [];
  async function* finishAllBut(count: number) {
    for (let oldest = begun[0]; oldest && begun.length > count; oldest = begun[0]) {
      yield* await oldest.first;
      yield* oldest.rest;
      begun.shift();
    }
  }
  try {
    for await (const source of sources) {
      const rest = itemsOf(source);
      const first = firstItemsOf(rest);
      // It is reported when its turn comes.
      first.catch(() => undefined);
      begun.push({ first, rest });
      yield* finishAllBut(width - 1);
    }
    yield* finishAllBut(0);
  } finally {
    await Promise.allSettled(begun.map(({ rest }) => rest.return(undefined)));
  }
}
