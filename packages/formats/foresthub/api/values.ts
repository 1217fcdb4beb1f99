export const DATA_TYPES = ["int", "float", "bool", "string", "image"] as const;

export type DataType = (typeof DATA_TYPES)[number];

/** A value carries its own type: an `int` is a bigint, a `float` is a number, and an `image` is bytes. */
export type Value = bigint | number | boolean | string | Uint8Array;

export const MAX_INT = 2n ** 63n - 1n;
export const MIN_INT = -(2n ** 63n);
const INT_DIGITS = String(MAX_INT).length;

const ZEROS = { int: 0n, float: 0, bool: false, string: "", image: new Uint8Array() } satisfies Record<DataType, Value>;

export const zeroOf = (type: DataType): Value => ZEROS[type];

export function typeOf(value: Value): DataType {
  if (typeof value === "bigint") return "int";
  if (typeof value === "number") return "float";
  if (typeof value === "boolean") return "bool";
  return typeof value === "string" ? "string" : "image";
}

const saturate = (int: bigint) => (int > MAX_INT ? MAX_INT : int < MIN_INT ? MIN_INT : int);

/** Reads a signed decimal. Anything longer than an int is cut just past that, since reading it all would be slow. */
export function readDecimal(text: string): bigint {
  const magnitude = BigInt(text.replace(/^[+-]?0*/, "").slice(0, INT_DIGITS + 1));
  return text.startsWith("-") ? -magnitude : magnitude;
}

export function toInt(value: Value): bigint {
  if (typeof value === "bigint") return value;
  if (typeof value === "string") return /^[+-]?\d+$/.test(value) ? saturate(readDecimal(value)) : 0n;
  const float = toFloat(value);
  if (Number.isNaN(float)) return 0n;
  return Number.isFinite(float) ? saturate(BigInt(Math.trunc(float))) : float > 0 ? MAX_INT : MIN_INT;
}

export function toFloat(value: Value): number {
  if (typeof value === "object") return 0;
  if (typeof value !== "string" || /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(value)) return Number(value);
  if (/^[+-]?inf(inity)?$/i.test(value)) return value.startsWith("-") ? -Infinity : Infinity;
  return /^nan$/i.test(value) ? NaN : 0;
}

export function toBool(value: Value): boolean {
  if (typeof value === "string") return !["", "0", "false"].includes(value);
  return typeof value === "object" ? value.length > 0 : Number(value) !== 0;
}

/** The shortest digits that read back the same, and never an exponent. */
function floatToText(float: number): string {
  if (!Number.isFinite(float)) return Number.isNaN(float) ? "NaN" : float > 0 ? "+Inf" : "-Inf";
  const sign = float < 0 || Object.is(float, -0) ? "-" : "";
  const [mantissa = "", exponent] = Math.abs(float).toExponential().split("e");
  const digits = mantissa.replace(".", "");
  const point = Number(exponent) + 1;
  if (point <= 0) return `${sign}0.${"0".repeat(-point)}${digits}`;
  if (point >= digits.length) return sign + digits.padEnd(point, "0");
  return `${sign}${digits.slice(0, point)}.${digits.slice(point)}`;
}

export function toText(value: Value): string {
  if (typeof value === "object") return "";
  return typeof value === "number" ? floatToText(value) : String(value);
}

const toImage = (value: Value) => (typeof value === "object" ? value : ZEROS.image);

const CASTS = { int: toInt, float: toFloat, bool: toBool, string: toText, image: toImage };

/** Never fails: what makes no sense becomes the zero value. */
export const cast = (value: Value, type: DataType): Value => CASTS[type](value);

/** Takes JSON from outside strictly: `null` is the zero value, and anything else must be of the type's own kind. */
export function coerce(json: unknown, type: DataType): Value {
  if (json === null || json === undefined) return zeroOf(type);
  // A whole number past 2^53 is read from JSON as the text of its digits.
  const isLong = typeof json === "string" && /^-?[1-9]\d*(\.\d+)?$/.test(json) && Math.abs(Number(json)) >= 2 ** 53;
  if ((typeof json === "number" || typeof json === "bigint" || isLong) && (type === "int" || type === "float")) {
    return cast(json, type);
  }
  if ((typeof json === "boolean" && type === "bool") || (typeof json === "string" && type === "string")) return json;
  if (json instanceof Uint8Array && type === "image") return json;
  const found = Array.isArray(json) ? "a list" : typeof json === "object" ? "an object" : `a ${typeof json}`;
  throw new TypeError(`Expected ${type === "int" || type === "image" ? "an" : "a"} ${type}, not ${found}.`);
}

/** As callers expect it: an int is a number, unless that would lose digits. */
export function toPlain(value: Value): Value {
  return typeof value === "bigint" && Number.isSafeInteger(Number(value)) ? Number(value) : value;
}
