import type { Cancel, Clock } from "#core";

interface Timer {
  at: number;
  /** When its span will have passed in real time. */
  realAt: number;
  fire: () => void;
}

/** Time that moves only when it is told to. */
export class VirtualClock implements Clock {
  #now: number;
  #timers: Timer[] = [];

  constructor(start: number) {
    this.#now = start;
  }

  now(): number {
    return this.#now;
  }

  get nextAt(): number | undefined {
    return this.#timers[0]?.at;
  }

  after(ms: number, fire: () => void): Cancel {
    const timer = { at: this.#now + Math.max(ms, 0), realAt: performance.now() + ms, fire };
    this.#timers.splice(this.#timers.findLastIndex((each) => each.at <= timer.at) + 1, 0, timer);
    return () => void (this.#timers = this.#timers.filter((each) => each !== timer));
  }

  /** Fires the timers up to `time`, in order. */
  moveTo(time: number): void {
    for (let timer = this.#timers[0]; timer && timer.at <= time; timer = this.#timers[0]) {
      this.#timers.shift();
      this.#now = Math.max(this.#now, timer.at);
      timer.fire();
    }
    this.#now = Math.max(this.#now, time);
  }

  /**
   * Time cannot be skipped while a handler is at work, since it may be doing real I/O. So that a timeout still ends
   * a hung one, the next timer fires when its span has really passed, counted from `since` at the earliest.
   */
  fireOverdue(since: number): void {
    const [next] = this.#timers;
    if (!next) return;
    const due = Math.max(next.realAt, since + next.at - this.#now);
    if (next.at <= this.#now || due <= performance.now()) this.moveTo(next.at);
  }
}
