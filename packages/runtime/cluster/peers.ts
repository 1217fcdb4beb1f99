import { type Cancel, decodeRecord, encodeRecord } from "#core";
import { BEATS_PER_LEASE, type Environment } from "../environment.ts";
import { listen } from "./listen.ts";
import { subjects } from "./messages.ts";

export interface NodeInfo {
  id: string;
  name: string;
  pid: number;
  workflows: { name: string; version?: string | number; signature: string }[];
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

export interface Peer {
  id: string;
  signatures: Set<string>;
  slots: number;
  /** As last heard, plus what this node has sent it since. */
  busy: number;
  silentBeats: number;
  lastPicked: number;
}

type Greeting = NodeInfo & { leaving?: true };

export const decodeNodeInfo = (bytes: Uint8Array): Greeting =>
  decodeRecord<Greeting>(bytes, "A node's record", "workflows");

export const hasRoom = (peer: Peer | undefined): peer is Peer => peer !== undefined && peer.busy < peer.slots;

/** The nodes that can take work, this one included, and how busy each is. */
export class Peers {
  readonly #peers = new Map<string, Peer>();
  #unsubscribe: Cancel | undefined;
  #picks = 0;

  constructor(
    private readonly env: Environment,
    private readonly describe: () => NodeInfo,
    private readonly onChange: () => void,
  ) {}

  async join(): Promise<void> {
    const { backend, id, logger } = this.env;
    if (backend.distributed) {
      this.#unsubscribe = listen(backend.bus, logger, subjects.nodes, (bytes) => this.#hear(decodeNodeInfo(bytes)));
      for (const info of (await backend.presence.list()).map(decodeNodeInfo)) {
        if (!this.#peers.has(info.id)) this.#note(info);
      }
    }
    await backend.presence.announce(id, () => encodeRecord(this.describe()));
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

  #note({ id, workflows, slots, busy, draining }: NodeInfo): void {
    const signatures = new Set(workflows.map((each) => each.signature));
    const lastPicked = this.#peers.get(id)?.lastPicked ?? 0;
    this.#peers.set(id, { id, signatures, slots: draining ? 0 : slots, busy, silentBeats: 0, lastPicked });
    this.onChange();
  }

  /** Silence is counted in beats, not in time, so that a pause of this process condemns no other. */
  beat(): void {
    for (const peer of this.#peers.values()) if (++peer.silentBeats > BEATS_PER_LEASE) this.#peers.delete(peer.id);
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

  hosting(signature: string): Peer[] {
    return [...this.#peers.values()].filter((peer) => peer.signatures.has(signature));
  }

  /** The least loaded node with room; among equals, the one that has waited longest. */
  leastBusy(signature: string): Peer | undefined {
    let best: Peer | undefined;
    for (const peer of this.#peers.values()) {
      if (!hasRoom(peer) || !peer.signatures.has(signature)) continue;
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
