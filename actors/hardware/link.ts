import { hasCode, messageOf, quote, TroupeError } from "#core";
import type { Activity } from "./activity.ts";
import type { Connection } from "./driver.ts";

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 5000;

/** Keeps one line's connection open: it does one thing at a time, and opens another when the device is lost. */
export class Link<Open extends Connection> {
  #connection: Open | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #retry: NodeJS.Timeout | undefined;
  #retryMs = FIRST_RETRY_MS;
  #down = false;
  #closed = false;

  constructor(
    private readonly activity: Activity,
    private readonly connect: (lost: (cause: unknown) => void) => Promise<Open>,
  ) {}

  get connection(): Open | undefined {
    return this.#connection;
  }

  /** The first failure is the caller's to report: it is more likely a mistake than a loose cable. */
  async open(): Promise<void> {
    await this.#inTurn(() => this.#connect()).catch((cause: unknown) => {
      throw new TroupeError("DEVICE_UNAVAILABLE", `Cannot open ${quote(this.activity.name)}: ${messageOf(cause)}`);
    });
  }

  /** Throws `DEVICE_UNAVAILABLE` if the device is lost, and cannot be reopened now. */
  use<T>(work: (connection: Open) => T | Promise<T>): Promise<T> {
    return this.#inTurn(async () => {
      const { name } = this.activity;
      if (this.#closed) throw new TroupeError("CLOSED", `${quote(name)} has been released.`);
      try {
        const result = await work(this.#connection ?? (await this.#connect()));
        this.#recover();
        return result;
      } catch (cause) {
        if (hasCode(cause, "INVALID_ARGUMENT") || hasCode(cause, "CANCELLED")) throw cause;
        await this.#lose(cause);
        throw new TroupeError("DEVICE_UNAVAILABLE", `${quote(name)} is out of reach: ${messageOf(cause)}`);
      }
    });
  }

  /** Runs in turn with the other work, whether or not the device is there. */
  between(work: () => void): Promise<void> {
    return this.#inTurn(async () => work());
  }

  close(): Promise<void> {
    return this.#inTurn(async () => {
      this.#closed = true;
      clearTimeout(this.#retry);
      await this.#disconnect();
    });
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => undefined);
    return done;
  }

  async #connect(): Promise<Open> {
    let connection: Open | undefined = undefined;
    // In turn, so that a loss during the opening is seen once that has ended.
    const lost = (cause: unknown) =>
      void this.#inTurn(async () => connection && connection === this.#connection && this.#lose(cause));
    connection = await this.connect(lost);
    return (this.#connection = connection);
  }

  async #disconnect(): Promise<void> {
    const connection = this.#connection;
    this.#connection = undefined;
    await connection?.close().catch((error: unknown) => {
      if (!this.#down) this.activity.log.warn(`${quote(this.activity.name)} did not close: ${messageOf(error)}`);
    });
  }

  async #lose(cause: unknown): Promise<void> {
    const { name, problems } = this.activity;
    if (!this.#down) problems.count("lost", `${quote(name)} is lost, and will be reopened: ${messageOf(cause)}`);
    this.#down = true;
    this.activity.health(messageOf(cause));
    await this.#disconnect();
    clearTimeout(this.#retry);
    this.#retry = setTimeout(() => void this.use(() => undefined).catch(() => undefined), this.#retryMs).unref();
    this.#retryMs = Math.min(this.#retryMs * 2, LONGEST_RETRY_MS);
  }

  #recover(): void {
    if (!this.#down) return;
    this.#down = false;
    this.#retryMs = FIRST_RETRY_MS;
    clearTimeout(this.#retry);
    this.activity.health(undefined);
    this.activity.log.info(`${quote(this.activity.name)} is open again.`);
  }
}
