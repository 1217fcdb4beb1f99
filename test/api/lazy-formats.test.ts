import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/processes.ts";

/** The source files in the chunks that an entry imports at once. The bundler names each in a comment. */
function loadedBy(entry) {
  const chunks = new Set([join(ROOT, "dist", entry)]);
  const sources = new Set();
  for (const chunk of chunks) {
    const text = readFileSync(chunk, "utf8");
    for (const [, path] of text.matchAll(/^(?:import|\} from|export \* from) .*?"(\.[^"]+)";$/gm))
      chunks.add(join(dirname(chunk), path));
    for (const [, source] of text.matchAll(/^\/\/ ((?:packages|actors)\/\S+\.ts)$/gm)) sources.add(source);
  }
  return [...sources];
}

test.each(["packages/troupe/index.js", "packages/cli/main.js"])(
  "%s loads nothing that reads or runs a format",
  (entry) => {
    const loaded = loadedBy(entry);
    expect(loaded).toContain("packages/host/open.ts");
    const ofFormats = loaded.filter((source) => /^packages\/formats\/(?!common)/.test(source));
    expect(
      ofFormats.filter((source) => !/^packages\/formats\/\w+\/(api\/[\w-]+|index|extension|cli)\.ts$/.test(source)),
    ).toEqual([]);
  },
);
