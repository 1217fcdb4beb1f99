export type { ConnectionOptions } from "./options.ts";
export { type NatsOptions, openNats } from "./backend.ts";
