import { pause } from "#io";
import type { ItemCounts, Run, RunEvent } from "#troupe";
import { describeBatch } from "../print/batches.ts";

const SHORTEST_GAP_MS = 250;
/** A look reads the run, which is costly for a large one. So the next waits this many times as long as it took. */
const GAP_FACTOR = 15;
/** The pace is measured over this many of the latest looks that found more items ended. */
const PACE_LOOKS = 100;

interface Batch {
  counts: ItemCounts;
  looks: { at: number; ended: number }[];
}

/** Follows a run's `progress`, and estimates the time left from the pace that it has seen itself. */
export class BatchMeter {
  #batches = new Map<string, Batch>();
  #hasCalls = false;
  #isStale = false;
  #isLooking = false;
  #gapMs = SHORTEST_GAP_MS;

  constructor(
    private readonly run: Run,
    private readonly signal: AbortSignal,
  ) {}

  hear({ type }: RunEvent): void {
    this.#hasCalls ||= type === "call.started";
    if (!this.#hasCalls || type === "live") return;
    this.#isStale = true;
    if (!this.#isLooking) void this.#look();
  }

  async #look(): Promise<void> {
    this.#isLooking = true;
    while (this.#isStale && (await pause(this.#gapMs, { signal: this.signal }))) {
      this.#isStale = false;
      const at = performance.now();
      // Whoever waits for the result reports a store that fails.
      const result = await this.run.status().catch(() => undefined);
      this.#gapMs = Math.max(SHORTEST_GAP_MS, GAP_FACTOR * (performance.now() - at));
      if (result) this.#note(result.progress ?? {}, at);
    }
    this.#isLooking = false;
  }

  #note(progress: Record<string, ItemCounts>, at: number): void {
    const batches = new Map<string, Batch>();
    for (const [id, counts] of Object.entries(progress)) {
      const ended = counts.done + counts.failed;
      if (ended === counts.total) continue;
      // A retry takes back the failed items.
      const looks = this.#batches.get(id)?.looks.filter((look) => look.ended <= ended) ?? [];
      if (looks.at(-1)?.ended !== ended) looks.push({ at, ended });
      batches.set(id, { counts, looks: looks.slice(-PACE_LOOKS) });
    }
    this.#batches = batches;
  }

  /** A bar for each batch that has items left. */
  describe(): string[] {
    return [...this.#batches].map(([id, { counts, looks }]) => {
      const [first, last] = [looks[0], looks.at(-1)];
      if (!first || !last || first === last) return describeBatch(id, counts);
      const msAnItem = (last.at - first.at) / (last.ended - first.ended);
      return describeBatch(id, counts, msAnItem * (counts.total - last.ended));
    });
  }
}
