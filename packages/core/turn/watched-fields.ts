import type { Params } from "../graph/context.ts";

/** Has `onRead` called whenever one of these fields is read. Getters rather than a Proxy, which `structuredClone` refuses. */
export function watchFields(fields: Params, names: readonly string[], onRead: () => void): Params {
  for (const name of names) {
    let value = fields[name];
    Object.defineProperty(fields, name, {
      enumerable: true,
      configurable: true,
      get: () => (onRead(), value),
      set: (changed: unknown) => void (value = changed),
    });
  }
  return fields;
}
