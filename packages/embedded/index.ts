export { type EmbeddedOptions, openEmbedded, storeExists } from "./backend.ts";
export { MemoryStore } from "./memory.ts";
