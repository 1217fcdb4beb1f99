// Bundles the console, with its libraries and fonts, into dist/packages/console.
import { basename, join } from "node:path";
import { build } from "esbuild";
import { outdir, replace, root } from "./dist.mjs";
import { licencesOf } from "./licences.mjs";

const consoleFolder = join(outdir, "packages", "console");

const { outputFiles, metafile } = await build({
  absWorkingDir: join(root, "packages", "console"),
  entryPoints: ["main.tsx", "styles/main.css", "index.html", "icon.svg"],
  entryNames: "[name]",
  loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
  outdir: consoleFolder,
  conditions: ["troupe-source"],
  format: "esm",
  target: "es2023",
  bundle: true,
  minify: true,
  preserveSymlinks: true,
  metafile: true,
  write: false,
  logLevel: "warning",
});

const licences = { path: "licences.txt", contents: licencesOf(Object.keys(metafile.inputs)) };

export const consoleFiles = [...outputFiles, licences].map(({ path, contents }) =>
  replace(join(consoleFolder, basename(path)), contents),
);
