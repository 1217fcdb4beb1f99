import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import tseslint from "typescript-eslint";

/** Each folder, and the others that it may import. */
const layers = {
  "packages/core": [],
  "packages/io": ["core"],
  "packages/runtime": ["core", "io"],
  "packages/embedded": ["core"],
  "packages/nats": ["core", "io"],
  "packages/compute": ["core"],
  "packages/models": ["core", "io"],
  actors: ["core", "io", "compute", "models", "actors"],
  "packages/formats": ["core", "io", "compute", "actors", "formats"],
  "packages/troupe": ["core", "io", "runtime", "embedded", "nats", "compute", "models", "actors", "formats"],
  "packages/server": ["io", "troupe"],
  "packages/console": ["server"],
  "packages/cli": ["io", "troupe", "server"],
};

const IO_MODULES = "^(node:)?(fs|net|http|https|child_process|worker_threads|os)(/|$)";
const IMPORT = ":matches(ImportExpression, TSImportType)";
const REQUIRE = 'CallExpression:matches([callee.name="require"], [callee.callee.name="createRequire"])';
const ONLY_TYPES = { regex: "^#", allowTypeImports: true, message: "The page may import only the HTTP API's types." };

/** `depth` is how many folders below its package a file lies, and so how far up it may reach. */
function importRule(folder, allowed, depth) {
  const patterns = [
    {
      regex: `^#(?!(${allowed.join("|")})(/[a-z-]+)?$)`,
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
  Object.entries(layers).flatMap(([folder, allowed]) =>
    [0, 1, 2, 3, 4, 5].map((depth) => importRule(folder, allowed, depth)),
  ),
);
