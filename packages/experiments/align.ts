/** An item beside its counterpart. A side is absent if its list has none. */
export interface Aligned<Item> {
  a?: Item;
  b?: Item;
  same: boolean;
}

/** The search costs the square of this. Lists that differ by more are paired by position. */
const MOST_EDITS = 1000;

function byPosition<Item>(as: Item[], bs: Item[], isSame: (a: Item, b: Item) => boolean): Aligned<Item>[] {
  return Array.from({ length: Math.max(as.length, bs.length) }, (_, index) => {
    const [a, b] = [as[index], bs[index]];
    return { a, b, same: a !== undefined && b !== undefined && isSame(a, b) };
  });
}

const differing = (rows: Aligned<unknown>[]) => rows.filter(({ same }) => !same).length;

/** Pairs two lists' items in order, so that an item which only one has does not make all later ones differ. */
export async function align<Item>(
  as: Item[],
  bs: Item[],
  isSame: (a: Item, b: Item) => boolean,
): Promise<Aligned<Item>[]> {
  const plain = byPosition(as, bs, isSame);
  if (differing(plain) <= 1) return plain;
  const { diffArrays } = await import("diff");
  const changes = diffArrays(as, bs, { comparator: isSame, maxEditLength: MOST_EDITS });
  if (!changes) return plain;

  const stretches: Aligned<Item>[][] = [];
  let [from, to] = [
    { a: 0, b: 0 },
    { a: 0, b: 0 },
  ];
  const pairUp = () => {
    stretches.push(byPosition(as.slice(from.a, to.a), bs.slice(from.b, to.b), isSame));
    from = to;
  };
  for (const { added, removed, count } of changes) {
    const isCommon = !added && !removed;
    if (isCommon) pairUp();
    to = { a: to.a + (added ? 0 : count), b: to.b + (removed ? 0 : count) };
    if (isCommon) pairUp();
  }
  pairUp();
  // Where values repeat, the shortest edit can turn one change into a removal here and an addition there.
  const shifted = stretches.flat();
  return differing(shifted) < differing(plain) ? shifted : plain;
}
