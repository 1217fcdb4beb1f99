import { type BacklogLane, type Cancel, decodeRecord, encodeRecord, messageOf, type RunState, soon } from "#core";
import { backlogEntryOf, laneName, newCommand } from "../cluster/commands.ts";
import { listen } from "../cluster/listen.ts";
import { subjects } from "../cluster/messages.ts";
import type { Peers } from "../cluster/peers.ts";
import type { Environment } from "../environment.ts";

/** A run whose ready tasks have found no room. */
export interface HeldRun {
  /** The name of its lane in the backlog. */
  readonly lane: string;
  /** For a slot on any node; for a limit or a busy place; or for a node that is not there. */
  readonly waitsFor: "slots" | "limit" | "place";
}

/** Runs that wait at a limit or a place say little of the next ones, which may go another way. So a node holds more of them. */
const MOST_AT_LIMITS = 1024;
/** With more tenants than fit in this, they take turns at coming in. */
const MOST_HELD = 4096;
/** How many runs may be on their way in before it shows whether there is room for them. */
const MOST_ARRIVING = 1024;

const LARGEST_WINDOW = 256;

/** Queues a run that has not begun behind those of its tenant and priority, where it takes no node's memory. */
export async function setAside({ backend }: Environment, state: RunState): Promise<void> {
  const { run, ...lane } = backlogEntryOf(state);
  await backend.commands.setAside({ run, ...lane });
  backend.bus.publish(subjects.backlog, encodeRecord(lane));
}

/** Whether no node has claimed the run since it was started, forked or retried. It may have been cancelled there. */
export const mayBeInBacklog = ({ shape, owner, epoch, retries, forkedFrom, ending }: RunState): boolean =>
  !shape.keyed && !owner && (epoch === 0 || ((retries ?? forkedFrom) !== undefined && ending?.status !== "done"));

/** Lets runs into this node as fast as it can start them. The others wait in the store's backlog, in lanes that take turns. */
export class Intake {
  /** The lanes that are thought to hold runs, in the order of their turns. */
  readonly #waiting = new Map<string, BacklogLane>();
  readonly #arriving = new Map<string, number>();
  #arrived: string[] = [];
  /** By lane, how much of the window its held runs take. It is counted when it is first needed after each change. */
  #held: { runs: number; byLane: Map<string, number> } | undefined;
  /** How many runs may wait for a slot, so that none is idle while the next ones come in. */
  readonly #window: number;
  /** How many shares a fetch takes. Small fetches would cost quick runs more in commits than in all else. */
  #shares = 1;
  /** Whether the last fetches left runs in the backlog. */
  #hasMore = false;
  readonly #unsubscribe: Cancel;
  #poller: NodeJS.Timeout | undefined;
  /** The lanes that have been heard of since a look or a fetch began, which may therefore not have seen their latest runs. */
  readonly #fresh = new Set<string>();
  #mustLook = false;
  #isDue = false;
  #isWorking = false;
  #isFailing = false;
  #stopped = false;

  constructor(
    private readonly env: Environment,
    private readonly peers: Peers,
    private readonly heldRuns: () => Iterable<HeldRun>,
    private readonly consumes: (queue: string) => boolean,
  ) {
    this.#window = env.window ?? Math.min(Math.max(env.slots, 16), LARGEST_WINDOW);
    this.#unsubscribe = listen(env.backend.bus, env.logger, subjects.backlog, (bytes) => {
      const { queue, lane } = decodeRecord<BacklogLane>(bytes, "A notice of the backlog", "lane");
      this.#note({ queue, lane });
      this.review();
    });
  }

  #note(lane: BacklogLane): void {
    if (!this.consumes(lane.queue)) return;
    this.#waiting.set(laneName(lane), lane);
    this.#fresh.add(laneName(lane));
  }

  get #counted(): { runs: number; byLane: Map<string, number> } {
    if (this.#held) return this.#held;
    const held = (this.#held = { runs: 0, byLane: new Map<string, number>() });
    for (const { lane, waitsFor } of this.heldRuns()) {
      if (waitsFor === "place") continue;
      held.runs++;
      held.byLane.set(lane, (held.byLane.get(lane) ?? 0) + (waitsFor === "slots" ? 1 : this.#window / MOST_AT_LIMITS));
    }
    return held;
  }

  /** Each lane's part of the window. */
  get #share(): number {
    return Math.max(this.#window / Math.max(this.#waiting.size, this.#counted.byLane.size, 1), 1);
  }

  /** Whether a new run may come in now. It may not pass those that wait in its lane. */
  hasRoom(lane: string): boolean {
    if (this.#waiting.has(lane) || (this.#arriving.get(lane) ?? 0) >= MOST_ARRIVING) return false;
    const { runs, byLane } = this.#counted;
    return runs < MOST_HELD && (byLane.get(lane) ?? 0) < this.#share;
  }

  /** On a cluster, one node fetches runs for all. Any of them gets each run, and passes it on if it has far too many. */
  isOverfull(lane: string): boolean {
    return this.env.backend.distributed && (this.#counted.byLane.get(lane) ?? 0) >= 2 * this.#window;
  }

  /** Counts a run that is on its way in, until the function that this gives is called. */
  arrive(lane: string): () => void {
    this.#arriving.set(lane, (this.#arriving.get(lane) ?? 0) + 1);
    // Its first tasks are offered in this turn of the event loop, and count from then on.
    return () => void (this.#arrived.push(lane) === 1 && soon(() => this.#settleArrived()));
  }

  #settleArrived(): void {
    for (const lane of this.#arrived) {
      const left = (this.#arriving.get(lane) ?? 1) - 1;
      if (left > 0) this.#arriving.set(lane, left);
      else this.#arriving.delete(lane);
    }
    this.#arrived = [];
    this.review();
  }

  /** Finds the lanes of which no notice came. It goes on doing so from time to time. */
  look(): void {
    this.#mustLook = true;
    this.review();
  }

  /** Says that the held runs may have changed. */
  review(): void {
    this.#held = undefined;
    if (this.#stopped || (this.#waiting.size === 0 && !this.#mustLook)) return;
    this.#isDue = true;
    if (!this.#isWorking) void this.#work();
  }

  async #work(): Promise<void> {
    this.#isWorking = true;
    try {
      while (this.#isDue && !this.#stopped) {
        await new Promise<void>(soon);
        this.#isDue = false;
        this.#fresh.clear();
        if (this.#mustLook) await this.#findLanes();
        const orders = this.#orders();
        if (orders.length === 0) continue;
        this.#hasMore = false;
        await Promise.all(orders.map(([lane, count]) => this.#fetch(lane, count)));
      }
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing && !this.#stopped && this.#waiting.size > 0)
        this.env.logger().warn(`Queued runs must wait: ${messageOf(error)}`);
      this.#isFailing = true;
      // A look may have come due meanwhile, and only a look sets the timer for the next.
      if (!this.#stopped) this.#lookLater();
    }
    this.#isWorking = false;
  }

  #lookLater(): void {
    clearTimeout(this.#poller);
    // Listing costs by the number of lanes.
    this.#poller = setTimeout(() => this.look(), this.env.backend.pollMs * (1 + this.#waiting.size / 100)).unref();
  }

  async #findLanes(): Promise<void> {
    this.#mustLook = false;
    this.#lookLater();
    const lanes = (await this.env.backend.commands.lanes()).filter(({ queue }) => this.consumes(queue));
    const found = new Map(lanes.map((lane) => [laneName(lane), lane]));
    for (const name of this.#waiting.keys()) if (!found.has(name) && !this.#fresh.has(name)) this.#waiting.delete(name);
    for (const [name, lane] of found) this.#waiting.set(name, lane);
  }

  /** How many runs to fetch from each lane. A lane is refilled once half of its share has started. */
  #orders(): [BacklogLane, number][] {
    const { runs, byLane } = this.#counted;
    const share = this.#share;
    const orders: [BacklogLane, number][] = [];
    let room = MOST_HELD - runs - [...this.#arriving.values()].reduce((sum, count) => sum + count, 0);
    // On a cluster, what has been fetched may be on its way or on another node, so having nothing in hand says little.
    const hasRunDry = room === MOST_HELD && this.#hasMore && !this.env.backend.distributed;
    const shares = Math.max(
      hasRunDry ? Math.min(2 * this.#shares, LARGEST_WINDOW / this.#window) : this.#shares / 2,
      1,
    );
    for (const [name, lane] of this.#waiting) {
      if (room <= 0 || orders.length >= this.#window) break;
      const taken = (byLane.get(name) ?? 0) + (this.#arriving.get(name) ?? 0);
      const nodes = taken <= share / 2 ? this.peers.fetchingFor(lane.queue) : 0;
      const count = Math.min(Math.ceil(shares * share - taken), room);
      if (nodes === 0) continue;
      orders.push([lane, count * nodes]);
      room -= count;
    }
    if (orders.length > 0) this.#shares = shares;
    return orders;
  }

  async #fetch(from: BacklogLane, count: number): Promise<void> {
    if (this.#stopped) return;
    const lane = laneName(from);
    // Each is a new command, so that a run which is fetched twice is only woken twice.
    const command = () => encodeRecord(newCommand({ type: "wake", lane }));
    const fetched = await this.env.backend.commands.bringForward(from, count, command);
    this.#waiting.delete(lane);
    if (fetched < count && !this.#fresh.has(lane)) return;
    this.#waiting.set(lane, from);
    this.#hasMore ||= fetched >= count;
    this.#isDue = true;
  }

  stop(): void {
    this.#stopped = true;
    this.#unsubscribe();
    clearTimeout(this.#poller);
  }
}
