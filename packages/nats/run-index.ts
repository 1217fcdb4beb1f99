import { DeliverPolicy, nuid } from "nats";
import { decodeRecord, encodeRecord, ensure, ignoring, type IndexStore, type IndexView, TroupeError } from "#core";
import { publishAfter } from "./compare-and-set.ts";
import type { Connection } from "./connection.ts";
import { guarded } from "./errors.ts";
import type { Objects } from "./objects.ts";
import { type Stored, StreamReader } from "./stream-reader.ts";
import { deleteMessage, lastToken, type Layout, purge, subjectsOf } from "./streams.ts";
import { EMPTY_PAGE, keysIn, type Page, type Pages, update, valueIn } from "./tree.ts";

/** The one message that says which version of the tree is current. It is replaced by compare-and-set. */
interface Root {
  top: Page;
  /** The last message of the journal's stream that the rows take into account. */
  position: number;
  /** The root that this one replaced, who did that, and the pages that it left unused. */
  change?: { base: number; writer: string; unused: number[] };
}

interface Version extends Root {
  seq: number;
}

const PAGE_BYTES = 8192;
const RUNS_PER_COMMIT = 4000;
const BYTES_PER_COMMIT = 16 * 2 ** 20;
/** A short tail is quicker to fetch record by record than through a consumer. */
const SINGLE_READS = 16;
const REQUESTS_AT_ONCE = 64;

/** Keeps a large update from flooding the server's API, which drops requests once too many wait. */
function throttle(): <T>(request: () => Promise<T>) => Promise<T> {
  const lines = Array.from({ length: REQUESTS_AT_ONCE }, (): Promise<unknown> => Promise.resolve());
  let count = 0;
  return (request) => {
    const line = count++ % REQUESTS_AT_ONCE;
    // After one failure the rest of its line fails at once.
    const result = (lines[line] as Promise<unknown>).then(request);
    lines[line] = result;
    return result;
  };
}

/**
 * The index of runs, as a tree of messages. A stream can be read only forwards and by subject, so it could not give
 * "the newest fifty that failed" by itself. What has changed is simply the journal's stream after a position.
 */
export class NatsIndex implements IndexStore {
  readonly #latest: StreamReader;
  readonly #journal: StreamReader;
  readonly #prefix: string;

  constructor(
    private readonly connection: Connection,
    private readonly layout: Layout,
    private readonly objects: Objects,
  ) {
    this.#latest = new StreamReader(connection, layout.latest, layout.replicas === 1);
    this.#journal = new StreamReader(connection, layout.journal, layout.replicas === 1);
    this.#prefix = `${layout.latest.prefix}.index`;
  }

  async #current(): Promise<Version> {
    const message = await this.#latest.last(`${this.#prefix}.root`);
    if (!message) return { seq: 0, top: EMPTY_PAGE, position: 0 };
    return { ...decodeRecord<Root>(message.data, "The index of runs", "top"), seq: message.seq };
  }

  #setRoot(after: number, root: Root): Promise<number | undefined> {
    return publishAfter(this.connection, `${this.#prefix}.root`, after, { data: encodeRecord(root) });
  }

  /** A page's id is its message's number. Its subject names the root that it builds on and its writer. */
  #pagesFor({ seq: base }: Version) {
    const [writer, inTurn] = [nuid.next(), throttle()];
    const known = new Map<number, Promise<Page>>();
    const unused: number[] = [];
    let written = 0;
    const pages: Pages = {
      largestBytes: Math.min(PAGE_BYTES, this.connection.largestPayload / 2),
      replaced: (id) => void unused.push(id),
      read: (id) =>
        ensure(known, id, async () => {
          const message = await inTurn(() => this.#latest.at(id));
          if (!message) throw new TroupeError("STORE_CORRUPT", "The index of runs has lost a page.");
          return decodeRecord<Page>(message.data, "The index of runs", "keys");
        }),
      write: (page) => {
        const subject = `${this.#prefix}.${base}.${writer}.${written++}`;
        return inTurn(() => guarded(this.connection.publisher.publish(subject, encodeRecord(page))));
      },
    };
    return { pages, change: { base, writer, unused } };
  }

  /** Removes the pages that a change left unused, and those of its rivals. The first page goes last, to show that this is done. */
  async #tidy({ base, writer, unused }: NonNullable<Root["change"]>): Promise<void> {
    const { connection, layout } = this;
    const subjects = await subjectsOf(connection, layout.latest, `${this.#prefix}.${base}.*.*`);
    for (const rival of new Set(subjects.map((subject) => subject.split(".").at(-2))))
      if (rival !== writer) await purge(connection, layout.latest, `${this.#prefix}.${base}.${rival}.*`);
    const inTurn = throttle();
    await Promise.all(unused.slice(1).map((id) => inTurn(() => deleteMessage(connection, layout.latest, id))));
    if (unused[0] !== undefined) await deleteMessage(connection, layout.latest, unused[0]);
  }

  async #commit(version: Version, position: number, rows: ReadonlyMap<string, Uint8Array | undefined>) {
    const last = version.change;
    if (last?.unused[0] !== undefined && (await this.#latest.at(last.unused[0]))) await this.#tidy(last);

    const { pages, change } = this.#pagesFor(version);
    const top = await update(pages, version.top, rows).catch((error: unknown) => this.#unlessReplaced(version, error));
    if (top && (await this.#setRoot(version.seq, { top, position, change })) !== undefined) {
      await this.#tidy(change);
      return true;
    }
    await purge(this.connection, this.layout.latest, `${this.#prefix}.${change.base}.${change.writer}.*`);
    return false;
  }

  /** A page may be missing only because a newer version has replaced it. */
  async #unlessReplaced(version: Version, error: unknown): Promise<undefined> {
    ignoring("STORE_CORRUPT")(error);
    if ((await this.#current()).seq === version.seq) throw error;
    return undefined;
  }

  async #lastPosition(): Promise<number> {
    const { manager, deletions } = this.connection;
    const { journal } = this.layout;
    return (await deletions.guard(journal, manager.streams.info(journal.name))).state.last_seq;
  }

  async #changesAfter(position: number) {
    const subjects = `${this.layout.journal.prefix}.*`;
    const lag = (await this.#lastPosition()) - position;
    if (lag < 0 && this.layout.replicas === 1)
      throw new TroupeError("STORE_CORRUPT", "The index of runs belongs to a journal that has been deleted.");
    const tail =
      lag <= SINGLE_READS
        ? this.#journal.tail(subjects, position)
        : this.#journal.scan(
            {
              filter_subject: subjects,
              deliver_policy: DeliverPolicy.StartSequence,
              opt_start_seq: position + 1,
            },
            lag,
          );

    const lasts = new Map<string, Stored>();
    let [bytes, reached, more] = [0, position, false];
    for await (const message of tail) {
      const run = lastToken(message.subject);
      bytes += message.data.length - (lasts.get(run)?.data.length ?? 0);
      // A copy, since the message's bytes are part of a much larger read from the socket.
      lasts.set(run, { ...message, data: Buffer.from(message.data) });
      reached = message.seq;
      more = lasts.size >= RUNS_PER_COMMIT || bytes >= BYTES_PER_COMMIT;
      if (more) break;
    }
    const changed = new Map<string, Uint8Array | undefined>();
    for (const [run, message] of lasts)
      changed.set(run, await this.objects.tryUnwrap(message).catch(ignoring("STORE_CORRUPT")));
    return { changed, more, reached };
  }

  async open(): Promise<IndexView> {
    const opened = await this.#current();
    let [version, { pages }, { position }] = [opened, this.#pagesFor(opened), opened];
    const read = async <T>(work: (from: Pages, top: Page) => Promise<T>): Promise<T> => {
      for (;;) {
        const tried = version;
        const found = await work(pages, tried.top).catch((error: unknown) => this.#unlessReplaced(tried, error));
        if (found) return found;
        const newer = await this.#current();
        [version, { pages }] = [newer, this.#pagesFor(newer)];
      }
    };
    return {
      lagsBy: async (count) => (await this.#lastPosition()) - opened.position >= count,
      changes: async () => {
        const { reached, ...changes } = await this.#changesAfter(opened.position);
        position = reached;
        return changes;
      },
      get: (keys) => read((from, top) => Promise.all(keys.map((key) => valueIn(from, top, key)))),
      keys: (ranges) => read((from, top) => Promise.all(ranges.map((range) => keysIn(from, top, range)))),
      commit: (rows) => this.#commit(opened, position, rows),
    };
  }

  /** The root is replaced rather than removed, so that no view from before can commit. */
  async clear(): Promise<void> {
    const damaged = await this.#latest.last(`${this.#prefix}.root`);
    const seq = await this.#setRoot(damaged?.seq ?? 0, { top: EMPTY_PAGE, position: 0 });
    if (seq !== undefined) await purge(this.connection, this.layout.latest, `${this.#prefix}.*.*.*`, seq);
  }
}
