import { setTimeout as sleep } from "node:timers/promises";
import { type Logger, messageOf } from "#core";
import { backoffMs, pause } from "#io";
import type { Registration, Supervisor } from "../run/index.ts";

export interface SupervisorTimings {
  /** For each try at registering. Default: 10,000. */
  registerTimeoutMs?: number;
  /** The longest wait between two tries, which begins at a second and doubles. Default: 30,000. */
  registerRetryMs?: number;
  /** Default: 30,000. */
  heartbeatMs?: number;
  /** Default: 5,000. */
  heartbeatTimeoutMs?: number;
}

/** Gives up on a call that ignores its signal, too. */
async function attempt(timeoutMs: number, call: (signal: AbortSignal) => Promise<unknown>, stop?: AbortSignal) {
  const over = new AbortController();
  const end = () => over.abort();
  stop?.addEventListener("abort", end, { signal: over.signal });
  const timeOut = async () => {
    await sleep(timeoutMs, undefined, { signal: over.signal });
    throw new Error(`No answer came within ${timeoutMs} ms.`);
  };
  await Promise.race([Promise.resolve().then(() => call(over.signal)), timeOut()]).finally(end);
}

/** What an engine tells its supervisor. No failure here reaches the workflow. */
export class Supervision {
  readonly #stop = new AbortController();

  constructor(
    private readonly supervisor: Supervisor,
    private readonly timings: SupervisorTimings,
  ) {}

  #register(registration: Registration): Promise<void> {
    const { registerTimeoutMs = 10_000 } = this.timings;
    return attempt(
      registerTimeoutMs,
      (signal) => this.supervisor.register(registration, { signal }),
      this.#stop.signal,
    );
  }

  /** One try, since the process is about to end. */
  async reportFailure(registration: Registration): Promise<void> {
    await this.#register(registration).catch(() => undefined);
  }

  /** Registers until that succeeds, and then sends heartbeats until `stop`. */
  async run(registration: Registration, log: () => Logger): Promise<void> {
    const { registerRetryMs = 30_000, heartbeatMs = 30_000, heartbeatTimeoutMs = 5000 } = this.timings;
    const { signal: stopped } = this.#stop;
    const wait = (ms: number) => pause(Math.max(0, ms), { signal: stopped, ref: false });
    const succeeds = (what: string, call: Promise<void>) =>
      call.then(
        () => true,
        (error: unknown) => void (stopped.aborted || log().warn(`${what} failed: ${messageOf(error)}`)),
      );

    for (let failures = 0; !(await succeeds("Registering", this.#register(registration))); failures++) {
      if (!(await wait(backoffMs({ firstMs: 1000, longestMs: registerRetryMs }, failures)))) return;
    }
    const { address } = registration;
    const beat = (signal: AbortSignal) => this.supervisor.heartbeat({ ...(address && { address }) }, { signal });
    for (let last = performance.now(); await wait(last + heartbeatMs - performance.now());) {
      last = performance.now();
      await succeeds("A heartbeat", attempt(heartbeatTimeoutMs, beat, stopped));
    }
  }

  stop(): void {
    this.#stop.abort();
  }
}
