import { type Cancel, messageOf, quote, TroupeError } from "#core";
import { atMost } from "#io";
import { type Activity, type LineValue, toLineValue } from "./activity.ts";
import type { Connection, CustomConnection, DriverEvents } from "./driver.ts";
import { Feed, type Listener } from "./feed.ts";
import { Link } from "./link.ts";

const OPEN_MS = 30_000;
/** How long a driver has to close, or to end a request that was called off. */
const GRACE_MS = 2000;

type Open = Connection & Pick<CustomConnection, "request">;

/** Gives whether the work ended in time, well or not. */
const endsInTime = async (work: Promise<unknown>) => (await atMost(GRACE_MS, Promise.allSettled([work]))) !== undefined;

/** A device with a user's driver. Each call into the driver is bounded, so one that hangs cannot hold up the node. */
export class CustomLine {
  readonly #link: Link<Open>;
  readonly #feed: Feed<unknown>;
  #shown: LineValue | undefined;

  constructor(
    private readonly activity: Activity,
    connect: (events: DriverEvents<unknown>) => Promise<CustomConnection>,
  ) {
    this.#feed = new Feed(activity);
    this.#link = new Link(activity, async (lost) => {
      let isClosed = false;
      const opening = connect({ lost, data: (event) => !isClosed && this.#publish(event) });
      const close = async () => {
        isClosed = true;
        const closing = opening.then((late) => late.close?.());
        if (!(await endsInTime(closing))) throw new Error(`Its driver did not close within ${GRACE_MS / 1000} s.`);
        await closing;
      };
      const connection = await atMost(OPEN_MS, opening);
      if (connection) return { request: (message, options) => connection.request(message, options), close };
      close().catch(() => undefined);
      throw new Error(`Its driver did not open it within ${OPEN_MS / 1000} s.`);
    });
  }

  open(): Promise<void> {
    return this.#link.open();
  }

  async request(message: unknown, signal: AbortSignal): Promise<unknown> {
    const calledOff = () => new TroupeError("CANCELLED", `The request to ${quote(this.activity.name)} was called off.`);
    const reply = await this.#link.use(async (connection) => {
      if (signal.aborted) throw calledOff();
      const working = (async () => connection.request(message, { signal }))();
      let abort = (): void => undefined;
      const aborted = new Promise<void>((resolve) => signal.addEventListener("abort", (abort = () => resolve())));
      await Promise.race([Promise.allSettled([working]), aborted]);
      signal.removeEventListener("abort", abort);
      if (!signal.aborted) return working;
      // The next request may not share the connection with one that is still at work.
      if (!(await endsInTime(working))) throw new Error(`Its driver hangs in a request: ${messageOf(signal.reason)}`);
      throw calledOff();
    });
    const shown = toLineValue(reply);
    // A sensor that is read often must not fill the list of changes with one value.
    if (reply !== undefined && shown !== this.#shown) this.#show(shown);
    return reply;
  }

  async watch(listener: Listener<unknown>): Promise<Cancel> {
    return this.#feed.subscribe(listener);
  }

  close(): Promise<void> {
    this.#feed.clear();
    return this.#link.close();
  }

  #publish(event: unknown): void {
    this.#show(toLineValue(event));
    this.#feed.publish(event);
  }

  #show(value: LineValue): void {
    this.activity.changed((this.#shown = value), "received");
  }
}
