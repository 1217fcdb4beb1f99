import {
  type Backend,
  type Cancel,
  decodeRecord,
  encodeRecord,
  ensure,
  type Logger,
  type Outcome,
  type Packed,
  type RunState,
  TroupeError,
} from "#core";
import { listen } from "./listen.ts";
import { LiveLog } from "./live-log.ts";
import { subjects } from "./messages.ts";

export interface LiveEvent {
  type: "live";
  executor: string;
  name: string;
  data: Packed;
  at: number;
  /** Names one attempt at a step, or the handler outside its steps. Each numbers its events from 1. */
  source: string;
  number: number;
  /** The step that told it. */
  step?: { run: string; task: number; key: string };
  /** Set if it is sent again, for a reader who lacked it. */
  again?: true;
}

/** `status` is a change that someone may be waiting for; `progress` is any other. */
export type Notice =
  | { type: "progress" }
  /** `state` is the owner's last, handed to readers in its own process to save them a read. */
  | { type: "status"; state?: RunState }
  | { type: "failure"; error: TroupeError }
  /** The incarnation `of` a keyed actor has the message `id`, which came in `command`; or with `outcome`, it has handled it. */
  | { type: "message"; id: string; outcome?: Outcome; command?: string; of?: string }
  | LiveEvent;

type SentNotice = Exclude<Notice, { type: "failure" }> | { type: "failure"; code: string; message: string };

/** A reader asks all nodes for the live events of a run's steps, but for those that it has. */
interface CatchUp {
  run: string;
  has: [source: string, last: number][];
  from: string;
}

/** No run has this key. */
const CATCH_UP_KEY = "=catch-up";

type Listener = (notice: Notice) => void;

/** Hints that a run has changed, and its live events. The journal alone is the truth. */
export class Feed {
  readonly #runs = new Map<string, { listeners: Set<Listener>; unsubscribe?: Cancel }>();

  readonly log = new LiveLog(() => this.#listenForCatchUps());

  constructor(
    private readonly id: string,
    private readonly backend: Backend,
    private readonly logger: () => Logger,
  ) {}

  subscribe(run: string, listener: Listener): Cancel {
    const audience = ensure(this.#runs, run, () => ({
      listeners: new Set<Listener>(),
      unsubscribe: this.#listen(run),
    }));
    audience.listeners.add(listener);
    return () => {
      if (!audience.listeners.delete(listener) || audience.listeners.size > 0) return;
      audience.unsubscribe?.();
      this.#runs.delete(run);
    };
  }

  #listen(run: string): Cancel | undefined {
    if (!this.backend.distributed) return undefined;
    return listen(this.backend.bus, this.logger, subjects.events(run), (bytes) => {
      const notice = decodeRecord<SentNotice & { from: string }>(bytes, "A notice", "from");
      if (notice.from === this.id) return;
      if (notice.type === "failure") this.fail(run, new TroupeError(notice.code, notice.message));
      else this.tellLocal(run, notice);
    });
  }

  /** The live events that come from the other processes of an embedded store. */
  subscribeToLive(run: string, listener: Listener): Cancel | undefined {
    return this.backend.live?.subscribe(run, (bytes) => listener(decodeRecord<LiveEvent>(bytes, "An event", "data")));
  }

  tellLocal(run: string, notice: Notice): boolean {
    const listeners = this.#runs.get(run)?.listeners;
    for (const listener of listeners ?? []) listener(notice);
    return listeners !== undefined;
  }

  tellLive(runs: string[], event: LiveEvent): void {
    if (event.step) this.log.add(runs, event);
    for (const run of runs) this.tellAll(run, event);
  }

  #listenForCatchUps(): Cancel | undefined {
    const { backend, logger } = this;
    const answer = (bytes: Uint8Array) => {
      const { run, has, from } = decodeRecord<CatchUp>(bytes, "A request for events", "has");
      if (from === this.id) return;
      for (const event of this.log.missing(run, new Map(has))) this.#tellOthers(run, { ...event, again: true });
    };
    return backend.distributed
      ? listen(backend.bus, logger, subjects.catchUp, answer)
      : backend.live?.subscribe(CATCH_UP_KEY, answer);
  }

  /** Asks for the live events that the run's steps have told so far. They come as any others do. */
  catchUp(run: string, has: CatchUp["has"]): void {
    for (const event of [...this.log.missing(run, new Map(has))]) this.tellLocal(run, { ...event, again: true });
    const encode = () => encodeRecord({ run, has, from: this.id } satisfies CatchUp);
    if (this.backend.distributed) this.backend.bus.publish(subjects.catchUp, encode());
    else this.backend.live?.publish(CATCH_UP_KEY, encode);
  }

  tellAll(run: string, notice: Exclude<Notice, { type: "failure" }>): void {
    this.tellLocal(run, notice);
    this.#tellOthers(run, notice);
  }

  #tellOthers(run: string, notice: Exclude<Notice, { type: "failure" }>): void {
    if (notice.type === "live") this.backend.live?.publish(run, () => encodeRecord(notice));
    if (!this.backend.distributed) return;
    const sent = notice.type === "status" ? { type: notice.type } : notice;
    this.backend.bus.publish(subjects.events(run), encodeRecord({ from: this.id, ...sent }));
  }

  /** Gives whether anyone in this process was listening. */
  fail(run: string, error: TroupeError): boolean {
    return this.tellLocal(run, { type: "failure", error });
  }

  /** The same, for a refusal that holds up the run, and so concerns those who await it in other processes too. */
  failEverywhere(run: string, error: TroupeError): boolean {
    const { code, message } = error;
    if (this.backend.distributed && code !== "CLOSED")
      this.backend.bus.publish(subjects.events(run), encodeRecord({ from: this.id, type: "failure", code, message }));
    return this.fail(run, error);
  }

  failAll(error: TroupeError): void {
    for (const run of [...this.#runs.keys()]) this.fail(run, error);
  }
}
