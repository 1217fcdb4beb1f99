import {
  type BacklogEntry,
  type BacklogLane,
  decodeRecord,
  encodeRecord,
  ensure,
  ignoring,
  type Position,
  type Remains,
} from "#core";
import type { Connection } from "./connection.ts";
import { guarded } from "./errors.ts";
import { type Stored, StreamReader } from "./stream-reader.ts";
import { purge, type Stream, subjectsOf } from "./streams.ts";

const READS_AT_ONCE = 64;

/** Gives nothing for a damaged message, which must not hold up those behind it. */
function runIn({ data }: Stored): string | undefined {
  try {
    return decodeRecord<{ run: string }>(data, "A queued run", "run").run;
  } catch (error) {
    return ignoring("STORE_CORRUPT")(error);
  }
}

/**
 * The runs that have not begun, on the commands' stream under subjects that no consumer takes. A lane is one subject.
 * A consumer for each would cost a cluster a vote, and there can be a lane for every tenant.
 */
export class Backlog {
  readonly #reader: StreamReader;
  readonly #prefix: string;

  constructor(
    private readonly connection: Connection,
    private readonly stream: Stream,
  ) {
    this.#reader = new StreamReader(connection, stream, false);
    this.#prefix = `${stream.prefix}.=backlog`;
  }

  /** The sign keeps a lane from being taken for a run, which stands there in a command's subject. */
  #subjectOf({ queue, lane }: BacklogLane): string {
    return `${this.#prefix}.${queue}.=${lane}`;
  }

  async add(entry: BacklogEntry): Promise<void> {
    await guarded(this.connection.publisher.publish(this.#subjectOf(entry), encodeRecord({ run: entry.run })));
  }

  async lanes(): Promise<BacklogLane[]> {
    const subjects = await subjectsOf(this.connection, this.stream, `${this.#prefix}.*.*`);
    return subjects.map((subject) => {
      const [queue = "", lane = ""] = subject.split(".").slice(-2);
      return { queue, lane: lane.slice(1) };
    });
  }

  /**
   * Each read gives one message, the next from some number on. Reads from neighbouring numbers go out together, and between
   * them miss nothing.
   */
  async *#messagesOf(subject: string, count: number): AsyncGenerator<Stored> {
    for (let after = 0, left = count, width = 1; left > 0;) {
      const starts = Array.from({ length: Math.min(width, left) }, (_, offset) => after + offset);
      const found = await Promise.all(starts.map((start) => this.#reader.next(subject, start)));
      let fresh = 0;
      for (const message of found) {
        if (!message) return;
        if (message.seq <= after) continue;
        after = message.seq;
        left--;
        fresh++;
        yield message;
      }
      // Where the lane's messages lie far apart, most of a wide round's reads would give the same one.
      width = Math.min(4 * fresh, READS_AT_ONCE);
    }
  }

  /** Hands a lane's first runs to `post`, and removes them once that has resolved. Gives their number. */
  async take(lane: BacklogLane, count: number, post: (run: string) => Promise<void>): Promise<number> {
    const subject = this.#subjectOf(lane);
    const messages: Stored[] = [];
    for await (const message of this.#messagesOf(subject, count)) messages.push(message);
    await Promise.all(messages.flatMap((message) => runIn(message) ?? []).map(post));
    const last = messages.at(-1);
    if (last) await purge(this.connection, this.stream, subject, last.seq + 1);
    return messages.length;
  }

  /** Where each of these runs first stands in its lane. A lane is read from its start until all of them are found. */
  async find(runs: readonly Remains[]): Promise<Map<string, Position>> {
    const sought = new Map<string, Set<string>>();
    for (const { run, lane } of runs) if (lane) ensure(sought, this.#subjectOf(lane), () => new Set<string>()).add(run);
    const found = new Map<string, Position>();
    for (const [subject, left] of sought) {
      for await (const message of this.#messagesOf(subject, Infinity)) {
        const run = runIn(message);
        if (run !== undefined && left.delete(run)) found.set(run, message.seq);
        if (left.size === 0) break;
      }
    }
    return found;
  }
}
