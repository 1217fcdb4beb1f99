import type { Cancel, Clock } from "./clock.ts";
import type { Snapshot } from "./snapshot.ts";

/**
 * What a back end provides. The ports carry bytes and know nothing of what is in them. Every `run`, `queue` and
 * `name` is a `storageKey`, and every write is durable once it has resolved.
 */
export interface Backend {
  /** Whether the bus reaches other processes. */
  readonly distributed: boolean;
  /** How long a silent node keeps its runs and invocations. */
  readonly leaseMs: number;
  /** How often a reader must look at a journal, to see a change whose announcement it missed. */
  readonly pollMs: number;
  readonly clock: Clock;
  readonly journal: Journal;
  readonly checkpoints: Checkpoints;
  readonly blobs: Blobs;
  readonly commands: Commands;
  readonly registers: Registers;
  /** Under each run, the forks that need it. */
  readonly pins: Table;
  /** Under each run, the ids that it has dealt with. One may be dropped once it is `RECEIPTS_KEPT_MS` old. */
  readonly receipts: Table;
  readonly index: IndexStore;
  readonly presence: Presence;
  readonly bus: Bus;
  /** Set for a board's own server, whose card wears with each write. */
  readonly wearsOut?: boolean;
  /** Absent where there can be no other domain. */
  readonly border?: Border;
  /** Where the bus stays within the process, this takes a run's live events to the others that watch it. */
  readonly live?: LiveBus;
  /**
   * Stores a journal's first record, and a command that is then in this process's hands. The process must be consuming
   * that queue. Gives nothing if the journal exists, and `missed`, with no record stored, if the command did not come here.
   */
  readonly begin?: (record: Uint8Array, ticket: QueuedCommand) => Promise<Begun | "missed" | undefined>;
  /**
   * Removes what these runs keep beside their journals: checkpoints, large values, receipts, registers, commands, timers
   * and places in the backlog. However long it takes, it touches nothing of a later run of the same name.
   */
  sweep(runs: readonly Remains[], options?: SweepOptions): Promise<void>;
  /**
   * Leaves no removed byte in the store's files. With `ifOwed`, it does nothing unless a journal has been removed since
   * the last time. Gives whether it has wiped. Absent where the files are a server's.
   */
  readonly wipe?: (options?: { ifOwed?: boolean }) => Promise<boolean>;
  /** Runs work that frees space, such as pruning, so that its few small writes succeed even in a full store. */
  readonly withReserve?: <T>(work: () => Promise<T>) => Promise<T>;
  /** For a backup, which must close it. */
  snapshot(): Promise<Snapshot>;
  close(): Promise<void>;
}

export interface Remains {
  run: string;
  /** Where its tombstone is. A run whose journal no longer ends there is left alone. */
  end: Position;
  checkpoints: readonly string[];
  registers: readonly string[];
  keepsCommands?: boolean;
  /** Set if it is likely to be in the backlog. A back end that has to search for it there looks nowhere else. */
  lane?: BacklogLane;
}

export interface SweepOptions {
  /** Is given each command, and awaited, before that goes. One that is posted meanwhile either comes here or stays. */
  onDiscard?: (command: Uint8Array) => Promise<void>;
  /** Where there is no `wipe`: has the bytes overwritten as they go, at a higher cost. */
  overwrite?: boolean;
}

export interface Begun {
  position: Position;
  delivery: Delivery;
}

export interface LiveBus {
  /** Encodes the event only if someone watches. */
  publish(run: string, encode: () => Uint8Array): void;
  subscribe(run: string, receive: (bytes: Uint8Array) => void): Cancel;
}

/**
 * A record's place in its journal. Positions grow, though not always by one; 0 is before the first. They go on growing
 * in a journal or a register that is removed and made again, so that a writer of the old one is refused.
 */
export type Position = number;

export interface JournalRecord {
  position: Position;
  bytes: Uint8Array;
}

export interface Journal {
  /** Appends only if the last record is at `after`. Gives the new position, or nothing if another writer was first. */
  append(run: string, after: Position, bytes: Uint8Array): Promise<Position | undefined>;
  read(run: string, after: Position): AsyncIterable<JournalRecord>;
  /** Removes the records before this position, and must leave one. The closer it is to the last that goes, the less a server searches. */
  trim(run: string, before: Position, options?: Pick<SweepOptions, "overwrite">): Promise<void>;
  /** The last record's position, or 0. */
  end(run: string): Promise<Position>;
  /** Removes a journal whose last record is a tombstone at `end`. A later journal of that name stays. */
  remove(run: string, end: Position, options?: Pick<SweepOptions, "overwrite">): Promise<void>;
  /** The last record of every journal. */
  latest(): AsyncIterable<{ run: string; bytes: Uint8Array }>;
}

/** One for each run. */
export interface Checkpoints {
  /** Replaces the last, unless that is from a later position: the journal before it may be gone. */
  save(run: string, position: Position, bytes: Uint8Array): Promise<void>;
  load(run: string): Promise<Uint8Array | undefined>;
  /** Unless it is from a later position. */
  remove(run: string, upTo: Position): Promise<void>;
}

export interface Blobs {
  /** Does nothing if there is one already. */
  put(run: string, hash: string, bytes: Uint8Array): Promise<void>;
  /** Gives a copy, which the caller may change. */
  get(run: string, hash: string): Promise<Uint8Array | undefined>;
  remove(run: string, hash: string): Promise<void>;
  /** The hashes of all that a run has. */
  list(run: string): Promise<string[]>;
}

export interface QueuedCommand {
  queue: string;
  run: string;
  bytes: Uint8Array;
}

/** A command in a consumer's hands. It goes to no other while that process lives, until one of these is called. */
export interface Delivery {
  run: string;
  bytes: Uint8Array;
  /** Removes the command for good. */
  ack(): void;
  /** Has it delivered again after a while, to any consumer. */
  retry(delayMs: number): void;
  /** Lets go without a word, because another process may already hold it. */
  abandon(): void;
}

export interface Consumer {
  /** The commands of a run that is not wanted stay in the queue. */
  wants(run: string): boolean;
  receive(delivery: Delivery): void;
  /** Gives a promise while it has too many commands at hand. A back end that can wait delivers no more until then. */
  busy?(): Promise<void> | undefined;
}

export interface Subscription {
  /** Looks again at the waiting commands of a run that has come to be wanted. */
  reconsider(run?: string): void;
  stop(): Promise<void>;
}

/** A part of a queue's backlog, whose runs are fetched in the order in which they came. */
export interface BacklogLane {
  queue: string;
  lane: string;
}

export interface BacklogEntry extends BacklogLane {
  run: string;
}

export interface Commands {
  post(command: QueuedCommand): Promise<void>;
  /** Posts the command no sooner than `at`. It replaces any that is scheduled for the same run and time. */
  schedule(at: number, command: QueuedCommand): Promise<void>;
  consume(queue: string, consumer: Consumer): Promise<Subscription>;
  /** Adds a run to the backlog, from which nothing is delivered until a node asks for it. */
  setAside(entry: BacklogEntry): Promise<void>;
  /** Those that hold any run. */
  lanes(): Promise<BacklogLane[]>;
  /**
   * Posts a command for each of a lane's first runs that this process's consumer wants, and takes them out of the backlog.
   * Gives their number. After a crash or in a race, a run can be brought forward twice.
   */
  bringForward(lane: BacklogLane, count: number, command: () => Uint8Array): Promise<number>;
  /** The queues that hold commands or have a backlog, among those whose first `FAMILY_LENGTH` characters are `family`. */
  queues(family: string): Promise<string[]>;
  /** A run's commands that are not yet acknowledged, whoever holds them. */
  waiting(queue: string, run: string): AsyncIterable<Uint8Array>;
}

/** Small named values with compare-and-set. */
export interface Registers {
  read(name: string): Promise<JournalRecord | undefined>;
  /** Writes only if the value is still at `position`, which is 0 for none. */
  write(name: string, position: Position, bytes: Uint8Array): Promise<boolean>;
  /** Does nothing unless the value is still at `position`. It is only for a small value that means the same as none. */
  remove(name: string, position: Position): Promise<void>;
  /** Those that begin with `prefix`. */
  names(prefix: string): Promise<string[]>;
}

/** Seven days are promised. The eighth allows for clocks that are wrong. */
export const RECEIPTS_KEPT_MS = 8 * 86_400_000;

/** Records that belong to runs, each under a key. */
export interface Table {
  /** Replaces any record under that key. */
  put(run: string, key: string, bytes: Uint8Array): Promise<void>;
  get(run: string, key: string): Promise<Uint8Array | undefined>;
  /** The records of one run, or of all. */
  list(run?: string): AsyncIterable<{ run: string; key: string; bytes: Uint8Array }>;
  remove(run: string, key: string): Promise<void>;
}

/** An ordered map for what is derived from the journals, which also knows the journals that have changed since. */
export interface IndexStore {
  open(): Promise<IndexView>;
  /** Removes every row. Every journal then counts as changed. */
  clear(): Promise<void>;
}

/** Keys are short, and in ASCII. */
export interface KeyRange {
  after: string;
  before: string;
  limit: number;
}

/** Each read sees one version of the rows: the one that was current at `open`, or a later one. */
export interface IndexView {
  /** Whether about this many changes, or more, are not in the rows yet. */
  lagsBy(count: number): Promise<boolean>;
  /** Journals that have grown, each with its last record if that is at hand. With `more`, these are not all. */
  changes(): Promise<{ changed: Map<string, Uint8Array | undefined>; more: boolean }>;
  get(keys: readonly string[]): Promise<(Uint8Array | undefined)[]>;
  /** The last keys of each range, the last first. */
  keys(ranges: readonly KeyRange[]): Promise<string[][]>;
  /**
   * Puts the rows, removes those with no value, and counts what `changes` gave as dealt with, all at once. Does nothing
   * and gives false if there has been another commit since `open`.
   */
  commit(rows: ReadonlyMap<string, Uint8Array | undefined>): Promise<boolean>;
}

export interface Presence {
  /** Lists this process until its back end closes or it dies. `describe` is asked again from time to time. */
  announce(id: string, describe: () => Uint8Array): Promise<void>;
  list(): Promise<Uint8Array[]>;
}

/** Best effort, and of any size. Messages keep their order unless they are very large. A subject is keys joined by dots. */
export interface Bus {
  publish(subject: string, bytes: Uint8Array): void;
  subscribe(subject: string, receive: (bytes: Uint8Array) => void): Cancel;
}

/** The way to other domains: stores of their own, behind links that fail. */
export interface Border {
  /** This store's. One that has none can answer other domains, but starts nothing there. */
  readonly domain: string | undefined;
  /** Whether this domain keeps the fleet. Any other is a board. */
  readonly isHub: boolean;
  readonly bus: BorderBus;
  readonly outbox: Lanes;
  readonly reports: BoardReports;
  /** Another domain's store, which works while its link is up. */
  visit(domain: string): Promise<Backend>;
}

/** Best effort, and of any size. With no `domain`, a subject is that of all domains. */
export interface BorderBus {
  publish(domain: string | undefined, subject: string, bytes: Uint8Array): void;
  /** The hub's server vouches for `sender`, which is a domain. */
  subscribe(domain: string | undefined, subject: string, receive: (bytes: Uint8Array, sender: string) => void): Cancel;
}

/** A domain of this name is the hub. One of another name is once it collects the boards' reports. */
export const HUB = "hub";

/** The last that each board has said of itself. The hub's store keeps it, whether or not a node runs there. */
export interface BoardReports {
  /** On a board. It is lost if the link is down. */
  send(bytes: Uint8Array): void;
  /** On a board: the hub asks for a report now. */
  onRollCall(listener: () => void): Cancel;
  /** At the hub, as are the rest: has the store keep reports from now on, and calls the roll. */
  collect(): Promise<void>;
  /** How many boards have a report, the position of the last, and the time by the clock that stamps them. */
  describe(): Promise<{ boards: number; end: Position; now: number }>;
  /** `sender` is the `storageKey` of the board's domain, which the server vouches for. */
  read(after: Position): AsyncIterable<JournalRecord & { sender: string; at: number }>;
  remove(board: string): Promise<void>;
}

export interface LaneRecord extends JournalRecord {
  lane: string;
}

/** Queues that share one count of positions. */
export interface Lanes {
  add(lane: string, bytes: Uint8Array): Promise<void>;
  /** The first record after this position, in one lane or in any. */
  next(lane: string | undefined, after: Position): Promise<LaneRecord | undefined>;
  /** Removes these, which are one lane's first records. */
  remove(records: readonly LaneRecord[]): Promise<void>;
  /** Removes one from anywhere in its lane, and has its bytes overwritten. */
  erase(record: LaneRecord): Promise<void>;
  /** `id` is new whenever positions begin again. */
  describe(): Promise<{ id: string; records: number; bytes: number }>;
  /** Those that hold anything. */
  list(): Promise<string[]>;
  /** The same, with how many records each holds. */
  counts(): Promise<Map<string, number>>;
}
