import { type Border, type Cancel, encodeRecord, messageOf } from "#core";
import { SerialQueue } from "#io";
import type { NodeInfo, Peers } from "../cluster/peers.ts";
import { BEATS_PER_LEASE, type Environment } from "../environment.ts";
import { LEASES_PER_REPORT } from "./boards.ts";
import { type KnownNode, knownNodeOf } from "./nodes.ts";
import type { BoardReport } from "./report.ts";

/** An unchanged node is stored again this seldom, to spare a board's card. So a crashed one was last seen up to this much too early. */
const STORE_AGAIN_MS = 600_000;
const BEATS_PER_REPORT = LEASES_PER_REPORT * BEATS_PER_LEASE;
/** A board's oldest nodes are left out of its report, which has a size limit. */
const REPORTED_NODES = 16;

/** A node's part in the fleet: it keeps its record in its own store, and on a board tells the hub of all nodes there. */
export class Reporter {
  readonly #work = new SerialQueue();
  readonly #border: Border | undefined;
  readonly #unsubscribe: Cancel | undefined;
  #enlisted = false;
  #stored: { at: number; traits: string } | undefined;
  #hubIsReady = false;
  #beats = 0;
  #waiting = 0;

  constructor(
    private readonly env: Environment,
    private readonly describe: () => NodeInfo,
    private readonly peers: Peers,
  ) {
    const { border } = env.backend;
    this.#border = border?.domain === undefined ? undefined : border;
    if (this.#border && !this.#border.isHub)
      this.#unsubscribe = this.#border.reports.onRollCall(() => void (peers.isFirst && this.#update(true)));
  }

  /** A process that only works on a run that it has started is no part of the fleet, unless its store is a domain. */
  enlist(): Promise<void> {
    this.#enlisted = this.#border?.isHub === true || this.describe().workflows.length > 0;
    return this.#update(false);
  }

  beat(): void {
    this.#enlisted ||= this.#border !== undefined && this.describe().workflows.length > 0;
    const isDue = ++this.#beats % BEATS_PER_REPORT === 0 && this.peers.isFirst;
    if (this.#waiting === 0) void this.#update(isDue);
  }

  /** Says that the node has gone, so that nobody has to wait for its silence. */
  async leave(): Promise<void> {
    const wasEnlisted = this.#enlisted;
    this.stop();
    if (!wasEnlisted) return;
    await this.#inTurn(async () => {
      const node = { ...knownNodeOf(this.describe()), online: false };
      await this.env.fleet.roster.remember(node);
      const hasNamesake = this.peers.hasNamesake;
      await this.#report(hasNamesake ? undefined : node);
    });
  }

  stop(): void {
    this.#enlisted = false;
    this.#unsubscribe?.();
  }

  #update(isDue: boolean): Promise<void> {
    if (!this.#enlisted) return Promise.resolve();
    return this.#inTurn(async () => {
      if (!this.#enlisted) return;
      const node = knownNodeOf(this.describe());
      const traits = JSON.stringify({ ...node, lastSeenAt: 0 });
      const hasChanged = traits !== this.#stored?.traits;
      // The report goes first, since a board whose store is full is one that the hub most needs to see.
      if (isDue || hasChanged) await this.#report(this.peers.hasNamesake ? undefined : node);
      if (hasChanged || Math.abs(node.lastSeenAt - (this.#stored?.at ?? 0)) > STORE_AGAIN_MS) {
        this.#stored = { at: node.lastSeenAt, traits };
        await this.env.fleet.roster.remember(node);
      }
    });
  }

  /** If the store is out of reach or full, the node's real work says so. */
  async #inTurn(work: () => Promise<void>): Promise<void> {
    this.#waiting++;
    await this.#work
      .run(work)
      .catch((error: unknown) => this.env.logger().debug(`Cannot update the fleet: ${messageOf(error)}`));
    this.#waiting--;
  }

  /** `self` is newer than what the store says of this node. */
  async #report(self: KnownNode | undefined): Promise<void> {
    const border = this.#border;
    if (border?.domain === undefined) return;
    if (border.isHub) {
      if (!this.#hubIsReady) await border.reports.collect();
      this.#hubIsReady = true;
      return;
    }
    const [known, { records, bytes }] = await Promise.all([this.env.fleet.roster.list(), border.outbox.describe()]);
    const others = known.filter(({ name }) => name !== self?.name);
    const nodes = [...(self ? [self] : []), ...others].filter(({ online }, index) => online || index < REPORTED_NODES);
    const outbox = { messages: records, bytes };
    border.reports.send(encodeRecord<BoardReport>({ domain: border.domain, sentAt: Date.now(), nodes, outbox }));
  }
}
