import { readFile } from "node:fs/promises";
import { relative } from "node:path";
import { build } from "esbuild";

function reachedFrom(inputs, entries, follows) {
  const reached = new Set(entries);
  for (const file of reached)
    for (const each of inputs[file].imports) if (each.path in inputs && follows(each)) reached.add(each.path);
  return reached;
}

/**
 * esbuild makes a chunk for each set of entries that share code, so every lazy import cuts the main entry's code into
 * more pieces. This plugin has the lazy entries import the main one, which is loaded by then anyway, and so keeps it
 * together. What the `light` entries reach is left alone, since they load without it.
 */
export async function oneMainChunk(options, main, light) {
  const { inputs, outputs } = (await build({ ...options, metafile: true })).metafile;
  const eager = reachedFrom(inputs, [main], ({ kind }) => kind === "import-statement");
  const spared = reachedFrom(inputs, light, () => true);
  const lazy = Object.values(outputs)
    .map(({ entryPoint }) => entryPoint)
    .filter((entry) => entry && !eager.has(entry) && !spared.has(entry));
  return {
    name: "one-main-chunk",
    setup({ onLoad }) {
      onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        if (!lazy.includes(relative(options.absWorkingDir, path).replaceAll("\\", "/"))) return undefined;
        const imported = JSON.stringify(`${options.absWorkingDir}/${main}`);
        return { loader: "ts", contents: `${await readFile(path, "utf8")}\nimport ${imported};` };
      });
    },
  };
}
