export { type NatsOptions, openNats } from "./backend.ts";
