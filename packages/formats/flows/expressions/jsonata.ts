import { createRequire } from "node:module";
import type Library from "jsonata";

// `import` would first scan all of it for its exports, which takes five times as long as loading it.
export const jsonata = createRequire(import.meta.url)("jsonata") as typeof Library;
