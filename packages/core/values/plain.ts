export type Fields = Record<string, unknown>;

export const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;

/** True for object literals, also those of another realm, and for objects with no prototype. */
export function isPlain(value: unknown): value is Fields {
  if (!isObject(value)) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === Object.prototype || prototype === null) return true;
  return Object.getPrototypeOf(prototype) === null && (prototype as object).constructor?.name === "Object";
}

/** Sets a field, even one named `__proto__`. */
export function setField(target: object, key: PropertyKey, value: unknown): void {
  if (key !== "__proto__") (target as Record<PropertyKey, unknown>)[key] = value;
  else Object.defineProperty(target, key, { value, writable: true, enumerable: true, configurable: true });
}
