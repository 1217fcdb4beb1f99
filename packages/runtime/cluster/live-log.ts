import type { Cancel } from "#core";
import type { LiveEvent } from "./feed.ts";

/** For all the steps on a node together. A step that passes it keeps nothing more, and a late reader is told of the gap. */
const MOST_BYTES = 64 * 2 ** 20;
/** About what an event takes in memory beside its data. */
const EVENT_BYTES = 400;

export const bytesOfLive = ({ name, data }: Pick<LiveEvent, "name" | "data">): number =>
  EVENT_BYTES + name.length + (data as Uint8Array).length;

interface Log {
  /** Those whose readers hear it: the step's own, and that of a keyed actor's caller. */
  runs: string[];
  events: LiveEvent[];
  bytes: number;
}

/** The live events of the steps that are under way on this node, for readers who join late or have lost some. */
export class LiveLog {
  readonly #bySource = new Map<string, Log>();
  #bytes = 0;
  #unsubscribe: Cancel | undefined;

  /** `listen` is called when there is something to keep, and what it gives when there no longer is. */
  constructor(private readonly listen: () => Cancel | undefined) {}

  add(runs: string[], event: LiveEvent): void {
    if (event.number === 1) {
      if (this.#bySource.size === 0) this.#unsubscribe = this.listen();
      this.#bySource.set(event.source, { runs, events: [], bytes: 0 });
    }
    const log = this.#bySource.get(event.source);
    if (!log) return;
    const bytes = bytesOfLive(event);
    log.events.push(event);
    log.bytes += bytes;
    this.#bytes += bytes;
    if (this.#bytes > MOST_BYTES) this.release(event.source);
  }

  release(source: string): void {
    this.#bytes -= this.#bySource.get(source)?.bytes ?? 0;
    if (this.#bySource.delete(source) && this.#bySource.size === 0) this.#unsubscribe?.();
  }

  /** What a run's reader lacks. `has` gives the number of the last event that it has had from some sources. */
  *missing(run: string, has: ReadonlyMap<string, number>): Generator<LiveEvent> {
    for (const [source, { runs, events }] of this.#bySource)
      if (runs.includes(run)) yield* events.slice(has.get(source) ?? 0);
  }
}
