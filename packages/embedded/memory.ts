import {
  type Backend,
  type BacklogEntry,
  type Clock,
  closedError,
  type Commands,
  type Consumer,
  ensure,
  type JournalRecord,
  type Queued,
  type QueuedCommand,
  type Remains,
  type SweepOptions,
  type Snapshot,
  type Table,
} from "#core";
import { LocalBus } from "./local-bus.ts";
import { backlogOf } from "./memory-backlog.ts";
import { MemoryIndex } from "./memory-index.ts";
import { snapshotOf } from "./memory-snapshot.ts";

type Later = <T>(work: () => T) => Promise<T>;

interface Waiting extends QueuedCommand {
  holder?: object;
}

type Rows = Map<string, Map<string, Uint8Array>>;

function tableOf(rows: Rows, later: Later): Table {
  const rowsOf = (run: string) => [...(rows.get(run) ?? [])].map(([key, bytes]) => ({ run, key, bytes }));
  return {
    put: (run, key, bytes) => later(() => void ensure(rows, run, () => new Map<string, Uint8Array>()).set(key, bytes)),
    get: (run, key) => later(() => rows.get(run)?.get(key)),
    async *list(run) {
      yield* await later(() => (run === undefined ? [...rows.keys()] : [run]).flatMap(rowsOf));
    },
    remove: (run, key) => later(() => void rows.get(run)?.delete(key)),
  };
}

/** A store that lives only in memory, for tests. Each connection stands for one process. */
export class MemoryStore {
  readonly #journals = new Map<string, JournalRecord[]>();
  readonly #index = new MemoryIndex(this.#journals);
  readonly #checkpoints = new Map<string, JournalRecord>();
  readonly #blobs = new Map<string, Map<string, Uint8Array>>();
  readonly #registers = new Map<string, JournalRecord>();
  readonly #pins: Rows = new Map();
  readonly #receipts: Rows = new Map();
  readonly #commands = new Set<Waiting>();
  readonly #backlog = new Set<BacklogEntry>();
  readonly #timers = new Map<string, { timer: Queued; cancel: () => void }>();
  readonly #consumers = new Set<{ queue: string; consumer: Consumer; connection: object }>();
  readonly #present = new Map<object, () => Uint8Array>();
  /** The last position in any journal or register that has been removed. */
  #floor = 0;

  constructor(private readonly clock: Clock) {}

  /** Whether no command is queued or held. A run that a node drives holds one. */
  get drained(): boolean {
    return this.#commands.size + this.#backlog.size === 0;
  }

  connect(): Backend {
    const connection = { open: true };
    /** Like a real store, it answers in a later turn, and not at all once the connection is closed. */
    const later = async <T>(work: () => T): Promise<T> => {
      await new Promise(setImmediate);
      if (!connection.open) throw closedError();
      return work();
    };

    return {
      distributed: false,
      leaseMs: 2500,
      pollMs: 100,
      clock: this.clock,
      ...this.#storageFor(later),
      commands: this.#commandsFor(connection, later),
      registers: {
        read: (name) => later(() => this.#registers.get(name)),
        write: (name, position, bytes) =>
          later(() => {
            const current = (this.#registers.get(name)?.position ?? 0) === position;
            if (current) this.#registers.set(name, { position: (position || this.#floor) + 1, bytes });
            return current;
          }),
        remove: (name, position) =>
          later(() => void (this.#registers.get(name)?.position === position && this.#removeRegister(name))),
        names: (prefix) => later(() => [...this.#registers.keys()].filter((name) => name.startsWith(prefix))),
      },
      pins: tableOf(this.#pins, later),
      receipts: tableOf(this.#receipts, later),
      index: this.#index.connect(later),
      presence: {
        announce: (_, describe) => later(() => void this.#present.set(connection, describe)),
        list: () => later(() => [...this.#present.values()].map((describe) => describe())),
      },
      bus: new LocalBus(),
      sweep: (runs, options) => this.#sweep(runs, later, options),
      snapshot: () => later(() => this.#snapshot()),
      close: async () => {
        connection.open = false;
        this.#present.delete(connection);
        for (const each of this.#consumers) if (each.connection === connection) this.#consumers.delete(each);
        for (const command of this.#commands) if (command.holder === connection) command.holder = undefined;
        this.#deliver();
      },
    };
  }

  #removeRegister(name: string): void {
    this.#floor = Math.max(this.#floor, this.#registers.get(name)?.position ?? 0);
    this.#registers.delete(name);
  }

  #endOf(run: string): number {
    return this.#journals.get(run)?.at(-1)?.position ?? 0;
  }

  async #sweep(runs: readonly Remains[], later: Later, { onDiscard }: SweepOptions = {}): Promise<void> {
    for (const { run, end, checkpoints, registers, keepsCommands } of runs) {
      const isBuried = () => this.#endOf(run) === end;
      const commands = await later(() =>
        isBuried() && !keepsCommands ? [...this.#commands].filter((command) => command.run === run) : [],
      );
      for (const { bytes } of commands) await onDiscard?.(bytes);
      await later(() => {
        if (!isBuried()) return;
        for (const command of commands) this.#commands.delete(command);
        for (const [key, { timer, cancel }] of this.#timers)
          if (timer.run === run && this.#timers.delete(key)) cancel();
        for (const name of checkpoints) this.#checkpoints.delete(name);
        for (const name of registers) this.#removeRegister(name);
        for (const entry of this.#backlog) if (entry.run === run) this.#backlog.delete(entry);
        this.#blobs.delete(run);
        this.#receipts.delete(run);
      });
    }
  }

  #snapshot(): Snapshot {
    const timers = [...this.#timers.values()].map(({ timer }) => timer);
    return snapshotOf({
      journals: this.#journals,
      checkpoints: this.#checkpoints,
      blobs: this.#blobs,
      pins: this.#pins,
      receipts: this.#receipts,
      registers: this.#registers,
      queued: [...timers, ...[...this.#commands].map(({ queue, run, bytes }) => ({ queue, run, bytes }))],
    });
  }

  #storageFor(later: Later): Pick<Backend, "journal" | "checkpoints" | "blobs"> {
    const [journals, checkpoints, blobs] = [this.#journals, this.#checkpoints, this.#blobs];
    const from = (run: string, first: number) => journals.get(run)?.filter(({ position }) => position >= first) ?? [];
    return {
      journal: {
        append: (run, after, bytes) =>
          later(() => {
            if (this.#endOf(run) !== after) return undefined;
            const position = (after || this.#floor) + 1;
            ensure(journals, run, () => []).push({ position, bytes });
            return position;
          }),
        async *read(run, after) {
          yield* await later(() => from(run, after + 1));
        },
        trim: (run, before) => later(() => void journals.set(run, from(run, before))),
        end: (run) => later(() => this.#endOf(run)),
        remove: (run, end) =>
          later(() => {
            this.#floor = Math.max(this.#floor, end);
            if (this.#endOf(run) === end) journals.delete(run);
          }),
        async *latest() {
          yield* await later(() =>
            [...journals].flatMap(([run, records]) => records.slice(-1).map(({ bytes }) => ({ run, bytes }))),
          );
        },
      },
      checkpoints: {
        save: (run, position, bytes) =>
          later(
            () => void ((checkpoints.get(run)?.position ?? 0) <= position && checkpoints.set(run, { position, bytes })),
          ),
        load: (run) => later(() => checkpoints.get(run)?.bytes),
        remove: (run, upTo) =>
          later(() => void ((checkpoints.get(run)?.position ?? 0) <= upTo && checkpoints.delete(run))),
      },
      blobs: {
        put: (run, hash, bytes) =>
          later(() => void ensure(blobs, run, () => new Map<string, Uint8Array>()).set(hash, bytes)),
        get: (run, hash) =>
          later(() => {
            const bytes = blobs.get(run)?.get(hash);
            return bytes && Buffer.from(bytes);
          }),
        remove: (run, hash) => later(() => void blobs.get(run)?.delete(hash)),
        list: (run) => later(() => [...(blobs.get(run)?.keys() ?? [])]),
      },
    };
  }

  #commandsFor(connection: object, later: Later): Commands {
    const commands = this.#commands;
    const post = (command: QueuedCommand) => {
      this.#commands.add({ ...command });
      this.#deliver();
    };
    const wants = ({ queue, run }: BacklogEntry) =>
      [...this.#consumers].some(
        (each) => each.connection === connection && each.queue === queue && each.consumer.wants(run),
      );
    return {
      post: (command) => later(() => post(command)),
      schedule: (at, command) =>
        later(() => {
          const key = `${command.run}.${at}`;
          this.#timers.get(key)?.cancel();
          const cancel = this.clock.after(at - this.clock.now(), () => (this.#timers.delete(key), post(command)));
          this.#timers.set(key, { timer: { ...command, at }, cancel });
        }),
      ...backlogOf(this.#backlog, later, post, wants),
      queues: (family) =>
        later(() => {
          const queues = new Set([...this.#commands, ...this.#backlog].map(({ queue }) => queue));
          return [...queues].filter((queue) => queue.startsWith(family));
        }),
      async *waiting(queue, run) {
        const own = await later(() => [...commands].filter((each) => each.queue === queue && each.run === run));
        for (const { bytes } of own) yield bytes;
      },
      consume: (queue, consumer) =>
        later(() => {
          const subscription = { queue, consumer, connection };
          this.#consumers.add(subscription);
          this.#deliver();
          return { reconsider: () => this.#deliver(), stop: async () => void this.#consumers.delete(subscription) };
        }),
    };
  }

  #deliver(): void {
    for (const command of this.#commands) {
      const { queue, run, bytes } = command;
      const taker = command.holder
        ? undefined
        : [...this.#consumers].find((each) => each.queue === queue && each.consumer.wants(run));
      if (!taker) continue;

      const { connection } = taker;
      const retry = (delayMs: number) =>
        void setTimeout(() => {
          if (command.holder === connection) command.holder = undefined;
          this.#deliver();
        }, delayMs).unref();
      command.holder = connection;
      taker.consumer.receive({
        run,
        bytes,
        retry,
        abandon: () => retry(1000),
        ack: () => void (command.holder === connection && this.#commands.delete(command)),
      });
    }
  }
}
