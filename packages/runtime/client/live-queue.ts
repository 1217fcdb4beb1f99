import { dequeue, emptyQueue, pack, sizeOf } from "#core";
import type { LiveEvent } from "../cluster/feed.ts";
import { bytesOfLive as bytesOf } from "../cluster/live-log.ts";

/** The name of the live event that stands in for those that a reader has lost. Its data is `{ count }`. */
const DROPPED = "troupe.dropped";

const MOST_BYTES = 16 * 2 ** 20;
/** How many handlers' events are checked for gaps. */
const MOST_SOURCES = 4096;
const NOTHING = new Uint8Array();

interface Waiting extends Pick<LiveEvent, "executor" | "name" | "at"> {
  data: Uint8Array;
  /** How many events were lost just before this one. */
  lost: number;
}

/** The live events that one reader has not taken yet. When it falls far behind the oldest go, and it is told so. */
export class LiveQueue {
  readonly #waiting = emptyQueue<Waiting>();
  #bytes = 0;
  /** The number of each source's last event, with the source that was heard last at the end. */
  readonly #numbers = new Map<string, number>();

  get empty(): boolean {
    return sizeOf(this.#waiting) === 0;
  }

  get #first(): Waiting | undefined {
    return this.#waiting.items[this.#waiting.head];
  }

  /** `lost` is how many came just before it, and never arrived. */
  add(event: LiveEvent, lost = this.#gapBefore(event)): void {
    const { executor, name, at } = event;
    // A copy, since a small view keeps the whole of a large buffer alive.
    const waiting = { executor, name, at, data: new Uint8Array(event.data as Uint8Array), lost };
    this.#waiting.items.push(waiting);
    this.#bytes += bytesOf(waiting);
    while (this.#bytes > MOST_BYTES && sizeOf(this.#waiting) > 1) {
      const removed = this.#remove();
      (this.#first as Waiting).lost += removed.lost + 1;
    }
  }

  /** Events are also lost on their way here, while this process is stopped or its connection is down. */
  #gapBefore({ source, number }: LiveEvent): number {
    const last = this.#numbers.get(source);
    this.#numbers.delete(source);
    this.#numbers.set(source, number);
    if (this.#numbers.size > MOST_SOURCES) this.#numbers.delete(this.#numbers.keys().next().value as string);
    return last === undefined ? 0 : Math.max(0, number - last - 1);
  }

  #remove(): Waiting {
    const first = dequeue(this.#waiting) as Waiting;
    const taken = { ...first };
    this.#bytes -= bytesOf(first);
    // The queue lets go of its taken items only in batches.
    first.data = NOTHING;
    return taken;
  }

  /** The next event, if it is no later than `time`. */
  take(time: number): Omit<Waiting, "lost"> | undefined {
    const first = this.#first;
    if (!first || first.at > time) return undefined;
    if (first.lost === 0) return this.#remove();
    const data = pack({ count: first.lost }, "count of lost events");
    first.lost = 0;
    return { executor: first.executor, at: first.at, name: DROPPED, data };
  }
}
