import { type Context, type Logger, service, type Services, TroupeError } from "#core";
import { thisNode } from "#host";
import type { Program } from "../program.ts";
import { Session } from "./session.ts";

/** A run that is paused, or cancelled between two steps, tells nobody. So an unused session asks, this often. */
const ASK_MS = 100;
/** It ends after this long anyway, since the run may have moved or the store be out of reach. */
const LEASE_MS = 10_000;

type User = Pick<Context, "options" | "runId">;

export interface Use {
  program: Program;
  signal: AbortSignal;
  /** The workflow is starting, and not carrying on. */
  fresh?: boolean;
}

interface Entry {
  session: Session;
  opened: Promise<void>;
  users: number;
  lease?: NodeJS.Timeout;
  asking?: NodeJS.Timeout;
}

function endLease(entry: Entry): void {
  clearTimeout(entry.lease);
  clearTimeout(entry.asking);
  entry.lease = entry.asking = undefined;
}

/** The calls that an engine makes of a deployment's functions share that deployment's session. */
const keyOf = ({ options, runId }: User) => (typeof options.deployment === "string" ? options.deployment : runId);

/** What the ForestHub workflows on one node hold open, by run. */
export class Sessions {
  readonly #entries = new Map<string, Entry>();
  /** The runs that an engine has stopped, whose last steps must not open anything again. */
  readonly #stopped = new Set<string>();
  /** A line is claimed again only once it has been let go. */
  readonly #closing = new Set<Promise<void>>();
  #ended = false;

  constructor(readonly services: Services) {}

  get log(): Logger {
    return this.services.logger();
  }

  holds(key: string): boolean {
    return this.#entries.has(key);
  }

  find(user: User): Session | undefined {
    return this.#entries.size > 0 ? this.#entries.get(keyOf(user))?.session : undefined;
  }

  #enter(session: Session, open: () => Promise<void>): Entry {
    const { key } = session;
    if (this.#ended || this.#stopped.has(key)) throw new TroupeError("CANCELLED", "The workflow has been stopped.");
    const entry = { session, opened: Promise.all(this.#closing).then(open), users: 0 };
    this.#entries.set(key, entry);
    return entry;
  }

  async #opening(entry: Entry): Promise<void> {
    try {
      await entry.opened;
    } catch (error) {
      await this.#close(entry, false);
      throw error;
    }
  }

  /** Opens the run's session if need be, and keeps it open until `act` is done. */
  async use<T>(user: User, { program, signal, fresh = false }: Use, act: (session: Session) => T): Promise<Awaited<T>> {
    signal.throwIfAborted();
    let entry = this.#entries.get(keyOf(user));
    if (!entry) {
      const session = new Session(keyOf(user), program, this.services);
      entry = this.#enter(session, async () => {
        if (fresh) await session.check(user.options);
        await session.open(fresh);
      });
    }
    endLease(entry);
    entry.users++;
    try {
      await this.#opening(entry);
      signal.throwIfAborted();
      return await act(entry.session);
    } finally {
      if (--entry.users === 0 && !entry.session.pinned) this.#lease(entry, user.runId, signal.aborted ? 0 : LEASE_MS);
    }
  }

  #lease(entry: Entry, run: string, ms: number): void {
    if (this.#entries.get(entry.session.key) !== entry) return;
    const lease = (entry.lease = setTimeout(() => void this.#close(entry, false), ms).unref());
    const ask = async () => {
      const isHalted = await this.services
        .get(thisNode)
        .isHalted(run)
        .catch(() => false);
      if (entry.lease !== lease) return;
      if (isHalted) await this.#close(entry, false);
      else entry.asking?.refresh();
    };
    entry.asking = setTimeout(() => void ask(), ASK_MS).unref();
  }

  /** Opens a session for an engine, until `stop`. */
  async pin(session: Session, fresh: boolean): Promise<void> {
    session.pinned = true;
    this.#stopped.delete(session.key);
    await this.#opening(this.#enter(session, () => session.open(fresh)));
  }

  /** Its outputs take their safe values. */
  stop(key: string): Promise<void> {
    this.#stopped.add(key);
    return this.#close(this.#entries.get(key), true);
  }

  /** For a run that has ended by itself. An engine keeps its outputs as they are, until it is stopped. */
  async finish(user: User): Promise<void> {
    const entry = this.#entries.get(keyOf(user));
    if (!entry?.session.pinned) await this.#close(entry, true);
  }

  async #close(entry: Entry | undefined, forget: boolean): Promise<void> {
    if (entry && this.#entries.get(entry.session.key) === entry) {
      this.#entries.delete(entry.session.key);
      endLease(entry);
      const close = () => entry.session.close(forget);
      const closed: Promise<void> = entry.opened.then(close, close).finally(() => this.#closing.delete(closed));
      this.#closing.add(closed);
    }
    await Promise.all(this.#closing);
  }

  async closeAll(): Promise<void> {
    this.#ended = true;
    await Promise.all([...this.#closing, ...Array.from(this.#entries.values(), (entry) => this.#close(entry, false))]);
  }
}

export const sessions = service<Sessions>({
  name: "troupe.foresthub.sessions",
  create: (services) => new Sessions(services),
  close: (all) => all.closeAll(),
});
