import { type Backend, meets, type Place, type Storage } from "#core";
import { NO_DOMAIN } from "../domains/messages.ts";
import { Boards } from "./boards.ts";
import type { FleetNode } from "./nodes.ts";
import { RetiredBoards } from "./retired.ts";
import { Roster } from "./roster.ts";

/** A list is used again for this part of a lease. */
const CACHED_LEASES = 0.4;

const byDomainAndName = (a: FleetNode, b: FleetNode) =>
  a.domain.localeCompare(b.domain, "en", { numeric: true }) || a.name.localeCompare(b.name, "en", { numeric: true });

/** Every node that a store knows of: those of its own domain, and at the hub those of every board. */
export class Fleet {
  readonly roster: Roster;
  readonly retired: RetiredBoards;
  readonly #domain: string;
  #retiredNames: ReadonlySet<string> = new Set();
  readonly #boards: Boards | undefined;
  #cached: { until: number; nodes: Promise<FleetNode[]> } | undefined;

  constructor(
    private readonly backend: Backend,
    storage: Storage,
  ) {
    this.retired = new RetiredBoards(storage);
    const { border, leaseMs } = backend;
    this.roster = new Roster(backend);
    this.#domain = border?.domain ?? NO_DOMAIN;
    this.#boards = border?.isHub ? new Boards(border.reports, leaseMs) : undefined;
  }

  /** It may be a second old, and is cheap enough to ask for each message. `outbox.incoming` is not counted. */
  nodes(): Promise<FleetNode[]> {
    return this.#cached && performance.now() < this.#cached.until ? this.#cached.nodes : this.refresh();
  }

  /** The same, as it is now. */
  refresh(): Promise<FleetNode[]> {
    const cached = (this.#cached = { until: Infinity, nodes: this.#read() });
    cached.nodes.then(
      () => (cached.until = performance.now() + CACHED_LEASES * this.backend.leaseMs),
      () => (cached.until = 0),
    );
    return cached.nodes;
  }

  /** The nodes that meet a place, and whose domains may claim it. */
  async meeting(place: Place): Promise<FleetNode[]> {
    const known = await this.nodes();
    const owner = this.#ownerOf(place, known);
    return known.filter((node) => meets(node, place) && (owner ?? node.domain) === node.domain);
  }

  async isRetired(domain: string): Promise<boolean> {
    if (!this.#boards || domain === this.#domain) return false;
    await this.nodes();
    return this.#retiredNames.has(domain);
  }

  async mayClaim(place: Place, domain: string): Promise<boolean> {
    if (await this.isRetired(domain)) return false;
    return place.node === undefined || !this.#boards || (this.#ownerOf(place, await this.nodes()) ?? domain) === domain;
  }

  /**
   * A board says for itself what its nodes are called, so it must not be able to take over, or put in doubt, the name
   * of another board or of one of the hub's nodes.
   */
  #ownerOf({ node: name }: Place, known: readonly FleetNode[]): string | undefined {
    if (name === undefined || !this.#boards) return undefined;
    const owner =
      known.find((node) => node.name === name && node.domain === name) ??
      known.find((node) => node.name === name && node.domain === this.#domain) ??
      known.find(({ domain }) => domain === name);
    return owner?.domain;
  }

  async #read(): Promise<FleetNode[]> {
    const { border } = this.backend;
    const [own, boards = [], waiting, retired] = await Promise.all([
      this.roster.list(),
      this.#boards?.list(),
      border?.outbox.describe(),
      this.#boards && this.retired.read(),
    ]);
    if (retired) this.#retiredNames = retired;
    const outbox = { messages: waiting?.records ?? 0, bytes: waiting?.bytes ?? 0, incoming: 0 };
    return [
      ...own.map((node) => ({ ...node, domain: this.#domain, outbox })).sort(byDomainAndName),
      ...boards.filter(({ domain }) => domain !== this.#domain && !retired?.has(domain)).sort(byDomainAndName),
    ];
  }
}
