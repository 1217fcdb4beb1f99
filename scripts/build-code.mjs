// Bundles the package's JavaScript into dist/.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { consoleFiles } from "./build-console.mjs";
import { outdir, removeStale, replace, root } from "./dist.mjs";
import { licencesOf } from "./licences.mjs";
import { oneMainChunk } from "./one-main-chunk.mjs";

/** These are loaded by name, in threads or other processes. */
const inThreads = [
  "packages/compute/process.ts",
  "packages/compute/thread.ts",
  "packages/host/lease/thread.ts",
  ...readdirSync(join(root, "packages/formats"))
    .map((name) => `packages/formats/${name}/jobs/index.ts`)
    .filter((file) => existsSync(join(root, file))),
];

// Any other library is bundled. Those are the ones of which Troupe uses a small part, and that take tens of megabytes.
const { dependencies, optionalDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const installed = Object.keys({ ...dependencies, ...optionalDependencies });
const COMPILER = "node_modules/typescript/lib/typescript.js";

// Node takes about a millisecond for each module that it loads, so hundreds of sources become a few chunks.
const bundling = {
  absWorkingDir: root,
  entryPoints: [
    "packages/troupe/index.ts",
    "packages/troupe/testing.ts",
    "packages/troupe/extensions.ts",
    "packages/server/index.ts",
    "packages/cli/main.ts",
    ...inThreads,
  ],
  outbase: ".",
  outdir,
  chunkNames: "chunks/[name]-[hash]",
  // A library's CommonJS build would call `require`, which a module does not have.
  conditions: ["troupe-source", "module"],
  external: installed,
  mainFields: ["module", "main"],
  platform: "node",
  format: "esm",
  target: "node20",
  bundle: true,
  splitting: true,
  write: false,
  logLevel: "warning",
};
const plugins = [await oneMainChunk(bundling, "packages/troupe/index.ts", inThreads)];
const { outputFiles, metafile } = await build({ ...bundling, plugins, metafile: true });
replace(join(outdir, "packages/compute/typescript.cjs"), readFileSync(join(root, COMPILER)));
replace(join(outdir, "licences.txt"), licencesOf([...Object.keys(metafile.inputs), COMPILER]));
// An entry is written after the chunks that it names.
const isChunk = ({ path }) => Number(path.startsWith(join(outdir, "chunks")));
const written = outputFiles.sort((a, b) => isChunk(b) - isChunk(a)).map(({ path, text }) => replace(path, text));
removeStale(".js", [...written, ...consoleFiles]);
