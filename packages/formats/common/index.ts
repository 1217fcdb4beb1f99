export { documentOf, parseDocument, parseDocuments, readDocument, readDocuments } from "./documents.ts";
export type { Compiled, Format, Source } from "./format.ts";
export { describeProblem, FileError, Problems } from "./problems.ts";
export type { Document, Path, Position, Problem, Remark } from "./problems.ts";
export { adviceOnQuotes, isMapping, keepSpelling, parseShape, valueAt } from "./shapes.ts";
export { afterAll, arrivals, isSkip, type Skip, skip } from "./skip.ts";
export { onDisk, readText } from "./text.ts";
