export { type EmbeddedOptions, openEmbedded, storeExists } from "./backend.ts";
export { MemoryStore } from "./memory.ts";
export { type FolderDiagnostics, diagnoseFolder } from "./diagnostics.ts";
export { makeForestHubFolder } from "./privacy.ts";
