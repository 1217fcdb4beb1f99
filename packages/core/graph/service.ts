import { TroupeError } from "../errors.ts";
import { quote } from "../names.ts";
import { checkOptions, type OptionRules } from "../options.ts";
import type { Logger, Params } from "./context.ts";
import type { NodeTraits } from "./place.ts";

/** Something that each node has one of, such as a connection or a setting. It is never stored. */
export interface Service<T> {
  readonly name: string;
  /** Makes it on first use, on a node that was not given one. */
  create(services: Services): T;
  /** Frees what `create` made, as the node closes. */
  close?(value: T): unknown;
}

export interface Provision {
  readonly name: string;
  readonly value: unknown;
}

const SERVICE_OPTIONS: OptionRules<Service<unknown>> = { name: "string", create: "function", close: "function" };

export const service = <T>(definition: Service<T>): Service<T> => {
  checkOptions("service()", definition, SERVICE_OPTIONS);
  return definition;
};

/** For `open({ services })`: gives a node this value in place of the one that it would make. */
export const provide = <T>({ name }: Service<T>, value: NoInfer<T>): Provision => ({ name, value });

/** One node's services. They go by name, since a process may hold two copies of a module. */
export class Services {
  readonly #values: Map<string, unknown>;
  readonly #closers: (() => unknown)[] = [];

  constructor(
    provisions: readonly Provision[],
    readonly logger: () => Logger,
  ) {
    this.#values = new Map(provisions.map(({ name, value }) => [name, value]));
  }

  get<T>(wanted: Service<T>): T {
    if (this.#values.has(wanted.name)) return this.#values.get(wanted.name) as T;
    const value = wanted.create(this);
    this.#values.set(wanted.name, value);
    this.#closers.push(() => wanted.close?.(value));
    return value;
  }

  /** The last made goes first, since it may use the others. */
  async close(): Promise<void> {
    for (let close = this.#closers.pop(); close; close = this.#closers.pop()) {
      try {
        await close();
      } catch (error) {
        this.logger().warn({ err: error }, "A service did not close.");
      }
    }
  }
}

/** Gives what a handler gets in place of a service's value. A keyed actor has the `seed` and `options` of its caller's run. */
export type ServiceFilter = (name: string, value: unknown, run: { seed: string; options: Params }) => unknown;

export const serviceFilter = service<ServiceFilter | undefined>({ name: "troupe.filter", create: () => undefined });

/** The store, for what is no message or state. Use it inside a step: nothing here is replayed. */
export interface Storage {
  /** What this node is called. */
  readonly node: string;
  /** Bytes of any size, which every node can read until their run is pruned. The first under a name stays. */
  putObject(runId: string, name: string, bytes: Uint8Array): Promise<void>;
  getObject(runId: string, name: string): Promise<Uint8Array | undefined>;
  /** A small value. With `run` it is that run's own, can change after the run has ended, and is pruned with it. */
  read(name: string, scope?: { run: string }): Promise<unknown>;
  /** Replaces it with what `change` makes of it, and gives that. `change` runs again if another writer was first. */
  update<T>(name: string, change: (value: unknown) => T, scope?: { run: string }): Promise<T>;
}

export const storage = service<Storage>({
  name: "troupe.storage",
  create() {
    throw new TroupeError("INVALID_ARGUMENT", `A thread has no ${quote(this.name)}. Use it outside cpu executors.`);
  },
});

/** The nodes of all domains that this store has heard of, one for each name and domain. */
export const knownNodes = service<() => Promise<(NodeTraits & { domain?: string; online: boolean })[]>>({
  name: "troupe.knownNodes",
  create() {
    throw new TroupeError("INVALID_ARGUMENT", "A thread knows no nodes. Use ctx.callAll() outside cpu executors.");
  },
});

/** How many nodes use the store now. */
export const nodeCount = service<() => Promise<number>>({ name: "troupe.nodeCount", create: () => async () => 1 });
