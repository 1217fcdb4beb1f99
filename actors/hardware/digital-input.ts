import type { Cancel } from "#core";
import type { Activity } from "./activity.ts";
import type { DigitalReader, DriverEvents } from "./driver.ts";
import { Feed, type Listener } from "./feed.ts";
import { Link } from "./link.ts";

export interface PinChange {
  edge: "rising" | "falling";
  /** The level after it. */
  value: boolean;
  /** Milliseconds since 1970. */
  at: number;
}

/** A GPIO input. It is debounced here, since not every driver can. */
export class DigitalInput {
  readonly #link: Link<DigitalReader>;
  readonly #feed: Feed<PinChange>;
  /** Known only while changes are listened for. */
  #level: boolean | undefined;
  #listening = false;
  #settling: NodeJS.Timeout | undefined;

  constructor(
    private readonly activity: Activity,
    private readonly debounceMs: number,
    connect: (events: DriverEvents<boolean>) => Promise<DigitalReader>,
  ) {
    this.#feed = new Feed(activity);
    this.#link = new Link(activity, async (lost) => {
      const reader = await connect({ lost, data: (level) => this.#bounce(level) });
      if (this.#listening) await this.#listen(reader).catch((error: unknown) => abandon(reader, error));
      return reader;
    });
  }

  open(): Promise<void> {
    return this.#link.open();
  }

  read(): Promise<boolean> {
    return this.#link.use((reader) => reader.read());
  }

  /** Resolves once changes are being listened for. */
  async watch(listener: Listener<PinChange>): Promise<Cancel> {
    const cancel = this.#feed.subscribe(listener);
    try {
      await this.#link.use((reader) => (this.#listening ? undefined : this.#listen(reader)));
      return cancel;
    } catch (error) {
      cancel();
      throw error;
    }
  }

  close(): Promise<void> {
    this.#feed.clear();
    clearTimeout(this.#settling);
    return this.#link.close();
  }

  async #listen(reader: DigitalReader): Promise<void> {
    const level = await reader.read();
    // It changed while the device was lost.
    if (this.#level === !level) this.#report(level);
    this.#level = level;
    await reader.listen();
    this.#listening = true;
  }

  #bounce(level: boolean): void {
    if (this.debounceMs === 0) return this.#report(level);
    clearTimeout(this.#settling);
    if (level !== this.#level) this.#settling = setTimeout(() => this.#report(level), this.debounceMs).unref();
  }

  #report(value: boolean): void {
    this.#level = value;
    this.activity.changed(value, "edge");
    this.#feed.publish({ edge: value ? "rising" : "falling", value, at: Date.now() });
  }
}

async function abandon(reader: DigitalReader, error: unknown): Promise<never> {
  await reader.close();
  throw error;
}
