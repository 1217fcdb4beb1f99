import { digest, ensure, type LimitKeys, type MemberShape } from "#core";
import type { Environment } from "../environment.ts";
import { LEDGER_PREFIX } from "./ledgers.ts";
import { Limiter, type Limit } from "./limiter.ts";
import type { Peers } from "./peers.ts";

/** The limits that this node's runs are using. Executors with the same id and limit share it, in any workflow. */
export class Limiters {
  readonly #limiters = new Map<string, Limiter>();

  constructor(
    private readonly env: Environment,
    private readonly peers: Peers,
    private readonly onGrant: () => void,
  ) {}

  #limiter(id: string, limit: Limit, limitKey: string | undefined): Limiter {
    const key = `${limit.capacity}/${limit.perMs}/${id}${limitKey === undefined ? "" : `\n${limitKey}`}`;
    return ensure(
      this.#limiters,
      key,
      () => new Limiter(this.env, this.peers, LEDGER_PREFIX + digest(key), limit, this.onGrant),
    );
  }

  concurrencyOf({ id, concurrency }: MemberShape, keys: LimitKeys | undefined): Limiter | undefined {
    return concurrency === undefined ? undefined : this.#limiter(id, { capacity: concurrency }, keys?.concurrency);
  }

  rateOf({ id, rate }: MemberShape, keys: LimitKeys | undefined): Limiter | undefined {
    return rate && this.#limiter(id, { capacity: rate.count, perMs: rate.perMs }, keys?.rate);
  }

  beat(): void {
    for (const [key, limiter] of this.#limiters) {
      if (!limiter.unused) void limiter.sync();
      else if (this.#limiters.delete(key)) {
        limiter.close();
        void limiter.tidy();
      }
    }
  }

  /** Gives back what is no longer in use. */
  async flush(): Promise<void> {
    await Promise.all([...this.#limiters.values()].map((limiter) => limiter.sync().then(() => limiter.tidy())));
  }

  close(): void {
    for (const limiter of this.#limiters.values()) limiter.close();
  }
}
