import {
  type BacklogEntry,
  type BacklogLane,
  type Begun,
  type Commands,
  type Consumer,
  type Delivery,
  encodeRecord,
  ensure,
  messageOf,
  type QueuedCommand,
  type Subscription,
} from "#core";
import { Backlog } from "./backlog.ts";
import { COUNTER, countIn, decodeRow, decodeTimer, keyOf, type Row } from "./command-rows.ts";
import type { Database, Key } from "./database.ts";
import { pidOf, type Processes } from "./processes.ts";
import { appendTo } from "./storage.ts";

export const POLL_MS = 50;

/** Runs that another process holds are looked at again after this many polls, in case it has died. */
const POLLS_PER_PROBE = 4;
const ABANDON_MS = 1000;

/** Commands and timers in LMDB. All of a run's commands go to the live process that holds any of them. */
export class CommandQueue implements Commands {
  readonly #consumers = new Map<string, Consumer>();
  /** By `order`: delivered, and neither acknowledged nor due for another delivery. */
  readonly #inHand = new Set<number>();
  readonly #reportedSilent = new Set<string>();
  /** By key, when each damaged timer was last shown to a consumer. They stay until their runs are pruned. */
  readonly #damagedTimers = new Map<string, number>();
  readonly #backlog: Backlog;
  #poller: NodeJS.Timeout | undefined;
  #polls = 0;
  #polling = false;
  #seenCount = 0;
  #unfinished = false;
  #closed = false;

  constructor(
    private readonly db: Database,
    private readonly processes: Processes,
    private readonly warn: (message: string) => void,
  ) {
    this.#backlog = new Backlog(db);
  }

  #bumpCount(): number {
    const count = countIn(this.db) + 1;
    this.db.put(COUNTER, encodeRecord({ count }));
    if (this.#seenCount === count - 1) this.#seenCount = count;
    return count;
  }

  #rows(queue: string, run?: string, limit?: number): Row[] {
    const prefix: Key = run === undefined ? ["command", queue] : ["command", queue, run];
    return this.db.rows(prefix, { limit }).map(decodeRow);
  }

  #wants({ queue, run }: Omit<QueuedCommand, "bytes">): boolean {
    return this.#consumers.get(queue)?.wants(run) ?? false;
  }

  /** Inside a write. A command that this process wants is taken in the same commit. */
  #insert(command: QueuedCommand): Row {
    const me = this.processes.id;
    const wanted = this.#wants(command);
    // Only the run's oldest command is checked. Reading them all would make a busy actor's queue quadratic.
    const free = wanted && this.#rows(command.queue, command.run, 1).every(({ holder = me }) => holder === me);
    const row: Row = { order: this.#bumpCount(), holder: free ? me : undefined, ...command };
    this.db.put(keyOf(row), encodeRecord(row));
    this.#unfinished ||= wanted && !free;
    return row;
  }

  async post(command: QueuedCommand): Promise<void> {
    const row = await this.db.write(() => this.#insert(command), command.bytes.length);
    if (row.holder) this.#deliver(row);
    else if (this.#wants(row)) this.#unfinished = true;
  }

  async begin(record: Uint8Array, { queue, run, bytes }: QueuedCommand): Promise<Begun | undefined> {
    const row: Row = { order: 0, holder: this.processes.id, queue, run, bytes };
    const change = () => {
      const position = appendTo(this.db, run, 0, record);
      if (position === undefined) return undefined;
      this.#inHand.add((row.order = this.#bumpCount()));
      this.db.put(keyOf(row), encodeRecord(row));
      return position;
    };
    try {
      const position = await this.db.write(change, record.length);
      return position === undefined ? undefined : { position, delivery: this.#deliveryOf(row) };
    } catch (error) {
      this.#inHand.delete(row.order);
      throw error;
    }
  }

  schedule(at: number, command: QueuedCommand): Promise<void> {
    return this.db.write(() => this.db.put(["timer", at, command.run], encodeRecord(command)));
  }

  async consume(queue: string, consumer: Consumer): Promise<Subscription> {
    await this.processes.listen();
    this.#consumers.set(queue, consumer);
    this.#poller ??= setInterval(() => void this.#poll(), POLL_MS).unref();
    const reconsider = (run?: string) => {
      this.#backlog.reconsider();
      void this.#guarded(() => this.#take(queue, run));
    };
    reconsider();
    return { reconsider, stop: async () => void this.#consumers.delete(queue) };
  }

  async queues(family: string): Promise<string[]> {
    const keys = this.db.refresh().keys(["command", family], ["command", `${family}~`]);
    const backlogged = this.#backlog.lanes().flatMap(({ queue }) => (queue.startsWith(family) ? queue : []));
    return [...new Set([...keys.map((key) => String(key[1])), ...backlogged])];
  }

  setAside(entry: BacklogEntry): Promise<void> {
    return this.db.write(() => this.#backlog.add(entry, this.#bumpCount()));
  }

  async lanes(): Promise<BacklogLane[]> {
    this.db.refresh();
    return this.#backlog.lanes();
  }

  async bringForward(lane: BacklogLane, count: number, command: () => Uint8Array): Promise<number> {
    const { queue } = lane;
    const first = (most: number) => this.#backlog.first(lane, most, (run) => this.#wants({ queue, run }));
    this.db.refresh();
    if (first(1).length === 0) return 0;
    const rows = await this.db.write(() =>
      first(count).map((key) => {
        this.#backlog.remove(key);
        return this.#insert({ queue, run: String(key[4]), bytes: command() });
      }),
    );
    for (const row of rows) if (row.holder) this.#deliver(row);
    return rows.length;
  }

  async *waiting(queue: string, run: string): AsyncGenerator<Uint8Array> {
    this.db.refresh();
    for (const { bytes } of this.#rows(queue, run)) yield bytes;
  }

  /** The rows of these runs' timers and places in the backlog, and those of their commands, each with its command. */
  remainsOf(runs: ReadonlySet<string>): { key: Key; run: string; command?: Uint8Array }[] {
    const { db } = this;
    const timers = db.refresh().findKeys(["timer"], (key) => runs.has(String(key[2])));
    const commands: Row[] = [];
    // A run that has moved to newer code may have commands in an earlier queue.
    for (let last = db.last(["command"]); last; last = db.last(["command"], ["command", String(last.key[1])]))
      for (const run of runs) for (const row of this.#rows(String(last.key[1]), run)) commands.push(row);
    return [
      ...timers.map((key) => ({ key, run: String(key[2]) })),
      ...[...runs].flatMap((run) => this.#backlog.keysOf(run).map((key) => ({ key, run }))),
      ...commands.map((row) => ({ key: keyOf(row), run: row.run, command: row.bytes })),
    ];
  }

  async #guarded(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!this.#closed && !this.#unfinished) this.warn(`Cannot take commands: ${messageOf(error)}`);
      this.#unfinished = true;
    }
  }

  async #poll(): Promise<void> {
    if (this.#polling) return;
    this.#polling = true;
    await this.#guarded(async () => {
      this.db.refresh();
      if (this.#dueTimers(1).length > 0) await this.#fireTimers();
      const count = countIn(this.db);
      if (count === this.#seenCount && !(this.#unfinished && ++this.#polls % POLLS_PER_PROBE === 0)) return;
      this.#seenCount = count;
      this.#unfinished = false;
      for (const queue of this.#consumers.keys()) await this.#take(queue);
    });
    this.#polling = false;
  }

  /** The rows that are not damaged. */
  #dueTimers(limit: number): { key: Key; command: QueuedCommand }[] {
    const rows = this.db.rows(["timer"], { limit: limit + this.#damagedTimers.size });
    return rows.flatMap(({ key, value }) => {
      if (Number(key[1]) > Date.now()) return [];
      const command = decodeTimer(value);
      if (!command) this.#showDamagedTimer(key, value);
      return command ? [{ key, command }] : [];
    });
  }

  /** Its queue is not known. But any consumer will find its bytes unreadable, and tell those who wait for the run. */
  #showDamagedTimer(key: Key, bytes: Uint8Array): void {
    const [id, run, now] = [key.join(), String(key[2]), performance.now()];
    if (now - (this.#damagedTimers.get(id) ?? -Infinity) < ABANDON_MS) return;
    this.#damagedTimers.set(id, now);
    const consumer = [...this.#consumers.values()].find((each) => each.wants(run));
    const stay = () => undefined;
    queueMicrotask(() => consumer?.receive({ run, bytes, ack: stay, retry: stay, abandon: stay }));
  }

  async #fireTimers(): Promise<void> {
    const rows = await this.db.write(() =>
      this.#dueTimers(this.db.reserve.isNearlyFull(0) ? 1 : 1000).map(({ key, command }) => {
        this.db.remove(key);
        return this.#insert(command);
      }),
    );
    for (const row of rows) if (row.holder) this.#deliver(row);
  }

  /** Takes the wanted commands of every run, or of one, that no live process holds. */
  async #take(queue: string, only?: string): Promise<void> {
    const me = this.processes.id;
    this.db.refresh();
    const rows = this.#rows(queue, only).filter((row) => !this.#inHand.has(row.order) && this.#wants(row));
    const free = new Set([me, undefined]);
    const holders = new Map<string, string[]>();
    for (const { holder, run } of rows) if (holder && holder !== me) ensure(holders, holder, () => []).push(run);
    for (const [holder, runs] of holders) if (await this.#isDead(holder, runs)) free.add(holder);

    const held = new Set(rows.filter(({ holder }) => !free.has(holder)).map(({ run }) => run));
    const runs = new Set(rows.map(({ run }) => run).filter((run) => !held.has(run)));
    this.#unfinished ||= held.size > 0;
    if (runs.size === 0) return;

    const taken = await this.db.write(() =>
      [...runs].flatMap((run) => {
        const current = this.#rows(queue, run);
        const available = current.every(({ holder }) => free.has(holder));
        this.#unfinished ||= !available;
        if (!available) return [];
        for (const row of current) this.db.put(keyOf(row), encodeRecord({ ...row, holder: me }));
        return current;
      }),
    );
    for (const row of taken.sort((a, b) => a.order - b.order)) this.#deliver(row);
  }

  async #isDead(holder: string, runs: string[]): Promise<boolean> {
    const { state } = await this.processes.probe(holder);
    if (state === "silent" && !this.#reportedSilent.has(holder)) {
      this.#reportedSilent.add(holder);
      this.warn(
        `Waiting for process ${pidOf(holder)}, which holds run ${runs[0]} and does not answer. Is it suspended?`,
      );
    }
    return state === "dead";
  }

  #deliver(row: Row): void {
    const { queue, run, order } = row;
    if (this.#inHand.has(order)) return;
    const consumer = this.#consumers.get(queue);
    if (!consumer?.wants(run)) return void this.#guarded(() => this.#release(row));
    this.#inHand.add(order);
    consumer.receive(this.#deliveryOf(row));
  }

  #deliveryOf(row: Row): Delivery {
    const { queue, run, order, bytes } = row;
    const retry = (delayMs: number) => {
      // Another process may have the code that this one lacks.
      const shared = !this.#closed && this.processes.anyOther();
      const released = shared ? this.#guarded(() => this.#release(row)) : undefined;
      setTimeout(() => {
        this.#inHand.delete(order);
        if (this.#closed) return;
        if (released) void released.then(() => this.#guarded(() => this.#take(queue, run)));
        else if (this.db.refresh().has(keyOf(row))) this.#deliver(row);
      }, delayMs).unref();
    };
    return {
      run,
      bytes,
      retry,
      abandon: () => retry(ABANDON_MS),
      ack: () =>
        void this.db
          .write(() => this.db.remove(keyOf(row)))
          .then(
            () => this.#inHand.delete(order),
            () => retry(ABANDON_MS),
          ),
    };
  }

  #release(row: Row): Promise<void> {
    return this.db.write(() => {
      if (this.db.has(keyOf(row))) this.db.put(keyOf(row), encodeRecord({ ...row, holder: undefined }));
      this.#bumpCount();
    });
  }

  close(): void {
    this.#closed = true;
    this.#consumers.clear();
    clearInterval(this.#poller);
  }
}
