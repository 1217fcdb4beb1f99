import { compileRecipe } from "../../packages/host/files/compile.ts";
import { host } from "../../packages/troupe/extensions.ts";

/** The workflow that a node makes of a run's stored source. */
export const compiled = (format, document, options, beside = []) =>
  compileRecipe(host, { format, documents: JSON.stringify([document]), options, beside }, { get: () => [] });
