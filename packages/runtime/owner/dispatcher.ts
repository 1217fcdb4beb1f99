import { ensure, microtask, soon } from "#core";
import type { HeldRun } from "./intake.ts";

/** How long work that causes more work, as a chain of `pure` tasks does, may go on before I/O and timers get a turn. */
const BURST_MS = 5;
/** After this many turns that passed over a lower priority, whoever has waited longest goes first. */
const TURNS_BY_PRIORITY = 9;

export interface WorkSource extends HeldRun {
  readonly priority: number;
  /** Names its tenant, its priority and the limit that it is waiting at, if any. */
  readonly line: string;
  /** Hands out one task, or gives false if it has none that a node can take now. */
  dispatchOne(): boolean;
}

/** The sources of one line, for one round of serving. */
interface Line {
  name: string;
  priority: number;
  /** The turn at which it was last served, or began to wait. */
  since: number;
  sources: WorkSource[];
  next: number;
}

const byWaiting = (a: Line, b: Line) => a.since - b.since;
const byPriority = (a: Line, b: Line) => b.priority - a.priority || byWaiting(a, b);

/**
 * Takes ready tasks from this node's runs. A higher priority goes first, the lines of one priority take turns, and so do
 * the runs in a line. So neither a tenant with many runs nor a run with many tasks can starve the rest.
 */
export class Dispatcher {
  /** The limits that have been asked for a permit in this round, each on the strength of one free slot. */
  readonly asked = new Set<object>();
  #ready = new Set<WorkSource>();
  /** Each with all that it lacks, as a text that is the same for sources that lack the same. */
  #starved = new Map<WorkSource, string | undefined>();
  #since = new Map<string, number>();
  #turn = 0;
  /** How many turns have passed over a lower priority, and the lowest priority that had one of them. */
  #streak = { turns: 0, priority: Infinity };
  #scheduled = false;
  #burstEnds: number | undefined;

  constructor(private readonly onServed: () => void) {}

  get starved(): Iterable<WorkSource> {
    return this.#starved.keys();
  }

  offer(source: WorkSource): void {
    this.#ready.add(source);
    this.#schedule();
  }

  /** Remembers a run whose tasks found no room, until `capacityChanged`. */
  starve(source: WorkSource, lacks?: string): void {
    this.#starved.set(source, lacks);
  }

  withdraw(source: WorkSource): void {
    this.#ready.delete(source);
    if (this.#starved.delete(source)) this.#schedule();
  }

  capacityChanged(): void {
    if (this.#starved.size > 0) this.#schedule();
  }

  /** Has every starved run look for itself at the next round, so that none relies for long on another's word. */
  beat(): void {
    for (const source of this.#starved.keys()) this.#starved.set(source, undefined);
    this.capacityChanged();
  }

  /** Whether more work may start before the event loop has had a turn. */
  mayGoOn(): boolean {
    const now = performance.now();
    if (this.#burstEnds !== undefined) return now < this.#burstEnds;
    this.#burstEnds = now + BURST_MS;
    soon(() => (this.#burstEnds = undefined));
    return true;
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    if (this.mayGoOn()) microtask(this.#serve);
    else setImmediate(this.#serve);
  }

  #linesOf(sources: Iterable<WorkSource>): Line[] {
    const lines = new Map<string, Line>();
    for (const source of sources) {
      const { line: name, priority } = source;
      const create = () => ({ name, priority, since: this.#since.get(name) ?? ++this.#turn, sources: [], next: 0 });
      ensure(lines, name, create).sources.push(source);
    }
    return [...lines.values()];
  }

  readonly #serve = (): void => {
    this.#scheduled = false;
    const [starved, ready] = [this.#starved, this.#ready];
    // A cleared set would keep what it held until a full collection.
    this.#ready = new Set();
    if (starved.size > 0) this.#starved = new Map();
    for (const source of starved.size > 0 ? ready : []) starved.set(source, undefined);
    if (this.asked.size > 0) this.asked.clear();

    const all = this.#linesOf(starved.size > 0 ? starved.keys() : ready);
    const exhausted = new Set<string | undefined>();
    const serveOne = (line: Line): boolean => {
      for (let source; (source = line.sources[line.next++]);) {
        const lacks = starved.get(source);
        if (lacks !== undefined && exhausted.has(lacks)) this.starve(source, lacks);
        else if (!source.dispatchOne()) exhausted.add(this.#starved.get(source));
        // A run that was served goes to the back, and so also starves behind those that were not.
        else return (starved.delete(source), line.sources.push(source), true);
      }
      return false;
    };
    this.#takeTurns(all, serveOne);
    this.#since = new Map(this.#starved.size > 0 ? all.map(({ name, since }) => [name, since]) : []);
    this.onServed();
  };

  #takeTurns(all: Line[], serveOne: (line: Line) => boolean): void {
    const lowest = all.reduce((least, { priority }) => Math.min(least, priority), Infinity);
    for (let lines = all; lines.length > 0;) {
      const isOwed = this.#streak.turns >= TURNS_BY_PRIORITY;
      const sorted = lines.length > 1 ? lines.toSorted(isOwed ? byWaiting : byPriority) : lines;
      const first = (sorted[0] as Line).priority;
      lines = [];
      let isOver = false;
      for (const line of sorted) {
        // Each line of the first priority gets a turn. The order is then made anew.
        isOver ||= isOwed ? this.#streak.turns === 0 : line.priority < first || this.#streak.turns >= TURNS_BY_PRIORITY;
        if (isOver || (serveOne(line) && this.#noteTurn(line, lowest))) lines.push(line);
      }
    }
  }

  #noteTurn(line: Line, lowest: number): true {
    const { turns, priority } = this.#streak;
    line.since = ++this.#turn;
    const paysDebt = turns >= TURNS_BY_PRIORITY && line.priority < priority;
    if (paysDebt || line.priority === lowest) {
      if (turns > 0) this.#streak = { turns: 0, priority: Infinity };
    } else this.#streak = { turns: turns + 1, priority: Math.min(priority, line.priority) };
    return true;
  }
}
