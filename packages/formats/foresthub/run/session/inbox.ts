import { randomUUID } from "node:crypto";
import { QUEUE_LENGTH } from "../../api/references.ts";
import type { QueuedEvent } from "../graph/variables.ts";

export interface Loss {
  trigger: string;
  count: number;
  reason: string;
}

/** How far a reader has got, in which inbox. */
type Mark = readonly [inbox: string, taken: number];

interface Waiting {
  /** How many events the reader can take. */
  room: number;
  until: number;
  now: () => number;
  giveWay: Promise<unknown>;
  signal: AbortSignal;
}

/** Losses are told together, at most this often. A long wait looks at the wall clock again, which may have been set. */
const LOSSES_EVERY_MS = 1000;
const LOOK_AGAIN_MS = 30_000;

/** Events on their way to the store. Each stays until the runner confirms that it is stored. */
export class Inbox {
  readonly #id = randomUUID().slice(0, 8);
  readonly #held: { event: QueuedEvent; stored?: () => void }[] = [];
  readonly #counts = new Map<string, number>();
  readonly #losses = new Map<string, Loss>();
  #confirmed = 0;
  #lossesToldAt = -Infinity;
  #changed: (() => void) | undefined;
  #closed = false;

  #hold(event: QueuedEvent, stored?: () => void): void {
    this.#held.push({ event, stored });
    this.#counts.set(event.trigger, (this.#counts.get(event.trigger) ?? 0) + 1);
    this.#changed?.();
  }

  hasRoom(trigger: string): boolean {
    return (this.#counts.get(trigger) ?? 0) < QUEUE_LENGTH;
  }

  /** For a source that cannot wait. When its trigger's buffer is full, the event is dropped and counted. */
  push(event: QueuedEvent): void {
    if (this.hasRoom(event.trigger)) this.#hold(event);
    else this.lose(event.trigger, "Its buffer was full.");
  }

  /** For a source that can. Resolves once the event is stored. */
  offer(event: QueuedEvent): Promise<void> {
    return new Promise((resolve) => this.#hold(event, resolve));
  }

  lose(trigger: string, reason: string): void {
    const count = (this.#losses.get(trigger)?.count ?? 0) + 1;
    this.#losses.set(trigger, { trigger, count, reason });
    if (count === 1) this.#changed?.();
  }

  get #lossesDueInMs(): number {
    return this.#losses.size > 0 ? this.#lossesToldAt + LOSSES_EVERY_MS - performance.now() : Infinity;
  }

  /** Resolves when there is something to take, or the reader has something else to do. */
  wait({ room, until, now, giveWay, signal }: Waiting): Promise<void> {
    return new Promise((resolve) => {
      const began = now();
      let timer: NodeJS.Timeout | undefined;
      const end = () => {
        clearTimeout(timer);
        signal.removeEventListener("abort", end);
        if (this.#changed === look) this.#changed = undefined;
        resolve();
      };
      const look = () => {
        const left = Math.min(until - now(), this.#lossesDueInMs);
        const ready = room > 0 && this.#held.length > 0;
        if (ready || left <= 0 || now() < began || this.#closed || signal.aborted) return end();
        clearTimeout(timer);
        timer = setTimeout(look, Math.min(left, LOOK_AGAIN_MS));
      };
      this.#changed = look;
      signal.addEventListener("abort", end);
      void giveWay.then(end);
      look();
    });
  }

  peek(room: number): { events: QueuedEvent[]; losses: Loss[]; mark: Mark } {
    const events = this.#held.slice(0, Math.max(0, room)).map(({ event }) => event);
    const losses = this.#lossesDueInMs <= 0 ? [...this.#losses.values()] : [];
    if (losses.length > 0) {
      this.#losses.clear();
      this.#lossesToldAt = performance.now();
    }
    return { events, losses, mark: [this.#id, this.#confirmed + events.length] };
  }

  /** A replayed runner may confirm again, or confirm what an earlier process held. */
  confirm([inbox, taken]: Mark): void {
    if (inbox !== this.#id || taken <= this.#confirmed) return;
    for (const { event, stored } of this.#held.splice(0, taken - this.#confirmed)) {
      this.#counts.set(event.trigger, (this.#counts.get(event.trigger) ?? 1) - 1);
      stored?.();
    }
    this.#confirmed = taken;
  }

  close(): void {
    this.#closed = true;
    this.#changed?.();
  }
}
