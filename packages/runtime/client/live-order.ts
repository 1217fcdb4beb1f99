import { ensure } from "#core";
import type { LiveEvent } from "../cluster/feed.ts";
import { bytesOfLive } from "../cluster/live-log.ts";

/** A reader asks this often for what it lacks, and gives up after so many tries. The step's node may have died. */
export const ASK_AGAIN_MS = 200;
const MOST_TRIES = 10;
const MOST_HELD_BYTES = 8 * 2 ** 20;
const MOST_SOURCES = 4096;

interface Source {
  /** The number of the last event that was passed on. */
  last: number;
  /** Those that came ahead of a gap, by number. */
  held: Map<number, LiveEvent>;
  tries: number;
}

/** Passes on each step's live events from its first, once and in order, whenever and however often they come. */
export class LiveOrder {
  readonly #sources = new Map<string, Source>();
  #heldBytes = 0;

  constructor(
    /** `lost` is how many events just before this one will never come. */
    private readonly pass: (event: LiveEvent, lost: number) => void,
    /** Whether the reader has the step's stored outcome, after which its live events would only mislead. */
    private readonly isOver: (event: LiveEvent) => boolean,
  ) {}

  get hasGaps(): boolean {
    return this.#heldBytes > 0;
  }

  get positions(): [source: string, last: number][] {
    return Array.from(this.#sources, ([name, { last }]) => [name, last]);
  }

  add(event: LiveEvent): void {
    const source = ensure(this.#sources, event.source, () => ({
      last: 0,
      held: new Map<number, LiveEvent>(),
      tries: 0,
    }));
    if (this.#sources.size > MOST_SOURCES) this.#forgetOldest();
    if (event.number <= source.last || source.held.has(event.number)) return;
    if (event.again && this.isOver(event)) return this.#close(source);
    source.held.set(event.number, event);
    this.#heldBytes += bytesOfLive(event);
    for (let next; (next = source.held.get(source.last + 1));) this.#release(source, next);
    if (this.#heldBytes > MOST_HELD_BYTES) this.#skipGaps(source);
  }

  #release(source: Source, event: LiveEvent): void {
    source.held.delete(event.number);
    this.#heldBytes -= bytesOfLive(event);
    this.pass(event, event.number - source.last - 1);
    source.last = event.number;
    source.tries = 0;
  }

  #skipGaps(source: Source): void {
    for (const event of [...source.held.values()].sort((a, b) => a.number - b.number)) this.#release(source, event);
  }

  #close(source: Source): void {
    for (const event of source.held.values()) this.#heldBytes -= bytesOfLive(event);
    source.held.clear();
    source.last = Number.MAX_SAFE_INTEGER;
  }

  #forgetOldest(): void {
    for (const [name, source] of this.#sources) {
      this.#skipGaps(source);
      return void this.#sources.delete(name);
    }
  }

  /** Counts one more try at filling the gaps. */
  tick(): void {
    for (const source of this.#sources.values()) {
      const [first] = source.held.values();
      if (first && this.isOver(first)) this.#close(source);
      else if (first && ++source.tries > MOST_TRIES) this.#skipGaps(source);
    }
  }
}
