import type { Report, TurnOutput } from "#core";
import type { LiveEvent } from "../cluster/feed.ts";
import type { Dispatch } from "../cluster/messages.ts";
import type { Environment } from "../environment.ts";

/** Numbers and sends one invocation's live events. Those of a step are kept until that step is stored. */
export class LiveEvents {
  /** By the step's key, or "" for the handler itself. */
  readonly #sources = new Map<string, { name: string; sent: number }>();
  #opened = 0;

  constructor(
    private readonly env: Environment,
    private readonly run: string,
    private readonly dispatch: Dispatch,
  ) {}

  send({ name, data, step, replaces }: Extract<TurnOutput, { type: "live" }>): void {
    const { executor, task, lease, callerRun } = this.dispatch;
    if (replaces && step !== undefined) this.#release(step);
    const source = this.#sources.get(step ?? "") ?? { name: `${this.run} ${lease} ${++this.#opened}`, sent: 0 };
    this.#sources.set(step ?? "", source);
    const at = this.env.backend.clock.now();
    const event: LiveEvent = { type: "live", executor, name, data, at, source: source.name, number: ++source.sent };
    if (step !== undefined) event.step = { run: this.run, task, key: step };
    this.env.feed.tellLive(callerRun ? [this.run, callerRun] : [this.run], event);
  }

  /** Frees the events of the steps in a report that has been stored. */
  stored({ actions = [] }: Report): void {
    for (const action of actions) if (action.type === "step") this.#release(action.key);
  }

  end(): void {
    for (const step of this.#sources.keys()) this.#release(step);
  }

  #release(step: string): void {
    const source = this.#sources.get(step);
    this.#sources.delete(step);
    if (source) this.env.feed.log.release(source.name);
  }
}
