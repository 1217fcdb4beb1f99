import { digest, ensure, type NodeShape } from "#core";
import type { Environment } from "../environment.ts";
import { Gate, type Limit } from "./limiter.ts";
import type { Peers } from "./peers.ts";

/** The limits that this node's runs are using. Executors with the same id and limit share it, in any workflow. */
export class Gates {
  readonly #gates = new Map<string, Gate>();

  constructor(
    private readonly env: Environment,
    private readonly peers: Peers,
    private readonly onGrant: () => void,
  ) {}

  #gate(id: string, limit: Limit): Gate {
    const key = `${limit.capacity}/${limit.perMs}/${id}`;
    return ensure(this.#gates, key, () => new Gate(this.env, this.peers, `limit-${digest(key)}`, limit, this.onGrant));
  }

  concurrencyOf({ id, concurrency }: NodeShape): Gate | undefined {
    return concurrency === undefined ? undefined : this.#gate(id, { capacity: concurrency });
  }

  rateOf({ id, rate }: NodeShape): Gate | undefined {
    return rate && this.#gate(id, { capacity: rate.count, perMs: rate.perMs });
  }

  beat(): void {
    for (const [key, gate] of this.#gates) {
      if (!gate.unused) void gate.sync();
      else if (this.#gates.delete(key)) gate.close();
    }
  }

  /** Gives back what is no longer in use. */
  async flush(): Promise<void> {
    await Promise.all([...this.#gates.values()].map((gate) => gate.sync()));
  }

  close(): void {
    for (const gate of this.#gates.values()) gate.close();
  }
}
