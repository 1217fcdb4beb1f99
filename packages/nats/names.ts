import { storageKey } from "#core";

/** A namespace or a domain, as it stands in the names of streams. */
export const keyOf = (name: string): string => storageKey(name).replace("=", "_");

/** The name of a store's bucket, with which those of its streams begin. */
export const bucketOf = (namespace: string, domain?: string): string =>
  `TROUPE_${keyOf(namespace)}${domain === undefined ? "" : `__${keyOf(domain)}`}`;
