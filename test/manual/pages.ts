import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/processes.ts";

const FENCE = /^( *)```(\w*)\n([^]*?)^\1```$/gm;

const markdownIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `${folder}/${name}`);

export const PAGES = ["README.md", "CONTRIBUTING.md", ...markdownIn("docs"), ...markdownIn("examples")];

export const read = (page) => readFileSync(join(ROOT, page), "utf8");

/** A page without its fenced blocks. */
export const proseOf = (page) => read(page).replace(FENCE, "");

/** A page's fenced blocks. `file` is the name that a first line such as `// trip.ts` gives. */
export function blocksOf(page) {
  const text = read(page);
  return [...text.matchAll(FENCE)].map(({ 1: indent, 2: language, 3: body, index }) => {
    const code = body.replace(new RegExp(`^${indent}`, "gm"), "");
    const line = text.slice(0, index).split("\n").length;
    return { page, line, language, code, file: /^(?:\/\/|#) ([\w.-]+\.\w+)(?::|\n)/.exec(code)?.[1] };
  });
}

export const blocksIn = (...languages) =>
  PAGES.flatMap(blocksOf).filter(({ language }) => languages.includes(language));
