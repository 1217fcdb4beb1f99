import { appliedCommand, type Command, ensure, incarnationOf, isSpilled, messagesIn, queueOf } from "#core";
import { decodeCommand } from "../cluster/commands.ts";
import type { Environment } from "../environment.ts";
import { withOutcomes } from "../store/outcomes.ts";
import { persist } from "../store/persist.ts";
import { receiptNamesOf, withoutRepeats } from "../store/receipts.ts";
import type { OwnedRun } from "./context.ts";

interface Waiting {
  command: Command;
  /** Told once it is applied. A command can be delivered again while it waits. */
  listeners: (() => void)[];
  /** Set if one of its ids has moved from the state to the store while the store was being asked. */
  lookAgain?: boolean;
}

const idsIn = (command: Command): string[] =>
  (command.type === "message" ? messagesIn(command) : receiptNamesOf(command)).map(({ id }) => id);

/**
 * Decides when a command is applied. Most are at once. A message waits for the one that its sender posted before it,
 * since a queue keeps no order; and an id that its sender chose is first looked for among the run's receipts.
 */
export class Admission {
  /** By the command's id. */
  readonly #waiting = new Map<string, Waiting>();
  /** By the id of the command that they come after. */
  readonly #followers = new Map<string, Waiting[]>();
  readonly #admissible: Waiting[] = [];
  /** The commands that others were waiting for at the last beat. */
  #overdue = new Set<string>();
  #searching = false;

  constructor(
    private readonly env: Environment,
    private readonly run: OwnedRun,
    private readonly apply: (command: Command) => void,
  ) {}

  get idle(): boolean {
    return this.#waiting.size === 0;
  }

  admit(command: Command, onApplied: () => void): void {
    if (appliedCommand(this.run.state, command.command)) return onApplied();
    const known = this.#waiting.get(command.command);
    if (known) return void known.listeners.push(onApplied);

    const waiting = { command, listeners: [onApplied] };
    this.#waiting.set(command.command, waiting);
    const after = command.type === "message" ? command.after : undefined;
    if (after === undefined || appliedCommand(this.run.state, after)) this.#admitAll([waiting]);
    else ensure(this.#followers, after, () => []).push(waiting);
  }

  /** A loop rather than recursion, since each command may free the next of a long chain. */
  #admitAll(commands: Waiting[]): void {
    const isNested = this.#admissible.length > 0;
    this.#admissible.push(...commands);
    if (isNested) return;
    for (const waiting of this.#admissible) {
      if (this.#needsStore(waiting.command)) void this.#lookUp(waiting);
      else this.#finish(waiting, waiting.command);
    }
    this.#admissible.length = 0;
  }

  #needsStore(command: Command): boolean {
    const { state } = this.run;
    if (state.hasReceipts && receiptNamesOf(command).length > 0) return true;
    return state.inbox?.spilled !== undefined && idsIn(command).some((id) => isSpilled(state, id));
  }

  async #lookUp(waiting: Waiting): Promise<void> {
    const { env, run } = this;
    waiting.lookAgain = false;
    const look = async () =>
      withoutRepeats(env.backend, run.state, await withOutcomes(env.backend, run.state, waiting.command));
    const found = await persist(env, run.key, () => run.accepting, look);
    if (!found) return;
    if (waiting.lookAgain) return this.#lookUp(waiting);

    const { fresh, repeats } = found.value;
    const notice = { type: "message", command: fresh.command, of: incarnationOf(run.state) } as const;
    for (const { kind, id, outcome } of repeats)
      if (kind === "message") env.feed.tellAll(run.key, { ...notice, id, outcome });
    this.#finish(waiting, fresh);
  }

  #finish({ listeners }: Waiting, command: Command): void {
    if (!this.run.accepting) return;
    this.#waiting.delete(command.command);
    this.apply(command);
    for (const listener of listeners) listener();
    this.#releaseFollowersOf(command.command);
  }

  #releaseFollowersOf(id: string): void {
    const followers = this.#followers.get(id);
    if (!followers) return;
    this.#followers.delete(id);
    this.#admitAll(followers);
  }

  /** These ids have left the run's state. A look-up that began before they were stored may have missed them. */
  noteMoved(moved: readonly string[]): void {
    const ids = new Set(moved);
    for (const waiting of this.#waiting.values())
      waiting.lookAgain ||= idsIn(waiting.command).some((id) => ids.has(id));
  }

  beat(): void {
    if (this.#followers.size === 0) return;
    const missing = [...this.#followers.keys()].filter((id) => !this.#waiting.has(id));
    const overdue = missing.filter((id) => this.#overdue.has(id));
    this.#overdue = new Set(missing);
    // A search that fails is made again at the next beat.
    if (overdue.length > 0 && !this.#searching) this.#releaseIfGone(new Set(overdue)).catch(() => undefined);
  }

  /** A command that is no longer in the queue was applied, so long ago that the run has forgotten it. */
  async #releaseIfGone(ids: Set<string>): Promise<void> {
    this.#searching = true;
    try {
      for await (const bytes of this.env.backend.commands.waiting(queueOf(this.run.state), this.run.key)) {
        ids.delete(decodeCommand(bytes).command);
        if (ids.size === 0) return;
      }
      for (const id of ids) this.#releaseFollowersOf(id);
    } finally {
      this.#searching = false;
    }
  }
}
