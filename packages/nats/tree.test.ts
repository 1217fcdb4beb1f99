import fc from "fast-check";
import { expect, test } from "vitest";
import { EMPTY_PAGE, keysIn, update, valueIn } from "./tree.ts";

function newPages() {
  const stored = new Map();
  const pages = {
    largestBytes: 60,
    reads: 0,
    ids: 0,
    unused: [],
    read: async (id) => (pages.reads++, stored.get(id)),
    write: async (page) => (stored.set(++pages.ids, page), pages.ids),
    replaced: (id) => void pages.unused.push(id),
  };
  return { stored, pages };
}

const reachable = (stored, page) => (page.children ?? []).flatMap((id) => [id, ...reachable(stored, stored.get(id))]);

test("a tree holds what a map holds, and names each page that it no longer uses", async () => {
  const key = fc.integer({ min: 0, max: 300 }).map(String);
  const batch = fc.array(fc.tuple(key, fc.option(fc.uint8Array({ maxLength: 90 }), { nil: undefined, freq: 2 })), {
    size: "medium",
  });
  const holds = fc.asyncProperty(fc.array(batch), key, key, fc.nat(40), async (batches, from, before, limit) => {
    const [{ stored, pages }, model] = [newPages(), new Map()];
    let top = EMPTY_PAGE;
    for (const changes of batches) {
      top = await update(pages, top, new Map(changes));
      for (const [name, value] of changes) {
        if (value) model.set(name, value);
        else model.delete(name);
      }
      for (const id of pages.unused.splice(0)) stored.delete(id);
    }
    const inRange = [...model.keys()].filter((name) => name > from && name < before);
    expect(await keysIn(pages, top, { after: from, before, limit })).toEqual(inRange.sort().reverse().slice(0, limit));
    expect(await keysIn(pages, top, { after: "", before: "~", limit: 999 })).toEqual(
      [...model.keys()].sort().reverse(),
    );
    expect(await valueIn(pages, top, from)).toBe(model.get(from));
    expect(reachable(stored, top).sort()).toEqual([...stored.keys()].sort());
  });
  await fc.assert(holds, { seed: 1, numRuns: 150 });
});

test("a range reads only the pages that hold it", async () => {
  const { pages } = newPages();
  pages.largestBytes = 1000;
  const rows = Array.from({ length: 20_000 }, (_, index) => [String(100_000 + index), new Uint8Array(10)]);
  const top = await update(pages, EMPTY_PAGE, rows);
  expect(await keysIn(pages, top, { after: "11", before: "115", limit: 2 })).toEqual(["114999", "114998"]);
  expect(pages.reads).toBeLessThanOrEqual(4);
});
