// Builds the package into dist/: its code, and then its declarations. Types are checked by `npm run typecheck`, not here.
import { join } from "node:path";
import ts from "typescript";
import "./build-code.mjs";
import { removeStale, replace, root } from "./dist.mjs";

const { config } = ts.readConfigFile(join(root, "tsconfig.json"), ts.sys.readFile);
const { options, fileNames } = ts.parseJsonConfigFileContent(
  { ...config, include: ["packages", "actors"], exclude: [...config.exclude, "**/*.test-d.ts"] },
  ts.sys,
  root,
  { noEmit: false, noCheck: true, emitDeclarationOnly: true },
);
const declarations = [];
const { diagnostics } = ts
  .createProgram(fileNames, options)
  .emit(undefined, (path, text) => declarations.push({ path, text }));

for (const { file, messageText } of diagnostics) {
  console.error(`${file?.fileName ?? "build"}: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`);
}
// The declarations mark a build as done, so one that has failed writes none.
if (diagnostics.length > 0) process.exit(1);
const written = declarations.map(({ path, text }) => replace(path, text));
removeStale(".d.ts", written);
