import { type Cancel, decodeRecord, FAMILY_LENGTH, messageOf, RECIPE_FAMILY, type Workflow } from "#core";
import { listen } from "./cluster/listen.ts";
import { subjects } from "./cluster/messages.ts";
import { BEATS_PER_LEASE, type Environment } from "./environment.ts";

/** A recipe that this node could not use may only have lacked a file or the store. */
const RETRY_MS = 30_000;

/** Finds the runs that carry their source, and makes their workflows for a node to host. */
export class RecipeWatcher {
  /** By signature, when to try it next. */
  readonly #due = new Map<string, number>();
  readonly #unsubscribe: Cancel;
  #beats = 0;
  #stopped = false;

  constructor(
    private readonly env: Environment,
    private readonly hosts: (signature: string) => boolean,
    private readonly take: (workflow: Workflow) => Promise<void>,
  ) {
    this.#unsubscribe = listen(env.backend.bus, env.logger, subjects.recipes, (bytes) => {
      void this.#consider(decodeRecord<{ signature: string }>(bytes, "A notice", "signature").signature);
    });
  }

  async look(): Promise<void> {
    const queues = await this.env.backend.commands.queues(RECIPE_FAMILY);
    await Promise.all(queues.map((queue) => this.#consider(queue.slice(FAMILY_LENGTH))));
  }

  beat(): void {
    // On a cluster notices do most of the work. If the store is out of reach, others say so.
    if (!this.env.backend.distributed || ++this.#beats % BEATS_PER_LEASE === 0) this.look().catch(() => undefined);
  }

  async #consider(signature: string): Promise<void> {
    if (this.#stopped || this.hosts(signature) || (this.#due.get(signature) ?? 0) > Date.now()) return;
    this.#due.set(signature, Infinity);
    try {
      const workflow = await this.env.recipes.make(signature);
      if (!this.#stopped) await this.take(workflow);
      this.#due.delete(signature);
    } catch (error) {
      this.#due.set(signature, Date.now() + RETRY_MS);
      if (!this.#stopped) this.env.logger().warn(`This node cannot run a stored workflow: ${messageOf(error)}`);
    }
  }

  stop(): void {
    this.#stopped = true;
    this.#unsubscribe();
  }
}
