import {
  type Cancel,
  decodeRecord,
  encodeRecord,
  FAMILY_LENGTH,
  meets,
  type NodeTraits,
  type Place,
  type Version,
} from "#core";
import { BEATS_PER_LEASE, type Environment } from "../environment.ts";
import { listen } from "./listen.ts";
import { subjects } from "./messages.ts";

export interface HostedWorkflow {
  name: string;
  version?: Version;
  signature: string;
  /** Set on a keyed executor. */
  keyed?: true;
  migrates?: true;
  /** Set if the node keeps a run of it alive. */
  resident?: true;
}

/** The runs of one graph that no live node has the code for. */
export interface StrandedRuns {
  workflow: string;
  version?: Version;
  signature: string;
  runs: number;
}

export interface NodeInfo extends NodeTraits {
  id: string;
  pid: number;
  domain?: string;
  /** The one run that it is there for, as under `troupe run`. */
  onlyFor?: string;
  workflows: HostedWorkflow[];
  /** Those of its store. */
  stranded?: StrandedRuns[];
  slots: number;
  /** Handlers at work. */
  busy: number;
  /** Runs that it coordinates. */
  runs: number;
  draining: boolean;
  /** Milliseconds since 1970. */
  startedAt: number;
  seenAt: number;
}

export interface Peer extends NodeTraits {
  id: string;
  workflows: HostedWorkflow[];
  signatures: Set<string>;
  onlyFor: string | undefined;
  startedAt: number;
  slots: number;
  /** As last heard, plus what this node has sent it since. */
  busy: number;
  silentBeats: number;
  lastPicked: number;
}

type Greeting = NodeInfo & { leaving?: true };

export const decodeNodeInfo = (bytes: Uint8Array): Greeting =>
  decodeRecord<Greeting>(bytes, "A node's record", "workflows");

/** What another thread says for a node whose event loop is blocked by the kernel's work on a large value. */
export const heldUpNotice = (id: string, padding = 0): { subject: string; bytes: Uint8Array } => ({
  subject: subjects.heldUp,
  bytes: new Uint8Array(encodeRecord({ id, padding: Buffer.alloc(padding) })),
});

export const hasRoom = (peer: Peer | undefined): peer is Peer => peer !== undefined && peer.busy < peer.slots;

/** The nodes that can take work, this one included, and how busy each is. */
export class Peers {
  readonly #peers = new Map<string, Peer>();
  /** For each node that is held up, the beats since that was last said. */
  readonly #heldUp = new Map<string, number>();
  #unsubscribe: Cancel | undefined;
  #picks = 0;

  constructor(
    private readonly env: Environment,
    private readonly describe: () => NodeInfo,
    private readonly onChange: () => void,
  ) {}

  async join(): Promise<void> {
    const { backend } = this.env;
    if (backend.distributed) {
      this.#unsubscribe ??= this.#listen();
      for (const info of (await backend.presence.list()).map(decodeNodeInfo)) {
        if (!this.#peers.has(info.id)) this.#note(info);
      }
    }
    await this.announce();
  }

  #listen(): Cancel {
    const { backend, logger } = this.env;
    const cancels = [
      listen(backend.bus, logger, subjects.nodes, (bytes) => this.#hear(decodeNodeInfo(bytes))),
      listen(backend.bus, logger, subjects.heldUp, (bytes) =>
        this.#hearHeldUp(decodeRecord<{ id: string }>(bytes, "A node's notice", "id").id),
      ),
    ];
    return () => cancels.forEach((cancel) => cancel());
  }

  #hearHeldUp(id: string): void {
    if (id === this.env.id) return;
    this.#heldUp.set(id, 0);
    const peer = this.#peers.get(id);
    // It stays among the living, but gets no new work until it speaks for itself.
    if (peer) Object.assign(peer, { silentBeats: 0, busy: Math.max(peer.busy, peer.slots) });
  }

  /** Whether the node is alive but cannot answer. Its runs, tasks and permits are still its own. */
  isHeldUp(id: string): boolean {
    return this.#heldUp.has(id);
  }

  /** Tells clients, where `advertise` tells nodes. */
  announce(): Promise<void> {
    return this.env.backend.presence.announce(this.env.id, () => encodeRecord(this.describe()));
  }

  advertise(): void {
    const info = this.describe();
    this.#note(info);
    if (this.env.backend.distributed) this.env.backend.bus.publish(subjects.nodes, encodeRecord(info));
  }

  leave(): void {
    if (!this.#unsubscribe) return;
    this.#unsubscribe();
    this.env.backend.bus.publish(subjects.nodes, encodeRecord<Greeting>({ ...this.describe(), leaving: true }));
  }

  #hear(greeting: Greeting): void {
    if (greeting.id === this.env.id) return;
    if (greeting.leaving) return void this.#peers.delete(greeting.id);
    if (!this.#peers.has(greeting.id)) this.advertise();
    this.#note(greeting);
  }

  #note({ id, name, labels, devices, workflows, slots, busy, draining, startedAt, onlyFor }: NodeInfo): void {
    const signatures = new Set(workflows.map((each) => each.signature));
    const lastPicked = this.#peers.get(id)?.lastPicked ?? 0;
    this.#peers.set(id, {
      id,
      name,
      labels,
      devices,
      workflows,
      signatures,
      onlyFor,
      startedAt,
      slots: draining ? 0 : slots,
      busy,
      silentBeats: 0,
      lastPicked,
    });
    this.onChange();
  }

  /** Silence is counted in beats, not in time, so that a pause of this process condemns no other. */
  beat(): void {
    for (const peer of this.#peers.values()) if (++peer.silentBeats > BEATS_PER_LEASE) this.#peers.delete(peer.id);
    for (const [id, beats] of this.#heldUp) {
      if (beats < BEATS_PER_LEASE) this.#heldUp.set(id, beats + 1);
      else this.#heldUp.delete(id);
    }
    this.advertise();
  }

  setBusy(id: string, busy: number): void {
    const peer = this.#peers.get(id);
    if (!peer) return;
    const freed = busy < peer.busy;
    peer.busy = busy;
    if (freed) this.onChange();
  }

  get(id: string | undefined): Peer | undefined {
    return id === undefined ? undefined : this.#peers.get(id);
  }

  suits(peer: Peer, signature: string, place: Place | undefined): boolean {
    return peer.signatures.has(signature) && (this.env.ignoresPlaces === true || meets(peer, place));
  }

  hosting(signature: string, place?: Place): Peer[] {
    return [...this.#peers.values()].filter((peer) => this.suits(peer, signature, place));
  }

  /** Whether this node is the one that does the domain's chores, as far as it knows. */
  get isFirst(): boolean {
    return [...this.#peers.values()].every(({ id, slots }) => slots === 0 || id >= this.env.id);
  }

  /** Whether another live process has this node's name. */
  get hasNamesake(): boolean {
    return [...this.#peers.values()].some(({ id, name }) => name === this.env.name && id !== this.env.id);
  }

  /** For how many nodes this one fetches a queue's runs from the backlog: all that have their code, or none if another does. */
  fetchingFor(queue: string): number {
    const signature = queue.slice(FAMILY_LENGTH);
    const hosts = this.hosting(signature).filter(({ slots }) => slots > 0);
    // With no such node, those that can migrate the runs each fetch for themselves.
    if (hosts.length === 0) return 1;
    return hosts.reduce((first, each) => (each.id < first.id ? each : first)).id === this.env.id ? hosts.length : 0;
  }

  /** What the nodes that are not leaving host. */
  workflows(only: (workflow: HostedWorkflow, peer: Peer) => boolean): HostedWorkflow[] {
    return [...this.#peers.values()].flatMap((peer) =>
      peer.slots > 0 ? peer.workflows.filter((each) => only(each, peer)) : [],
    );
  }

  /** The free slots on the node `only` if it is alive, and otherwise on all that suit. */
  room(signature: string, place: Place | undefined, only: string | undefined): number {
    const pinned = this.get(only);
    let free = 0;
    for (const peer of pinned ? [pinned] : this.#peers.values()) {
      if (hasRoom(peer) && this.suits(peer, signature, place)) free += peer.slots - peer.busy;
    }
    return free;
  }

  /** The least loaded node with room; among equals, the one that has waited longest. */
  leastBusy(signature: string, place: Place | undefined, only?: (peer: Peer) => boolean): Peer | undefined {
    let best: Peer | undefined;
    for (const peer of this.#peers.values()) {
      if (!hasRoom(peer) || !this.suits(peer, signature, place) || only?.(peer) === false) continue;
      const lighter = best ? peer.busy * best.slots - best.busy * peer.slots || peer.lastPicked - best.lastPicked : -1;
      if (lighter < 0) best = peer;
    }
    return best;
  }

  picked(peer: Peer): void {
    peer.busy++;
    peer.lastPicked = ++this.#picks;
  }
}
