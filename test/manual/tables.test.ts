import { expect, test } from "vitest";
import { PAGES, proseOf } from "./pages.ts";

const MAX_CELL_LENGTH = 200;

/** An escaped `|` is part of its cell. Rules under the headers are left out, since they are as wide as the column. */
const cellsOf = (text) =>
  (text.match(/^ *\|.*/gm) ?? [])
    .flatMap((row) => row.split(/(?<!\\)\|/))
    .map((cell) => cell.trim())
    .filter((cell) => !/^[:-]*$/.test(cell));

test("no table cell passes 200 characters: what is longer belongs in a paragraph", () => {
  const cells = PAGES.flatMap((page) => cellsOf(proseOf(page)).map((cell) => ({ page, cell })));
  expect(cells.length).toBeGreaterThan(500);
  expect(cells.filter(({ cell }) => cell.length > MAX_CELL_LENGTH)).toEqual([]);
});
