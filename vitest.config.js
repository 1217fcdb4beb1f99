import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const { exports, imports } = JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8"));

const aliasOf = (name, path) => ({
  find: new RegExp(`^${name.replace("*", "(.+)")}$`),
  replacement: fileURLToPath(new URL(path, import.meta.url)).replace("*", "$1"),
});
/** The first alias that matches wins, so `#formats/*` must come after the longer patterns that it also matches. */
const aliases = (map, condition, nameOf = (name) => name) =>
  Object.entries(map)
    .sort(([a], [b]) => b.length - a.length)
    .flatMap(([name, paths]) => (paths[condition] ? aliasOf(nameOf(name), paths[condition]) : []));

export default defineConfig({
  resolve: {
    // Tests use the package as it is shipped. A unit that they reach by `#name` or by its path is the source.
    // A condition would not do: Node would be given it too, and the build would then load the source.
    alias: [
      ...aliases(exports, "default", (name) => name.replace(".", "troupe")),
      ...aliases(imports, "troupe-source"),
    ],
  },
  test: {
    include: ["{packages,actors,test}/**/*.test.ts"],
    globalSetup: "test/support/setup.ts",
    setupFiles: "test/support/catalog.ts",
    // A test must not touch the keyring or the `.env` of whoever runs it.
    env: { TROUPE_KEYRING: "off", TROUPE_DOTENV: "off" },
    server: { deps: { external: [/\/dist\//] } },
    tags: [{ name: "slow", description: "Left out of `npm test`, and run by `npm run test:slow`.", timeout: 300_000 }],
    // Files share their worker, since loading and warming up the package costs more than most files' tests.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
    // Most tests spend much of their time waiting for processes and timers.
    maxWorkers: 2 * availableParallelism() + 1,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 25 } },
  },
});
