export type { ConnectionOptions, TlsOptions } from "./options.ts";
export { type NatsOptions, openNats } from "./backend.ts";
export { OLDEST_TO_REPLICATE, replicatesSafely } from "./replicas.ts";
export { type ServerFacts, type StreamFacts, type NatsDiagnostics, diagnoseNats } from "./diagnostics.ts";
export { renewStreams } from "./renewal.ts";
export { accountOf, boardAccount } from "./board-account.ts";
