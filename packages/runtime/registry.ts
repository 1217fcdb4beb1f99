import {
  type Cancel,
  type Delivery,
  type Executor,
  familyOf,
  isKeyed,
  messageOf,
  queueOf,
  type Subscription,
  watchCatalog,
  type Workflow,
  workflowOfActor,
} from "#core";
import type { HostedWorkflow } from "./cluster/peers.ts";
import type { Environment } from "./environment.ts";
import { RecipeWatcher } from "./recipe-watcher.ts";

export interface RegistryEvents {
  /** Resolves once the other nodes have been told what this one hosts. */
  changed(): Promise<void>;
  receive(delivery: Delivery): void;
  busy(): Promise<void> | undefined;
  /** Told when it has come to want runs that may be in the backlog. */
  wantsMore(): void;
}

function keyedMembers(workflow: Workflow): Executor[] {
  return [...workflow.members.values()].flatMap((member) => {
    if (member.kind === "workflow") return keyedMembers(member);
    return isKeyed(member) ? [member] : [];
  });
}

/** The code that a node has, and the queues that it therefore takes commands from. */
export class Registry {
  readonly #bySignature = new Map<string, Workflow>();
  /** The signatures of which it takes every run, and the single runs that it takes besides, each with its own code. */
  readonly #hosted = new Set<string>();
  readonly #adopted = new Map<string, Workflow>();
  /** The keyed executors that it hosts only because the process has made them, by id; and those that it was given. */
  readonly #found = new Map<string, Workflow>();
  readonly #given = new Map<string, Set<Executor>>();
  /** By a workflow's name, the queue of this node's resident run of it. */
  readonly #residents = new Map<string, string>();
  readonly #queues = new Map<string, Promise<Subscription>>();
  /** The queues whose subscriptions are made. */
  readonly #served = new Set<string>();
  #unwatch: Cancel | undefined;
  #recipeWatcher: RecipeWatcher | undefined;
  #closed = false;

  constructor(
    private readonly env: Environment,
    private readonly events: RegistryEvents,
  ) {}

  /** Whether it takes anything that keeps the process alive. Keyed actors that nobody asked for do not. */
  get engaged(): boolean {
    return this.#adopted.size > 0 || this.#asked;
  }
  #asked = false;

  /** Whether it was told to host anything, and is not just working on runs that its process has started. */
  get isHost(): boolean {
    return this.#asked;
  }

  /** Whether any command could come to it. */
  get takesWork(): boolean {
    return this.#bySignature.size > 0 || this.#recipeWatcher !== undefined;
  }

  all(): Workflow[] {
    return [...this.#bySignature.values()];
  }

  describe(): HostedWorkflow[] {
    return this.all().map(({ name, signature, migrate, shape: { version, keyed } }) => ({
      name,
      signature,
      ...(version !== undefined && { version }),
      ...(keyed && { keyed }),
      ...(migrate && { migrates: true as const }),
      ...(!keyed && this.#residents.has(name) && { resident: true as const }),
    }));
  }

  /** The latest that it hosts. */
  actorNamed(id: string): Executor | undefined {
    const found = this.#found.get(id)?.members.get(id);
    return [...(this.#given.get(id) ?? [])].at(-1) ?? (found?.kind === "executor" ? found : undefined);
  }

  hostsActor(executor: string): boolean {
    return this.#given.has(executor) || this.#found.has(executor);
  }

  /** Two workflows of one signature can still differ in what their functions close over. */
  codeFor(run: string, signature: string): Workflow | undefined {
    const own = this.#adopted.get(run);
    return own?.signature === signature ? own : this.#bySignature.get(signature);
  }

  /** Whether commands for the workflow's runs can reach this node already, so that `adopt` is all that one needs. */
  serves(workflow: Workflow): boolean {
    return (
      !this.#closed && this.#bySignature.get(workflow.signature) === workflow && this.#served.has(queueOf(workflow))
    );
  }

  consumes(queue: string): boolean {
    return !this.#closed && this.#served.has(queue);
  }

  /** A run of the very workflow that it hosts needs no entry, which a million queued runs would each keep in memory. */
  adopt(run: string, workflow: Workflow): void {
    const { signature } = workflow;
    if (this.#hosted.has(signature) && this.#bySignature.get(signature) === workflow) this.#adopted.delete(run);
    else this.#adopted.set(run, workflow);
  }

  forget(run: string): void {
    this.#adopted.delete(run);
  }

  /** Lets go of workflows that will have no more runs. */
  async drop(isSpent: (workflow: Workflow) => boolean): Promise<void> {
    const stops = this.all()
      .filter(isSpent)
      .map(async (workflow) => {
        const subscription = this.#queues.get(queueOf(workflow));
        this.#bySignature.delete(workflow.signature);
        this.#hosted.delete(workflow.signature);
        this.#queues.delete(queueOf(workflow));
        this.#served.delete(queueOf(workflow));
        await (await subscription)?.stop();
      });
    if (stops.length > 0) await Promise.allSettled([...stops, this.events.changed()]);
  }

  /** Takes every run of the workflow from now on, or only the run with the storage key `only`. */
  async take(workflow: Workflow, only?: string): Promise<void> {
    const { signature } = workflow;
    const known = this.#bySignature.get(signature) === workflow;
    const wanted = this.#hosted.has(signature) || (only !== undefined && this.#adopted.has(only));
    if (only !== undefined) this.adopt(only, workflow);
    else this.#asked = true;
    if (only === undefined) this.#hosted.add(signature);
    if (only === undefined || !this.#hosted.has(signature)) this.#bySignature.set(signature, workflow);

    const actors = known ? [] : keyedMembers(workflow).map((actor) => this.takeActor(actor));
    this.#watchCatalog();
    await Promise.all([
      ...actors,
      this.#consume(queueOf(workflow), known ? undefined : workflow, wanted ? false : only),
    ]);
    if (workflow.migrate && !wanted) await this.#consumeOlder(workflow, only);
  }

  /** Takes the commands for this node's own run of a workflow that it hosts. */
  async takeResident(workflow: Workflow): Promise<void> {
    const queue = queueOf({ ...workflow, residentOn: this.env.name });
    this.#residents.set(workflow.name, queue);
    await this.#consume(queue, undefined, undefined);
  }

  /** Takes, from now on, every run that carries its source. */
  async takeRecipes(): Promise<void> {
    this.#asked = true;
    const hosts = (signature: string) => this.#hosted.has(signature);
    this.#recipeWatcher ??= new RecipeWatcher(this.env, hosts, (workflow) => this.take(workflow));
    this.#watchCatalog();
    await this.events.changed();
    await this.#recipeWatcher.look();
  }

  /** `asked` keeps the process alive for it. */
  async takeActor(actor: Executor, asked = false): Promise<void> {
    this.#asked ||= asked;
    const given = this.#given.get(actor.id) ?? new Set();
    const workflow = workflowOfActor(actor);
    if (given.has(actor)) return void (await this.#consume(queueOf(workflow), undefined, false));
    this.#given.set(actor.id, given.add(actor));
    await Promise.all([this.#hostActor(workflow), ...keyedMembers(workflow).map((used) => this.takeActor(used))]);
    this.#watchCatalog();
  }

  #hostActor(workflow: Workflow): Promise<void> {
    const replaced = this.#found.get(workflow.name);
    if (replaced) this.#bySignature.delete(replaced.signature);
    this.#found.delete(workflow.name);
    this.#bySignature.set(workflow.signature, workflow);
    this.#hosted.add(workflow.signature);
    return this.#consume(queueOf(workflow), workflow, false);
  }

  #watchCatalog(): void {
    this.#unwatch ??= watchCatalog((actor, isListed) =>
      // Later, so that an executor that the caller is about to give, or to withdraw, is not taken as found.
      setImmediate(() => {
        if (this.#closed || !isKeyed(actor) || this.#given.has(actor.id) || !isListed()) return;
        const host = async () => {
          const workflow = workflowOfActor(actor);
          const hosting = this.#hostActor(workflow);
          this.#found.set(actor.id, workflow);
          await hosting;
        };
        host().catch((error: unknown) => this.#warn(`Cannot host the keyed executor ${actor.id}`, error));
      }),
    );
  }

  #warn(what: string, error: unknown): void {
    if (!this.#closed) this.env.logger().warn(`${what}: ${messageOf(error)}`);
  }

  /** `added` is a workflow that the other nodes have not heard of. `newlyWanted` is a run, all runs, or none. */
  async #consume(queue: string, added: Workflow | undefined, newlyWanted: string | undefined | false): Promise<void> {
    const known = this.#queues.get(queue);
    if (known) {
      if (added) await this.events.changed();
      const subscription = await known;
      if (newlyWanted === false) return;
      subscription.reconsider(newlyWanted);
      return this.events.wantsMore();
    }
    const subscribing = this.events.changed().then(() =>
      this.env.backend.commands.consume(queue, {
        wants: (run) => !this.#closed && (this.#adopted.has(run) || this.#hostsQueue(queue)),
        receive: (delivery) => this.events.receive(delivery),
        busy: () => this.events.busy(),
      }),
    );
    this.#queues.set(queue, subscribing);
    await subscribing.catch((error: unknown) => {
      this.#queues.delete(queue);
      throw error;
    });
    if (this.#queues.get(queue) === subscribing) this.#served.add(queue);
    this.events.wantsMore();
  }

  #hostsQueue(queue: string): boolean {
    for (const own of this.#residents.values()) if (own === queue) return true;
    for (const workflow of this.#bySignature.values()) {
      if (!this.#hosted.has(workflow.signature)) continue;
      if (queueOf(workflow) === queue || (workflow.migrate && queue.startsWith(familyOf(workflow.name)))) return true;
    }
    return false;
  }

  /** The runs that a workflow can migrate are woken through the queues of their own signatures. */
  async #consumeOlder({ name }: Workflow, newlyWanted: string | undefined | false): Promise<void> {
    const queues = await this.env.backend.commands.queues(familyOf(name));
    if (!this.#closed) await Promise.all(queues.map((queue) => this.#consume(queue, undefined, newlyWanted)));
  }

  beat(): void {
    this.#recipeWatcher?.beat();
    for (const workflow of this.#bySignature.values()) {
      if (!workflow.migrate || workflow.shape.keyed) continue;
      // If the store is out of reach, others say so.
      this.#consumeOlder(workflow, false).catch(() => undefined);
    }
    // A queue that could not be joined when the process made its keyed executor.
    for (const workflow of this.#found.values())
      this.#consume(queueOf(workflow), undefined, false).catch(() => undefined);
  }

  /** Takes no further command. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#unwatch?.();
    this.#recipeWatcher?.stop();
    await Promise.allSettled([...this.#queues.values()].map(async (subscription) => (await subscription).stop()));
  }
}
