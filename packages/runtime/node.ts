import type { Cancel, Subscription, Workflow } from "#core";
import type { Links } from "./cluster/links.ts";
import { type NodeInfo, Peers } from "./cluster/peers.ts";
import { BEATS_PER_LEASE, type Environment } from "./environment.ts";
import { Dispatcher } from "./owner/dispatcher.ts";
import { Ownership } from "./owner/ownership.ts";
import { Slots } from "./worker/slots.ts";
import { Worker } from "./worker/worker.ts";

/** Waits for `work`, but no longer than `ms`. */
async function atMost(ms: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([work, new Promise((resolve) => (timer = setTimeout(resolve, Math.min(ms, 2 ** 31 - 1))))]);
  clearTimeout(timer);
}

/** The working side of a process: it coordinates runs and runs handlers, for the workflows whose code it has. */
export class Node {
  /** By signature. */
  readonly workflows = new Map<string, Workflow>();
  readonly ownership: Ownership;
  readonly worker: Worker;

  readonly #peers: Peers;
  readonly #slots: Slots;
  readonly #queues = new Map<string, Promise<Subscription>>();
  /** The signatures of which it takes every run, and the single runs that it takes besides. */
  readonly #hosted = new Set<string>();
  readonly #adopted = new Set<string>();
  readonly #startedAt = Date.now();
  readonly #stopServing: Cancel;
  readonly #heart: NodeJS.Timeout;
  #joined: Promise<void> | undefined;
  #draining = false;
  #advertising = false;

  constructor(
    private readonly env: Environment,
    links: Links,
  ) {
    const dispatcher = new Dispatcher();
    this.#peers = new Peers(
      env,
      () => this.#describe(),
      () => dispatcher.capacityChanged(),
    );
    this.#slots = new Slots(env.slots, (busy, wasFull) => {
      this.#peers.setBusy(env.id, busy);
      if (wasFull) this.#advertiseSoon();
    });
    this.worker = new Worker(env, links, this.#slots, this.workflows);
    this.ownership = new Ownership(
      { env, links, dispatcher, peers: this.#peers },
      (run) => this.worker.disowned(run),
      (run) => this.#adopted.delete(run),
    );
    this.#stopServing = links.serveWorker((message, direct) => this.worker.receive(message, direct));
    this.#heart = setInterval(() => {
      this.#peers.beat();
      this.worker.beat();
      this.ownership.beat();
      // A process that has only started runs may exit once they have ended, even if it forgot to close.
      if (this.#hosted.size + this.#adopted.size === 0) this.#heart.unref();
    }, env.backend.leaseMs / BEATS_PER_LEASE);
  }

  #describe(): NodeInfo {
    const { id, name, slots } = this.env;
    return {
      id,
      name,
      pid: process.pid,
      workflows: [...this.workflows.values()].map(({ shape: { version }, name, signature }) => ({
        name,
        ...(version !== undefined && { version }),
        signature,
      })),
      slots,
      busy: this.#slots.busy,
      runs: this.ownership.drivers.size,
      draining: this.#draining,
      startedAt: this.#startedAt,
      seenAt: Date.now(),
    };
  }

  #advertiseSoon(): void {
    if (this.#advertising || !this.env.backend.distributed) return;
    this.#advertising = true;
    setImmediate(() => {
      this.#advertising = false;
      if (!this.#draining) this.#peers.advertise();
    });
  }

  /** Takes every run of the workflow from now on, or only the run with the storage key `only`. */
  async take(workflow: Workflow, only?: string): Promise<void> {
    const { signature } = workflow;
    const wanted = this.#hosted.has(signature) || (only !== undefined && this.#adopted.has(only));
    if (only === undefined) this.#hosted.add(signature);
    else if (!wanted) this.#adopted.add(only);
    this.#heart.ref();
    this.workflows.set(signature, workflow);

    const known = this.#queues.get(signature);
    if (known) return wanted ? void (await known) : (await known).reconsider(only);
    const subscribing = this.#subscribe(signature);
    this.#queues.set(signature, subscribing);
    await subscribing.catch((error: unknown) => {
      this.#queues.delete(signature);
      this.#joined = undefined;
      throw error;
    });
  }

  async #subscribe(signature: string): Promise<Subscription> {
    await (this.#joined ??= this.#peers.join());
    this.#peers.advertise();
    return this.env.backend.commands.consume(signature, {
      wants: (run) => !this.#draining && (this.#hosted.has(signature) || this.#adopted.has(run)),
      receive: (delivery) => this.ownership.receive(delivery),
    });
  }

  /** Gives handlers `graceMs` to reach the end of their steps, then hands everything over. */
  async leave(graceMs: number): Promise<void> {
    const { leaseMs } = this.env.backend;
    this.#draining = true;
    this.#peers.advertise();
    this.ownership.wind();
    const drained = this.worker.drain();
    const queues = [...this.#queues.values()].map(async (subscription) => (await subscription).stop());
    await atMost(leaseMs, Promise.allSettled(queues));
    await atMost(graceMs, drained);
    this.worker.stop();
    await atMost(leaseMs, this.ownership.leave());
    this.#peers.leave();
    this.stop();
  }

  /** Stops at once, and stores nothing more. */
  stop(): void {
    this.#draining = true;
    clearInterval(this.#heart);
    this.#stopServing();
    this.ownership.stop();
    this.worker.stop();
  }
}
