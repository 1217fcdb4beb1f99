import type { Cancel } from "#core";
import { atMost } from "#io";
import type { Session } from "./client/session.ts";
import { Limiters } from "./cluster/limiters.ts";
import type { Links } from "./cluster/links.ts";
import { type NodeInfo, Peers } from "./cluster/peers.ts";
import { StallDetector } from "./cluster/stall-detector.ts";
import { DomainTraffic } from "./domains/traffic.ts";
import { BEATS_PER_LEASE, type Environment } from "./environment.ts";
import { Reporter } from "./fleet/reporter.ts";
import { Dispatcher } from "./owner/dispatcher.ts";
import { Intake } from "./owner/intake.ts";
import type { Shortage } from "./owner/lane.ts";
import { Lingering } from "./owner/lingering.ts";
import { Ownership } from "./owner/ownership.ts";
import { Quarantine } from "./owner/quarantine.ts";
import { Registry } from "./registry.ts";
import { Retention } from "./removal/retention.ts";
import { Residents } from "./residents.ts";
import { StrandedRunsCounter } from "./stranded-runs.ts";
import { Slots } from "./worker/slots.ts";
import { catchStrayErrors } from "./worker/stray-errors.ts";
import { Worker } from "./worker/worker.ts";

export interface Workload extends Pick<NodeInfo, "slots" | "busy" | "runs" | "draining" | "stranded"> {
  /** By workflow, the messages of this node's runs that no node has taken yet. */
  waiting: Map<string, Record<Shortage, number>>;
}

const BEATS_PER_INDEXING = 2 * BEATS_PER_LEASE;

/** The working side of a process: it coordinates runs and runs handlers, for the workflows whose code it has. */
export class Node {
  readonly registry: Registry;
  readonly ownership: Ownership;
  readonly worker: Worker;
  readonly residents: Residents;
  readonly traffic: DomainTraffic | undefined;
  readonly reporter: Reporter;

  readonly #peers: Peers;
  readonly #stranded: StrandedRunsCounter;
  readonly #slots: Slots;
  readonly #retention: Retention;
  readonly #limiters: Limiters;
  readonly #intake: Intake;
  readonly #stopServing: Cancel;
  readonly #stopCatching = catchStrayErrors();
  readonly #heart: NodeJS.Timeout;
  #joined: Promise<void> | undefined;
  #draining = false;
  #advertising = false;
  #indexing = false;
  #beats = 0;

  constructor(
    private readonly env: Environment,
    links: Links,
    session: Session,
  ) {
    const dispatcher = new Dispatcher(() => intake.review());
    const stalls = new StallDetector(env.backend.leaseMs);
    const capacityChanged = () => dispatcher.capacityChanged();
    const peers = (this.#peers = new Peers(env, () => this.#describe(), capacityChanged));
    const limiters = (this.#limiters = new Limiters(env, peers, capacityChanged));
    this.#slots = new Slots(env.slots, (busy, wasFull) => {
      peers.setBusy(env.id, busy);
      if (wasFull) this.#advertiseSoon();
    });
    const registry = (this.registry = new Registry(env, {
      changed: () => this.#announce(),
      receive: (delivery) => this.ownership.receive(delivery),
      busy: () => this.ownership.busy(),
      wantsMore: () => intake.look(),
    }));
    const intake: Intake = new Intake(
      env,
      peers,
      () => dispatcher.starved,
      (queue) => registry.consumes(queue),
    );
    this.#intake = intake;
    this.worker = new Worker({ env, links, stalls, registry }, this.#slots);
    this.ownership = new Ownership(
      {
        env,
        links,
        stalls,
        registry,
        dispatcher,
        intake,
        peers,
        limiters,
        lingering: new Lingering(env),
        slots: this.#slots,
        quarantine: new Quarantine(),
      },
      (origin) => this.worker.disowned(origin),
    );

    this.traffic =
      env.domains && new DomainTraffic({ env, links }, env.domains, () => this.#describe(), registry, peers, session);

    this.reporter = new Reporter(env, () => this.#describe(), peers);
    this.residents = new Residents({ env, links, node: this }, registry);
    this.#stranded = new StrandedRunsCounter(env, peers, () => registry.isHost && env.onlyFor === undefined);
    this.#retention = new Retention({ env, links, node: this }, registry, peers);

    this.#stopServing = links.serveWorker((origin, instruction, direct) => {
      if (instruction.type === "applied") return this.ownership.forwarder.confirmed(origin.run, instruction.command);
      if (instruction.type === "release") this.ownership.forwarder.released(origin.run);
      this.worker.receive(origin, instruction, direct);
    });
    const parts = [
      stalls,
      peers,
      this.worker,
      this.ownership,
      dispatcher,
      limiters,
      registry,
      this.traffic,
      this.reporter,
      this.#retention,
      this.residents,
      this.#stranded,
    ];
    this.#heart = setInterval(() => {
      for (const part of parts) part?.beat();
      if (++this.#beats % BEATS_PER_INDEXING === 0 && peers.isFirst) void this.#keepIndexUp();
      // A process that has only started runs may exit once they have ended, even if it forgot to close.
      if (registry.engaged || this.ownership.drivers.size > 0) this.#heart.ref();
      else this.#heart.unref();
    }, env.backend.leaseMs / BEATS_PER_LEASE);
  }

  async #keepIndexUp(): Promise<void> {
    if (this.#indexing) return;
    this.#indexing = true;
    // Whoever reads the index next does what is left, and hears of any fault.
    await this.env.index.keepUp().catch(() => undefined);
    this.#indexing = false;
  }

  #describe(): NodeInfo {
    const { id, slots } = this.env;
    const { name, labels, devices } = this.env.traits;
    return {
      id,
      name,
      pid: process.pid,
      ...(this.env.domains?.sends && { domain: this.env.domains.own }),
      ...(this.env.onlyFor !== undefined && { onlyFor: this.env.onlyFor }),
      labels,
      devices,
      workflows: this.registry.describe(),
      ...(this.#stranded.found.length > 0 && { stranded: this.#stranded.found }),
      slots,
      busy: this.#slots.busy,
      runs: this.ownership.drivers.size,
      draining: this.#draining,
      startedAt: this.env.startedAt,
      seenAt: Date.now(),
    };
  }

  workload(): Workload {
    const { slots, busy, runs, draining, stranded } = this.#describe();
    const names = this.registry.all().map(({ name }) => name);
    const waiting = new Map(names.map((name) => [name, { slots: 0, limit: 0, place: 0 }]));
    for (const driver of this.ownership.drivers.values()) {
      const counts = waiting.get(driver.state.shape.name);
      if (counts) for (const [shortage, count] of driver.backlog()) counts[shortage] += count;
    }
    return { slots, busy, runs, draining, waiting, stranded };
  }

  async #announce(): Promise<void> {
    this.keepAlive();
    const joined = this.#joined;
    await (this.#joined ??= this.#peers.join()).catch((error: unknown) => {
      this.#joined = undefined;
      throw error;
    });
    this.#peers.advertise();
    if (joined) await this.#peers.announce();
  }

  /** Until the next beat finds that there is nothing to stay for. */
  keepAlive(): void {
    this.#heart.ref();
  }

  #advertiseSoon(): void {
    if (this.#advertising || !this.env.backend.distributed) return;
    this.#advertising = true;
    setImmediate(() => {
      this.#advertising = false;
      if (!this.#draining) this.#peers.advertise();
    });
  }

  /** Gives handlers `graceMs` to reach the end of their steps, then hands everything over. */
  async leave(graceMs: number): Promise<void> {
    const { leaseMs } = this.env.backend;
    this.#draining = true;
    this.#peers.advertise();
    this.residents.stop();
    this.traffic?.stop();
    this.#intake.stop();
    const drained = Promise.all([this.ownership.drain(), this.worker.drain()]);
    await atMost(leaseMs, this.registry.close());
    await atMost(graceMs, drained);
    this.worker.stop();
    const handedOver = this.ownership.leave().then(() => this.#limiters.flush());
    await atMost(leaseMs, Promise.all([handedOver, this.reporter.leave()]));
    this.#peers.leave();
    this.stop();
  }

  /** Stops at once, and stores nothing more. */
  stop(): void {
    this.#draining = true;
    clearInterval(this.#heart);
    void this.registry.close();
    this.traffic?.stop();
    this.#intake.stop();
    this.reporter.stop();
    this.#stopServing();
    this.#retention.stop();
    this.residents.stop();
    this.#stranded.stop();
    this.ownership.stop();
    this.worker.stop();
    this.#limiters.close();
    this.#stopCatching();
  }
}
