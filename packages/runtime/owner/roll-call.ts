import { originOf } from "../cluster/messages.ts";
import { BEATS_PER_LEASE } from "../environment.ts";
import type { Assignments } from "./assignments.ts";
import type { NodeParts, OwnedRun } from "./context.ts";

/** Work that a run's last owner handed out may still be running. A new owner asks, and adopts it. */
export class RollCall {
  readonly #absent: Set<string>;
  #beats = 0;

  constructor(
    private readonly node: NodeParts,
    private readonly run: OwnedRun,
    private readonly assignments: Assignments,
    /** Told once every node has answered or been given up. */
    private readonly onEnd: () => void,
  ) {
    this.#absent = new Set(node.peers.hosting(run.state.signature).map((peer) => peer.id));
  }

  begin(): void {
    if (this.#absent.size === 0) return this.onEnd();
    const { run, of, epoch } = originOf(this.run.key, this.run.state);
    this.node.links.toOtherOwners(run, { type: "claimed", of, epoch });
    for (const node of this.#absent) this.assignments.tell(node, { type: "roll-call" });
  }

  markPresent(node: string): void {
    if (this.#absent.delete(node) && this.#absent.size === 0) this.onEnd();
  }

  beat(): void {
    this.#beats++;
    for (const node of [...this.#absent]) {
      if (this.node.peers.isHeldUp(node)) continue;
      if (this.#beats > BEATS_PER_LEASE || !this.node.peers.get(node)) this.markPresent(node);
      else this.assignments.tell(node, { type: "roll-call" });
    }
  }
}
