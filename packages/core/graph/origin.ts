import { fileURLToPath } from "node:url";
import type { Executor } from "./executor.ts";

/** A closure cannot cross to a thread. The thread loads the module that made the executor, and looks it up by this. */
export interface Origin {
  /** The modules on the stack when the executor was made, innermost first. */
  modules: string[];
  id: string;
  /** Tells apart executors of one id that the same module makes. */
  ordinal: number;
}

interface Registry {
  counts: Map<string, number>;
  onDefined?: (executor: Executor) => void;
}

// On the global object, since a thread's loader may evaluate a second copy of this module.
const registry: Registry = ((globalThis as Record<symbol, Registry | undefined>)[Symbol.for("troupe.cpu")] ??= {
  counts: new Map(),
});

/** The frames of `callingModules`, `registerCpuExecutor` and `executor`. */
const OWN_FRAMES = 3;

function callingModules(): string[] {
  const saved = Object.getOwnPropertyDescriptors(Error);
  Error.stackTraceLimit = 30;
  Error.prepareStackTrace = (_, frames) => frames;
  const frames = new Error().stack as unknown as NodeJS.CallSite[];
  Error.stackTraceLimit = saved.stackTraceLimit.value ?? 10;
  Reflect.set(Error, "prepareStackTrace", saved.prepareStackTrace?.value);

  const files: string[] = [];
  for (const frame of frames.slice(OWN_FRAMES)) {
    const name = frame.getFileName();
    if (!name || name.startsWith("node:")) continue;
    files.push(name.startsWith("file:") ? fileURLToPath(name) : name);
    // A module's top level starts at its first character. Beyond it lies only its loader.
    if (!frame.getFunctionName() && frame.getEnclosingLineNumber() === 1) break;
  }
  return [...new Set(files)];
}

export function registerCpuExecutor(executor: Executor): Executor {
  const modules = callingModules();
  const key = JSON.stringify([modules, executor.id]);
  const ordinal = registry.counts.get(key) ?? 0;
  registry.counts.set(key, ordinal + 1);
  const registered = { ...executor, origin: { modules, id: executor.id, ordinal } };
  registry.onDefined?.(registered);
  return registered;
}

/** Called by a worker thread, to hear of each `cpu` executor that its modules make. */
export function collectCpuExecutors(onDefined: (executor: Executor) => void): void {
  registry.onDefined = onDefined;
}

export const isComputeThread = (): boolean => registry.onDefined !== undefined;
