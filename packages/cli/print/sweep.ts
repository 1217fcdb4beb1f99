import type { SweepReport } from "#troupe";
import type { Spread, Variant } from "#troupe/internal";
import { readable } from "./json.ts";
import { clip, figure, table } from "./text.ts";

const MEASURES = { score: "score", tokens: "tokens", costUsd: "cost (USD)", ms: "time (ms)" } as const;
const measures = Object.keys(MEASURES) as (keyof typeof MEASURES)[];

const problemOf = ({ runs }: Variant) => runs.find(({ error }) => error !== undefined)?.error;

function spreadText(spread: Spread | null, unknown: string): string {
  return spread
    ? figure(spread.mean) + (spread.stdev > 0 ? ` ± ${figure(Number(spread.stdev.toPrecision(2)))}` : "")
    : unknown;
}

export function sweepTable({ vary, variants }: SweepReport): string {
  const names = Object.keys(vary);
  const short = (value: unknown, width: number) => clip(readable(value, 0).slice(0, 400).replace(/\s+/g, " "), width);
  const rows = variants.map((variant, index) => [
    index + 1,
    ...names.map((name) => short(variant.params[name], 40)),
    ...measures.map((name) => spreadText(variant[name], name === "score" || variant.done === 0 ? "-" : "unknown")),
    `${variant.done}/${variant.runs.length}`,
    variant.runs[0]?.id ?? "",
    short(variant.done > 0 ? variant.output : problemOf(variant), 60),
  ]);
  return table([["#", ...names, ...Object.values(MEASURES), "done", "run", "output"], ...rows]);
}

/** A spreadsheet would run text that begins like a formula, so that gets an apostrophe in front. */
function cell(value: unknown): string {
  if (typeof value === "number" || value === undefined || value === null) return String(value ?? "");
  const text = readable(value, 0).replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'");
  return /[",;\t\r\n]|^\s|\s$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function sweepCsv({ vary, variants }: SweepReport): string {
  const names = Object.keys(vary);
  const heading = [
    ...names,
    "output",
    ...measures.flatMap((name) => [name, `${name}Stdev`]),
    "done",
    "failed",
    "pending",
    "runs",
    "error",
  ];
  const rows = variants.map((variant) => [
    ...names.map((name) => variant.params[name]),
    variant.output,
    ...measures.flatMap((name) => [variant[name]?.mean, variant[name]?.stdev]),
    ...[variant.done, variant.failed, variant.pending, variant.runs.map(({ id }) => id).join(" "), problemOf(variant)],
  ]);
  return [heading, ...rows].map((row) => `${row.map(cell).join(",")}\r\n`).join("");
}
