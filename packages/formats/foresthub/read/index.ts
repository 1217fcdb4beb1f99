export type { EdgeLoadOptions } from "./format.ts";
export { MissingFieldError } from "../api/missing-field.ts";
export { joinSecrets, type Secrets, splitSecrets } from "./secrets.ts";

/** The rest needs Zod, which a program that reads no ForestHub file should not pay for. */
export const loadEdgeFormat = () => import("./format.ts");

export const isEdgeDocument = (document: Record<string, unknown>): boolean =>
  ["schemaVersion", "declaredVariables", "channels"].some((key) => key in document) ||
  (typeof document.workflow === "object" && document.workflow !== null) ||
  [document.nodes].flat().some((node) => typeof node === "object" && node !== null && "type" in node);
