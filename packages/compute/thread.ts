import { createRequire } from "node:module";
import { type MessagePort, parentPort } from "node:worker_threads";
import type Pino from "pino";
import {
  collectCpuExecutors,
  decode,
  describeError,
  encode,
  type ErrorInfo,
  type Executor,
  type Logger,
  messageOf,
  type Origin,
  quote,
  reviveError,
  runInline,
  Services,
  systemClock,
  TroupeError,
  type TurnOutput,
  unpack,
} from "#core";
import { followCallbacks, onUncaught, TaskScope } from "./uncaught.ts";
import type { FromProcess, FunctionJob, FunctionOutcome, Task, TurnCommand, TurnJob } from "./job.ts";
import { importUserModule } from "./modules.ts";

/** What V8 and Node throw for an allocation that they refuse outright. */
const REFUSED_ALLOCATION =
  /^(Invalid string length|Array buffer allocation failed|(Map|Set) maximum size exceeded|Cannot create a string longer)/;

const post = (message: FromProcess) => parentPort?.postMessage(message);

const explained = (error: ErrorInfo): ErrorInfo =>
  REFUSED_ALLOCATION.test(error.message) ? { ...error, code: "OUT_OF_MEMORY" } : error;

onUncaught((error, scope) => {
  const atWork = scope?.finished === false;
  post({ type: "uncaught", error: describeError(error), author: scope?.author, atWork });
  if (atWork) scope.fail(error);
});

const defined: Executor[] = [];
let onDefined: (() => void) | undefined;
collectCpuExecutors((executor) => {
  defined.push(executor);
  onDefined?.();
});

function lookUp({ id, modules, ordinal }: Origin): Executor | undefined {
  const sharedModules = ({ origin }: Executor) => origin?.modules.filter((path) => modules.includes(path)).length ?? 0;
  return defined
    .filter((each) => each.id === id && each.origin?.modules[0] === modules[0] && each.origin?.ordinal === ordinal)
    .sort((a, b) => sharedModules(b) - sharedModules(a))[0];
}

/** Loads the modules that made the executor until one makes it again. That module need not run to its end. */
async function find(origin: Origin): Promise<Executor> {
  let failure = "";
  for (const path of origin.modules) {
    if (lookUp(origin)) break;
    const made = new Promise<void>((resolve) => (onDefined = () => lookUp(origin) && resolve()));
    await Promise.race([
      made,
      importUserModule(path).catch((error: unknown) => (failure ||= ` (${messageOf(error)})`)),
    ]);
  }
  const found = lookUp(origin);
  if (found) return found;
  throw new TroupeError(
    "COMPUTE_FAILED",
    `A thread cannot find the cpu executor ${quote(origin.id)} by loading ${origin.modules[0]}${failure}. Make it at the top level of a module.`,
  );
}

function newLogger(): Logger {
  const pino = createRequire(import.meta.url)("pino") as typeof Pino;
  return pino({ level: "trace", base: undefined, timestamp: false }, { write: (line) => post({ type: "log", line }) });
}

async function callFunction({ module, name, args }: FunctionJob, scope: TaskScope): Promise<unknown> {
  const exports = (await (module.startsWith("#") ? import(module) : importUserModule(module))) as Record<
    string,
    unknown
  >;
  const exported = exports[name];
  if (typeof exported !== "function") throw new TroupeError("COMPUTE_FAILED", `${module} exports no ${quote(name)}.`);
  if (scope.finished) return undefined;
  post({ type: "started" });
  return (exported as (...args: unknown[]) => unknown)(...args);
}

function postOutput(output: TurnOutput): void {
  const told = output.type === "failed" ? { ...output, error: explained(output.error) } : output;
  // A buffer of their own, since posting a view would copy all that lies behind it.
  const bytes = new Uint8Array(encode(told));
  parentPort?.postMessage({ type: "output", bytes } satisfies FromProcess, [bytes.buffer]);
}

/** Runs one turn of a `cpu` executor, with the whole context. */
async function runTurn(job: TurnJob, commands: MessagePort, scope: TaskScope): Promise<void> {
  const { origin, identity, input, version, saved } = job;
  const executor = await find(origin);
  if (scope.finished) return;

  const memory = { version, saved: unpack(saved), live: undefined as { state: unknown } | undefined };
  const services = new Services([], newLogger);
  await new Promise<void>((done) => {
    const turn = runInline(executor, input, memory, {
      clock: systemClock,
      identity,
      interceptors: [],
      logger: newLogger,
      services,
      locate(target) {
        if (executor.spec.uses?.includes(target)) return { in: "own", id: target.id };
        throw new TroupeError(
          "INVALID_ARGUMENT",
          `The cpu executor ${quote(executor.id)} must list ${quote(target.id)} in uses.`,
        );
      },
      output(output) {
        if (scope.finished) return;
        postOutput(output);
        if (output.type === "completed" || output.type === "failed" || output.type === "yielded") done();
        // A waiting handler would hold the thread. It is replayed when its wait is over.
        else if (output.type === "progress" && output.blockedAt !== undefined) turn.signal({ type: "halt" });
      },
    });
    const handleCommand = (command: TurnCommand) =>
      command.type === "abort" ? turn.abort(reviveError(command.reason)) : turn.signal(command);
    commands.on("message", (bytes: Uint8Array) => scope.run(() => handleCommand(decode(bytes) as TurnCommand)));
  });
  try {
    if (memory.live) executor.spec.dispose?.(memory.live.state);
  } catch {
    // The state is gone either way, and no turn is left to fail.
  }
  await services.close();
}

/** Piscina's task. Its outcome is posted like its other messages, so that it cannot overtake them. */
export default function runTask({ task, commands }: { task: Task; commands: MessagePort }): Promise<void> {
  if ("turn" in task || !task.call.module.startsWith("#")) followCallbacks();
  return new Promise((resolve) => {
    const end = (outcome: FunctionOutcome) => {
      if (scope.finished) return;
      // This throws for a value that cannot be cloned, and the task then fails with that.
      post({ type: "ended", outcome });
      scope.finished = true;
      resolve();
    };
    const scope = new TaskScope(task.author, (error) => end({ error: explained(describeError(error)) }));
    void scope.run(async () => {
      try {
        const work =
          "turn" in task ? runTurn(decode(task.turn) as TurnJob, commands, scope) : callFunction(task.call, scope);
        end({ value: await work });
      } catch (error) {
        scope.fail(error);
      }
    });
  });
}
