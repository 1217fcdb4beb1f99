import {
  type Cancel,
  type Definition,
  type Executor,
  findUnplaced,
  fixedPlace,
  isKeyed,
  meets,
  messageOf,
  type NodeTraits,
  outpostOf,
  type Place,
  storage,
  watchCatalog,
} from "#core";
import type { Environment } from "../environment.ts";
import type { Registry } from "../registry.ts";
import type { Domains } from "./domains.ts";

const ASKED_FOR = "unplaced outposts";

/** Offers other domains the placed executors that this node can run, and tells its own which places are here. */
export class Outposts {
  readonly #unwatch: Cancel;
  readonly #waiting = new Set<Definition>();
  /** By the id of its outpost, each executor that this node offers. */
  readonly #offered = new Map<string, Executor>();
  /** A store with no domain needs outposts only if some workflow lives elsewhere. */
  #needed: boolean;
  #hasRecalled = false;

  constructor(
    private readonly env: Environment,
    private readonly domains: Domains,
    private readonly traits: () => NodeTraits,
    private readonly registry: Registry,
  ) {
    this.#needed = domains.sends;
    this.#unwatch = watchCatalog((definition) => {
      this.#needed ||=
        definition.kind === "workflow" && (definition.shape.home ?? definition.shape.resident) !== undefined;
      this.#waiting.add(definition);
    });
  }

  /** Deals with what the process has made since the last time. What fails is left for the next. */
  async offer(): Promise<void> {
    if (this.#needed && !this.#hasRecalled) await this.#recall();
    if (!this.#needed || this.#waiting.size === 0) return;
    const definitions = [...this.#waiting];
    this.#waiting.clear();
    const offer = (definition: Definition) =>
      this.#offer(definition).catch((error: unknown) => {
        this.#waiting.add(definition);
        this.env.logger().debug(`Cannot offer ${definition.id} to other domains yet: ${messageOf(error)}`);
      });
    await Promise.all(definitions.map(offer));
  }

  /**
   * `ctx.callAll` can send an executor that has no place, so a board hosts its outpost once that is asked for. The hub
   * does not, since a board could then run any of its code. Gives whether the outpost is hosted now.
   */
  async hostUnplaced(outpost: string): Promise<boolean> {
    const executor = this.#unplacedFor(outpost);
    if (!executor || !this.#needed) return false;
    const add = (names: unknown) => [...new Set([...((names ?? []) as string[]), outpost])];
    await this.env.services.get(storage).update(ASKED_FOR, add);
    await this.registry.takeActor(outpostOf("", executor));
    return true;
  }

  #unplacedFor(outpost: string): Executor | undefined {
    const isBoard = this.domains.sends && !this.domains.border.isHub;
    return isBoard && outpost.startsWith(":") ? findUnplaced(outpost.slice(1)) : undefined;
  }

  /** Those that were asked for before a restart may have work in hand. */
  async #recall(): Promise<void> {
    this.#hasRecalled = true;
    try {
      const names = (await this.env.services.get(storage).read(ASKED_FOR)) as string[] | undefined;
      const executors = names?.flatMap((outpost) => this.#unplacedFor(outpost) ?? []) ?? [];
      await Promise.all(executors.map((executor) => this.registry.takeActor(outpostOf("", executor))));
    } catch {
      this.#hasRecalled = false;
    }
  }

  async #offer(definition: Definition): Promise<void> {
    if (definition.kind === "executor") return this.#host("", definition);
    const { name, shape, members } = definition;
    await this.#claim(shape.home);
    for (const member of members.values()) {
      // A keyed actor is reached as itself.
      const isTheActor = shape.keyed && member.id === shape.start;
      if (member.kind === "executor" && !isTheActor) await this.#host(name, member);
    }
  }

  async #claim(place: Place | undefined): Promise<boolean> {
    if (!place || !meets(this.traits(), place)) return false;
    await this.domains.routes.claim(place);
    return true;
  }

  async #host(graph: string, executor: Executor): Promise<void> {
    const { place } = executor.spec;
    const isHere = typeof place === "function" || (await this.#claim(fixedPlace(place)));
    if (!isHere || isKeyed(executor)) return;
    const outpost = outpostOf(graph, executor);
    this.#offered.set(outpost.id, executor);
    await this.registry.takeActor(outpost);
  }

  /** The executor behind the actors with this id, if this node hosts them. */
  hosted(id: string): { executor: Executor; isOutpost: boolean } | undefined {
    const executor = this.#offered.get(id) ?? this.registry.actorNamed(id);
    return executor && { executor, isOutpost: this.#offered.has(id) };
  }

  stop(): void {
    this.#needed = false;
    this.#unwatch();
  }
}
