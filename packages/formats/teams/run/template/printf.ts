import { bare, exponential, isList, kindOf, show } from "./values.ts";

const DIRECTIVE = /%([-+ 0#]*)(\d{0,4})(?:\.(\d{0,2}))?([a-zA-Z%])/g;
const RADIXES: Record<string, number | undefined> = { d: 10, b: 2, o: 8, x: 16 };

function general(value: number, precision: number | undefined): string {
  const rounded = precision === undefined ? value : Number(value.toPrecision(precision || 1));
  const exponent = Number(rounded.toExponential().split("e")[1]);
  return exponent < -4 || exponent >= (precision ?? 6) ? exponential(rounded) : String(rounded);
}

function formatNumber(verb: string, value: number, precision: number | undefined): string | undefined {
  if (verb === "f") return value.toFixed(precision ?? 6);
  if (verb === "e") return exponential(value, precision ?? 6);
  if (verb === "g") return general(value, precision);
  if (verb === "v") return precision === undefined ? show(value) : general(value, precision);
  if (!Number.isInteger(value)) return undefined;
  if (verb === "c") return String.fromCodePoint(value);
  return RADIXES[verb] ? value.toString(RADIXES[verb]) : undefined;
}

function format(verb: string, given: unknown, precision: number | undefined): string | undefined {
  const value = bare(given);
  if (typeof value === "number") return formatNumber(verb, value, precision);
  if (typeof value === "string") {
    const text = precision === undefined ? undefined : [...value].slice(0, precision).join("");
    // A whole number past 2^53 is held as text.
    if (verb === "d" && /^-?\d{16,}$/.test(value)) return value;
    if (verb === "q") return JSON.stringify(text ?? value);
    if (verb === "x") return Buffer.from(value).toString("hex");
    return verb === "s" || verb === "v" ? (text ?? show(given)) : undefined;
  }
  if (verb === "v" || (verb === "t" && typeof value === "boolean")) return show(value);
  const items = isList(value) ? value.map((item) => format(verb, item, precision)) : [undefined];
  return items.includes(undefined) ? undefined : `[${items.join(" ")}]`;
}

function padded(text: string, flags: string, width: number): string {
  const room = Math.max(0, width - [...text].length);
  if (flags.includes("-")) return text + " ".repeat(room);
  return flags.includes("0") ? text.replace(/^[+-]?/, (sign) => sign + "0".repeat(room)) : " ".repeat(room) + text;
}

/** Go's `fmt.Sprintf`, but a verb that does not fit its value is an error. */
export function printf(pattern: string, values: unknown[]): string {
  let used = 0;
  const text = pattern.replace(
    DIRECTIVE,
    (whole, flags: string, width: string, digits: string | undefined, verb: string) => {
      if (verb === "%") return "%";
      if (used === values.length) throw new Error(`${whole} has no value`);
      const value = values[used++];
      const isUpper = "XEGF".includes(verb);
      const written = format(
        isUpper ? verb.toLowerCase() : verb,
        value,
        digits === undefined ? undefined : Number(digits),
      );
      if (written === undefined)
        throw new Error(`${whole} cannot print ${typeof value === "number" ? value : kindOf(value)}`);
      const sign =
        typeof value === "number" && value >= 0 && verb !== "v" ? (/\+/.exec(flags) ?? / /.exec(flags))?.[0] : "";
      return padded((sign ?? "") + (isUpper ? written.toUpperCase() : written), flags, Number(width));
    },
  );
  if (used < values.length) throw new Error("it has more values than verbs");
  return text;
}
