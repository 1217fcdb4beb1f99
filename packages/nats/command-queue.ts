import type { JsMsg } from "nats";
import {
  type BacklogEntry,
  type BacklogLane,
  type Commands,
  type Consumer,
  type Delivery,
  FAMILY_LENGTH,
  type Position,
  type QueuedCommand,
  type Remains,
  type Subscription,
} from "#core";
import { Backlog } from "./backlog.ts";
import { checkBus } from "./bus.ts";
import type { Connection } from "./connection.ts";
import { guarded } from "./errors.ts";
import type { Objects } from "./objects.ts";
import { lastToken, type Layout, type Stream, subjectsOf } from "./streams.ts";
import { Timers } from "./timers.ts";
import { joinQueue, queueStream, reply } from "./work-queue.ts";
import { StreamReader } from "./stream-reader.ts";

const PROGRESS_ACKS_PER_LEASE = 5;
const UNWANTED_MS = 100;
const FEW_RUNS = 8;
const DRAIN_MS = 20;
const OWN_DELIVERY_MS = 500;

/** Commands on a JetStream work queue. Those held here get progress acks, so only a stop of this process frees them. */
export class CommandQueue implements Commands {
  readonly #inHand = new Set<JsMsg>();
  readonly #unsubscribers = new Set<() => Promise<void>>();
  /** By run, the commands that this process has posted for itself. */
  readonly #awaited = new Map<string, { bytes: Uint8Array; receive(delivery: Delivery): void }>();
  readonly #timers: Timers;
  readonly #backlog: Backlog;
  #keepAlive: NodeJS.Timeout | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly layout: Layout,
    private readonly objects: Objects,
    private readonly leaseMs: number,
  ) {
    this.#timers = new Timers(connection, layout, leaseMs, (command) => this.post(command));
    this.#backlog = new Backlog(connection, layout.commands);
  }

  async post({ queue, run, bytes }: QueuedCommand): Promise<void> {
    const { data, headers } = await this.objects.wrap(run, bytes);
    await guarded(this.connection.publisher.publish(this.#subjectOf(queue, run), data, headers));
  }

  /** Gives nothing if the command does not come to this process soon. It is then delivered like any other. */
  async postAndHold(command: QueuedCommand): Promise<Delivery | undefined> {
    const { run, bytes } = command;
    if (this.#awaited.has(run)) return undefined;
    let take!: (delivery?: Delivery) => void;
    const delivered = new Promise<Delivery | undefined>((resolve) => (take = resolve));
    this.#awaited.set(run, { bytes, receive: take });
    let timer: NodeJS.Timeout | undefined;
    try {
      await this.post(command);
      timer = setTimeout(take, OWN_DELIVERY_MS);
      return await delivered;
    } catch (error) {
      void delivered.then((delivery) => delivery?.ack());
      throw error;
    } finally {
      clearTimeout(timer);
      this.#awaited.delete(run);
    }
  }

  #subjectOf(queue: string, run: string): string {
    return `${this.layout.commands.prefix}.${queue}.${queue.slice(0, FAMILY_LENGTH)}.${run}`;
  }

  /** It reads on to the very end, where the sweeper may have moved a command meanwhile. */
  async *waiting(queue: string, run: string): AsyncGenerator<Uint8Array> {
    const reader = new StreamReader(this.connection, this.layout.commands, false);
    const subject = this.#subjectOf(queue, run);
    for (let message = await reader.next(subject, 0); message; message = await reader.next(subject, message.seq))
      yield await this.objects.unwrap(message);
  }

  schedule(at: number, command: QueuedCommand): Promise<void> {
    return this.#timers.schedule({ ...command, at });
  }

  async consume(queue: string, consumer: Consumer): Promise<Subscription> {
    const { connection, layout, leaseMs } = this;
    await guarded(checkBus(connection, layout.busPrefix));
    this.#keepAlive ??= setInterval(() => {
      for (const message of this.#inHand) reply(() => message.working());
    }, leaseMs / PROGRESS_ACKS_PER_LEASE);
    await this.#timers.serve();

    let overdueUntil = 0;
    const unsubscribe = await joinQueue(connection, queueStream(layout, "commands"), queue, leaseMs, (message) => {
      // One that has lain here through a long pause may have gone to another node, and comes again if it has not.
      if (performance.now() >= overdueUntil) this.#deliver(consumer, message);
      const [pause, began] = [consumer.busy?.(), performance.now()];
      return pause?.then(() => {
        if (performance.now() - began > leaseMs / 2) overdueUntil = performance.now() + DRAIN_MS;
      });
    });
    this.#unsubscribers.add(unsubscribe);
    return {
      // Unwanted commands come round again by themselves.
      reconsider: () => undefined,
      stop: async () => void (this.#unsubscribers.delete(unsubscribe) && (await unsubscribe())),
    };
  }

  /** The stream's subjects that match, each as its tokens after the prefix. */
  async #subjects(stream: Stream, filter: string): Promise<string[][]> {
    const subjects = await subjectsOf(this.connection, stream, `${stream.prefix}.${filter}`);
    return subjects.map((subject) => subject.slice(stream.prefix.length + 1).split("."));
  }

  async queues(family: string): Promise<string[]> {
    const [queued, lanes] = await Promise.all([this.#subjects(this.layout.commands, `*.${family}.*`), this.lanes()]);
    const queues = [...queued.flatMap((tokens) => tokens.slice(0, 1)), ...lanes.map(({ queue }) => queue)];
    return [...new Set(queues)].filter((queue) => queue.startsWith(family));
  }

  setAside(entry: BacklogEntry): Promise<void> {
    return this.#backlog.add(entry);
  }

  lanes(): Promise<BacklogLane[]> {
    return this.#backlog.lanes();
  }

  /** A node on NATS wants every run of a queue that it consumes. */
  bringForward(lane: BacklogLane, count: number, command: () => Uint8Array): Promise<number> {
    return this.#backlog.take(lane, count, (run) => this.post({ queue: lane.queue, run, bytes: command() }));
  }

  placesInBacklog(runs: readonly Remains[]): Promise<Map<string, Position>> {
    return this.#backlog.find(runs);
  }

  /** The subjects of these runs' commands, or of their timers. For many runs, one listing of all is cheaper than one each. */
  async subjectsFor(kind: "commands" | "timers", runs: ReadonlySet<string>): Promise<[run: string, subject: string][]> {
    const stream = this.layout[kind];
    const [runToken, filterFor] =
      kind === "commands" ? [2, (run: string) => `*.*.${run}`] : [1, (run: string) => `*.${run}.*`];
    const found: [string, string][] = [];
    for (const filter of runs.size > FEW_RUNS ? [">"] : [...runs].map(filterFor)) {
      for (const tokens of await this.#subjects(stream, filter)) {
        const run = tokens[runToken] ?? "";
        if (runs.has(run)) found.push([run, [stream.prefix, ...tokens].join(".")]);
      }
    }
    return found;
  }

  #deliver(consumer: Consumer, message: JsMsg): void {
    const run = lastToken(message.subject);
    const settle = (answer: () => void) => void (this.#inHand.delete(message) && reply(answer));
    const retry = (delayMs: number) => settle(() => message.nak(delayMs));
    this.#inHand.add(message);
    if (!consumer.wants(run)) return retry(UNWANTED_MS);

    const awaited = this.#awaited.get(run);
    const isAwaited = awaited && Buffer.compare(awaited.bytes, message.data) === 0 && this.#awaited.delete(run);
    const receive = (bytes: Uint8Array) =>
      (isAwaited ? awaited : consumer).receive({
        run,
        bytes,
        retry,
        ack: () => settle(() => message.ack()),
        abandon: () => settle(() => undefined),
      });
    if (message.data.length > 0) receive(message.data);
    else
      this.objects.unwrap(message).then(receive, (error: unknown) => {
        this.connection.report(error);
        retry(this.leaseMs);
      });
  }

  async close(): Promise<void> {
    clearInterval(this.#keepAlive);
    await Promise.all([this.#timers.close(), ...[...this.#unsubscribers].map((unsubscribe) => unsubscribe())]);
    for (const message of this.#inHand) reply(() => message.nak());
    this.#inHand.clear();
  }
}
