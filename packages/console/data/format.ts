import type { Place, Status, Usage } from "#server/shapes";

export const NOTHING = "–";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const TINY = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const whole = (count: number): string => WHOLE.format(count);

export const decimal = (amount: number): string => (Math.abs(amount) >= 100 ? whole(amount) : SHORT.format(amount));

export const counted = (count: number, noun: string): string => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export const moment = (time: number): string => MOMENT.format(time);

export const hasEnded = (status: Status): boolean => ["done", "failed", "cancelled"].includes(status);

/** A run that was changed this lately may be about to get a node, and is not yet shown as lacking one. */
export const hasJustChanged = ({ updatedAt }: { updatedAt: number }): boolean =>
  Math.abs(Date.now() - updatedAt) < 3000;

export function dollars(amount: number | null | undefined): string {
  if (amount === undefined) return NOTHING;
  if (amount === null) return "unknown";
  return `$${amount < 0.001 ? TINY.format(amount) : amount.toFixed(amount < 1 ? 4 : 2)}`;
}

export function tokens(amount: number | null | undefined): string {
  return amount === undefined ? NOTHING : amount === null ? "unknown" : whole(amount);
}

export function totalTokens({ totalTokens, inputTokens, outputTokens }: Usage = {}): number | null | undefined {
  if (totalTokens !== undefined || (inputTokens === undefined && outputTokens === undefined)) return totalTokens;
  return inputTokens === null || outputTokens === null ? null : (inputTokens ?? 0) + (outputTokens ?? 0);
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

export function relative(time: number): string {
  const seconds = Math.round((time - Date.now()) / 1000);
  const size = Math.abs(seconds);
  if (size < 5) return "just now";
  const [unit, length] =
    size < 60 ? ["s", 1] : size < 3600 ? ["min", 60] : size < 86_400 ? ["h", 3600] : (["d", 86_400] as const);
  const span = `${Math.floor(size / length)} ${unit}`;
  return seconds > 0 ? `in ${span}` : `${span} ago`;
}

/** Text as it is, and anything else as JSON on one line. */
export function inline(value: unknown, longest = 200): string {
  const text = typeof value === "string" ? value : value === undefined ? NOTHING : JSON.stringify(value);
  return text.length > longest ? `${text.slice(0, longest).toWellFormed()}…` : text;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const labelPairs = (labels: Record<string, string> = {}): string[] =>
  Object.entries(labels).map(([key, value]) => `${key}=${value}`);

export const placeWords = ({ node, device, labels }: Place = {}): string[] => [
  ...(node === undefined ? [] : [`node ${node}`]),
  ...(device === undefined ? [] : [`device ${device}`]),
  ...labelPairs(labels),
];

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
