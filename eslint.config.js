import { readdirSync } from "node:fs";
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import { createNodeResolver, importX } from "eslint-plugin-import-x";
import globals from "globals";
import tseslint from "typescript-eslint";

const KERNEL = ["core", "io", "runtime", "embedded", "nats", "compute"];
const BUILT_IN = ["models", "actors", "actors/[a-z-]+", "formats/common"];
const FORMATS = readdirSync(new URL("packages/formats", import.meta.url)).filter((name) => name !== "common");

/** Each folder, and the `#names` that it may import. Only packages/troupe may import a format. */
const layers = {
  "packages/core": [],
  "packages/io": ["core"],
  "packages/runtime": ["core", "io"],
  "packages/embedded": ["core", "io"],
  "packages/nats": ["core", "io"],
  "packages/compute": ["core", "io", "compute/typescript"],
  "packages/models": ["core", "io"],
  actors: ["core", "io", "compute", "models", "actors", "actors/[a-z-]+"],
  "packages/formats/common": ["core", "io", "actors/common"],
  "packages/host": [...KERNEL, ...BUILT_IN],
  "packages/experiments": ["core", "io", "runtime", "host", "actors/common"],
  ...Object.fromEntries(
    FORMATS.map((name) => [`packages/formats/${name}`, [...KERNEL, ...BUILT_IN, "host", "cli", "console"]]),
  ),
  "packages/troupe": [...KERNEL, ...BUILT_IN, "host", "host/testing", "experiments", "formats/.+", "cli", "console"],
  "packages/server": ["io", "troupe", "troupe/internal"],
  "packages/console": ["server/[a-z-]+", "troupe/console"],
  "packages/cli": [
    "io",
    "runtime",
    "host",
    "troupe",
    "troupe/(internal|commands)",
    "server",
    "server/(json|access|mcp/stdio)",
  ],
};

/** A name of a format's, in an identifier or a text of shared code, is a case for that format. */
const FORMAT_WORDS =
  "/[Ff]orest[Hh]ub|ENGINE_|Edge(Engine|File|Function|Scope)|Ark[A-Z]|PromptPack|^(flow|teams?|composition)([.:]|$)|(Team|Flow|Composition)([A-Z]|s?$)/";
const NO_CASE_FOR_A_FORMAT = {
  selector: `Identifier[name=${FORMAT_WORDS}], Literal[value=${FORMAT_WORDS}], TemplateElement[value.raw=${FORMAT_WORDS}]`,
  message: "Shared code has no case for a format. Give the format's extension a way to say it.",
};
const isShared = (folder) => !/^packages\/(formats|troupe)\b/.test(folder);

const IO_MODULES = "^(node:)?(fs|net|http|https|child_process|worker_threads|os)(/|$)";
const IMPORT = ":matches(ImportExpression, TSImportType)";
const REQUIRE = 'CallExpression:matches([callee.name="require"], [callee.callee.name="createRequire"])';
const ONLY_TYPES = {
  regex: "^#server",
  allowTypeImports: true,
  message: "The page may import only the HTTP API's types.",
};

/** `depth` is how many folders below its package a file lies, and so how far up it may reach. */
function importRule(folder, allowed, depth) {
  const patterns = [
    {
      regex: `^#(?!(${allowed.join("|")})$)`,
      message: `${folder} may import: ${allowed.join(", ") || "nothing"}.`,
    },
    { regex: `^(\\.\\./){${depth + 1}}`, message: "Reach another package through its #name." },
    { regex: "^troupe(/(?!package.json)|$)", message: "Reach another package through its #name." },
  ];
  if (folder !== "packages/nats") patterns.push({ regex: "^nats(/|$)", message: "Only packages/nats speaks NATS." });
  if (folder === "packages/console") patterns.push(ONLY_TYPES);
  if (folder === "packages/core") patterns.push({ regex: IO_MODULES, message: "The core does no I/O." });
  const lazyImports = patterns.map(({ regex, message }) => {
    const named = `/${regex.replaceAll("/", "\\u002F")}/`;
    return { selector: `${IMPORT}[source.value=${named}], ${REQUIRE}[arguments.0.value=${named}]`, message };
  });
  if (isShared(folder)) lazyImports.push(NO_CASE_FOR_A_FORMAT);
  return {
    files: [`${folder}/${"*/".repeat(depth)}*.{ts,tsx}`],
    ignores: ["**/*.test.ts", "**/*.test-d.ts"],
    rules: { "no-restricted-imports": ["error", { patterns }], "no-restricted-syntax": ["error", ...lazyImports] },
  };
}

export default defineConfig(
  globalIgnores(["dist", ".tools", "**/.troupe", "**/node_modules"]),
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["**/*.{ts,tsx}"], extends: [tseslint.configs.recommended] },
  {
    files: ["packages/**/*.{ts,tsx}", "actors/**/*.ts", "examples/**/*.ts"],
    ignores: ["**/*.test.ts"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/no-non-null-assertion": "error",
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "@typescript-eslint/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],
      // Ports are asynchronous even where one back end has nothing to wait for.
      "@typescript-eslint/require-await": "off",
    },
  },
  {
    // Imports of types alone, and those made on first use, may go in a circle.
    files: ["packages/**/*.{ts,tsx}", "actors/**/*.ts"],
    plugins: { "import-x": importX },
    settings: {
      "import-x/extensions": [".ts", ".tsx"],
      "import-x/parsers": { "@typescript-eslint/parser": [".ts", ".tsx"] },
      "import-x/resolver-next": [createNodeResolver({ conditionNames: ["troupe-source", "import"] })],
    },
    rules: { "import-x/no-cycle": ["error", { ignoreExternal: true, allowUnsafeDynamicCyclicDependency: true }] },
  },
  Object.entries(layers).flatMap(([folder, allowed]) =>
    [0, 1, 2, 3, 4, 5].map((depth) => importRule(folder, allowed, depth)),
  ),
);
