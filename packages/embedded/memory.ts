import {
  type Backend,
  type Clock,
  type Commands,
  type Consumer,
  ensure,
  type JournalRecord,
  type QueuedCommand,
  TroupeError,
} from "#core";
import { LocalBus } from "./local-bus.ts";

interface Waiting extends QueuedCommand {
  holder?: object;
}

/** A store that lives only in memory, for tests. Each connection stands for one process. */
export class MemoryStore {
  readonly #journals = new Map<string, Uint8Array[]>();
  readonly #values = new Map<string, Uint8Array>();
  readonly #registers = new Map<string, JournalRecord>();
  readonly #commands = new Set<Waiting>();
  readonly #timers = new Map<string, () => void>();
  readonly #consumers = new Set<{ queue: string; consumer: Consumer; connection: object }>();
  readonly #present = new Map<object, () => Uint8Array>();

  constructor(private readonly clock: Clock) {}

  /** Whether no command is queued or held. A run that a node drives holds one. */
  get drained(): boolean {
    return this.#commands.size === 0;
  }

  connect(): Backend {
    const connection = { open: true };
    /** Like a real store, it answers in a later turn, and not at all once the connection is closed. */
    const later = async <T>(work: () => T): Promise<T> => {
      await new Promise(setImmediate);
      if (!connection.open) throw new TroupeError("CLOSED", "This troupe has been closed.");
      return work();
    };
    const journals = this.#journals;

    return {
      distributed: false,
      leaseMs: 2500,
      pollMs: 100,
      clock: this.clock,
      journal: {
        append: (run, after, bytes) =>
          later(() =>
            (journals.get(run)?.length ?? 0) === after ? ensure(journals, run, () => []).push(bytes) : undefined,
          ),
        async *read(run, after) {
          const records = await later(() => journals.get(run)?.slice(after) ?? []);
          yield* records.map((bytes, index) => ({ position: after + index + 1, bytes }));
        },
        async *latest() {
          yield* await later(() =>
            [...journals].map(([run, records]) => ({ run, bytes: records.at(-1) as Uint8Array })),
          );
        },
      },
      checkpoints: {
        save: (run, bytes) => later(() => void this.#values.set(run, bytes)),
        load: (run) => later(() => this.#values.get(run)),
      },
      blobs: {
        put: (run, hash, bytes) => later(() => void this.#values.set(`${run}.${hash}`, bytes)),
        get: (run, hash) => later(() => this.#values.get(`${run}.${hash}`)),
      },
      commands: this.#commandsFor(connection, later),
      registers: {
        read: (name) => later(() => this.#registers.get(name)),
        write: (name, position, bytes) =>
          later(() => {
            const current = (this.#registers.get(name)?.position ?? 0) === position;
            if (current) this.#registers.set(name, { position: position + 1, bytes });
            return current;
          }),
      },
      presence: {
        announce: (_, describe) => later(() => void this.#present.set(connection, describe)),
        list: () => later(() => [...this.#present.values()].map((describe) => describe())),
      },
      bus: new LocalBus(),
      close: async () => {
        connection.open = false;
        this.#present.delete(connection);
        for (const each of this.#consumers) if (each.connection === connection) this.#consumers.delete(each);
        for (const command of this.#commands) if (command.holder === connection) command.holder = undefined;
        this.#deliver();
      },
    };
  }

  #commandsFor(connection: object, later: <T>(work: () => T) => Promise<T>): Commands {
    const post = (command: QueuedCommand) => {
      this.#commands.add({ ...command });
      this.#deliver();
    };
    return {
      post: (command) => later(() => post(command)),
      schedule: (at, command) =>
        later(() => {
          const key = `${command.run}.${at}`;
          this.#timers.get(key)?.();
          this.#timers.set(
            key,
            this.clock.after(at - this.clock.now(), () => (this.#timers.delete(key), post(command))),
          );
        }),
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
