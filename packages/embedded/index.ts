export { type EmbeddedOptions, openEmbedded } from "./backend.ts";
export { MemoryStore } from "./memory.ts";
