import { ensure, messageOf } from "#core";
import { whyStranded } from "./cluster/code.ts";
import { decodeNodeInfo, type Peers, type StrandedRuns } from "./cluster/peers.ts";
import { BEATS_PER_LEASE, type Environment } from "./environment.ts";

/** The first look waits this long too, since a process may host its workflows one after another. */
const BEATS_PER_LOOK = 2 * BEATS_PER_LEASE;
/** A look reads what the index has yet to take in, and so may be slow. Looks get this share of the node's time. */
const LARGEST_SHARE = 1 / 200;
const LONGEST_PAUSE_MS = 60_000;

/** Counts the store's runs that no live node has the code for. One node of a domain does it, and writes nothing. */
export class StrandedRunsCounter {
  found: StrandedRuns[] = [];
  #told = new Set<string>();
  #beats = 0;
  #notBefore = 0;
  #stopped = false;

  constructor(
    private readonly env: Environment,
    private readonly peers: Peers,
    /** False for a process that only works on runs that it has started. */
    private readonly isWanted: () => boolean,
  ) {}

  beat(): void {
    if (++this.#beats % BEATS_PER_LOOK !== 0 || !this.isWanted()) return;
    if (!this.peers.isFirst) return void (this.found = []);
    const began = performance.now();
    if (began < this.#notBefore) return;
    this.#notBefore = Infinity;
    void this.#look()
      .catch((error: unknown) => this.#stopped || this.env.logger().debug(`Cannot count runs: ${messageOf(error)}`))
      .then(() => (this.#notBefore = began + Math.min((performance.now() - began) / LARGEST_SHARE, LONGEST_PAUSE_MS)));
  }

  async #look(): Promise<void> {
    const { backend, index, logger } = this.env;
    const needed = await index.neededCode();
    const nodes = needed.length > 0 ? (await backend.presence.list()).map(decodeNodeInfo) : [];
    if (this.#stopped) return;
    const bySignature = new Map<string, StrandedRuns>();
    const reasons = new Map<string, number>();
    for (const { code, count } of needed) {
      const reason = whyStranded(nodes, code);
      if (reason === undefined) continue;
      const { workflow, version, signature } = code;
      const none = () => ({ workflow, ...(version !== undefined && { version }), signature, runs: 0 });
      ensure(bySignature, signature, none).runs += count;
      reasons.set(reason, (reasons.get(reason) ?? 0) + count);
    }
    this.found = [...bySignature.values()];
    for (const [reason, runs] of reasons)
      if (!this.#told.has(reason)) logger().warn(`${runs === 1 ? "A run" : `${runs} runs`} cannot go on. ${reason}`);
    this.#told = new Set(reasons.keys());
  }

  stop(): void {
    this.#stopped = true;
  }
}
