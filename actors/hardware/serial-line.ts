import { type Cancel, quote, TroupeError } from "#core";
import { byteOrderMark, encodeText, SerialQueue, textIn } from "#io";
import { type Activity, hexOf } from "./activity.ts";
import type { DriverEvents, Port } from "./driver.ts";
import { Feed, type Listener } from "./feed.ts";
import type { SerialFrame } from "./frames.ts";
import { Link } from "./link.ts";
import type { SerialDevice } from "./manifest.ts";
import { type RequestTerms, SerialRequests } from "./serial-requests.ts";

export interface ReadLineOptions {
  /** Written as it is, once the reply is being listened for. */
  prompt?: string;
  signal?: AbortSignal;
}

export type RequestOptions = Omit<RequestTerms, "frame"> & { frame: SerialFrame };

const LF = 0x0a;
const MAX_LINE_BYTES = 64 * 1024;

/** A serial port, read as lines of text, except for the replies to requests. */
export class SerialLine {
  readonly #link: Link<Port>;
  readonly #feed: Feed<string>;
  /** The unfinished line. It is `undefined` while the rest of one that is too long goes by. */
  #partial: Buffer | undefined = Buffer.alloc(0);
  #reader: { resolve(line: string): void; reject(error: unknown): void } | undefined;
  readonly #readers = new SerialQueue();
  /** A request keeps its turn until its reply has come, since on RS-485 a write would garble that. */
  readonly #writers = new SerialQueue();
  readonly #requests: SerialRequests;

  constructor(
    private readonly activity: Activity,
    private readonly encoding: NonNullable<SerialDevice["encoding"]>,
    connect: (events: DriverEvents<Uint8Array>) => Promise<Port>,
  ) {
    this.#feed = new Feed(activity);
    this.#requests = new SerialRequests(activity);
    this.#link = new Link(activity, async (lost) => {
      this.#partial = Buffer.alloc(0);
      const port = await connect({ lost, data: (bytes) => this.#split(this.#requests.take(bytes)) });
      this.#requests.opened(port.byteMs);
      // The link closes a port that it has lost, and no reply comes after that.
      return { write: (bytes) => port.write(bytes), close: () => (this.#failRequest(), port.close()) };
    });
  }

  open(): Promise<void> {
    return this.#link.open();
  }

  async write(data: string | Uint8Array): Promise<void> {
    const bytes = this.#bytesOf(data);
    await this.#writers.run(async () => {
      await this.#requests.awaitLateReply();
      await this.#link.use((port) => port.write(bytes));
    });
    this.activity.changed(this.#textIn(bytes) ?? hexOf(bytes), "written");
  }

  /** Gives the reply, which no watcher then sees. */
  async request(data: string | Uint8Array, options: RequestOptions): Promise<Uint8Array> {
    const bytes = this.#bytesOf(data);
    const { frame: given } = options;
    const frame = "delimiter" in given ? { delimiter: this.#bytesOf(given.delimiter) } : given;
    const show = (each: Uint8Array) => (typeof data === "string" && this.#textIn(each)) || hexOf(each);
    const write = () =>
      this.#link.use((port) => {
        this.activity.changed(show(bytes), "written");
        return port.write(bytes);
      });
    const ask = async () => {
      options.signal?.throwIfAborted();
      // A lost port is reopened first, since the request must know how long it has been open.
      await this.#link.use(() => undefined);
      return this.#requests.ask(write, bytes.length, { ...options, frame });
    };
    const reply = await this.#readers.run(() => this.#writers.run(ask));
    this.activity.changed(show(reply), "received");
    return reply;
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

  #bytesOf(data: string | Uint8Array): Uint8Array {
    const what = `The text for ${quote(this.activity.name)}`;
    return typeof data === "string" ? encodeText(data, what, this.encoding) : data;
  }

  #failRequest(): void {
    const problem = `${quote(this.activity.name)} was lost or released before its reply came.`;
    this.#requests.fail(new TroupeError("DEVICE_UNAVAILABLE", problem));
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
