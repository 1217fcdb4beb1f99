// Bundles the console, with its libraries and fonts, into dist/packages/console.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";
import { outdir, replace, root } from "./dist.mjs";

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

function licenceOf(name) {
  const folder = join(root, "node_modules", name);
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  return `${name}\n\n${readFileSync(join(folder, file), "utf8")}`;
}

const bundled = Object.keys(metafile.inputs).flatMap(
  (path) => /node_modules\/((@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
);
const licences = { path: "licences.txt", contents: [...new Set(bundled)].sort().map(licenceOf).join("\n\n") };

export const consoleFiles = [...outputFiles, licences].map(({ path, contents }) =>
  replace(join(consoleFolder, basename(path)), contents),
);
