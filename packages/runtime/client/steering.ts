import { ensure, microtask, type Request, type RunState, soon, storageKey, tookEffect, withoutContext } from "#core";
import { groupCommand, inGroups } from "../cluster/commands.ts";
import { randomId } from "../ids.ts";
import { spill } from "../store/large-values.ts";
import { RecentCursors } from "../store/recent-cursors.ts";
import { type Cursor, requireRun } from "../store/run-store.ts";
import type { Session } from "./session.ts";
import { steer } from "./steer.ts";

/** How many calls look up their ids and store their large values at a time. */
const AT_ONCE = 64;
const MANY_TASKS = 100;

/** A run's state, and whether the request took effect. */
export type Steered = [state: RunState, accepted: boolean];

interface Call {
  /** Absent if the caller only reads. */
  request?: Request;
  isNeedless?: ((state: RunState) => Promise<boolean>) | undefined;
  resolve: (steered: Steered) => void;
  reject: (error: unknown) => void;
}

/** This process's calls to one run. */
interface Line {
  waiting: Call[];
  /** As of the latest round. */
  state?: RunState | undefined;
}

/**
 * Steers runs, in the order of the calls. All the calls that are waiting for one run share a read of it and a command.
 * The states that it gives are shared too, and move on as more of the journal is read: do not change them.
 */
export class Steering {
  readonly #lines = new Map<string, Line>();
  readonly #cursors = new RecentCursors();

  constructor(private readonly session: Session) {}

  /** The run, as of this call or later. */
  async read(id: string): Promise<RunState> {
    const [state] = await this.#join(id, {});
    return state;
  }

  /** The run as it was read a moment ago, if calls to it are under way. */
  peek(id: string): RunState | undefined {
    return this.#lines.get(id)?.state;
  }

  /** Whether this process has just steered the run, and it has so many tasks that `read` is much quicker than loading it. */
  holdsLarge(id: string): boolean {
    const state = this.peek(id) ?? this.#cursors.peek(storageKey(id))?.state;
    return (state?.tasks.size ?? 0) > MANY_TASKS;
  }

  /** Resolves once the request is in the journal. It is not sent if the run has ended, or `isNeedless` says so. */
  send(id: string, request: Request, isNeedless?: Call["isNeedless"]): Promise<Steered> {
    return this.#join(id, { request, isNeedless });
  }

  #join(id: string, call: Pick<Call, "request" | "isNeedless">): Promise<Steered> {
    return new Promise((resolve, reject) => {
      const line = ensure(this.#lines, id, (): Line => {
        // Others wait for more to come. Whoever has just started a run can pause it ahead of its first handler.
        const later = call.request?.type === "pause" ? microtask : soon;
        withoutContext(() => later(() => void this.#serve(id, line)));
        return { waiting: [] };
      });
      line.waiting.push({ ...call, resolve, reject });
    });
  }

  async #serve(id: string, line: Line): Promise<void> {
    const { store } = this.session.env;
    const run = storageKey(id);
    let cursor = this.#cursors.take(run);
    while (line.waiting.length > 0) {
      const round = line.waiting.splice(0);
      try {
        this.session.checkOpen();
        cursor = await (cursor ? store.reread(run, cursor) : store.load(run));
        line.state = requireRun(cursor.state, id);
        const calls = await this.#prepare(run, line.state, round);
        for (const group of inGroups(calls)) cursor = await this.#sendGroup(id, cursor, group);
      } catch (error) {
        // A read that fails halfway leaves the state ahead of its position.
        cursor = line.state = undefined;
        for (const { reject } of round) reject(error);
      }
    }
    this.#lines.delete(id);
    if (cursor && !this.session.closed) this.#cursors.keep(run, cursor);
  }

  /** Answers the calls that have nothing to send. Gives the others, with their large values stored. */
  async #prepare(run: string, state: RunState, round: Call[]): Promise<(Call & { request: Request })[]> {
    const { blobs } = this.session.env.backend;
    const prepare = async (call: Call) => {
      const { request, isNeedless, resolve, reject } = call;
      try {
        if (!request || state.ending || (await isNeedless?.(state))) return void resolve([state, false]);
        return { ...call, request: await spill(blobs, run, request, randomId(8)) };
      } catch (error) {
        return void reject(error);
      }
    };
    const prepared = [];
    for (let first = 0; first < round.length; first += AT_ONCE)
      prepared.push(...(await Promise.all(round.slice(first, first + AT_ONCE).map(prepare))));
    return prepared.filter((call) => call !== undefined);
  }

  async #sendGroup(id: string, before: Cursor, group: (Call & { request: Request })[]): Promise<Cursor> {
    const command = groupCommand(
      requireRun(before.state, id),
      group.map(({ request }) => request),
    );
    const cursor = before.state?.ending ? before : await steer(this.session, id, before, command);
    const state = requireRun(cursor.state, id);
    await this.session.adopt(state);
    for (const [part, { resolve }] of group.entries()) resolve([state, tookEffect(state, command.command, part)]);
    return cursor;
  }

  close(): void {
    this.#cursors.clear();
  }
}
