// Loads the kernel's own source, with simulated timers, clocks and randomness in place of Node's.
import crypto from "node:crypto";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";
import zlib from "node:zlib";
import { current, Timer } from "./scheduler.mjs";

const ENTRY = `
  export * from "#core";
  export * from "#runtime";
  export { forEach } from "./actors/control/for-each.ts";
  export { backlogOf } from "./packages/embedded/memory-backlog.ts";
  export { MemoryIndex } from "./packages/embedded/memory-index.ts";
  export { fillStore } from "./packages/runtime/backup/fill-store.ts";
  export { readStore } from "./packages/runtime/backup/read-store.ts";
  export { surveyOf } from "./packages/runtime/backup/survey.ts";
  export { randomId } from "./packages/runtime/ids.ts";
`;

/** The kernel of a checkout, by default this one, as the text of one CommonJS module. */
export async function bundleKernel(root = fileURLToPath(new URL("../..", import.meta.url))) {
  const { build } = await import("esbuild");
  const { outputFiles } = await build({
    stdin: { contents: ENTRY, resolveDir: root },
    conditions: ["troupe-source"],
    packages: "external",
    platform: "node",
    format: "cjs",
    target: "node20",
    bundle: true,
    write: false,
    logLevel: "error",
    define: {
      "Date.now": "simulated.date",
      "performance.now": "simulated.now",
      "Math.random": "simulated.random",
      "process.pid": "1",
      "import.meta.url": JSON.stringify(import.meta.url),
    },
  });
  return outputFiles[0].text;
}

let random;
let refills = 0;

const globals = {
  simulated: { date: () => current.date, now: () => current.scheduler.now, random: () => random.next() },
  setTimeout: (callback, ms) => new Timer(callback, ms, false),
  setInterval: (callback, ms) => new Timer(callback, ms, true),
  clearTimeout: (timer) => timer?.close(),
  clearInterval: (timer) => timer?.close(),
  setImmediate: (callback) => current.scheduler.immediately(callback),
  clearImmediate: (immediate) => immediate && (immediate.run = undefined),
};

/** Node would do this on a thread, which answers when it likes. */
const onThisThread =
  (convert) =>
  (bytes, ...rest) =>
    globals.setImmediate(() => {
      const callback = rest.pop();
      let converted;
      try {
        converted = convert(bytes, ...rest);
      } catch (error) {
        return callback(error);
      }
      callback(null, converted);
    });

const modules = {
  "node:crypto": {
    createHash: crypto.createHash,
    hash: crypto.hash,
    randomFillSync: (bytes) => (refills++, random.fill(bytes)),
    randomUUID: () => random.fill(Buffer.alloc(16)).toString("hex"),
  },
  "node:timers/promises": {
    setTimeout: (ms, value) => new Promise((resolve) => globals.setTimeout(() => resolve(value), ms)),
  },
  "node:zlib": { ...zlib, gzip: onThisThread(zlib.gzipSync), gunzip: onThisThread(zlib.gunzipSync) },
};

export function loadKernel(bundle) {
  const require = createRequire(import.meta.url);
  const module = {};
  const scope = { ...globals, module, require: (name) => modules[name] ?? require(name) };
  compileFunction(bundle, Object.keys(scope), { filename: "kernel.js" })(...Object.values(scope));
  return { ...module.exports };
}

/** Rids the kernel of what the last seed left in it. */
export function resetKernel(kernel, source) {
  random = source;
  for (const before = refills; refills === before;) kernel.randomId(1);
  // Killed nodes never stop watching the catalog, which would keep them in memory.
  globalThis[Symbol.for("troupe.catalog")].listeners.clear();
}
