import type { Run, RunResult, RunSummary, Troupe } from "#troupe";
import { countStagedEdits } from "#troupe/internal";

/** What lists need of a run's result. */
export type Glance = Pick<RunResult, "questions" | "waiting" | "usage">;

/** From this many on, listings rest, so that watchers cannot keep the store busy. */
const MANY_RUNS = 1000;
/** A run can change twice in one millisecond, so what is read of one that has just changed is not kept. */
const QUIET_MS = 1000;
const MOST_NOTES = 50_000;

class Listing {
  #runs: Promise<RunSummary[]> | undefined;
  #goodUntil = 0;
  size = 0;

  constructor(
    private readonly read: () => Promise<RunSummary[]>,
    /** It is used again for this many times as long as it took. */
    private readonly rest: () => number,
  ) {}

  get(): Promise<RunSummary[]> {
    const startedAt = performance.now();
    if (this.#runs && startedAt < this.#goodUntil) return this.#runs;
    const runs = this.read().then((all) => all.sort(newestFirst));
    [this.#runs, this.#goodUntil] = [runs, Infinity];
    runs.then(
      ({ length }) => {
        this.size = length;
        if (this.#runs === runs) this.#goodUntil = performance.now() + this.rest() * (performance.now() - startedAt);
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

export const newestFirst = (a: Position, b: Position): number =>
  b.createdAt - a.createdAt || Number(a.id < b.id) - Number(a.id > b.id);

/** What has been read of each run, for as long as the run does not change. */
class Notes<Note> {
  readonly #kept = new Map<string, { updatedAt: number; note: Note }>();

  constructor(
    private readonly read: (id: string) => Promise<Note>,
    private readonly lasts: (note: Note) => boolean = () => true,
  ) {}

  /** It is a promise only if the store must be read. */
  of({ id, updatedAt }: RunSummary): Note | Promise<Note> {
    const kept = this.#kept.get(id);
    if (kept?.updatedAt === updatedAt) return kept.note;
    const quiet = Date.now() - updatedAt > QUIET_MS;
    return this.read(id).then((note) => {
      if (this.#kept.size >= MOST_NOTES) this.#kept.clear();
      if (quiet && this.lasts(note)) this.#kept.set(id, { updatedAt, note });
      return note;
    });
  }
}

export async function glanceAt(run: Run): Promise<Glance> {
  const { questions, waiting, usage } = await run.status();
  delete usage.byStep;
  return { questions, waiting, usage };
}

/** Views of the whole store, which stay cheap when it is large and many people watch it. */
export class Survey {
  readonly runs: Listing;
  readonly actors: Listing;
  readonly glances: Notes<Glance>;
  readonly openEdits: Notes<number>;

  constructor(troupe: Troupe) {
    // Either listing reads the whole store.
    const rest = (factor: number) => () => (this.runs.size + this.actors.size < MANY_RUNS ? 0 : factor);
    this.runs = new Listing(() => troupe.runs(), rest(5));
    this.actors = new Listing(() => troupe.runs({ actors: true }), rest(30));
    this.glances = new Notes((id) => glanceAt(troupe.run(id)));
    this.openEdits = new Notes(
      (id) => countStagedEdits(troupe, id),
      // Edits are settled without the run changing.
      (count) => count === 0,
    );
  }

  /** After a change, so that whoever made it sees it. */
  forget(): void {
    this.runs.forget();
    this.actors.forget();
  }
}
