import { checkOptions, hasCode, storageKey, type StoredEvent, unpack } from "#core";
import { rereading } from "../store/rereading.ts";
import { requireRun } from "../store/run-store.ts";
import { type RunEvent, toEvent } from "./results.ts";
import { EVENT_OPTIONS, type EventOptions, HISTORY_OPTIONS, type HistoryOptions } from "./run-options.ts";
import type { Session } from "./session.ts";
import { Watch } from "./watch.ts";

/** Reading a run's events: those that are stored, and those that come while it goes on. */

const EVENT_PAGE_BYTES = 2 ** 20;

export function historyOf(session: Session, id: string, options: HistoryOptions): Promise<RunEvent[]> {
  checkOptions("history()", options, HISTORY_OPTIONS);
  const { from = 1, limit = Infinity } = options;
  return rereading(() => readHistory(session, id, from, limit));
}

async function readHistory(session: Session, id: string, from: number, limit: number): Promise<RunEvent[]> {
  session.checkOpen();
  const page = await session.historyPages.next(storageKey(id), from, limit);
  const events: RunEvent[] = [];
  for (const event of page ?? (await readAnew(session, id, from, limit)))
    events.push(await toEvent(session.env.store, event));
  return events;
}

async function readAnew(session: Session, id: string, from: number, limit: number): Promise<StoredEvent[]> {
  const { store } = session.env;
  const stored: StoredEvent[] = [];
  const read = async (until: number) => {
    stored.length = 0;
    const { seq } = requireRun((await store.load(storageKey(id), { events: stored, from, until })).state, id);
    return { seq, wanted: stored.filter((event) => event.seq >= from).slice(0, limit) };
  };
  let found = await read(from + limit);
  // The history has been trimmed past `from`, and so begins later.
  if (found.wanted.length < limit && found.seq >= from + limit) found = await read(found.seq + limit);
  session.historyPages.mark(storageKey(id), found.wanted, limit);
  return found.wanted;
}

/** Gives nothing if the event has been pruned, with its large value, since it was read. */
async function unlessPruned(session: Session, id: string, event: StoredEvent): Promise<RunEvent | undefined> {
  try {
    return await toEvent(session.env.store, event);
  } catch (error) {
    if (!hasCode(error, "STORE_CORRUPT")) throw error;
    return (await historyOf(session, id, { from: event.seq, limit: 1 })).find(({ seq }) => seq === event.seq);
  }
}

export async function* eventsOf(session: Session, id: string, options: EventOptions): AsyncGenerator<RunEvent, void> {
  checkOptions("events()", options, EVENT_OPTIONS);
  const { from = 1, signal } = options;
  const { store } = session.env;
  const watch = new Watch(session, storageKey(id), "everything");
  const stop = () => watch.close();
  signal?.addEventListener("abort", stop);
  try {
    const events: StoredEvent[] = [];
    // The journal is read a page at a time, so that a reader who stops holds little of it.
    let pageBytes = 0;
    const enough = (bytes: number) => (pageBytes += bytes) >= EVENT_PAGE_BYTES;
    const load = () => store.load(storageKey(id), { events, from, enough }).catch(watch.tolerate);
    let cursor = await load();
    while (!cursor) {
      events.length = 0;
      await watch.next();
      if (signal?.aborted) return;
      cursor = await load();
    }
    let seq = requireRun(cursor.state, id).seq - events.length;
    if (!signal?.aborted) watch.catchUp(cursor);
    const liveUntil = function* (time: number): Generator<RunEvent> {
      for (let next = watch.live?.take(time); next; next = watch.live?.take(time)) {
        yield { seq, type: "live", at: next.at, executor: next.executor, name: next.name, data: unpack(next.data) };
      }
    };

    // After a read that failed, no news may come to prompt the next.
    let failed = false;
    while (!signal?.aborted) {
      for (const event of events.splice(0)) {
        if (event.type !== "run.started" && event.type !== "run.claimed") yield* liveUntil(event.at);
        seq = event.seq;
        const whole = seq >= from && (await unlessPruned(session, id, event));
        if (whole) yield whole;
      }
      const isBehind = pageBytes >= EVENT_PAGE_BYTES && !cursor.state?.ending;
      for (const event of isBehind ? [] : liveUntil(Infinity)) {
        yield event;
        // Live events that come faster than they are read must not hold back stored ones.
        if (watch.changed && !cursor.state?.ending && !signal?.aborted) break;
      }
      if (cursor.state?.ending || signal?.aborted) return;
      if (!isBehind && !(await watch.next(undefined, failed))) continue;
      pageBytes = 0;
      failed = !(await store.catchUp(storageKey(id), cursor, { events, enough }).catch(watch.tolerate));
      requireRun(cursor.state, id);
    }
  } finally {
    signal?.removeEventListener("abort", stop);
    stop();
  }
}
