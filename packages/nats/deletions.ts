import { setTimeout as delay } from "node:timers/promises";
import type { JetStreamManager } from "nats";
import { TroupeError } from "#core";
import { apiCodeOf, isTimeout, isNoResponders, NO_STREAM, storeError } from "./errors.ts";

/** A cluster without a leader does not answer, and must not hold up the next try. A late answer serves that try. */
const CLUSTER_ANSWER_MS = 500;

/** A stream that was deleted fails in the same ways as one that has no leader. Only the list of streams tells which. */
export class Deletions {
  readonly #deleted = new Set<string>();
  readonly #asking = new Map<string, Promise<void>>();

  constructor(
    private readonly manager: JetStreamManager,
    private readonly clustered: boolean,
  ) {}

  /** The error for a failed request to the stream whose subjects start with `prefix`. */
  async explain(prefix: string, cause: unknown): Promise<TroupeError> {
    const answered = isNoResponders(cause) || apiCodeOf(cause) === NO_STREAM;
    if (!answered && !isTimeout(cause)) return storeError(cause);
    const asking = this.#asking.get(prefix) ?? this.#ask(prefix);
    await (answered && !this.clustered ? asking : Promise.race([asking, delay(CLUSTER_ANSWER_MS)]));
    if (!this.#deleted.has(prefix)) return storeError(cause);
    return new TroupeError(
      "STORE_FAILED",
      `The JetStream stream for ${prefix} has been deleted. Restore it from a backup, or restart Troupe to begin an empty one.`,
      { cause },
    );
  }

  /** Gives every failure of a request to that stream a stable code. */
  guard<T>({ prefix }: { prefix: string }, request: Promise<T>): Promise<T> {
    return request.catch(async (cause: unknown) => {
      throw await this.explain(prefix, cause);
    });
  }

  #ask(prefix: string): Promise<void> {
    const asking = this.manager.streams
      .names(`${prefix}.>`)
      .next()
      .then(
        (names) => void (names.length === 0 ? this.#deleted.add(prefix) : this.#deleted.delete(prefix)),
        () => void this.#deleted.delete(prefix),
      )
      .finally(() => this.#asking.delete(prefix));
    this.#asking.set(prefix, asking);
    return asking;
  }
}
