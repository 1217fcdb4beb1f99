import type { ErrorInfo } from "../errors.ts";
import { oneOf, optionProblems, type OptionRules } from "../options.ts";
import { assemble, type Declaration } from "./assemble.ts";
import { addToCatalog } from "./catalog.ts";
import type { Budget } from "./context.ts";
import type { Actor, Definition } from "./executor.ts";
import type { Home, Place } from "./place.ts";
import { type GraphShape, isPlaced, type Reports, type Version } from "./shape.ts";
import { type BoundTrigger, OVERFLOWS, type Trigger, type TriggerOptions } from "./trigger.ts";

/** A waiting run on its way to a newer graph. Change `states` and `shared` in place. */
export interface Migration {
  readonly from: Version | undefined;
  /** The stored state of each of the graph's own executors that has any, by id. */
  states: Record<string, unknown>;
  shared: Record<string, unknown>;
}

export interface WorkflowOptions {
  /** Part of the graph's signature: change it to keep old runs away from new code. */
  version?: Version;
  /** Moves waiting runs of older versions to this one. If it throws, the run stays with the code that it has. */
  migrate?: (run: Migration) => unknown;
  /** Its runs keep their journals in that node's domain, and go on while other domains are out of reach. */
  home?: Home;
  /** Each node that hosts it and meets this place keeps one run alive, `NAME@NODE`, and starts it again when it ends. */
  resident?: Place;
  /** `eager` (the default) delivers each message at once; `supersteps` works in lockstep rounds, in a fixed order. */
  schedule?: "eager" | "supersteps";
  /** A run that delivers more messages than this fails. Default: 1,000,000. */
  maxMessages?: number;
  /** For runs that go on until they are stopped: they keep about 1 MiB of history, and have no default `maxMessages`. */
  endless?: boolean;
  /** A run is erased this long after its end. Default: never. */
  retainMs?: number;
  /** As a child, whether it has shared state of its own (the default) or uses its caller's. */
  shared?: "own" | "inherit";
  /** An instance that uses more than this, with all that it calls, fails with `BUDGET_EXCEEDED`. */
  budget?: Budget;
  /** Keys of shared state that a run's result shows as fields, also when it has failed. */
  reports?: Reports;
}

/** Picks the receivers of a value among an edge group's targets, by their ids. */
export type Selector = (value: unknown) => readonly string[] | Promise<readonly string[]>;

export interface Route {
  to: readonly string[];
  select?: Selector;
}

/** Where one executor's messages and errors can go. */
export interface Routes {
  messages: Route[];
  errors: Route[];
  /** Indexes into the shape's joins. */
  joins: number[];
  /** Whether a value that no edge takes becomes an output. */
  yields: boolean;
}

export interface Workflow<In = never, Out = unknown> extends Actor<In, Out> {
  readonly kind: "workflow";
  readonly name: string;
  readonly shape: GraphShape;
  readonly signature: string;
  readonly members: ReadonlyMap<string, Definition>;
  readonly routes: ReadonlyMap<string, Routes>;
  readonly triggers: readonly BoundTrigger[];
  readonly migrate: WorkflowOptions["migrate"];
  /** The data that it was made from. */
  readonly recipe?: unknown;
}

/** What an error edge carries: the error, and the message whose handling failed. */
export interface Failure<Message = unknown> {
  error: { code: string; message: string; name: string; executor?: string; cause?: ErrorInfo };
  message: Message;
}

type Predicate<T> = (message: T) => boolean | Promise<boolean>;

/** A target that takes only some of the messages needs a type guard as its condition. */
type Condition<T, Target> =
  Target extends Actor<T>
    ? Predicate<T>
    : Target extends Actor<infer Taken>
      ? (message: T) => message is T & Taken
      : never;

export interface SwitchCase<T, Target = Actor<T>> {
  when: Condition<T, NoInfer<Target>>;
  to: Target;
}

type Gathered<Sources, Missing> = {
  -readonly [Index in keyof Sources]: Sources[Index] extends Actor<never, infer Out> ? Out | Missing : never;
};

interface EdgeOptions {
  when?: unknown;
  on?: unknown;
  keep?: "latest";
}

/** With `"latest"`, a message that still waits for its receiver gives way to a newer one. */
type Keep = Pick<EdgeOptions, "keep">;

// Assembly checks the values that are `any` here.
const EDGE_OPTIONS: OptionRules<EdgeOptions> = { when: "any", on: "any", keep: oneOf(["latest"]) };
const CASE_OPTIONS: OptionRules<SwitchCase<never>> = { when: "any", to: "any" };
const TRIGGER_OPTIONS: OptionRules<TriggerOptions> = { overflow: oneOf(OVERFLOWS) };

export class WorkflowBuilder<In = never> {
  readonly #declarations: Declaration[] = [];

  constructor(
    private readonly name: string,
    private readonly options: WorkflowOptions,
  ) {}

  /** The executor that gets the run's input. */
  start<Input>(first: Actor<Input>): WorkflowBuilder<Input> {
    return this.#declare({ kind: "start", node: first }) as WorkflowBuilder<unknown>;
  }

  /** Carries `from`'s failure, once its attempts are used up, instead of failing the run. */
  edge<Message>(
    from: Actor<Message>,
    to: Actor<Failure<NoInfer<Message>>>,
    options: { on: "error"; when?: Predicate<Failure<NoInfer<Message>>> } & Keep,
  ): this;
  edge<T, Narrowed extends T>(
    from: Actor<never, T>,
    to: Actor<Narrowed>,
    options: { when: (message: NoInfer<T>) => message is NoInfer<Narrowed> } & Keep,
  ): this;
  /** Carries each of `from`'s messages, or those that pass `when`. */
  edge<T>(from: Actor<never, T>, to: Actor<NoInfer<T>>, options?: { when?: Predicate<NoInfer<T>> } & Keep): this;
  edge(from: Actor, to: Actor, options: EdgeOptions = {}): this {
    const { when, on, keep } = this.#read(".edge()", options, EDGE_OPTIONS);
    return this.#declare({ kind: "edge", from, to, when, on, keep });
  }

  /** Gives each message to all the targets, or to those that `select` returns (as executors or ids). */
  fanOut<T>(
    from: Actor<never, T>,
    targets: readonly Actor<NoInfer<T>>[],
    options: {
      select?: (
        message: NoInfer<T>,
        ids: string[],
      ) => readonly (Actor | string)[] | Promise<readonly (Actor | string)[]>;
    } = {},
  ): this {
    const { select } = this.#read(".fanOut()", options, { select: "any" });
    return this.#declare({ kind: "fanOut", from, targets, select });
  }

  /** Fires with what came, once the missing sources can no longer send. */
  join<const Sources extends readonly Actor[]>(
    sources: Sources,
    to: Actor<NoInfer<Gathered<Sources, undefined>>>,
    options: { partial: boolean },
  ): this;
  /** Waits for one message from each source, and delivers them as an array in this order. */
  join<const Sources extends readonly Actor[]>(
    sources: Sources,
    to: Actor<NoInfer<Gathered<Sources, never>>>,
    options?: { partial?: false },
  ): this;
  join(sources: readonly Actor[], to: Actor, options: { partial?: boolean } = {}): this {
    const { partial = false } = this.#read(".join()", options, { partial: "boolean" });
    return this.#declare({ kind: "join", sources, to, partial });
  }

  /** Gives each message to the first case that matches, or else to `fallback`. */
  switch<T, const Targets extends readonly unknown[]>(
    from: Actor<never, T>,
    cases: { [Index in keyof Targets]: SwitchCase<NoInfer<T>, Targets[Index]> },
    fallback: Actor<NoInfer<T>>,
  ): this {
    if (Array.isArray(cases))
      for (const each of cases) this.#read("A switch case", each as SwitchCase<never>, CASE_OPTIONS);
    return this.#declare({ kind: "switch", from, cases, fallback });
  }

  /** Starts a run for each of the source's events, on the nodes that host this workflow. */
  trigger(source: Trigger<[In] extends [never] ? unknown : In>, options: TriggerOptions = {}): this {
    const { overflow } = this.#read(".trigger()", options, TRIGGER_OPTIONS);
    return this.#declare({ kind: "trigger", source, overflow });
  }

  /**
   * Checks the graph, and throws `INVALID_GRAPH` with all its faults. `output` gives the workflow that executor's
   * type; what it sends and no edge takes becomes an output, which is how a loop ends with a result.
   */
  build<Out = unknown>(options: { output?: Actor<never, Out> } = {}): Workflow<In, Out> {
    const faults = optionProblems(".build()", options, { output: "any" } satisfies OptionRules<typeof options>);
    const parts: Declaration[] = [...this.#declarations, { kind: "faults", faults }];
    const built = assemble(this.name, this.options, parts, options?.output);
    const { home, resident, nodes } = built.shape;
    if ((home ?? resident) || nodes.some(isPlaced)) addToCatalog(built);
    return built as Workflow<In, Out>;
  }

  /** Keeps what is wrong with a method's options for `build()` to report. */
  #read<Options extends object>(what: string, options: Options, rules: NoInfer<OptionRules<Options>>): Options {
    const faults = optionProblems(what, options, rules);
    if (faults.length > 0) this.#declare({ kind: "faults", faults });
    return { ...options };
  }

  #declare(declaration: Declaration): this {
    this.#declarations.push(declaration);
    return this;
  }
}

export function workflow(name: string, options: WorkflowOptions = {}): WorkflowBuilder {
  return new WorkflowBuilder(name, options);
}
