import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/processes.ts";
import { blocksOf, PAGES, proseOf, read } from "./pages.ts";

const LINK = /(?<=\]\()[^)\s]+(?=\))|(?<=<img src=")[^"]+/g;

/** As GitHub makes them. */
const anchorsOf = (page) =>
  (proseOf(page).match(/(?<=^#+ ).*/gm) ?? []).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );

const links = PAGES.flatMap((page) =>
  (proseOf(page).match(LINK) ?? [])
    .filter((link) => !/^[a-z]+:/.test(link))
    .map((link) => {
      const [path, anchor] = link.split("#");
      return { page, link, anchor, target: path ? join(dirname(page), path) : page };
    }),
);

test("every relative link leads to a file, and to a heading in it", () => {
  const isBroken = ({ target, anchor }) =>
    !existsSync(ROOT + target) || (anchor && !anchorsOf(target).includes(anchor));
  expect(links.length).toBeGreaterThan(200);
  expect(links.filter(isBroken).map(({ page, link }) => `${page}: ${link}`)).toEqual([]);
});

test("the README leads to every page of the manual, and to a file format's through files.md", () => {
  const listed = links.filter(({ page }) => ["README.md", "docs/files.md"].includes(page)).map(({ target }) => target);
  expect(PAGES.filter((page) => page.startsWith("docs/") && !listed.includes(page))).toEqual([]);
});

test("every fenced block names a language that these tests know", () => {
  const [checked, shownOnly] = [
    ["ts", "js", "sh", "yaml", "json"],
    ["text", "ini", "dockerfile", "mermaid"],
  ];
  for (const page of PAGES) {
    const blocks = blocksOf(page);
    expect(blocks.length * 2, page).toBe(read(page).match(/^ *```/gm)?.length ?? 0);
    for (const { line, language } of blocks) expect([...checked, ...shownOnly], `${page}:${line}`).toContain(language);
  }
});
