import { TroupeError } from "../errors.ts";
import { nameProblem, quote } from "../names.ts";
import { checkOptions, optionProblems, type OptionRules } from "../options.ts";
import { isObject } from "../values/plain.ts";
import { addToCatalog, addUnplaced } from "./catalog.ts";
import type { ChartHooks } from "./chart.ts";
import { type Context, RETRY_OPTIONS, type RetryPolicy } from "./context.ts";
import { CONCURRENCY_OPTIONS, limitProblems, type Limits, RATE_OPTIONS, RETAIN_MS } from "./limits.ts";
import { fixedPlace, PLACE_OPTIONS, type Placement, placeProblem } from "./place.ts";
import { type Origin, registerCpuExecutor } from "./origin.ts";
import type { Schema } from "./schema.ts";
import type { Version } from "./shape.ts";
import type { Tags } from "./tags.ts";
import type { Workflow } from "./workflow.ts";

/** An executor or a built workflow: anything that takes `In` and sends `Out`. */
export interface Actor<In = never, Out = unknown> {
  readonly kind: "executor" | "workflow";
  readonly id: string;
  /** Only for the compiler. */
  readonly "~types"?: (message: In) => Out;
}

export interface ExecutorOptions<In, Returned, Sent, State, Saved> extends Limits<In> {
  id: string;
  /** Handles one message. What it returns is sent on, unless that is `undefined`. */
  execute: (message: In, ctx: Context<Sent, State>) => Returned;
  /** Makes the first state. An executor with state takes one message at a time. */
  state?: () => State;
  /** With `restore`, converts state that is not plain data. */
  snapshot?: (state: State) => Saved | Promise<Saved>;
  restore?: (saved: Saved) => State | Promise<State>;
  /** Frees what restored state holds, when it leaves memory. */
  dispose?: (state: State) => void;
  /** Handles the alarm set with `ctx.setAlarm`, taking its turn like a message. */
  alarm?: (ctx: Context<Sent, State>) => Returned | void | Promise<void>;
  /** Makes it one actor for each key in the whole cluster, whose state outlives every run. */
  key?: (message: In) => string;
  /** Tags the keyed actor, or else the run, as the handler begins on a message. */
  tags?: (message: In) => Tags;
  /** A keyed actor moves to the newest version that can `migrate` its stored state, and never back. */
  version?: Version;
  migrate?: (saved: never, from: Version | undefined) => NoInfer<Saved> | void | Promise<NoInfer<Saved> | void>;
  /** A run that calls this keyed actor shows its questions, and interrupts its work when it gives up the call. */
  followsCaller?: boolean;
  /** A keyed actor is erased this long after it has handled its last message. Default: never. */
  retainMs?: number;
  /** The nodes that may run it. A function chooses for each message, and each place then has its own state. */
  place?: Placement<In>;
  input?: Schema<In>;
  output?: Schema<Sent>;
  retry?: RetryPolicy;
  /** For each attempt. Time spent in a wait does not count. */
  timeoutMs?: number;
  /** Runs in a worker thread. Define such an executor at the top level of a module. */
  cpu?: boolean;
  /** Has no outside effects and is safe to run again, so it may run before its message is stored. */
  pure?: boolean;
  /** What it calls. Listing a target makes it part of the graph, so that any node can run it. */
  uses?: readonly Actor[];
}

/** An executor as the kernel sees it, with its message types erased. */
export interface ExecutorSpec extends ExecutorOptions<unknown, unknown, unknown, unknown, unknown> {
  /** Set by `machine()`. */
  chart?: ChartHooks;
}

export interface Executor<In = never, Out = unknown, Saved = unknown> extends Actor<In, Out> {
  /** Only for the compiler: its state, as it is stored. */
  readonly "~state"?: Saved;
  readonly kind: "executor";
  readonly spec: ExecutorSpec;
  /** Where a worker thread finds a `cpu` executor. */
  readonly origin?: Origin;
}

export type Definition = Executor | Workflow;

/** What it returns, and what it sends if that is declared. */
type Sends<Returned, Sent> = unknown extends Sent
  ? Exclude<Awaited<Returned>, void>
  : Sent | (unknown extends Awaited<Returned> ? never : Exclude<Awaited<Returned>, void>);

/** A variable that holds an executor without state may later be given any other. */
type Stored<Saved> = [Saved] extends [undefined] ? unknown : Saved;

export function executor<In, Returned, Sent = unknown, State = undefined, Saved = State>(
  options: ExecutorOptions<In, Returned, Sent, State, Saved>,
): Executor<In, Sends<Returned, Sent>, Stored<Saved>> {
  if (!isObject(options)) throw new TroupeError("INVALID_ARGUMENT", "executor() takes { id, execute }.");
  const spec = { ...options } as ExecutorSpec;
  const plain: Executor = { kind: "executor", id: spec.id, spec };
  const made = spec.cpu ? registerCpuExecutor(plain) : plain;
  if (spec.key ?? spec.place) addToCatalog(made);
  else addUnplaced(made);
  return made as Executor<In, Sends<Returned, Sent>, Stored<Saved>>;
}

export function isDefinition(value: unknown): value is Definition {
  if (!isObject(value) || !("kind" in value)) return false;
  return (value.kind === "executor" && "spec" in value) || (value.kind === "workflow" && "shape" in value);
}

export const EXECUTOR_OPTIONS: OptionRules<ExecutorSpec> = {
  id: "string",
  execute: "function",
  state: "function",
  snapshot: "function",
  restore: "function",
  dispose: "function",
  alarm: "function",
  key: "function",
  tags: "function",
  version: ["string", "number"],
  migrate: "function",
  followsCaller: "boolean",
  retainMs: RETAIN_MS,
  place: [PLACE_OPTIONS, "function"],
  concurrency: ["number", CONCURRENCY_OPTIONS],
  rate: RATE_OPTIONS,
  input: "schema",
  output: "schema",
  retry: RETRY_OPTIONS,
  timeoutMs: "number",
  cpu: "boolean",
  pure: "boolean",
  uses: "list",
  chart: "object",
};

const checked = new WeakSet<Executor>();

/** For a call's target, which `build()` has not seen unless the graph lists it. */
export function checkExecutorOptions(target: Executor): void {
  if (checked.has(target)) return;
  checkOptions(`Executor ${quote(target.id)}`, target.spec, EXECUTOR_OPTIONS);
  checked.add(target);
}

export function retryProblem(retry: RetryPolicy | undefined): string | undefined {
  if (retry === undefined) return undefined;
  const { attempts, delayMs = 0, factor = 1 } = { ...retry };
  if (!(attempts >= 1 && (Number.isInteger(attempts) || attempts === Infinity))) {
    return "retry.attempts must be a whole number, at least 1";
  }
  if (!(Number.isFinite(delayMs) && delayMs >= 0)) return "retry.delayMs must be a number, at least 0";
  return Number.isFinite(factor) && factor > 0 ? undefined : "retry.factor must be a number above 0";
}

/** Growth stops here, so that a long series of failures does not wait for ever. */
const LONGEST_BACKOFF_MS = 3_600_000;

/** The wait before the attempt after this one, or nothing if this was the last. */
export function retryDelay(retry: RetryPolicy | undefined, attempt: number): number | undefined {
  if (!retry || attempt >= retry.attempts) return undefined;
  const { delayMs = 0, factor = 2 } = retry;
  return delayMs && Math.min(delayMs * factor ** (attempt - 1), Math.max(delayMs, LONGEST_BACKOFF_MS));
}

export function executorProblems({ spec }: Executor): string[] {
  const idProblem = nameProblem(spec.id);
  if (idProblem) return [`An executor's id ${idProblem}.`];

  const what = `Executor ${quote(spec.id)}`;
  const problems = [
    spec.execute === undefined && "execute is missing",
    !spec.snapshot !== !spec.restore && "snapshot and restore go together",
    !spec.state && Boolean(spec.snapshot ?? spec.alarm) && "snapshot, restore and alarm need state",
    typeof spec.timeoutMs === "number" && !(spec.timeoutMs > 0) && "timeoutMs must be above 0",
    typeof spec.retry === "object" && retryProblem(spec.retry),
    !spec.key && (spec.version ?? spec.migrate) !== undefined && "version and migrate need key",
    !spec.key && spec.followsCaller && "followsCaller needs key",
    !spec.key && spec.retainMs !== undefined && "retainMs needs key",
    placeProblem(fixedPlace(spec.place)),
    ...limitProblems(spec),
    Array.isArray(spec.uses) && !spec.uses.every(isDefinition) && "it uses something that is no executor or workflow",
  ].filter((problem) => problem);
  return [...optionProblems(what, spec, EXECUTOR_OPTIONS), ...problems.map((problem) => `${what}: ${problem}.`)];
}
