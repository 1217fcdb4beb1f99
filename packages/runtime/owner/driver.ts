import { type Actor, createActor } from "xstate";
import {
  type Cancel,
  type Change,
  type Command,
  coordinatorLogic,
  type Delivery,
  type Effect,
  type Entry,
  entryTime,
  FORMAT_VERSION,
  incarnationOf,
  isMeantFor,
  isProxy,
  partsOf,
  type RunState,
  statusOf,
  type StoredEvent,
  withShortRequests,
} from "#core";
import { addressed, newCommand } from "../cluster/commands.ts";
import { postLastLetters } from "../cluster/last-letters.ts";
import type { ToOwner } from "../cluster/messages.ts";
import { BEATS_PER_LEASE, type Environment } from "../environment.ts";
import { persist } from "../store/persist.ts";
import type { Cursor } from "../store/run-store.ts";
import { Admission } from "./admission.ts";
import { Assignments } from "./assignments.ts";
import type { NodeParts, OwnedRun } from "./context.ts";
import { findDeadlock } from "./deadlocks.ts";
import { EventNotifier, notifyEnd } from "./event-notifier.ts";
import { JournalWriter, LONG_HOLD_MS, SHORT_HOLD_MS } from "./journal-writer.ts";
import type { Shortage } from "./lane.ts";
import { LetterSender } from "./letter-sender.ts";
import { refusalForLostCaller } from "./lost-callers.ts";
import { OutcomeWriter } from "./outcome-writer.ts";
import { ProgressNotices } from "./progress.ts";
import { PureChain } from "./pure-chain.ts";
import { RunQuarantine } from "./quarantine.ts";
import { ReadyTasks } from "./ready-tasks.ts";
import { ReceiptWriter } from "./receipt-writer.ts";
import { RollCall } from "./roll-call.ts";
import { Timers } from "./timers.ts";

/** `rested`: parked or ended, and stored. `fenced`: someone else appended. `left`: this node let go. `erased`: it was told to erase the run. */
export type DriverEnd = "rested" | "fenced" | "left" | "erased";

export interface Ticket {
  command: Command;
  delivery: Delivery;
}

export const claimOf = ({ id, name }: Environment, ticket: Command) =>
  ({ type: "claimed", node: id, name, ticket: ticket.command, format: FORMAT_VERSION }) as const;

/** Drives one run, from its claim until it parks, ends or is taken away. */
export class Driver implements OwnedRun {
  readonly writer: JournalWriter;
  readonly ended: Promise<DriverEnd>;

  readonly #coordinator: Actor<typeof coordinatorLogic>;
  readonly #assignments: Assignments;
  readonly #ready: ReadyTasks;
  readonly #admission: Admission;
  readonly #receipts: ReceiptWriter;
  readonly #outcomes: OutcomeWriter;
  readonly #quarantine: RunQuarantine;
  readonly #letters: LetterSender;
  readonly #progress: ProgressNotices;
  readonly #timers: Timers;
  readonly #notifier: EventNotifier | undefined;
  readonly #unsubscribe: Cancel;
  /** Commands that are applied but not yet stored. */
  readonly #unacknowledged = new Set<Delivery>();
  /** For each command that was handed over and is not yet stored: who waits for that, and since which beat. */
  readonly #handedOver = new Map<(isStored: boolean) => void, number>();
  #end!: (end: DriverEnd) => void;
  #phase: "driving" | "parking" | "closing" | "over" = "driving";
  #chain: PureChain | undefined;
  #draining = false;
  #handingOver = false;
  #beats = 0;
  #rollCall: RollCall | undefined;

  constructor(
    private readonly node: NodeParts,
    readonly key: string,
    readonly state: RunState,
    cursor: Cursor,
    readonly ticket: Ticket,
  ) {
    this.ended = new Promise((resolve) => (this.#end = resolve));
    this.writer = new JournalWriter(node.env, key, state, cursor, {
      stored: () => this.#stored(),
      fenced: () => this.stop("fenced"),
    });
    this.#assignments = new Assignments(node, this, (task) => {
      this.#ready.add(task);
      this.review();
    });
    this.#ready = new ReadyTasks(node, this, this.#assignments);
    this.#admission = new Admission(node.env, this, (command) => this.#apply(command));
    this.#receipts = new ReceiptWriter(node.env, this, (ids) => this.#admission.noteMoved(ids));
    this.#outcomes = new OutcomeWriter(node.env, this, (ids) => this.#admission.noteMoved(ids));
    this.#quarantine = new RunQuarantine(node.quarantine, this, {
      hold: () => this.#ready.close(),
      release: () => this.#open(),
    });
    this.#letters = new LetterSender(node, this);
    this.#progress = new ProgressNotices(node.env, key);
    this.#timers = new Timers(node.env, this, node.lingering.timeFor(this), () => void this.#park());
    this.#unsubscribe = node.links.serveOwner(key, {
      receive: (message) => this.#receive(message),
      take: (command) => this.#take(command),
    });

    this.#notifier = EventNotifier.isWanted(node.env) ? new EventNotifier(node.env, state.id) : undefined;
    this.#notifier?.notifyStart(state);
    this.#coordinator = createActor(coordinatorLogic, { input: { state, effects: [], events: this.#notifier && [] } });
    this.#coordinator.subscribe({
      error: (error) => {
        node.env
          .logger()
          .error({ run: state.id, err: error }, "The coordinator failed; the run resumes from its journal.");
        this.stop("fenced");
      },
    });
    this.#coordinator.start();
  }

  /** For a run whose claim was stored with its start, which made `events`. */
  begin(events: StoredEvent[] = []): void {
    this.#notifier?.notify(events);
    this.#openLast();
  }

  /** After all microtasks, so that whoever has just started the run can watch or pause it first. */
  #openLast(): void {
    process.nextTick(() => this.#open());
  }

  /** `first` is stored together with the claim. */
  claim(first: Change | undefined): void {
    const { command } = this.ticket;
    const takeover = this.state.owner !== undefined;
    if (first) this.submit(first);
    if (command.type !== "wake") this.obey(command);
    if (!this.accepting) return;
    this.submit({ ...claimOf(this.node.env, command), ...(!this.#admission.idle && { deferred: true }) });
    this.writer.afterStored(() => {
      if (takeover) this.#callRoll();
      else this.#openLast();
      void this.#letters.post();
    });
  }

  #callRoll(): void {
    this.#rollCall = new RollCall(this.node, this, this.#assignments, () => {
      this.#rollCall = undefined;
      this.#open();
    });
    this.#rollCall.begin();
  }

  #open(): void {
    this.#quarantine.review();
    if (this.accepting && !this.#draining && !this.#quarantine.holdsRun) this.#ready.open();
    this.review();
  }

  backlog(): Iterable<[Shortage, number]> {
    return this.#ready.backlog();
  }

  get accepting(): boolean {
    return (this.#phase === "driving" || this.#phase === "parking") && !this.state.ending;
  }

  /** Applies a command unless it already was, and acknowledges its delivery once that is stored. */
  obey(command: Command, delivery?: Delivery): void {
    if (delivery) this.#unacknowledged.add(delivery);
    if (command.type === "erase") return this.stop("erased");
    this.#admission.admit(command, () => {
      if (delivery) this.writer.afterStored(() => this.#unacknowledged.delete(delivery) && delivery.ack());
    });
  }

  async #take(command: Command): Promise<boolean> {
    if (!this.accepting || this.#draining || !isMeantFor(this.state, command)) return false;
    return new Promise((resolve) => {
      this.#handedOver.set(resolve, this.#beats);
      this.#admission.admit(command, () =>
        this.writer.afterStored(() => this.#handedOver.delete(resolve) && resolve(true)),
      );
    });
  }

  /** Their senders then use the queue, and so hear of a store that is out of reach. */
  #giveBack(untilBeat: number): void {
    for (const [resolve, beat] of this.#handedOver)
      if (beat <= untilBeat && this.#handedOver.delete(resolve)) resolve(false);
  }

  #apply(command: Command): void {
    const parts = partsOf(command);
    for (const part of parts) this.submit(part);
    const has = (wanted: Command["type"]) => parts.some(({ type }) => type === wanted);
    this.writer.afterStored(() => {
      if (has("pause")) this.#halt();
      if (has("resume") || has("pause")) this.node.dispatcher.offer(this.#ready);
      if (!this.state.ending && command.type !== "message" && command.type !== "reply")
        this.node.env.feed.tellAll(this.key, { type: "status" });
    });
  }

  submit(change: Change): void {
    this.record({ at: this.now(), ...change });
  }

  now(): number {
    return entryTime(this.state, this.node.env.backend.clock);
  }

  record(given: Entry, isPure = false): void {
    if (!this.accepting) return;
    const entry = withShortRequests(this.state, given);
    this.#coordinator.send(entry);
    if (this.#phase === "over") return;

    const { effects, events } = this.#coordinator.getSnapshot().context;
    const ahead = this.#ready.aheadOf(effects);
    const onlyRunsAhead = ahead !== undefined && effects.length === 1;
    this.writer.add(entry, this.#holdFor(entry, effects, onlyRunsAhead && (isPure || isProxy(this.state, ahead))));
    if (events?.length) this.writer.afterStored(() => this.#notifier?.notify(events));
    if (isPure && onlyRunsAhead) (this.#chain ??= new PureChain(this.node, this, this.#ready)).take(ahead);
    else if (ahead) this.#ready.add(ahead.id);
    if (effects.length === 0 || onlyRunsAhead) return;
    this.writer.afterStored(() => this.#carryOut(effects));
    // Not through `submit`, since the entry may have ended the run, whose result must still show what was spent.
    for (const overtaken of this.#assignments.overtakenBy(effects)) {
      const late = { ...overtaken, at: entry.at };
      this.#coordinator.send(late);
      this.writer.add(late, 0);
    }
  }

  /** How long the entry may wait to share an append with the next. `leadsOn` if a task has begun ahead of it. */
  #holdFor(entry: Entry, effects: Effect[], leadsOn: boolean): number {
    if (leadsOn || (entry.type === "reply" && this.#assignments.completeAhead(effects))) return SHORT_HOLD_MS;
    // Letters that are posted again count once, so this can wait for their replies.
    const onlyNotes = entry.type === "posted" && effects.length === 0 && !this.state.ending;
    return onlyNotes ? (this.node.env.backend.wearsOut ? LONG_HOLD_MS : SHORT_HOLD_MS) : 0;
  }

  #halt(): void {
    if (!this.state.paused) return;
    this.#assignments.haltAll();
    this.#chain?.halt();
  }

  #carryOut(effects: Effect[]): void {
    for (const effect of effects) {
      if (effect.type === "ready") this.#ready.add(effect.task);
      else if (effect.type === "halt") this.#halt();
      else if (effect.type === "post") void this.#letters.post();
      else if (effect.type === "notice")
        this.node.env.feed.tellAll(this.key, { ...effect, type: "message", of: incarnationOf(this.state) });
      else this.#assignments.forward(effect);
    }
  }

  #receive(message: ToOwner): void {
    const isOurs =
      message.type === "command" ? isMeantFor(this.state, message.command) : message.of === incarnationOf(this.state);
    if (!isOurs) return;
    if (message.type === "claimed") {
      if (message.epoch > this.state.epoch) this.stop("fenced");
    } else if (message.type === "command") {
      if (this.accepting) this.#obeyForwarded(message.command, message.from);
    } else {
      if (message.node !== this.node.env.id) this.node.peers.setBusy(message.node, message.busy);
      if (this.accepting) this.#assignments.receive(message);
      if (message.type === "heartbeat" && message.rollCall) this.#rollCall?.markPresent(message.node);
    }
  }

  #obeyForwarded(command: Command, from: string | undefined): void {
    // Confirming the ticket would have it acknowledged.
    if (from === undefined || command.type === "erase" || command.command === this.ticket.command.command)
      return this.obey(command);
    this.#assignments.involve(from);
    const confirm = () => this.#assignments.tell(from, { type: "applied", command: command.command });
    this.#admission.admit(command, () => this.writer.afterStored(confirm));
  }

  beat(): void {
    this.#giveBack(++this.#beats - BEATS_PER_LEASE);
    if (!this.accepting) return;
    this.#assignments.beat();
    this.#ready.beat();
    this.#admission.beat();
    this.#timers.catchUp();
    if (this.state.shape.keyed && this.state.counts.ready === 0) {
      // One that keeps getting messages never parks. A failed look is repeated at the next beat.
      this.#findDeadlock().catch(() => undefined);
    }
    if (this.state.reservations && this.#beats % BEATS_PER_LEASE === 0) {
      const refusing = refusalForLostCaller(this.node.env.store, this.state);
      refusing.then((refusal) => refusal && this.obey(refusal)).catch(() => undefined);
    }
    this.#rollCall?.beat();
  }

  #stored(): void {
    const { state, writer } = this;
    if (writer.idle && state.lastLetters) return void this.#postLastLetters();
    if (writer.idle && (state.ending || this.#phase === "closing")) return this.stop("rested");
    if (statusOf(state) === "running") this.#progress.tell("progress");
    else if (state.shape.keyed && state.inbox?.pending.size === 0 && !state.paused) this.#progress.tell("status");
    else if (!state.ending) this.node.env.feed.tellAll(this.key, { type: "status" });
    this.review();
  }

  /** If that fails the ticket comes round again, and whoever gets it posts them. */
  async #postLastLetters(): Promise<void> {
    const { env } = this.node;
    const posted = await postLastLetters(env, this.state).then(
      () => true,
      () => false,
    );
    this.stop("rested", posted);
  }

  get #atRest(): boolean {
    const { state } = this;
    const idle = state.paused ? this.#assignments.size === 0 && !this.#chain?.running : state.counts.ready === 0;
    const isStored = this.writer.idle && this.#admission.idle && this.#receipts.idle && this.#outcomes.idle;
    return idle && state.outbox.size === 0 && isStored && !this.#rollCall && !state.ending;
  }

  get #nextDeadline(): number | undefined {
    return this.state.paused ? undefined : this.state.deadlines[0]?.at;
  }

  review(): void {
    if (!this.accepting) return;
    if (this.#handingOver && this.#assignments.size === 0 && this.writer.idle) return this.#letGo();
    if (this.#ready.isOpen || this.#quarantine.isRaised) this.#quarantine.review();
    this.#receipts.review();
    this.#outcomes.review();
    this.#timers.set(this.#nextDeadline, this.#atRest);
  }

  /** The timer is posted first: once `parked` is stored and the ticket is acknowledged, nothing else wakes the run. */
  async #park(): Promise<void> {
    const { env } = this.node;
    if (this.#phase !== "driving" || !this.#atRest) return;
    const { entries, shape } = this.state;
    const at = this.#nextDeadline;
    const compacting = this.writer.expectRest();
    if (compacting || at !== undefined || (shape.keyed && this.state.tasks.size > 1)) {
      this.#phase = "parking";
      const wake = addressed(this.state, newCommand({ type: "wake" }));
      const prepare = async () => {
        await compacting;
        if (shape.keyed) await this.#findDeadlock();
        if (at !== undefined) await env.backend.commands.schedule(at, wake);
      };
      await persist(env, this.key, () => this.#phase === "parking", prepare);
      if (this.#phase !== "parking") return;
      this.#phase = "driving";
      if (!this.#atRest || this.state.entries !== entries) return this.review();
    }
    this.submit({ type: "parked" });
    this.#phase = "closing";
  }

  async #findDeadlock(): Promise<void> {
    const deadlock = await findDeadlock(this.node.env.store, this.state);
    if (deadlock) this.submit(deadlock);
  }

  /** Hands out nothing more, because the node is leaving. */
  drain(): void {
    this.#draining = true;
    this.#chain?.halt();
    this.#ready.close();
  }

  /** Resolves when the owner itself is running none of the run's handlers. */
  chainEnded(): Promise<unknown> {
    return Promise.race([this.ended, this.#chain?.running]);
  }

  /** Lets go of the run as soon as its handlers have come to rest, so that another node can claim it. */
  handOver(): void {
    this.#handingOver = true;
    this.drain();
    this.#assignments.haltAll();
    this.review();
  }

  #letGo(): void {
    if (!this.accepting) return;
    this.submit({ type: "left" });
    this.#phase = "closing";
    this.writer.afterStored(() => this.stop("left"));
  }

  /** Resolves when all that it has now is stored, or it has lost the run. */
  stored(): Promise<unknown> {
    return Promise.race([this.ended, new Promise<void>((resolve) => this.writer.afterStored(resolve))]);
  }

  /** Parks the run if it is at rest, and otherwise lets go of it, once everything it has is stored. */
  async leave(): Promise<void> {
    await this.stored();
    await this.#park();
    this.#letGo();
    await this.ended;
  }

  stop(end: DriverEnd, acknowledge = true): void {
    if (this.#phase === "over") return;
    this.#phase = "over";
    this.writer.stop();
    this.#ready.close();
    this.#quarantine.stop();
    this.#chain?.stop();
    this.#unsubscribe();
    this.#timers.stop();
    this.node.lingering.leave(this);
    this.#progress.stop();
    for (const delivery of this.#unacknowledged) delivery.retry(0);
    this.#giveBack(Infinity);

    if (end === "rested") {
      this.#assignments.releaseAll();
      if (acknowledge) this.ticket.delivery.ack();
      else this.ticket.delivery.retry(this.node.env.backend.leaseMs);
      if (this.state.ending) notifyEnd(this.node.env, this.state);
      this.node.env.feed.tellAll(this.key, { type: "status", state: this.state });
    } else if (end === "erased") {
      this.#assignments.releaseAll();
    } else {
      this.#assignments.abandonAll();
    }
    this.#end(end);
  }
}
