// Lists what the built package declares, in an order that does not depend on which file declares it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { ROOT } from "../support/processes.ts";

export const isOurs = (node) => node.getSourceFile().fileName.startsWith(join(ROOT, "dist"));
const isHidden = (member) =>
  (member.name && ts.isPrivateIdentifier(member.name)) ||
  (ts.getCombinedModifierFlags(member) & ts.ModifierFlags.NonPublicAccessibilityModifier) !== 0;

function entryPoints() {
  const { name, exports } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  return Object.entries(exports)
    .filter(([, target]) => target.default)
    .map(([path, target]) => [join(name, path), join(ROOT, target.default.replace(/\.js$/, ".d.ts"))]);
}

/** What each entry of the built package exports, by name. `symbol` is the declaration's own. */
export function readExports() {
  const files = entryPoints();
  const program = ts.createProgram(
    files.map(([, file]) => file),
    { module: ts.ModuleKind.NodeNext, types: [], noLib: true },
  );
  const checker = program.getTypeChecker();
  const resolve = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
  const entries = files.map(([entry, file]) => {
    const module = checker.getSymbolAtLocation(program.getSourceFile(file));
    const values = new Set(checker.getPropertiesOfType(checker.getTypeOfSymbol(module)).map(({ name }) => name));
    const exports = checker
      .getExportsOfModule(module)
      .map((each) => ({ name: each.name, symbol: resolve(each), isValue: values.has(each.name) }));
    return [entry, exports];
  });
  /** What a node names, if it is a name. */
  function symbolAt(node) {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
    return symbol && resolve(symbol);
  }
  return { entries, symbolAt };
}

export function describeDeclarations() {
  const { entries, symbolAt } = readExports();
  const printer = ts.createPrinter({ removeComments: true });
  const reached = new Set();

  function reach(node) {
    const target = symbolAt(node);
    const declared = target?.declarations?.[0];
    const isTopLevel = declared && (ts.isVariableDeclaration(declared) || ts.isSourceFile(declared.parent ?? declared));
    if (isTopLevel && !ts.isSourceFile(declared) && isOurs(declared)) reached.add(target);
    ts.forEachChild(node, reach);
  }

  /** A class that is exported only as a type cannot be constructed by a program. */
  function textOf(symbol, isValue) {
    const texts = symbol.declarations.map((declaration) => {
      let shown = declaration;
      if (ts.isClassDeclaration(declaration)) {
        const { name, typeParameters, heritageClauses, members } = declaration;
        const kept = members.filter((member) => !isHidden(member) && (isValue || !ts.isConstructorDeclaration(member)));
        shown = ts.factory.updateClassDeclaration(declaration, [], name, typeParameters, heritageClauses, kept);
      }
      ts.forEachChild(shown, reach);
      const text = printer.printNode(ts.EmitHint.Unspecified, shown, declaration.getSourceFile());
      return ts.isVariableDeclaration(shown) ? `const ${text};` : text.replace(/^(export )?(declare )?/, "");
    });
    return texts.join("\n").replace(/import\("[.#][^"]*"\)\./g, "");
  }

  const exported = new Set();
  const sections = entries.map(([entry, exports]) => {
    const items = exports.map(({ name, symbol, isValue }) => {
      exported.add(symbol);
      const alias = name === symbol.name ? "" : `// as ${name}\n`;
      return [name, alias + textOf(symbol, isValue)];
    });
    return [entry, items];
  });

  // The set grows while it is read.
  const unnamed = [];
  for (const symbol of reached) if (!exported.has(symbol)) unnamed.push([symbol.name, textOf(symbol, false)]);

  const inOrder = (items) => items.sort((a, b) => (a.join() < b.join() ? -1 : 1)).map(([, text]) => text);
  return [...sections, ["Not exported, but part of the above", unnamed]]
    .map(([title, items]) => `// ==== ${title}\n\n${inOrder(items).join("\n")}\n`)
    .join("\n");
}
