import { type RunState, type StoredEvent, summarize, unpack, withoutContext } from "#core";
import type { Environment } from "../environment.ts";
import { hasBlobRefs } from "../store/large-values.ts";

/** Tells the interceptors of one run's events, in order. */
export class EventNotifier {
  /** Set while a large value is being fetched. */
  #backlog: Promise<void> | undefined;

  constructor(
    private readonly env: Environment,
    private readonly runId: string,
  ) {}

  /** If nobody listens, no event is built. */
  static isWanted({ interceptors }: Environment): boolean {
    return interceptors.some((each) => each.event !== undefined);
  }

  /** A run's start is stored by its client, so its first owner tells of it. */
  notifyStart({ seq, createdAt: at, shape, input }: RunState): void {
    if (seq === 1) this.notify([{ seq: 1, type: "run.started", at, name: shape.name, data: input }]);
  }

  notify(events: readonly StoredEvent[]): void {
    for (const event of events) {
      const { data } = event;
      if (!this.#backlog && !(data && hasBlobRefs(data))) {
        this.#announce(event, data && unpack(data));
        continue;
      }
      const told = Promise.resolve(this.#backlog)
        .then(async () => this.#announce(event, data && (await this.env.store.valueOf(data))))
        .catch(this.#warn)
        .finally(() => {
          if (this.#backlog === told) this.#backlog = undefined;
        });
      this.#backlog = told;
    }
  }

  #announce(stored: StoredEvent, data: unknown): void {
    const event = { ...stored, ...(stored.data && { data }), runId: this.runId };
    for (const interceptor of this.env.interceptors)
      withoutContext(async () => await interceptor.event?.(event)).catch(this.#warn);
  }

  readonly #warn = (error: unknown): void =>
    this.env.logger().warn({ run: this.runId, err: error }, "An events sink failed.");
}

export function notifyEnd({ interceptors, logger }: Environment, state: RunState): void {
  for (const interceptor of interceptors) {
    try {
      const summary = { ...summarize(state), run: state.seeds.at(-1)?.seed ?? "", error: state.ending?.error };
      withoutContext(() => interceptor.ended?.(summary));
    } catch (error) {
      logger().warn({ run: state.id, err: error }, "An interceptor failed.");
    }
  }
}
