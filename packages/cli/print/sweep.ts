import type { SweepReport } from "#troupe";
import type { Interval, Spread, Variant } from "#troupe/internal";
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

const short = (value: unknown, width: number) => clip(readable(value, 0).slice(0, 400).replace(/\s+/g, " "), width);

export const nameOfVariant = ({ params }: Variant): string =>
  Object.entries(params)
    .map(([name, value]) => `${name}=${short(value, 40)}`)
    .join(" ");

const costText = (variant: Variant, name: Exclude<keyof typeof MEASURES, "score">, text: (spread: Spread) => string) =>
  variant[name] ? text(variant[name]) : variant.pending === variant.runs.length ? "-" : "unknown";

function forkTable({ vary, variants }: SweepReport): string {
  const names = Object.keys(vary);
  const rows = variants.map((variant) => [
    variant.rank ?? "-",
    ...names.map((name) => short(variant.params[name], 40)),
    ...measures.map((name) => spreadText(variant[name], name === "score" || variant.done === 0 ? "-" : "unknown")),
    `${variant.done}/${variant.runs.length}`,
    variant.best ?? variant.runs[0]?.id ?? "",
    short(variant.done > 0 ? variant.output : problemOf(variant), 60),
  ]);
  return table([["#", ...names, ...Object.values(MEASURES), "done", "run", "output"], ...rows]);
}

const roughly = (value: number) => figure(Math.abs(value) < 100 ? Number(value.toPrecision(3)) : value);
const signed = (value: number) => (value > 0 ? "+" : "") + roughly(value);

const withInterval = (mean: number, interval: Interval | null | undefined, text: (value: number) => string) =>
  text(mean) + (interval ? ` (${text(interval.low)} to ${text(interval.high)})` : "");

const spendingText = ({ tokens, costUsd }: SweepReport["spent"]["runs"]) =>
  `${figure(tokens)} tokens and ${figure(costUsd)} USD`;

/** It has no times, so that the same results give the same text. */
function caseTable({ vary, variants, spent }: SweepReport): string {
  const names = Object.keys(vary);
  const compares = variants.length > 1;
  const rows = variants.map((variant) => {
    const { score, interval, difference } = variant;
    const comparison = difference
      ? [withInterval(difference.mean, difference.interval, signed), difference.better, difference.worse]
      : ["-", "-", "-"];
    return [
      variant.rank ?? "-",
      ...names.map((name) => short(variant.params[name], 40)),
      score ? withInterval(score.mean, interval, roughly) : "-",
      ...(compares ? comparison : []),
      ...(["tokens", "costUsd"] as const).map((name) => costText(variant, name, ({ mean }) => figure(mean))),
      `${variant.done}/${variant.runs.length}`,
    ];
  });
  const comparison = compares ? ["against the first (95%)", "better", "worse"] : [];
  const heading = ["#", ...names, "score (95%)", ...comparison, "tokens/run", "USD/run", "done"];
  const judges = spent.judges.tokens === 0 ? "" : `, and its judges ${spendingText(spent.judges)}`;
  return `${table([heading, ...rows])}\n\nThe sweep's runs used ${spendingText(spent.runs)}${judges}.`;
}

export const sweepTable = (report: SweepReport): string => (report.cases === undefined ? forkTable : caseTable)(report);

/** A spreadsheet would run text that begins like a formula, so that gets an apostrophe in front. */
function cell(value: unknown): string {
  if (typeof value === "number" || value === undefined || value === null) return String(value ?? "");
  const text = readable(value, 0).replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'");
  return /[",;\t\r\n]|^\s|\s$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function forkRows({ vary, variants }: SweepReport): unknown[][] {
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
  return [heading, ...rows];
}

const CASE_COLUMNS: Record<string, (variant: Variant) => unknown> = {
  score: ({ score }) => score?.mean,
  scoreLow: ({ interval }) => interval?.low,
  scoreHigh: ({ interval }) => interval?.high,
  difference: ({ difference }) => difference?.mean,
  differenceLow: ({ difference }) => difference?.interval?.low,
  differenceHigh: ({ difference }) => difference?.interval?.high,
  better: ({ difference }) => difference?.better,
  worse: ({ difference }) => difference?.worse,
  tokens: ({ tokens }) => tokens?.mean,
  costUsd: ({ costUsd }) => costUsd?.mean,
  done: ({ done }) => done,
  failed: ({ failed }) => failed,
  pending: ({ pending }) => pending,
  unscored: ({ unscored }) => unscored,
  error: problemOf,
};

function caseRows({ vary, variants }: SweepReport): unknown[][] {
  const names = Object.keys(vary);
  const rows = variants.map((variant) => [
    ...names.map((name) => variant.params[name]),
    ...Object.values(CASE_COLUMNS).map((column) => column(variant)),
  ]);
  return [[...names, ...Object.keys(CASE_COLUMNS)], ...rows];
}

export function sweepCsv(report: SweepReport): string {
  const rows = report.cases === undefined ? forkRows(report) : caseRows(report);
  return rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("");
}
