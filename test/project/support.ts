import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { temporaryFolder } from "../support/stores.ts";

/** Writes each file, as JSON if it is given as an object. */
export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isText = typeof content === "string" || content instanceof Uint8Array;
    writeFileSync(join(folder, name), isText ? content : JSON.stringify(content));
  }
  return folder;
}

export const project = (files) => writeFiles(temporaryFolder(), files);

/** A module whose workflow has one executor, which gives the value of this expression. */
export const flowGiving = (expression, { head = "", cpu = false } = {}) => `import { executor, workflow } from "troupe";
${head}
export default workflow("w").start(executor({ id: "a", cpu: ${cpu}, execute: async () => (${expression}) })).build();`;
