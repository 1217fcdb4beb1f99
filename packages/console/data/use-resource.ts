import { useEffect, useRef, useState } from "preact/hooks";
import { Cell } from "./cell.ts";
import { changes, get, Refused } from "./client.ts";
import { messageOf } from "./format.ts";

export interface Resource<T> {
  /** What was read last, also while another path is being read, and after a read has failed. */
  data?: T;
  error?: string;
  /** The error's code, if the server gave one. */
  code?: string;
  /** Whether `data` and `error` are those of the path that was asked for. */
  fresh: boolean;
}

interface Options {
  /** Reads again after this long, while the tab is seen. */
  everyMs?: number;
  /** Reads again when this changes. */
  revision?: unknown;
}

interface Reading<T> {
  path?: string;
  data?: T;
  readAt?: number;
  error?: string;
  code?: string;
}

const REST_MS = 60;
const RETRY_MS = 2000;
const OVERDUE_MS = 10_000;

/** What is on the page and could not be read again: when each was last read, and why not since. */
export const outdated = new Cell<readonly { readAt: number; error: string }[]>([]);

/** Reads a path of the API. One request is under way at a time, so a path that changes quickly is read at its last. */
export function useResource<T>(path: string | undefined, { everyMs, revision }: Options = {}): Resource<T> {
  const [state, setState] = useState<Reading<T>>({});
  const loop = useRef({ path, everyMs, due: true, wake: () => {} }).current;
  Object.assign(loop, { path, everyMs });

  const readAgain = () => {
    loop.due = true;
    loop.wake();
  };
  useEffect(readAgain, [path, everyMs, revision]);

  useEffect(() => {
    const gone = new AbortController();
    const unwatch = changes.watch(readAgain);
    document.addEventListener("visibilitychange", () => document.hidden || readAgain(), { signal: gone.signal });

    /** Gives whether it failed for a reason that may pass. */
    async function read(path: string): Promise<boolean> {
      // A request can hang for minutes, and what was read before must not pass for the present meanwhile.
      const noteDelay = (old: Reading<T>) =>
        old.path === path ? { ...old, error: old.error ?? "The server is slow to answer." } : old;
      const overdue = setTimeout(() => setState(noteDelay), OVERDUE_MS);
      try {
        setState({ path, data: await get<T>(path), readAt: Date.now() });
        return false;
      } catch (error) {
        const failure = { path, error: messageOf(error), code: error instanceof Refused ? error.code : undefined };
        // That a run is gone is news, and no reason to call the page out of date.
        const readAt = failure.code === "UNKNOWN_RUN" && { readAt: undefined };
        setState((old) => (old.path === path ? { ...old, ...failure, ...readAt } : failure));
        return !(error instanceof Refused) || error.mayPass;
      } finally {
        clearTimeout(overdue);
      }
    }

    void (async () => {
      while (!gone.signal.aborted) {
        loop.due = false;
        const retries = loop.path !== undefined && (await read(loop.path));
        await new Promise((resolve) => setTimeout(resolve, REST_MS));
        if (loop.due || gone.signal.aborted) continue;
        const delay = retries ? RETRY_MS : loop.everyMs;
        await new Promise<void>((resolve) => {
          loop.wake = resolve;
          if (delay !== undefined) setTimeout(() => document.hidden || resolve(), delay);
        });
      }
    })();
    return () => {
      gone.abort();
      unwatch();
      loop.wake();
    };
  }, []);

  const fresh = state.path === path;
  const error = fresh ? state.error : undefined;
  const { readAt } = state;
  useEffect(() => {
    if (error === undefined || readAt === undefined) return;
    const entry = { readAt, error };
    outdated.set([...outdated.value, entry]);
    return () => outdated.set(outdated.value.filter((each) => each !== entry));
  }, [error, readAt]);

  return { data: state.data, error, code: fresh ? state.code : undefined, fresh };
}
