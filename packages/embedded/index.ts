export { type EmbeddedOptions, openEmbedded, storeExists } from "./backend.ts";
export { MemoryStore } from "./memory.ts";
export { type FolderSurvey, surveyFolder } from "./diagnostics.ts";
export { makeEdgeFolder } from "./privacy.ts";
