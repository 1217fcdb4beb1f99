import type {
  Backend,
  Interceptor,
  Logger,
  NodeTraits,
  OptionRules,
  Provision,
  RunState,
  Services,
  TurnRunner,
  Workflow,
} from "#core";
import type { StartOptions } from "./client/creation.ts";
import type { Feed } from "./cluster/feed.ts";
import type { Domains } from "./domains/domains.ts";
import type { OutboxOptions } from "./domains/outbox.ts";
import type { Fleet } from "./fleet/fleet.ts";
import type { RunIndex } from "./index/run-index.ts";
import type { Recipes } from "./store/recipes.ts";
import type { RunStore } from "./store/run-store.ts";

export interface RuntimeOptions {
  backend: Backend;
  /** What people call this node. */
  name: string;
  /** Set if the name was made up, and will be another at the next start. */
  isNameless?: boolean;
  labels?: Readonly<Record<string, string>>;
  devices?: readonly string[];
  /** Runs every executor here, whatever its `place`. For tests. */
  ignoresPlaces?: boolean;
  /** How many handlers it runs at once. */
  slots: number;
  /** How many of its runs may wait for a slot before it takes no more. Default: by its slots. */
  window?: number;
  /** How long an idle run stays in memory, in case it is soon needed again. */
  lingerMs: number;
  interceptors: readonly Interceptor[];
  /** Runs the turns of `cpu` executors. */
  runOnThread: TurnRunner;
  logger: () => Logger;
  outbox?: OutboxOptions;
  provisions?: readonly Provision[];
  /** What `start` and `fork` take, with the names in their `options`, which only built-in actors know. */
  startOptions?: OptionRules<StartOptions>;
  /** What is stored of the `options` that `start` or `fork` is given. */
  storableOptions?: (options: object) => object;
  /** Readies what a workflow needs on this node, before `start` or `resume` takes one of its runs. */
  prepare?: (workflow: Workflow) => Promise<void>;
  /** Told of a run that this process is about to resume. */
  onResume?: (state: RunState) => void;
  /** Gives a fork, before it is stored, what its original kept beside the journal until the event `at`. */
  inherit?: (original: string, at: number, fork: string) => Promise<void>;
  /** What a fork, an import or a board's message keeps of a run's `options` or `source`: `value` itself, if that is all of it. */
  withoutPermissions?: (field: "options" | "source", value: unknown, copy: "fork" | "import" | "board") => unknown;
  /** Makes a workflow again from its recipe. */
  compile?: (recipe: unknown, services: Services) => Promise<Workflow>;
}

/** What the parts of one process share. */
export interface Environment extends RuntimeOptions {
  /** New for each process, unlike the name. */
  id: string;
  startedAt: number;
  /** Its name, labels and devices, with their defaults. */
  readonly traits: NodeTraits;
  /** Set if it is a node only while this run lasts. It then gets other runs' tasks only if no other node can take them. */
  onlyFor?: string;
  store: RunStore;
  index: RunIndex;
  feed: Feed;
  services: Services;
  recipes: Recipes;
  domains: Domains | undefined;
  fleet: Fleet;
}

/** A node signals life this often within one lease. */
export const BEATS_PER_LEASE = 5;
