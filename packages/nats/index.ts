export type { ConnectionOptions, TlsOptions } from "./options.ts";
export { type NatsOptions, openNats } from "./backend.ts";
