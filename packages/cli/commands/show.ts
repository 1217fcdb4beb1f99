import type { ErrorInfo, RunResult, Usage } from "#troupe";
import { quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { describeBatch } from "../print/batches.ts";
import {
  causesOf,
  describeCause,
  describeDropped,
  describeItem,
  describeRest,
  describeWaits,
  indented,
  linesOf,
  resultObject,
} from "../print/runs.ts";
import { table, timeOf } from "../print/text.ts";
import type { Store } from "../store.ts";

const section = (heading: string, lines: string[]) => (lines.length > 0 ? ["", heading, ...indented(lines)] : []);

const framesOf = ({ stack = "" }: ErrorInfo) => stack.split("\n").filter((line) => /^\s+at /.test(line));

function errorLines(error: ErrorInfo): string[] {
  const { code, message, executor } = error;
  const heading = `${code}${executor === undefined ? "" : ` in ${quote(executor)}`}: ${message}`;
  const causes = causesOf(error).flatMap((cause) => [describeCause(cause), ...framesOf(cause)]);
  return linesOf([heading, ...describeItem(error), ...framesOf(error), ...causes].join("\n"));
}

function usageLines({ byStep = {}, ...total }: RunResult["usage"]): string[] {
  const names = Object.keys(total);
  const amount = (value: number | null = 0) => (value === null ? "unknown" : String(Number(value.toPrecision(9))));
  const row = (label: string, usage: Usage) => [label, ...names.map((name) => amount(usage[name]))];
  const steps = Object.entries(byStep).map(([path, usage]) => row(path, usage));
  return names.length > 0 ? table([["", ...names], ...steps, row("total", total)]).split("\n") : [];
}

const LINES_SHOWN = 100;

function outputLines({ id, output }: RunResult, store: Store, all: boolean): string[] {
  const lines = output === undefined ? [] : linesOf(output);
  if (all || lines.length <= LINES_SHOWN) return lines;
  return [...lines.slice(0, LINES_SHOWN), ...describeRest(lines.length - LINES_SHOWN, "line", id, store)];
}

function describe(result: RunResult, store: Store, all: boolean): string {
  const { id, workflow, status, createdAt, updatedAt, usage, error, outputs, progress = {} } = result;
  const setAside = status === "paused" && error !== undefined;
  const facts = [
    ["Run", id],
    ["Workflow", workflow],
    ["Status", result.pruned ? `${status} (pruned)` : status],
    ["Started", timeOf(createdAt)],
    ["Updated", timeOf(updatedAt)],
  ];
  return [
    table(facts),
    ...section(
      "Progress:",
      Object.entries(progress).map(([name, counts]) => describeBatch(name, counts)),
    ),
    ...section("Waiting for:", describeWaits(result, store, all ? Infinity : undefined)),
    ...section("Usage:", usageLines(usage)),
    ...section(setAside ? "Set aside:" : "Error:", error ? errorLines(error) : []),
    ...section("No output:", result.dropped ? linesOf(describeDropped(result.dropped)) : []),
    ...section("Resume it with:", setAside ? [store.commandLine("resume", id)] : []),
    ...section(
      outputs.length > 1 ? `Output (the last of ${outputs.length}):` : "Output:",
      outputLines(result, store, all),
    ),
  ].join("\n");
}

export function show(cli: Cli): void {
  cli
    .command("show")
    .description("show a run's status, what it waits for, and its output or error")
    .argument("<id>", "the run's id")
    .option("--all", "list every wait, each item's usage and the whole output, however long")
    .action(async (id: string, { all = false }: { all?: boolean }) => {
      const result = await (await cli.store.run(id)).status({ all });
      cli.output.result(resultObject(result), () => describe(result, cli.store, all));
    });
}
