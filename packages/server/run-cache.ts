import type { Run, RunResult, RunSummary, Troupe } from "#troupe";
import { openStagedEdits, storageKey } from "#troupe/internal";

/** What lists need of a run's result. */
export type RunBrief = Pick<RunResult, "questions" | "waiting" | "usage" | "progress">;

/** From this many runs on, a listing is cached for a while, so that open consoles cannot keep the store busy. */
const MANY_RUNS = 1000;
/** A run can change twice in one millisecond, so what is read of one that has just changed is not kept. */
const QUIET_MS = 1000;
const MAX_CACHED_RUNS = 50_000;

class Listing {
  #runs: Promise<RunSummary[]> | undefined;
  #goodUntil = 0;
  size = 0;

  constructor(
    private readonly read: () => Promise<RunSummary[]>,
    /** A listing stays cached for this many times as long as it took to read. */
    private readonly cacheFactor: () => number,
  ) {}

  get(): Promise<RunSummary[]> {
    const startedAt = performance.now();
    if (this.#runs && startedAt < this.#goodUntil) return this.#runs;
    const runs = this.read();
    [this.#runs, this.#goodUntil] = [runs, Infinity];
    runs.then(
      ({ length }) => {
        this.size = length;
        if (this.#runs === runs)
          this.#goodUntil = performance.now() + this.cacheFactor() * (performance.now() - startedAt);
      },
      () => this.forget(),
    );
    return runs;
  }

  forget(): void {
    this.#runs = undefined;
  }
}

export type Position = Pick<RunSummary, "createdAt" | "id">;

/** The order of `troupe.runs`. */
export function newestFirst(a: Position, b: Position): number {
  if (a.createdAt !== b.createdAt) return b.createdAt - a.createdAt;
  const [first, second] = [storageKey(a.id), storageKey(b.id)];
  return Number(first < second) - Number(first > second);
}

/** What has been read of each run, for as long as the run does not change. */
class PerRunCache<Value> {
  readonly #kept = new Map<string, { updatedAt: number; value: Value }>();

  constructor(
    private readonly read: (id: string) => Promise<Value>,
    private readonly lasts: (value: Value) => boolean = () => true,
  ) {}

  /** It is a promise only if the store must be read. */
  of({ id, updatedAt }: RunSummary): Value | Promise<Value> {
    const kept = this.#kept.get(id);
    if (kept?.updatedAt === updatedAt) return kept.value;
    const quiet = Date.now() - updatedAt > QUIET_MS;
    return this.read(id).then((value) => {
      if (this.#kept.size >= MAX_CACHED_RUNS) this.#kept.clear();
      if (quiet && this.lasts(value)) this.#kept.set(id, { updatedAt, value });
      return value;
    });
  }
}

async function briefOf(run: Run): Promise<RunBrief> {
  const { questions, waiting, usage, progress } = await run.status({ all: true });
  delete usage.byStep;
  return { questions, waiting, usage, progress };
}

/** Views of the whole store, which stay cheap when it is large and many people watch it. */
export class RunCache {
  readonly runs: Listing;
  readonly actors: Listing;
  readonly briefs: PerRunCache<RunBrief>;
  readonly openEdits: PerRunCache<string[]>;

  constructor(readonly troupe: Troupe) {
    // These serve a search by words, for which there is no index.
    const cacheFactor = (factor: number) => () => (this.runs.size + this.actors.size < MANY_RUNS ? 0 : factor);
    this.runs = new Listing(() => troupe.runs(), cacheFactor(5));
    this.actors = new Listing(() => troupe.runs({ actors: true }), cacheFactor(30));
    this.briefs = new PerRunCache((id) => briefOf(troupe.run(id)));
    this.openEdits = new PerRunCache(
      (id) => openStagedEdits(troupe, id),
      // Edits are settled without the run changing.
      (open) => open.length === 0,
    );
  }

  /** Nodes come and go without the run changing, so a run that has work to do is read each time. */
  briefWithNodes(run: RunSummary): RunBrief | Promise<RunBrief> {
    const read = () => briefOf(this.troupe.run(run.id));
    if (run.status === "running") return read();
    const brief = this.briefs.of(run);
    const isOverdue = ({ until = Infinity }) => until <= Date.now();
    return brief instanceof Promise || !brief.waiting.some(isOverdue) ? brief : read();
  }

  /** After a change, so that whoever made it sees it. */
  forget(): void {
    this.runs.forget();
    this.actors.forget();
  }
}
