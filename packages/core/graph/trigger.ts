import type { ErrorInfo } from "../errors.ts";
import type { Logger } from "./context.ts";
import type { Place } from "./place.ts";
import type { Service } from "./service.ts";

export interface FireOptions {
  /** Firings with the same id count once, whichever nodes they come from. Default: `scheduledAt`, or a random one. */
  id?: string;
  /** For a trigger with `countTicks`: the tick that this firing stands for, in milliseconds since 1970. */
  scheduledAt?: number;
}

export interface HttpRoute {
  method: string;
  /** Matched whole, without the query. */
  path: string;
  /**
   * The other origins whose pages may use it, with CORS. `true` lets in all, and leaves CORS to `handle`.
   * Default: a browser's request from another origin is refused.
   */
  allowOrigins?: boolean | readonly string[];
  handle(request: Request): Response | Promise<Response>;
}

/** As much of a run's handle as a trigger needs to tell its sender what came of an event. */
export interface FiredRun {
  /** Throws `UNKNOWN_RUN` until the run has been started. */
  status(): Promise<{ status: string; output: unknown; error?: ErrorInfo; usage: object }>;
  events(options?: { signal?: AbortSignal }): AsyncIterable<{ type: string; name?: string; data?: unknown }>;
}

/** What a trigger is given on each node that hosts its workflow. */
export interface TriggerContext<Event = unknown> {
  /** Aborts when the node stops, or `listen` has failed. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  /** Resolves once the event is stored, with the id that its run has or will have. */
  readonly fire: (event: Event, options?: FireOptions) => Promise<{ runId: string }>;
  readonly run: (runId: string) => FiredRun;
  /** Counts an event that the source itself had to turn away. */
  readonly refuse: (reason: string) => Promise<void>;
  /** This node's own instance. */
  readonly service: <T>(service: Service<T>) => T;
  /** The workflow's name. */
  readonly workflow: string;
  /** Makes `host` wait until this has settled, so that a node that is ready misses no event. It gives it back. */
  readonly starting: <T>(setup: Promise<T>) => Promise<T>;
  /** Adds a route to the node's HTTP server, until `signal` aborts. */
  readonly serve: (route: HttpRoute) => void;
}

export interface TriggerDefinition<Event = unknown> {
  /** Names the trigger among its workflow's. Its counts and its queue are kept under this. */
  id: string;
  /** Fires events until `ctx.signal` aborts. If its promise rejects, it is called again after a while. */
  listen: (ctx: TriggerContext<Event>) => void | Promise<void>;
  /** Only the nodes that meet this listen. */
  place?: Place;
  /** Of the nodes that could listen, only the one that has been alive longest does. */
  single?: boolean;
  /** For a clock: how many ticks lie after `after`, up to and including `until`. Those never fired count as missed. */
  countTicks?: (after: number, until: number) => number | Promise<number>;
}

/** A source of events, each of which starts a run. */
export interface Trigger<Event = unknown> extends Readonly<TriggerDefinition<Event>> {
  readonly kind: "trigger";
}

export const OVERFLOWS = ["queue", "skip", "latest"] as const;

export type Overflow = (typeof OVERFLOWS)[number];

export interface TriggerOptions {
  /** What happens to a firing while an earlier one's run is busy. Without it, the runs go side by side. */
  overflow?: Overflow;
}

export interface BoundTrigger extends TriggerOptions {
  source: Trigger;
}
