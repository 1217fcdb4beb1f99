import type { ErrorInfo, JsonSchema, RunEvent, RunResult, Waiting } from "#troupe";
import { quote } from "#troupe/internal";
import type { Store } from "../store.ts";
import { readable, toJson } from "./json.ts";
import { clip, counted, printable, timeOf } from "./text.ts";

type Wait = RunResult["waiting"][number];

/** `output` is there even when the run has none. */
export const resultObject = (result: RunResult): RunResult => ({ ...result, output: result.output ?? null });

/** A value over as many lines as it needs, each safe for a terminal. */
export const linesOf = (value: unknown): string[] => readable(value).split(/\r?\n/).map(printable);

export const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

export function describeSchema({ $schema, ...schema }: JsonSchema): string {
  if (Array.isArray(schema.enum)) return schema.enum.map((choice) => toJson(choice, 0)).join(" or ");
  if (schema.type === "boolean") return "true or false";
  if (String(schema.type) === "boolean,object")
    return `true or false, or an object with ${Object.keys(schema.properties ?? {}).join(", ")}`;
  return typeof schema.type === "string" && Object.keys(schema).length === 1 ? schema.type : toJson(schema, 0);
}

/** An error's causes, the nearest first. */
export const causesOf = ({ cause }: ErrorInfo): ErrorInfo[] => (cause ? [cause, ...causesOf(cause)] : []);

export const describeCause = ({ code, name, message }: ErrorInfo): string =>
  `Caused by ${code === "EXECUTOR_FAILED" ? name : code}: ${message}`;

/** Which item of a `forEach` the error came from. */
export const describeItem = ({ details }: ErrorInfo): string[] =>
  details?.itemPath === undefined ? [] : [`At the item ${details.itemPath}`];

export function describeFailure(id: string, error: ErrorInfo): string {
  const { code, message, executor } = error;
  if (code === "CANCELLED" && executor === undefined) return `${code}: Run ${quote(id)} was cancelled.`;
  const failure = `${code}: Run ${quote(id)} failed${executor === undefined ? "" : ` in ${quote(executor)}`}: ${message}`;
  return [failure, ...indented([...describeItem(error), ...causesOf(error).map(describeCause)])].join("\n");
}

/** Why a run that is done has no output, if an edge's condition is the reason. */
export const describeDropped = ({ executor, seq }: NonNullable<RunResult["dropped"]>): string =>
  `No edge took the last message of ${quote(executor)} (event ${seq}). To make that the result, build the workflow with { output } set to that executor.`;

/** The kernel's sentence, worded as an item of a list of waits. */
export const describeAbsentNode = ({ reason = "" }: Waiting): string =>
  printable(reason.replace(/^It waits for (.)/, (_, first: string) => first.toUpperCase()));

/** What a run waits for, and the command that gives it that. */
export function describeWait(wait: Wait, { id, questions }: RunResult, store: Store): string[] {
  if (wait.kind === "node") return [describeAbsentNode(wait)];
  const where = `in ${printable(wait.path)}${wait.until === undefined ? "" : `, until ${timeOf(wait.until)}`}`;
  if (wait.kind === "timer") return [`A timer ${where}`];
  if (wait.kind === "actor") return [`The keyed actor ${quote(wait.name ?? "")}, called ${where}`];
  if (wait.kind !== "question") {
    const { name = "" } = wait;
    return [`The signal ${quote(name)} ${where}:`, `  ${store.commandLine("signal", id, name, "JSON")}`];
  }
  return [
    `An answer to ${wait.questionId} ${where}:`,
    ...indented([
      ...linesOf(questions.find((each) => each.id === wait.questionId)?.question),
      ...(wait.schema ? [`Expects: ${describeSchema(wait.schema)}`] : []),
      ...(wait.problem ? [`Refused: ${printable(wait.problem)}`] : []),
      store.commandLine("answer", id, wait.questionId, "JSON"),
    ]),
  ];
}

const WAITS_SHOWN = 20;
const WAIT_NAMES = { question: "question", signal: "signal", timer: "timer", actor: "keyed actor", node: "node" };

/** The first waits of each kind, and how many more there are. */
export function describeWaits(result: RunResult, store: Store, most = WAITS_SHOWN): string[] {
  return [...new Set(result.waiting.map(({ kind }) => kind))].flatMap((kind) => {
    const waits = result.waiting.filter((wait) => wait.kind === kind);
    const more = Math.max(waits.length - most, 0) + (result.omitted?.[kind] ?? 0);
    const lines = waits.slice(0, most).flatMap((wait) => describeWait(wait, result, store));
    return more > 0 ? [...lines, ...describeRest(more, WAIT_NAMES[kind], result.id, store)] : lines;
  });
}

export const describeRest = (count: number, noun: string, id: string, store: Store): string[] => [
  `And ${counted(count, `more ${noun}`)}. For all of them:`,
  `  ${store.commandLine("show", id)} --all`,
];

export const placeOf = ({ path, executor, step }: RunEvent): string =>
  [path ?? executor, step].filter((part) => part !== undefined).join(" › ");

/** The rest of an event, in one short line. */
export function detailOf({ type, name, questionId, node, data, error, reason, until }: RunEvent): string {
  if (type === "machine.transition") return `${reason}, on ${name}`;
  const parts = [
    name,
    questionId,
    data === undefined ? undefined : clip(toJson(typeof data === "string" ? data.slice(0, 80) : data, 0), 80),
    error && clip(`${error.code}: ${error.message}`, 200),
    ...(error ? causesOf(error) : []).map((cause) => `(${clip(describeCause(cause), 200)})`),
    reason,
    until === undefined ? undefined : `until ${timeOf(until)}`,
    node && `on ${node}`,
  ];
  return parts.filter((part) => part !== undefined).join(" ");
}
