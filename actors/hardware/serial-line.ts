import { type Cancel, quote, TroupeError } from "#core";
import { byteOrderMark, encodeText, SerialQueue, textIn } from "#io";
import type { Activity } from "./activity.ts";
import type { DriverEvents, Writer } from "./driver.ts";
import { Feed, type Listener } from "./feed.ts";
import { Link } from "./link.ts";
import type { SerialDevice } from "./manifest.ts";

export interface ReadLineOptions {
  /** Written as it is, once the reply is being listened for. */
  prompt?: string;
  signal?: AbortSignal;
}

type Port = Writer<Uint8Array>;

const LF = 0x0a;
const MAX_LINE_BYTES = 64 * 1024;

/** A serial port, read as lines of text. */
export class SerialLine {
  readonly #link: Link<Port>;
  readonly #feed: Feed<string>;
  /** The unfinished line. It is `undefined` while the rest of one that is too long goes by. */
  #partial: Buffer | undefined = Buffer.alloc(0);
  #reader: { resolve(line: string): void; reject(error: unknown): void } | undefined;
  readonly #readers = new SerialQueue();

  constructor(
    private readonly activity: Activity,
    private readonly encoding: NonNullable<SerialDevice["encoding"]>,
    connect: (events: DriverEvents<Uint8Array>) => Promise<Port>,
  ) {
    this.#feed = new Feed(activity);
    this.#link = new Link(activity, (lost) => {
      this.#partial = Buffer.alloc(0);
      return connect({ lost, data: (bytes) => this.#split(bytes) });
    });
  }

  open(): Promise<void> {
    return this.#link.open();
  }

  async write(data: string | Uint8Array): Promise<void> {
    const what = `The text for ${quote(this.activity.name)}`;
    const bytes = typeof data === "string" ? encodeText(data, what, this.encoding) : data;
    await this.#link.use((port) => port.write(bytes));
    this.activity.changed(this.#textIn(bytes) ?? `0x${Buffer.from(bytes).toString("hex")}`, "written");
  }

  /** The next whole line, which no watcher then sees. Readers take turns, so that each gets its own prompt's reply. */
  readLine(options: ReadLineOptions = {}): Promise<string> {
    return this.#readers.run(() => this.#ask(options));
  }

  async watch(listener: Listener<string>): Promise<Cancel> {
    return this.#feed.subscribe(listener);
  }

  close(): Promise<void> {
    this.#feed.clear();
    this.#reader?.reject(new Error(`${quote(this.activity.name)} has been released.`));
    return this.#link.close();
  }

  async #ask({ prompt, signal }: ReadLineOptions): Promise<string> {
    signal?.throwIfAborted();
    const abort = () => this.#reader?.reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    try {
      return await new Promise<string>((resolve, reject) => {
        const listen = () => {
          signal?.throwIfAborted();
          this.#partial = Buffer.alloc(0);
          this.#reader = { resolve, reject };
        };
        this.#link
          .use(() => undefined)
          .then(listen)
          .then(() => (prompt ? this.write(prompt) : undefined))
          .catch(reject);
      });
    } finally {
      this.#reader = undefined;
      signal?.removeEventListener("abort", abort);
    }
  }

  #split(bytes: Uint8Array): void {
    let start = 0;
    for (let end = bytes.indexOf(LF); end !== -1; end = bytes.indexOf(LF, (start = end + 1))) {
      const line = this.#extend(bytes.subarray(start, end));
      this.#partial = Buffer.alloc(0);
      if (line) this.#deliver(line);
    }
    this.#partial = this.#extend(bytes.subarray(start));
  }

  #extend(bytes: Uint8Array): Buffer | undefined {
    if (!this.#partial) return undefined;
    if (this.#partial.length + bytes.length <= MAX_LINE_BYTES) return Buffer.concat([this.#partial, bytes]);
    this.activity.problems.count("overlong", `A line on ${quote(this.activity.name)} passed 64 KiB, and is discarded.`);
    return undefined;
  }

  /** Line noise can look like a UTF-16 byte-order mark, and almost any bytes decode as UTF-16. */
  #textIn(bytes: Uint8Array): string | undefined {
    return byteOrderMark(bytes)?.startsWith("utf-16") ? undefined : textIn(bytes, this.encoding);
  }

  #deliver(bytes: Buffer): void {
    const { name, problems } = this.activity;
    const line = this.#textIn(bytes)?.replace(/\r$/, "");
    const reader = this.#reader;
    this.#reader = undefined;
    if (line === undefined) {
      const problem = `A line on ${quote(name)} is not ${this.encoding} text, and is discarded. Are the port's baud and encoding right?`;
      problems.count("undecodable", problem);
      return reader?.reject(new TroupeError("INVALID_INPUT", problem));
    }
    this.activity.changed(line, "received");
    if (reader) reader.resolve(line);
    else this.#feed.publish(line);
  }
}
