import type { Backend } from "#core";

/** Lets `work` write even to a full store. */
export const withReserve = <T>(backend: Backend, work: () => Promise<T>): Promise<T> =>
  backend.withReserve ? backend.withReserve(work) : work();
