import { availableParallelism } from "node:os";
import {
  closedError,
  decode,
  dequeue,
  describeError,
  emptyQueue,
  encode,
  fault,
  type Logger,
  messageOf,
  NO_LIMITS,
  pack,
  quote,
  reviveError,
  service,
  TroupeError,
  type TurnOutput,
  type TurnRunner,
} from "#core";
import type { ComputeProcess, Ending } from "./compute-process.ts";
import type { FunctionJob, TurnCommand, TurnJob } from "./job.ts";

export interface ComputeOptions {
  /** Default: one for each core. */
  threads?: number;
  /** The most heap that one thread may use. Default: 1,024. */
  memoryMb?: number;
}

export interface JobOptions {
  /** Names the work in errors. Default: the function's name. */
  label?: string;
  /** Counts from when the function starts. Default: 30,000. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** An aborted handler gets this long to notice its signal before its process is ended. */
const ABORT_GRACE_MS = 100;
const IDLE_PROCESS_MS = 30_000;

/** Threads for `cpu` executors and jobs, each in a process of its own. None is started until one is needed. */
export class ComputePool {
  readonly #memoryMb: number;
  readonly #threads: number;
  readonly #waiting = emptyQueue<() => void>();
  #busy = 0;
  readonly #processes = new Set<ComputeProcess>();
  /** The last is taken first, so that those which are not needed time out. */
  readonly #idle: { child: ComputeProcess; timer: NodeJS.Timeout }[] = [];
  #closed = false;

  constructor(
    private readonly logger: () => Logger,
    { threads = availableParallelism(), memoryMb = 1024 }: ComputeOptions = {},
  ) {
    this.#threads = threads;
    this.#memoryMb = memoryMb;
  }

  readonly run: TurnRunner = ({ id, origin }, input, memory, host) => {
    let running: ComputeProcess | undefined;
    let aborted = false;
    const early: Uint8Array[] = [];
    const command = (message: TurnCommand) =>
      running ? running.command(encode(message)) : early.push(encode(message));

    const work = async (child: ComputeProcess): Promise<Ending> => {
      if (aborted) return "displaced";
      if (!origin) throw new Error("it was not made by executor()");
      const saved = pack(memory?.saved, "state", NO_LIMITS);
      const turn = encode({
        origin,
        identity: host.identity,
        input,
        version: memory?.version ?? 0,
        saved,
      } satisfies TurnJob);
      const ending = child.run({ type: "task", author: { run: input.runId, executor: id }, turn }, (progress) => {
        if (progress.type === "output") host.output(decode(progress.bytes) as TurnOutput);
      });
      running = child;
      for (const bytes of early.splice(0)) child.command(bytes);
      return ending.finally(() => (running = undefined));
    };
    void this.#inFreeProcess(work)
      .catch((error: unknown) => ({ error: fault("COMPUTE_FAILED", `Cannot run ${quote(id)}: ${messageOf(error)}`) }))
      .then((ending) => {
        if (aborted) return;
        // The coordinator hands it out again, and it is replayed from its stored steps.
        if (ending === "displaced") host.output({ type: "yielded" });
        else if ("error" in ending) host.output({ type: "failed", error: ending.error });
      });

    return {
      signal: command,
      abort(reason) {
        aborted = true;
        command({ type: "abort", reason: describeError(reason) });
        setTimeout(() => running?.stop(), ABORT_GRACE_MS).unref();
      },
    };
  };

  /** Calls a module's function in a thread, which is ended at the time limit, past the memory limit or on abort. */
  async job<T>(call: FunctionJob, options: JobOptions = {}): Promise<T> {
    const { label = call.name, timeoutMs = 30_000, signal } = options;
    const ending = await this.#inFreeProcess(async (child) => {
      signal?.throwIfAborted();
      const stop = () => child.stop();
      let timer: NodeJS.Timeout | undefined;
      let expired = false;
      const expire = () => {
        expired = true;
        stop();
      };
      signal?.addEventListener("abort", stop);
      try {
        const started = () => (timer = setTimeout(expire, timeoutMs));
        const ending = await child.run({ type: "task", author: { job: label }, call }, started);
        if (expired) throw new TroupeError("TIMEOUT", `${quote(label)} took longer than ${timeoutMs} ms.`);
        signal?.throwIfAborted();
        return ending;
      } finally {
        clearTimeout(timer);
        signal?.removeEventListener("abort", stop);
      }
    });
    if (ending === "displaced") return this.job(call, options);
    if ("error" in ending) throw reviveError(ending.error);
    return ending.value as T;
  }

  async #inFreeProcess(work: (child: ComputeProcess) => Promise<Ending>): Promise<Ending> {
    if (this.#busy < this.#threads) this.#busy++;
    else await new Promise<void>((resolve) => this.#waiting.items.push(resolve));
    let child: ComputeProcess | undefined;
    try {
      child = this.#takeIdle() ?? (await this.#start());
      return await work(child);
    } finally {
      if (child) this.#putBack(child);
      const next = dequeue(this.#waiting);
      if (next) next();
      else this.#busy--;
    }
  }

  #takeIdle(): ComputeProcess | undefined {
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) {
      clearTimeout(idle.timer);
      if (idle.child.usable) return idle.child;
    }
    return undefined;
  }

  async #start(): Promise<ComputeProcess> {
    const { ComputeProcess } = await import("./compute-process.ts");
    if (this.#closed) throw closedError();
    const child = new ComputeProcess(this.#memoryMb, this.logger);
    this.#processes.add(child);
    void child.exited.then(() => this.#processes.delete(child));
    return child;
  }

  #putBack(child: ComputeProcess): void {
    if (!child.usable) child.stop();
    else this.#idle.push({ child, timer: setTimeout(() => child.stop(), IDLE_PROCESS_MS).unref() });
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const child of this.#processes) child.stop();
    await Promise.all([...this.#processes].map(({ exited }) => exited));
  }
}

export const computePool = service({
  name: "troupe.compute",
  create: ({ logger }) => new ComputePool(logger),
  close: (pool) => pool.close(),
});
