import {
  advance,
  appliedCommand,
  type Change,
  type Command,
  type Delivery,
  type Entry,
  entryTime,
  executorOfActor,
  incarnationOf,
  isLasting,
  isReplyForRetry,
  isMeantFor,
  messageOf,
  retriesNow,
  pack,
  PACKED_UNDEFINED,
  queueOf,
  partsOf,
  type RunState,
  type Started,
  type StoredEvent,
  type Workflow,
} from "#core";
import { SerialQueue } from "#io";
import { addressed, backlogEntryOf, backlogLaneOf, decodeCommand, laneName, newCommand } from "../cluster/commands.ts";
import { postLastLetters } from "../cluster/last-letters.ts";
import { type Origin, originOf } from "../cluster/messages.ts";
import { randomId } from "../ids.ts";
import { RunMap } from "../run-map.ts";
import { RecentCursors } from "../store/recent-cursors.ts";
import { encodeBatch } from "../store/records.ts";
import { type Cursor, emptyCursor } from "../store/run-store.ts";
import { AbsentRuns } from "./absent-runs.ts";
import type { NodeParts } from "./context.ts";
import { claimOf, Driver, type Ticket } from "./driver.ts";
import { EventNotifier } from "./event-notifier.ts";
import { Forwarder } from "./forwarder.ts";
import { setAside } from "./intake.ts";
import { firstSignature, isForOtherChart, migrationOf, nextSignature, refusalsBy, reshapingOf } from "./versions.ts";

/** How soon a command comes round again: when another node should have it, when none can, and after a failure. */
const ELSEWHERE_RETRY_MS = 25;
const NOWHERE_RETRY_MS = 1000;
const FAILURE_RETRY_MS = 1000;
/** How soon a ticket comes round again whose owner is alive, but too busy with a large value to keep it. */
const HELD_UP_RETRY_MS = 1000;
const OVERFULL_RETRY_MS = 100;
const MOST_AT_HAND = 512;

const laneOf = (workflow: Workflow, started: Started) => laneName(backlogLaneOf(queueOf(workflow), started));

/** Whether the command only asks for a node to begin on a run that is new, a fork or retried. A timer's wake is not one. */
const isStart = (state: RunState, { type }: Command): boolean =>
  (type === "wake" || type === "retry") &&
  !state.owner &&
  !state.paused &&
  !state.shape.keyed &&
  state.residentOn === undefined &&
  state.counts.ready > 0;

/**
 * Decides what to do with each command that reaches this node. The owner of a run is whoever holds its ticket,
 * a command left unacknowledged. When the owner dies the queue delivers the ticket again, and that is the election.
 */
export class Ownership {
  readonly drivers = new RunMap<Driver>();
  readonly forwarder: Forwarder;
  /** A run's commands are decided one at a time. */
  readonly #deciding = new SerialQueue();
  /** Runs that this process has just created, and need not read back. The second map is the older. */
  #fresh = [new Map<string, Cursor>(), new Map<string, Cursor>()] as const;
  readonly #checkpointing = new Set<Promise<void>>();
  readonly #absent: AbsentRuns;
  #atHand = 0;
  readonly #paused: (() => void)[] = [];
  /** Runs that had another owner or had ended at the last look. More of their commands may be right behind. */
  readonly #seen = new RecentCursors();
  #leaving = false;

  constructor(
    private readonly node: NodeParts,
    /** Told when a run has left this node with entries that may never be stored. */
    private readonly onDisowned: (origin: Origin) => void,
  ) {
    this.forwarder = new Forwarder(node);
    this.#absent = new AbsentRuns(node);
  }

  expect(run: string, cursor: Cursor): void {
    this.#fresh[0].set(run, cursor);
  }

  hasRoomFor(workflow: Workflow, started: Started): boolean {
    return this.node.intake.hasRoom(laneOf(workflow, started));
  }

  /** Whether `begin` can start the workflow's runs. */
  canBegin(workflow: Workflow): boolean {
    const { env, registry, peers } = this.node;
    const { begin, distributed } = env.backend;
    if (!begin || this.#leaving || !registry.serves(workflow)) return false;
    // A cluster's queue chooses who gets the ticket, and so spreads runs over the nodes that have their code.
    return !distributed || (!workflow.shape.recipe && peers.hosting(workflow.signature).length === 1 && !this.#stale);
  }

  /** Creates a run and claims it in one record, with its ticket in hand. Gives false if it exists. */
  begin(workflow: Workflow, started: Started & Entry): Promise<boolean | "missed"> {
    return this.#begin(workflow, started).finally(this.node.intake.arrive(laneOf(workflow, started)));
  }

  async #begin(workflow: Workflow, started: Entry): Promise<boolean | "missed"> {
    const { env, registry } = this.node;
    const command = newCommand({ type: "wake" });
    const claimed: Entry = { at: started.at, ...claimOf(env, command) };
    const events: StoredEvent[] | undefined = EventNotifier.isWanted(env) ? [] : undefined;
    const { state } = advance(advance(undefined, started, events).state, claimed, events);
    const record = encodeBatch([started, claimed], state);
    const begun = await env.backend.begin?.(record, addressed(state, command));
    if (!begun || begun === "missed") return begun ?? false;

    const { position, delivery } = begun;
    if (this.#leaving) delivery.retry(0);
    else {
      registry.adopt(delivery.run, workflow);
      const cursor = Object.assign(emptyCursor(), { state, position, bytesSinceCheckpoint: record.length });
      this.#driverFor(state, cursor, { command, delivery }, state.epoch).begin(events);
    }
    return true;
  }

  /** Whether this node drives the run, or has created it and may be about to. */
  expects(run: string): boolean {
    return this.drivers.get(run)?.accepting ?? this.#fresh.some((fresh) => fresh.has(run));
  }

  beat(): void {
    this.#fresh = [new Map(), this.#fresh[0]];
    this.forwarder.beat();
    for (const driver of this.drivers.values()) {
      driver.beat();
      // A busy keyed actor never parks, which is when other runs move to newer code.
      const { state } = driver;
      if (state.shape.keyed && nextSignature(this.node.peers, state) !== state.signature) driver.handOver();
      if (!this.node.env.backend.distributed && refusalsBy(this.node.env.id, state)) {
        // A failed look is repeated at the next beat.
        isForOtherChart(this.node.env, state).then(
          (moves) => moves && driver.handOver(),
          () => undefined,
        );
      }
    }
  }

  /** `fencedFrom` is this node's own claim, when it looks at a ticket again after being fenced. */
  receive(delivery: Delivery, fencedFrom?: Origin): void {
    this.#inTurn(delivery, async () => {
      const command = decodeCommand(delivery.bytes);
      const lane = command.type === "wake" ? command.lane : undefined;
      const arrived = lane === undefined ? undefined : this.node.intake.arrive(lane);
      await this.#decide({ command, delivery }, fencedFrom).finally(arrived);
    });
  }

  #inTurn(delivery: Delivery, work: () => Promise<void>): void {
    const { run } = delivery;
    this.#holdUntil(
      this.#deciding.runFor(run, work).catch((error: unknown) => {
        const { feed, logger } = this.node.env;
        if (!this.#leaving && !(isLasting(error) && feed.failEverywhere(run, error))) {
          logger().warn({ run }, `A command must wait: ${messageOf(error)}`);
        }
        delivery.retry(FAILURE_RETRY_MS);
      }),
    );
  }

  #holdUntil(done: Promise<unknown>): void {
    this.#atHand++;
    void done.then(() => {
      if (--this.#atHand <= MOST_AT_HAND / 2) for (const resume of this.#paused.splice(0)) resume();
    });
  }

  /** Gives a promise while it is deciding on, or claiming, as many runs as it should at once. */
  busy(): Promise<void> | undefined {
    return this.#atHand < MOST_AT_HAND ? undefined : new Promise((resolve) => this.#paused.push(resolve));
  }

  /** After a freeze, a delivery may have been dealt with elsewhere so long ago that the run has forgotten it. */
  get #stale(): boolean {
    return this.node.env.backend.distributed && this.node.stalls.isStalled;
  }

  async #decide(ticket: Ticket, fencedFrom: Origin | undefined): Promise<void> {
    const { env } = this.node;
    const { command, delivery } = ticket;
    const { run } = delivery;
    if (this.#stale) return delivery.abandon();

    const driver = this.drivers.get(run);
    if (driver?.accepting) {
      const fits = isMeantFor(driver.state, command) && (!fencedFrom || fencedFrom.of === incarnationOf(driver.state));
      if (fits) return this.#passOn(driver, ticket);
      // The id has been used again, and only the store knows whether the command or the driver is of the earlier run.
      const { state } = await env.store.load(run);
      if (state && incarnationOf(state) === incarnationOf(driver.state)) return delivery.ack();
      driver.stop("fenced");
    }
    await driver?.ended;
    if (fencedFrom === undefined && this.forwarder.isResponsive(run)) return this.forwarder.forward(command, delivery);

    const fresh = this.#takeFresh(run);
    const cursor = fresh?.state && isMeantFor(fresh.state, command) ? fresh : await this.#read(ticket);
    const { state } = cursor;
    if (this.#stale) return delivery.abandon();
    if (this.#leaving) return delivery.retry(0);
    if (cursor.erased) return this.#absent.finishErasing(delivery);
    if (fencedFrom && (!state || incarnationOf(state) !== fencedFrom.of))
      return this.#absent.giveUp(fencedFrom, delivery);
    if (!state && "actor" in command) return this.#createActor(cursor, command.actor, ticket);
    if (!state) return this.#absent.receive(ticket);
    if (!isMeantFor(state, command)) return delivery.ack();
    if (retriesNow(state, command) || isReplyForRetry(state, command)) {
      await env.store.tryAppend(run, cursor, { ...command, at: entryTime(state, env.backend.clock) });
      return this.#decide(ticket, fencedFrom);
    }
    if (state.ending) return this.#dismiss(run, state, ticket);

    const { owner } = state;
    if (owner?.ticket === command.command) {
      const superseded = fencedFrom !== undefined && owner.node !== env.id && state.epoch >= fencedFrom.epoch;
      // An ack or a nak would now act on the new owner's ticket.
      if (superseded) return delivery.abandon();
      if (this.node.peers.isHeldUp(owner.node)) return delivery.retry(HELD_UP_RETRY_MS);
    } else if (isSpent(state, command)) {
      return delivery.ack();
    } else if (owner) {
      return this.forwarder.forward(command, delivery);
    }
    return isStart(state, command) ? this.#admit(state, cursor, ticket) : this.#claim(state, cursor, ticket);
  }

  /** Claims a run that has yet to begin, or else leaves it in the backlog until there is room. */
  async #admit(state: RunState, cursor: Cursor, ticket: Ticket): Promise<void> {
    const { env, intake } = this.node;
    const { command, delivery } = ticket;
    const lane = laneName(backlogEntryOf(state));
    const hasWaited = command.type === "wake" && command.lane !== undefined;
    if (hasWaited && intake.isOverfull(lane)) return delivery.retry(OVERFULL_RETRY_MS);
    if (!hasWaited && !intake.hasRoom(lane)) return setAside(env, state).then(() => delivery.ack());

    const arrived = intake.arrive(lane);
    try {
      await this.#claim(state, cursor, ticket);
    } finally {
      const driver = this.drivers.get(delivery.run);
      this.#holdUntil(Promise.resolve(driver?.stored()).then(arrived));
    }
  }

  /** A run that this node may claim is read whole, since a kept cursor knows nothing of its later checkpoints. */
  async #read({ command, delivery: { run } }: Ticket): Promise<Cursor> {
    const { store } = this.node.env;
    const cannotClaim = ({ state }: Cursor) =>
      state?.ending !== undefined || (state?.owner !== undefined && state.owner.ticket !== command.command);
    const seen = this.#seen.take(run);
    let cursor = seen && (await store.reread(run, seen));
    if (!cursor || !cannotClaim(cursor)) cursor = await store.loadToOwn(run, (read) => !cannotClaim(read));
    if (cannotClaim(cursor)) this.#seen.keep(run, cursor);
    return cursor;
  }

  #takeFresh(run: string): Cursor | undefined {
    const cursor = this.#fresh[0].get(run) ?? this.#fresh[1].get(run);
    for (const fresh of this.#fresh) fresh.delete(run);
    return cursor;
  }

  #passOn(driver: Driver, { command, delivery }: Ticket): void {
    if (command.command !== driver.ticket.command.command) return driver.obey(command, delivery);
    driver.ticket.delivery.abandon();
    driver.ticket.delivery = delivery;
  }

  /** A run can be cancelled while it has no live owner, which leaves nobody to tell its workers. */
  async #dismiss(run: string, state: RunState, { command, delivery }: Ticket): Promise<void> {
    // Whoever ended the run may have died before posting these. The other commands are replies, of which there can be many.
    const cancels = partsOf(command).some(({ type }) => type === "cancel");
    if (state.lastLetters && (cancels || command.command === state.lastLetters.ticket))
      await postLastLetters(this.node.env, state);
    if (state.ending?.status === "cancelled") {
      for (const { id } of this.node.peers.hosting(state.signature)) {
        this.node.links.toWorker(id, originOf(run, state), { type: "release" });
      }
    }
    delivery.ack();
    this.node.registry.forget(run);
  }

  async #createActor(cursor: Cursor, id: string, ticket: Ticket): Promise<void> {
    const { env, peers, registry } = this.node;
    const { run } = ticket.delivery;
    const workflow = registry.codeFor(run, firstSignature(peers, executorOfActor(id)) ?? "");
    if (!workflow) return ticket.delivery.retry(ELSEWHERE_RETRY_MS);
    if (!(await this.#absent.isStillQueued(id, ticket))) return ticket.delivery.retry(NOWHERE_RETRY_MS);

    const values = { input: PACKED_UNDEFINED, params: pack({}, "params") };
    const at = env.backend.clock.now();
    const created = await env.store.tryAppend(run, cursor, {
      type: "started",
      id,
      seed: randomId(),
      shape: workflow.shape,
      ...values,
      at,
    });
    if (created && !(await this.#absent.isStillQueued(id, ticket))) return this.#absent.undoStart(cursor, ticket);
    if (created) this.expect(run, cursor);
    return this.#decide(ticket, undefined);
  }

  /** Takes the run, moving it to newer code if that is due, unless that code is on another node. */
  async #claim(state: RunState, cursor: Cursor, ticket: Ticket): Promise<void> {
    const { env, peers, registry } = this.node;
    const { run } = ticket.delivery;
    const signature = nextSignature(peers, state);
    const workflow = registry.codeFor(run, signature);
    if (!workflow) {
      const isElsewhere = peers.hosting(signature, { node: state.residentOn }).length > 0;
      return ticket.delivery.retry(isElsewhere ? ELSEWHERE_RETRY_MS : NOWHERE_RETRY_MS);
    }
    if (refusalsBy(env.id, state)) {
      if ((await isForOtherChart(env, state)) || this.#leaving) return ticket.delivery.retry(NOWHERE_RETRY_MS);
    }
    if (signature === state.signature) return this.#drive(state, cursor, ticket, reshapingOf(state, workflow));

    const migration = await migrationOf(env, state, workflow);
    if (this.#leaving) return ticket.delivery.retry(0);
    if (migration.type !== "unmovable") return this.#drive(state, cursor, ticket, migration);
    env.logger().warn({ run: state.id }, migration.reason);
    await env.store.tryAppend(run, cursor, { ...migration, at: entryTime(state, env.backend.clock) });
    env.feed.tellAll(run, { type: "status" });
    ticket.delivery.retry(0);
  }

  #drive(state: RunState, cursor: Cursor, ticket: Ticket, first: Change | undefined): void {
    this.#driverFor(state, cursor, ticket, state.epoch + 1).claim(first);
  }

  /** `epoch` is that of this node's claim. */
  #driverFor(state: RunState, cursor: Cursor, ticket: Ticket, epoch: number): Driver {
    const { run } = ticket.delivery;
    const driver = new Driver(this.node, run, state, cursor, ticket);
    this.drivers.set(run, driver);
    void driver.ended.then((end) => {
      const { saved } = driver.writer;
      this.drivers.delete(run);
      this.#checkpointing.add(saved);
      void saved.then(() => this.#checkpointing.delete(saved));

      const origin = { ...originOf(run, state), epoch };
      if (end !== "rested") this.onDisowned(origin);
      else if (state.ending) this.node.registry.forget(run);
      if (end === "fenced") this.receive(ticket.delivery, origin);
      if (end === "erased") this.#inTurn(ticket.delivery, () => this.#absent.eraseOwn(origin, saved, ticket.delivery));
      if (end === "left") ticket.delivery.retry(0);
    });
    return driver;
  }

  /** Takes no further run, and hands out no further task. Resolves when the functions that owners run have ended. */
  async drain(): Promise<void> {
    this.#leaving = true;
    const drivers = [...this.drivers.values()];
    for (const driver of drivers) driver.drain();
    await Promise.all(drivers.map((driver) => driver.chainEnded()));
  }

  async leave(): Promise<void> {
    await Promise.all([...this.drivers.values()].map((driver) => driver.leave()));
    await Promise.all([this.#deciding.settled(), ...this.#checkpointing]);
  }

  stop(): void {
    this.#leaving = true;
    this.forwarder.stop();
    this.#seen.clear();
    for (const driver of this.drivers.values()) driver.stop("left");
  }
}

/**
 * Whether an applied command needs nothing more. One that a client applied to a parked run still has to bring a node
 * to it. Any other may have been acknowledged already, and so must never become a ticket.
 */
function isSpent(state: RunState, { command }: Command): boolean {
  const [appliedAt] = appliedCommand(state, command) ?? [];
  return appliedAt !== undefined && (state.owner !== undefined || appliedAt < state.parkedAt);
}
