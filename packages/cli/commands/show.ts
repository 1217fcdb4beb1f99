import type { ErrorInfo, Run, RunResult, Usage } from "#troupe";
import { isPlain, quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { describeBatch } from "../print/batches.ts";
import { count } from "../flags/values.ts";
import { messageLines, requestLines } from "../print/messages.ts";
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
    ...section("It cannot go on:", result.stranded ? linesOf(result.stranded) : []),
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

async function showEvent(cli: Cli, run: Run, seq: number): Promise<void> {
  const [{ input, request, args }, [event]] = await Promise.all([
    run.inspect(seq),
    run.history({ from: seq, limit: 1 }),
  ]);
  const { type = "", at = 0, path, step, data, error } = event ?? {};
  const lines = (value: unknown) => (value === undefined ? [] : linesOf(value));
  const facts = { Run: run.id, Event: `${seq} ${type}`, Time: timeOf(at), Executor: path, Step: step };
  const reply = request &&
    isPlain(data) &&
    typeof data.text === "string" && { ...data, role: "assistant", content: data.text };
  cli.output.result({ ...event, input, request, args }, () =>
    [
      table(Object.entries(facts).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]))),
      ...section("Input:", request || args !== undefined ? [] : lines(input)),
      ...section("Request:", request ? requestLines(request) : []),
      ...section("Arguments:", lines(args)),
      ...(reply ? section("Reply:", messageLines(reply)) : section(step ? "Result:" : "Data:", lines(data))),
      ...section("Error:", error ? errorLines(error) : []),
    ].join("\n"),
  );
}

export function show(cli: Cli): void {
  cli
    .command("show")
    .description("show a run's status, what it waits for, and its output or error")
    .argument("<id>", "the run's id")
    .option("--all", "list every wait, each item's usage and the whole output, however long")
    .option("--at <seq>", "show this entry of the history instead, with a model's request or a tool's arguments", count)
    .action(async (id: string, { at, all = false }: { at?: number; all?: boolean }) => {
      const run = await cli.store.run(id);
      if (at !== undefined) return showEvent(cli, run, at);
      const result = await run.status({ all });
      cli.output.result(resultObject(result), () => describe(result, cli.store, all));
    });
}
