import { type Outcome, spillableBytes } from "#core";
import type { Environment } from "../environment.ts";
import { putOutcomes } from "../store/outcomes.ts";
import { persist } from "../store/persist.ts";
import type { OwnedRun } from "./context.ts";

/** An actor's state keeps this much of its latest results, and an object takes about as much. */
const MOST_BYTES = 128 * 1024;
const AT_ONCE = 16;

/** Moves the outcomes of messages that had no id of their senders' out of a keyed actor's state. */
export class OutcomeWriter {
  idle = true;

  constructor(
    private readonly env: Environment,
    private readonly run: OwnedRun,
    private readonly onMoved: (ids: string[]) => void,
  ) {}

  review(): void {
    const { inbox } = this.run.state;
    if (!this.idle || !inbox || (inbox.bytes ?? 0) < MOST_BYTES) return;
    const groups = [new Map<string, Outcome>()];
    let groupBytes = 0;
    for (const [id, outcome] of inbox.outcomes) {
      const bytes = spillableBytes(outcome);
      if (bytes === 0) continue;
      groups.at(-1)?.set(id, outcome);
      if ((groupBytes += bytes) < MOST_BYTES) continue;
      groups.push(new Map());
      groupBytes = 0;
    }
    // The last is not full.
    groups.pop();
    if (groups.length === 0) return;
    this.idle = false;
    void this.#move(groups);
  }

  async #move(groups: Map<string, Outcome>[]): Promise<void> {
    const { env, run } = this;
    for (let first = 0; first < groups.length; first += AT_ONCE) {
      const stored = await Promise.all(
        groups.slice(first, first + AT_ONCE).map(async (group) => {
          const put = () => putOutcomes(env.backend, run.key, [...group.values()]);
          return { ids: [...group.keys()], object: (await persist(env, run.key, () => run.accepting, put))?.value };
        }),
      );
      for (const { ids, object } of stored) {
        if (!object) return;
        run.submit({ type: "spilled", ids, object });
        this.onMoved(ids);
      }
    }
    this.idle = true;
  }
}
