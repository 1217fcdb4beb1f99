import { type Command, type Delivery, messageOf, type RunState, TroupeError } from "#core";
import { decodeCommand } from "../cluster/commands.ts";
import type { Cursor } from "../store/run-store.ts";
import type { NodeParts } from "./context.ts";
import { Driver, type Ticket } from "./driver.ts";

/** How soon a command that was passed to another owner is looked at again. */
const FORWARD_RETRY_MS = 50;
const FAILURE_RETRY_MS = 2000;

/**
 * Decides what to do with each command that reaches this node. The owner of a run is whoever holds its ticket,
 * a command left unacknowledged. When the owner dies the queue delivers the ticket again, and that is the election.
 */
export class Ownership {
  readonly drivers = new Map<string, Driver>();
  /** A run's commands are decided one at a time. */
  readonly #deciding = new Map<string, Promise<void>>();
  /** Runs that this process has just created, and need not read back. The second map is the older. */
  #fresh = [new Map<string, Cursor>(), new Map<string, Cursor>()] as const;
  readonly #checkpointing = new Set<Promise<void>>();
  #leaving = false;

  constructor(
    private readonly node: NodeParts,
    /** Told when a run has left this node with entries that may never be stored. */
    private readonly onDisowned: (run: string) => void,
    private readonly onEnded: (run: string) => void,
  ) {}

  get idle(): boolean {
    return this.drivers.size + this.#deciding.size === 0;
  }

  expect(run: string, cursor: Cursor): void {
    this.#fresh[0].set(run, cursor);
  }

  /** Whether this node drives the run, or has created it and may be about to. */
  expects(run: string): boolean {
    return this.drivers.get(run)?.accepting ?? this.#fresh.some((fresh) => fresh.has(run));
  }

  beat(): void {
    this.#fresh = [new Map(), this.#fresh[0]];
    for (const driver of this.drivers.values()) driver.beat();
  }

  /** `fencedFrom` is the epoch that this node's own claim had, when it looks at a ticket again after being fenced. */
  receive(delivery: Delivery, fencedFrom?: number): void {
    const { run } = delivery;
    const decided = (this.#deciding.get(run) ?? Promise.resolve())
      .then(() => this.#decide({ command: decodeCommand(delivery.bytes), delivery }, fencedFrom))
      .catch((error: unknown) => {
        const { feed, logger } = this.node.env;
        const lasting = error instanceof TroupeError && error.code !== "STORE_UNAVAILABLE";
        if (!this.#leaving && !(lasting && feed.fail(run, error))) {
          logger().warn({ run }, `A command must wait: ${messageOf(error)}`);
        }
        delivery.retry(FAILURE_RETRY_MS);
      })
      .finally(() => this.#deciding.get(run) === decided && this.#deciding.delete(run));
    this.#deciding.set(run, decided);
  }

  async #decide(ticket: Ticket, fencedFrom: number | undefined): Promise<void> {
    const { env, links } = this.node;
    const { command, delivery } = ticket;
    const { run } = delivery;

    const driver = this.drivers.get(run);
    if (driver?.accepting) return this.#passOn(driver, ticket);
    await driver?.ended;

    const cursor = this.#takeFresh(run) ?? (await env.store.load(run));
    const { state } = cursor;
    if (this.#leaving) return delivery.retry(0);
    if (!state || state.ending) return this.#dismiss(run, state, delivery);

    const { owner } = state;
    if (owner?.ticket === command.command) {
      const superseded = fencedFrom !== undefined && owner.node !== env.id && state.epoch >= fencedFrom;
      // An ack or a nak would now act on the new owner's ticket.
      if (superseded) return delivery.abandon();
    } else if (isSpent(state, command)) {
      return delivery.ack();
    } else if (owner) {
      links.toOwner(run, { type: "command", command });
      return delivery.retry(FORWARD_RETRY_MS);
    }
    this.#drive(run, state, cursor, ticket);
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
  #dismiss(run: string, state: RunState | undefined, delivery: Delivery): void {
    if (state?.ending?.status === "cancelled") {
      for (const { id } of this.node.peers.hosting(state.signature)) {
        this.node.links.toWorker(id, { type: "release", run, epoch: state.epoch });
      }
    }
    delivery.ack();
    this.onEnded(run);
  }

  #drive(run: string, state: RunState, cursor: Cursor, ticket: Ticket): void {
    const epoch = state.epoch + 1;
    const driver = new Driver(this.node, run, state, cursor, ticket);
    this.drivers.set(run, driver);
    void driver.ended.then((end) => {
      const { saved } = driver.writer;
      this.drivers.delete(run);
      this.#checkpointing.add(saved);
      void saved.then(() => this.#checkpointing.delete(saved));

      if (end !== "rested") this.onDisowned(run);
      else if (state.ending) this.onEnded(run);
      if (end === "fenced") this.receive(ticket.delivery, epoch);
      if (end === "left") ticket.delivery.retry(0);
    });
    driver.claim();
  }

  /** Takes no further run, and hands out no further task. */
  wind(): void {
    this.#leaving = true;
    for (const driver of this.drivers.values()) driver.wind();
  }

  async leave(): Promise<void> {
    await Promise.all([...this.drivers.values()].map((driver) => driver.leave()));
    await Promise.all([...this.#deciding.values(), ...this.#checkpointing]);
  }

  stop(): void {
    this.#leaving = true;
    for (const driver of this.drivers.values()) driver.stop("left");
  }
}

/**
 * Whether an applied command needs nothing more. One that a client applied to a parked run still has to bring a node
 * to it. Any other may have been acknowledged already, and so must never become a ticket.
 */
function isSpent(state: RunState, { command }: Command): boolean {
  const [appliedAt] = state.commands.get(command) ?? [];
  return appliedAt !== undefined && (state.owner !== undefined || appliedAt < state.parkedAt);
}
