export { type EmbeddedOptions, openEmbedded, storeExists } from "./backend.ts";
export { MemoryStore } from "./memory.ts";
export { diagnoseFolder, type FolderDiagnostics } from "./diagnostics.ts";
export { makePrivateFolder } from "./privacy.ts";
export { shrinkStore } from "./shrink.ts";
