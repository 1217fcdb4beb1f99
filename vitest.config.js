import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const conditions = ["troupe-source", "node", "import", "default"];
const built = (path) => fileURLToPath(new URL(`dist/packages/${path}/index.js`, import.meta.url));

export default defineConfig({
  resolve: {
    conditions,
    // Tests use the package as it is shipped. A unit that they reach by `#name` or by its path is the source.
    alias: [
      { find: /^troupe$/, replacement: built("troupe") },
      { find: /^troupe\/testing$/, replacement: built("troupe/testing") },
      { find: /^troupe\/server$/, replacement: built("server") },
    ],
  },
  ssr: { resolve: { conditions } },
  test: {
    include: ["{packages,actors,test}/**/*.test.ts"],
    globalSetup: "test/support/setup.ts",
    // A test must not touch the keyring of whoever runs it.
    env: { TROUPE_KEYRING: "off" },
    server: { deps: { external: [/\/dist\//] } },
    // Most tests spend much of their time waiting for processes and leases.
    maxWorkers: availableParallelism() + 1,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 10 } },
  },
});
