import type { Environment } from "../environment.ts";
import type { OwnedRun } from "./context.ts";

/** Parking a run and waking it again takes a dozen synced writes, which is more than one reading does. */
const ON_A_BOARD_MS = 120_000;
const MOST_ON_A_BOARD = 64;

/** How long each idle run stays in memory. A board keeps its control loops and its actors for longer, as far as it has room. */
export class Lingering {
  readonly #kept = new Set<OwnedRun>();

  constructor(private readonly env: Environment) {}

  timeFor(run: OwnedRun): number {
    const { keyed, endless } = run.state.shape;
    const stays = this.env.backend.wearsOut && (keyed ?? endless) && this.#kept.size < MOST_ON_A_BOARD;
    if (stays) this.#kept.add(run);
    return stays ? ON_A_BOARD_MS : this.env.lingerMs;
  }

  leave(run: OwnedRun): void {
    this.#kept.delete(run);
  }
}
