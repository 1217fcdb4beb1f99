import { actorQueue, type Delivery, executorOfActor, incarnationOf } from "#core";
import { decodeCommand } from "../cluster/commands.ts";
import type { Origin } from "../cluster/messages.ts";
import { refuseQueued } from "../removal/farewell.ts";
import { eraseLeftovers, eraseStrays, finishErasing } from "../removal/finish.ts";
import type { Cursor } from "../store/run-store.ts";
import type { NodeParts } from "./context.ts";
import type { Ticket } from "./driver.ts";

const LOOK_AGAIN_MS = 1000;
const MOST_REMEMBERED = 10_000;

/** What a node does with a command whose run is being erased, or is not there. */
export class AbsentRuns {
  /** The commands that have come once before, and found no run. */
  readonly #homeless = new Set<string>();

  constructor(private readonly node: NodeParts) {}

  /** For an owner that has stopped because it was told to erase its run. `saved` is its last checkpoint. */
  async eraseOwn({ run, of }: Origin, saved: Promise<void>, ticket: Delivery): Promise<void> {
    const { env, registry } = this.node;
    await saved;
    registry.forget(run);
    // Its last append may still be under way.
    for (
      let cursor = await env.store.load(run);
      cursor.state && incarnationOf(cursor.state) === of;
      cursor = await env.store.load(run)
    )
      if (await env.store.markErased(run, cursor)) break;
    // Whoever asked does the rest. If that process has died, the ticket brings a node to the tombstone.
    ticket.retry(LOOK_AGAIN_MS);
  }

  /** A command that came in time goes with the run. Any other comes round again. */
  async finishErasing(delivery: Delivery): Promise<void> {
    const needed = await finishErasing(this.node.env, [delivery.run]);
    if (needed.size === 0) return delivery.retry(0);
    await refuseQueued(this.node.env, delivery.bytes);
    delivery.ack();
  }

  /** For an owner that finds its run gone. Its ticket went with the run, and must not begin another. */
  async giveUp(origin: Origin, ticket: Delivery): Promise<void> {
    const { env, links } = this.node;
    links.toWorker(env.id, origin, { type: "release" });
    await eraseStrays(env, origin.run);
    ticket.abandon();
  }

  /**
   * A run is stored before its first command. So it has been erased, or this is a server that has been cut off and does
   * not know yet. Only a write can tell, and that waits for a second delivery, since most have left the queue by then.
   */
  async receive({ command, delivery }: Ticket): Promise<void> {
    if (this.#homeless.size >= MOST_REMEMBERED) this.#homeless.clear();
    if (!this.#homeless.delete(command.command)) {
      this.#homeless.add(command.command);
      return delivery.retry(LOOK_AGAIN_MS);
    }
    const { env } = this.node;
    if (!(await eraseLeftovers(env, delivery.run))) return delivery.retry(LOOK_AGAIN_MS);
    delivery.ack();
  }

  /** For an actor that this node has begun just too late: a whole erase came between its look at the queue and its write. */
  async undoStart(started: Cursor, { delivery }: Ticket): Promise<void> {
    const { env } = this.node;
    if (await env.store.markErased(delivery.run, started, { keepsCommands: true }))
      await finishErasing(env, [delivery.run]);
    delivery.retry(LOOK_AGAIN_MS);
  }

  /** A message that was erased with its actor while it was in this node's hands must not begin a new one. */
  async isStillQueued(actor: string, { command, delivery }: Ticket): Promise<boolean> {
    for await (const bytes of this.node.env.backend.commands.waiting(actorQueue(executorOfActor(actor)), delivery.run))
      if (decodeCommand(bytes).command === command.command) return true;
    return false;
  }
}
