import { createRequire, SourceMap, type SourceMapPayload } from "node:module";
import type { TsConfigJson } from "get-tsconfig";
import type { Jiti, TransformOptions } from "jiti";
import type TypeScript from "typescript";

type CompilerOptions = TsConfigJson.CompilerOptions;

const HAS_JSX = /\.[jt]sx$/;
/** `class` as the start of a declaration or an expression. A match in a comment only costs time. */
const HAS_CLASS = /\bclass\b\s*(?:[\p{ID_Continue}$]+\s*)?(?:[{</]|extends\b|implements\b)/u;
/** For these, TypeScript assigns a class's fields instead of defining them. */
const OLD_TARGET = /^es(?:[356]|201\d|202[01])$/i;

/** Those of a project's settings that change what its code does. */
function emitOptionsOf(options: CompilerOptions): CompilerOptions {
  const { experimentalDecorators, emitDecoratorMetadata, verbatimModuleSyntax } = options;
  const { jsx, jsxFactory, jsxFragmentFactory, jsxImportSource, target = "esnext" } = options;
  return {
    experimentalDecorators,
    emitDecoratorMetadata,
    verbatimModuleSyntax,
    useDefineForClassFields: options.useDefineForClassFields ?? !OLD_TARGET.test(target),
    // `preserve` leaves JSX to a bundler, and here there is none.
    ...(jsx === "react" || (jsxFactory && !jsx?.startsWith("react-jsx"))
      ? { jsx: "react", jsxFactory, jsxFragmentFactory }
      : { jsx: jsx === "react-jsxdev" ? jsx : "react-jsx", jsxImportSource }),
  };
}

/**
 * The settings to compile a file with, or nothing if it is enough to strip its types. That spares most workflows the
 * time and the memory of loading TypeScript.
 */
export function emitOptionsFor(file: TransformOptions, project?: CompilerOptions): CompilerOptions | undefined {
  const dependsOnSettings =
    file.ts && project && (project.verbatimModuleSyntax === true || HAS_CLASS.test(file.source));
  return dependsOnSettings || HAS_JSX.test(file.filename ?? "") ? emitOptionsOf(project ?? {}) : undefined;
}

interface Position {
  line: number;
  column: number;
}
interface BabelNode {
  loc?: { start: Position; end: Position };
}

/** A Babel plugin that puts each node back on its line in the user's file, so that stack traces name that line. */
function restoreLines(map: SourceMap) {
  const original = ({ line, column }: Position): Position | undefined => {
    const entry = map.findEntry(line - 1, column);
    // Code that TypeScript has added gets the entry of whatever came before it.
    if (!("originalLine" in entry) || entry.generatedLine !== line - 1) return undefined;
    return { line: entry.originalLine + 1, column: entry.originalColumn };
  };
  return ({ types }: { types: { traverseFast(root: BabelNode, visit: (node: BabelNode) => void): void } }) => ({
    pre: ({ ast }: { ast: BabelNode }) =>
      types.traverseFast(ast, (node) => {
        const start = node.loc && original(node.loc.start);
        node.loc = start && { start, end: start };
      }),
  });
}

/** Compiles a file with TypeScript, and has `jiti` turn its imports and exports into the loader's own. */
export function transpile(file: TransformOptions, options: CompilerOptions, jiti: Jiti): string {
  const ts = createRequire(import.meta.url)("#compute/typescript") as typeof TypeScript;
  const all = { ...options, target: "es2022", module: "preserve", sourceMap: true, removeComments: true };
  const { outputText, sourceMapText, diagnostics } = ts.transpileModule(file.source, {
    fileName: file.filename,
    compilerOptions: ts.convertCompilerOptionsFromJson(all, ".").options,
    reportDiagnostics: true,
  });

  const fault = diagnostics?.find((each) => each.file);
  if (fault?.file) {
    const { line, character } = fault.file.getLineAndCharacterOfPosition(fault.start ?? 0);
    const problem = ts.flattenDiagnosticMessageText(fault.messageText, " ");
    throw new Error(`ParseError: ${problem} ${file.filename}:${line + 1}:${character + 1}`);
  }
  const map = new SourceMap(JSON.parse(sourceMapText ?? "") as SourceMapPayload);
  return jiti.transform({ ...file, source: outputText, ts: false, babel: { plugins: [restoreLines(map)] } });
}
