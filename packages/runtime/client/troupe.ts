import { hasCode, type RunStatus, type RunSummary, storageKey, type Workflow } from "#core";
import type { NodeInfo } from "../cluster/peers.ts";
import { checkWorkflow, startRun, type StartOptions } from "./creation.ts";
import { type Permit, type PermitOptions, tryPermit } from "./permits.ts";
import { Run } from "./run.ts";
import type { Session } from "./session.ts";

export interface RunFilter {
  status?: RunStatus | readonly RunStatus[];
  /** A workflow, or its name. */
  workflow?: string | { name: string };
}

export interface DeliverOptions<In> {
  /** The run's id. */
  run: string;
  /** Starts the run if it does not exist. */
  input: In;
  signal: string;
  value?: unknown;
  /** Deliveries with the same id count once. */
  id?: string;
}

export interface CloseOptions {
  /** How long steps under way get to finish and be stored. Default: 1,000. */
  graceMs?: number;
}

/** What `open` gives: a client of the store, and a node for the workflows that it hosts. */
export class Troupe {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /**
   * Starts a run, and resolves once it is stored. Embedded, this process does the work; on NATS, any node that
   * hosts the workflow does.
   */
  async start<In, Out>(workflow: Workflow<In, Out>, input: NoInfer<In>, options?: StartOptions): Promise<Run<Out>>;
  async start<Out>(workflow: Workflow<undefined, Out>): Promise<Run<Out>>;
  async start(workflow: Workflow, input?: unknown, options: StartOptions = {}): Promise<Run> {
    this.#session.checkOpen();
    return this.run(await startRun(this.#session, workflow, input, options));
  }

  /** Makes this process a node for these workflows: it takes their runs, old and new, and their handlers. */
  async host(...workflows: Workflow[]): Promise<void> {
    workflows.forEach(checkWorkflow);
    await Promise.all(workflows.map((workflow) => this.#session.take(workflow)));
  }

  /** A handle on a run. Its methods throw `UNKNOWN_RUN` if there is none. */
  run<Out = unknown>(id: string): Run<Out> {
    return new Run(this.#session, id);
  }

  /** Newest first. */
  async runs({ status, workflow }: RunFilter = {}): Promise<RunSummary[]> {
    this.#session.checkOpen();
    const statuses = status && [status].flat();
    const name = typeof workflow === "object" ? workflow.name : workflow;
    return (await this.#session.env.store.summaries())
      .filter((run) => (!statuses || statuses.includes(run.status)) && (name === undefined || run.workflow === name))
      .sort((a, b) => b.createdAt - a.createdAt);
  }

  /** The nodes that are alive. */
  async nodes(): Promise<NodeInfo[]> {
    this.#session.checkOpen();
    const nodes = await this.#session.nodes();
    return nodes.map(({ v: _, ...node }: NodeInfo & { v?: number }) => node).sort((a, b) => a.startedAt - b.startedAt);
  }

  /** Stores a signal for a run once, and starts the run first if it does not exist. */
  async deliver<In, Out>(workflow: Workflow<In, Out>, options: DeliverOptions<NoInfer<In>>): Promise<Run<Out>> {
    const { run: id, input, signal, value } = options;
    const run = await this.start(workflow, input, { id }).catch(async (error: unknown) => {
      // The input matters only to the delivery that starts the run.
      if (!hasCode(error, "ID_CONFLICT") || (await this.run(id).status()).workflow !== workflow.name) throw error;
      if (!this.#session.env.backend.distributed) await this.#session.take(workflow, storageKey(id));
      return this.run<Out>(id);
    });
    await run.signal(signal, value, { id: options.id });
    return run;
  }

  /** Takes a place in a named lease that all processes on the store share, or gives nothing if it is full. */
  async permit(name: string, options: PermitOptions): Promise<Permit | undefined> {
    this.#session.checkOpen();
    return tryPermit(this.#session.env.backend, name, options);
  }

  /** Stops working and disconnects. Unfinished runs stay in the store, for another node or the next start. */
  close({ graceMs = 1000 }: CloseOptions = {}): Promise<void> {
    return this.#session.close(graceMs);
  }
}
