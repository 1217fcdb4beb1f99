import {
  type Cancel,
  type Clock,
  describeError,
  type Executor,
  quote,
  TroupeError,
  type TurnControl,
  type TurnHost,
} from "#core";

/** A busy event loop can hold up a timer that is due for about this long. */
const CLOCK_SLACK_MS = 5000;

/** A timeout that runs only while its handler is at work. */
export class ActiveTime {
  #running: { since: number; cancel: Cancel } | undefined;

  constructor(
    private readonly clock: Clock,
    private leftMs: number,
    private readonly onTimeout: () => void,
  ) {}

  resume(): void {
    this.#running ??= { since: this.clock.now(), cancel: this.clock.after(this.leftMs, this.onTimeout) };
  }

  suspend(): void {
    if (!this.#running) return;
    this.#running.cancel();
    // More than was left would have fired the timer, so the clock has been set meanwhile.
    const spentMs = this.clock.now() - this.#running.since;
    if (spentMs > 0 && spentMs <= this.leftMs + CLOCK_SLACK_MS) this.leftMs -= spentMs;
    this.#running = undefined;
  }
}

/** Starts an executor's `timeoutMs`, if it has one, and fails the turn when that is used up. */
export function timeTurn({ id, spec: { timeoutMs } }: Executor, turn: TurnControl, host: TurnHost) {
  if (timeoutMs === undefined) return undefined;
  const time = new ActiveTime(host.clock, timeoutMs, () => {
    const error = new TroupeError("TIMEOUT", `${quote(id)} timed out after ${timeoutMs} ms.`);
    turn.abort(error);
    host.output({ type: "failed", error: describeError(error) });
  });
  time.resume();
  return time;
}
