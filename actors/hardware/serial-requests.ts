import { type Cancel, quote, TroupeError } from "#core";
import { type Activity, hexOf } from "./activity.ts";
import { type ByteFrame, endOf, MAX_FRAME_BYTES } from "./frames.ts";

export interface RequestTerms {
  frame: ByteFrame;
  /** How long the device may be silent, before its reply or within it. */
  replyMs: number;
  signal?: AbortSignal;
}

/** Modbus RTU tells frames apart by a silence of this many bytes, and other protocols do not mind it. */
const GAP_BYTES = 3.5;
/** USB adapters hand bytes over in bursts, 16 ms apart by default. After this long, no more of a burst is coming. */
const BURST_MS = 50;
const NOTHING = new Uint8Array();

/**
 * A timer that waits again for as long as it was late, up to `BURST_MS`. When the node has been busy, its timers run
 * before it reads what came meanwhile, and that delay must not pass for the device's silence.
 */
function afterSilence(ms: number, fire: () => void): Cancel {
  const due = performance.now() + ms;
  let timer = setTimeout(() => (timer = setTimeout(fire, Math.min(performance.now() - due, BURST_MS))), ms);
  return () => clearTimeout(timer);
}

/**
 * Pairs the requests on one port with their replies. A reply does not say what it answers, so only time can keep one
 * request's reply from the next. Its owner makes one request at a time. Times are by `performance.now()`.
 */
export class SerialRequests {
  #byteMs = 0;
  #openedAt = -Infinity;
  /** When the last bytes that came are sure to have ended. */
  #quietAt = 0;
  /** A request that was given up, whose reply may still come. */
  #givenUp: { until: number; answered: boolean } | undefined;
  #gather: ((bytes: Uint8Array) => Uint8Array) | undefined;
  #fail: ((error: unknown) => void) | undefined;

  constructor(private readonly activity: Activity) {}

  /** `byteMs` is a byte's time on the wire. A simulated port has no wire, and so nothing from before on it. */
  opened(byteMs: number | undefined): void {
    this.#byteMs = byteMs ?? 0;
    if (byteMs !== undefined) this.#openedAt = performance.now();
  }

  /** Takes what belongs to a request, and gives the rest. */
  take(bytes: Uint8Array): Uint8Array {
    const now = performance.now();
    if (this.#gather) {
      const rest = this.#gather(bytes);
      this.#quietAt = now + Math.max(GAP_BYTES * this.#byteMs, rest.length > 0 ? BURST_MS : 0);
      return rest;
    }
    this.#quietAt = now + Math.max(GAP_BYTES * this.#byteMs, BURST_MS);
    if (!this.#givenUp || now > this.#givenUp.until) return bytes;
    const { name, problems } = this.activity;
    if (!this.#givenUp.answered) problems.count("late", `A reply on ${quote(name)} came too late, and is discarded.`);
    this.#givenUp.answered = true;
    return NOTHING;
  }

  /** Fails the request that is under way, if there is one. */
  fail(error: unknown): void {
    this.#fail?.(error);
  }

  /** Until this resolves, whatever comes is discarded as a late reply. */
  async awaitLateReply(): Promise<void> {
    const leftMs = () => (this.#givenUp?.until ?? 0) - performance.now();
    while (leftMs() > 0) await this.#until<void>(undefined, (resolve) => afterSilence(leftMs(), resolve));
  }

  /** `write` sends the request, which has `size` bytes. */
  async ask(write: () => Promise<void>, size: number, terms: RequestTerms): Promise<Uint8Array> {
    await this.#awaitClearLine(terms);
    const sendingMs = size * this.#byteMs;
    const sentAt = performance.now() + sendingMs;
    try {
      return await this.#exchange(write, sendingMs, terms);
    } catch (error) {
      this.#givenUp = { until: Math.max(performance.now(), sentAt) + terms.replyMs, answered: false };
      throw error;
    }
  }

  /** Waits out any reply to an earlier request, also to one from a process that died before this one opened the port. */
  async #awaitClearLine({ replyMs, signal }: RequestTerms): Promise<void> {
    const earliest = Math.max(this.#givenUp?.until ?? 0, this.#openedAt + replyMs, performance.now());
    // A device that never falls silent must not keep the request back for ever.
    const leftMs = () => Math.min(Math.max(earliest, this.#quietAt), earliest + replyMs) - performance.now();
    while (leftMs() > 0) await this.#until<void>(signal, (resolve) => afterSilence(leftMs(), resolve));
  }

  #exchange(write: () => Promise<void>, sendingMs: number, { frame, replyMs, signal }: RequestTerms) {
    const { name, problems } = this.activity;
    return this.#until<Uint8Array>(signal, (resolve, reject) => {
      let received = Buffer.alloc(0);
      let stopTimer: Cancel | undefined;
      let isOver = false;
      const finish = (end: number) => resolve(new Uint8Array(received.subarray(0, end)));
      const timeOut = () => {
        const problem =
          received.length === 0
            ? `${quote(name)} gave no reply within ${replyMs} ms. Are the port's baud and parity, and the request, right?`
            : `The reply on ${quote(name)} broke off after ${received.length} bytes: ${hexOf(received.subarray(0, 32))}.`;
        problems.count("unanswered", problem);
        reject(new TroupeError("TIMEOUT", problem));
      };

      this.#gather = (bytes) => {
        stopTimer?.();
        const known = received.length;
        received = Buffer.concat([received, bytes]);
        try {
          const end = endOf(frame, received, known);
          if ((end ?? received.length) > MAX_FRAME_BYTES) {
            const problem = `A reply on ${quote(name)} passed 64 KiB, and is discarded.`;
            problems.count("overlong", problem);
            throw new TroupeError("INVALID_INPUT", problem);
          }
          if (end !== undefined) return (finish(end), received.subarray(end));
          stopTimer =
            "silenceMs" in frame
              ? afterSilence(frame.silenceMs, () => finish(received.length))
              : afterSilence(replyMs, timeOut);
        } catch (error) {
          reject(error);
        }
        return NOTHING;
      };
      // A write ends when the kernel has the bytes, which is before the device has them.
      write().then(() => {
        if (!isOver) stopTimer ??= afterSilence(sendingMs + replyMs, timeOut);
      }, reject);
      return () => {
        if (isOver) return;
        isOver = true;
        this.#gather = undefined;
        stopTimer?.();
      };
    });
  }

  /** Waits for what `start` begins, unless the signal or `fail` comes first. Either way, it then cancels that at once. */
  #until<T>(
    signal: AbortSignal | undefined,
    start: (resolve: (value: T) => void, reject: (error: unknown) => void) => Cancel,
  ): Promise<T> {
    signal?.throwIfAborted();
    return new Promise<T>((resolve, reject) => {
      const ending =
        <Value>(settle: (value: Value) => void) =>
        (value: Value) => {
          if (this.#fail === fail) this.#fail = undefined;
          signal?.removeEventListener("abort", abort);
          cancel();
          settle(value);
        };
      const fail = (this.#fail = ending(reject));
      const abort = () => fail(signal?.reason);
      signal?.addEventListener("abort", abort);
      const cancel = start(ending(resolve), fail);
    });
  }
}
