import {
  actorRunId,
  checkName,
  checkOptions,
  closedError,
  type Executor,
  fixedPlace,
  isDefinition,
  isKeyed,
  type OptionRules,
  quote,
  type RunSummary,
  type Service,
  type Workflow,
} from "#core";
import type { BackupReport } from "../backup/index.ts";
import type { NodeInfo } from "../cluster/peers.ts";
import type { OutboxStatus } from "../domains/outbox.ts";
import { describeFleet } from "../fleet/hub.ts";
import type { FleetNode } from "../fleet/nodes.ts";
import { erase, type EraseOptions, type EraseReport } from "../removal/erase.ts";
import { removeDue, removeLapsedLimits } from "../removal/retention.ts";
import type { RunCounts } from "../index/run-index.ts";
import type { CallActorOptions, SendToActorOptions } from "./callers.ts";
import { checkWorkflow, type StartOptions, startRun } from "./creation.ts";
import { type CountOptions, countRuns, type ListOptions, listRuns } from "./listing.ts";
import { startForDelivery } from "./delivery.ts";
import { type Permit, type PermitOptions, tryPermit } from "./permits.ts";
import { prune, type PruneOptions, type PruneReport } from "../removal/prune.ts";
import { Run } from "./run.ts";
import type { Session } from "./session.ts";
import { sendSignal, signalRequest } from "./signals.ts";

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

const DELIVER_OPTIONS: OptionRules<DeliverOptions<unknown>> = {
  run: "string",
  input: "any",
  signal: "string",
  value: "any",
  id: "string",
};
export const CLOSE_OPTIONS: OptionRules<CloseOptions> = { graceMs: "number" };

/** What `open` gives: a client of the store, and a node for the workflows that it hosts. */
export class Troupe<Options extends object = object> {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /**
   * Starts a run, and resolves once it is stored. Embedded, this process does the work; on NATS, any node that
   * hosts the workflow does.
   */
  async start<In, Out>(
    workflow: Workflow<In, Out>,
    input: NoInfer<In>,
    options?: StartOptions<Options>,
  ): Promise<Run<Out>>;
  async start<Out>(workflow: Workflow<undefined, Out>): Promise<Run<Out>>;
  async start(workflow: Workflow, input?: unknown, options: StartOptions = {}): Promise<Run> {
    this.#session.checkOpen();
    checkWorkflow(workflow);
    const session = workflow.shape.home ? await this.#homeOf(workflow) : this.#session;
    return new Run(session, await startRun(session, workflow, input, options));
  }

  #homeOf({ name, shape }: Workflow): Promise<Session> {
    return this.#session.visit(shape.home, `The home of ${quote(name)}`);
  }

  /** Makes this process a node for these workflows and keyed executors: it takes their runs, old and new. */
  async host(...hosted: (Workflow | Executor)[]): Promise<void> {
    for (const each of hosted) if (!(isDefinition(each) && isKeyed(each))) checkWorkflow(each);
    const { registry, traffic, reporter } = this.#session.ensureNode();
    await Promise.all(
      hosted.map((each) => (each.kind === "workflow" ? registry.take(each) : registry.takeActor(each, true))),
    );
    await traffic?.outposts.offer();
    await reporter.enlist();
  }

  /** Makes this process a node for every run that was started from data files, whose source the store has. */
  async hostFiles(): Promise<void> {
    const { registry, reporter } = this.#session.ensureNode();
    await registry.takeRecipes();
    await reporter.enlist();
  }

  /** This node's own instance. */
  service<T>(service: Service<T>): T {
    this.#session.checkOpen();
    return this.#session.env.services.get(service);
  }

  /** Gives a message to the keyed actor that it belongs to, and waits for its return value or its error. */
  call<In, Out>(actor: Executor<In, Out>, message: NoInfer<In>, options: CallActorOptions = {}): Promise<Out> {
    return this.#session.callers.call(actor, message, options) as Promise<Out>;
  }

  /** Resolves once the message is stored. Messages to one actor arrive in the order of the calls, awaited or not. */
  send<In>(actor: Executor<In>, message: NoInfer<In>, options: SendToActorOptions = {}): Promise<void> {
    return this.#session.callers.send(actor, message, options);
  }

  /** A handle on a keyed actor's run, by its executor or that one's id. */
  actor<State = unknown>(executor: Executor<never, unknown, State> | string, key: string): Run<unknown, State> {
    if (typeof executor === "string") return new Run(this.#session, actorRunId(executor, key));
    return new Run(this.#session, actorRunId(executor.id, key), fixedPlace(executor.spec.place));
  }

  /** A handle on a run. Its methods throw `UNKNOWN_RUN` if there is none. */
  run<Out = unknown>(id: string): Run<Out> {
    return new Run(this.#session, id);
  }

  /** Stores a run that `run.export()` gave, whole or not at all. It runs no code; a node or `resume` carries on. */
  async import(bytes: Uint8Array): Promise<Run> {
    this.#session.checkOpen();
    return this.run(await (await import("../experiments/transfer.ts")).importRun(this.#session, bytes));
  }

  /** Newest first. With `actors`, keyed actors are listed instead. */
  async runs(options: ListOptions = {}): Promise<RunSummary[]> {
    this.#session.checkOpen();
    return listRuns(this.#session.env, options);
  }

  /** How many runs `runs` would give. */
  async count(options: CountOptions = {}): Promise<number> {
    this.#session.checkOpen();
    const counts = Object.values(await countRuns(this.#session.env, "count()", options));
    return counts.flatMap((byStatus) => Object.values(byStatus)).reduce((sum, count) => sum + count, 0);
  }

  /** The same, by workflow and then by status. */
  async counts(options: CountOptions = {}): Promise<RunCounts> {
    this.#session.checkOpen();
    return countRuns(this.#session.env, "counts()", options);
  }

  /**
   * Frees the space of the runs that match: all of an ended one, and the history of any other. With no filter, it takes
   * those in which nothing has happened for 30 days.
   */
  async prune(options: PruneOptions = {}): Promise<PruneReport> {
    this.#session.checkOpen();
    const report = await prune(this.#session.env, options);
    if (options.dryRun) return report;
    // A store that no node stays on has nobody else to do this.
    const { backend } = this.#session.env;
    await removeLapsedLimits(backend);
    if (await removeDue(this.#session)) await backend.wipe?.({ ifOwed: true });
    return report;
  }

  /**
   * Removes the runs and keyed actors that have these ids, and those that have all of these tags, ended or not, with all
   * that they have stored. If a fork that is not among them needs one, nothing is erased.
   */
  async erase(options: EraseOptions): Promise<EraseReport> {
    this.#session.checkOpen();
    return erase(this.#session, options);
  }

  /** Writes a consistent copy of the whole store, while it works. A file is written whole or not at all. */
  async backup(target: string | WritableStream<Uint8Array>): Promise<BackupReport> {
    this.#session.checkOpen();
    return (await import("../backup/index.ts")).backUp(this.#session, target);
  }

  /** Fills an empty store from a backup of either kind of store. It runs no code; nodes carry on. */
  async restore(source: string | AsyncIterable<Uint8Array>): Promise<BackupReport> {
    if (this.#session.closed) throw closedError();
    return (await import("../backup/index.ts")).restore(this.#session, source);
  }

  /** The nodes that are alive. */
  async nodes(): Promise<NodeInfo[]> {
    this.#session.checkOpen();
    const nodes = await this.#session.nodes();
    return nodes.map(({ v: _, ...node }: NodeInfo & { v?: number }) => node).sort((a, b) => a.startedAt - b.startedAt);
  }

  /** Every node that the store has known, offline ones too. At the hub, that includes those of every board. */
  async fleet(): Promise<FleetNode[]> {
    this.#session.checkOpen();
    return describeFleet(this.#session.env);
  }

  /** What this domain has yet to hand to others, and its bound. Embedded there is none. */
  async outbox(): Promise<OutboxStatus | undefined> {
    this.#session.checkOpen();
    return this.#session.env.domains?.outbox.status();
  }

  /** Stores a signal for a run once, and starts the run first if it does not exist. */
  async deliver<In, Out>(workflow: Workflow<In, Out>, options: DeliverOptions<NoInfer<In>>): Promise<Run<Out>> {
    checkOptions("deliver()", options, DELIVER_OPTIONS);
    const { run: id, input, signal, value } = options;
    const request = signalRequest(signal, value, options.id);
    checkName("A run's id", id);
    this.#session.checkOpen();
    checkWorkflow(workflow);
    let home = this.#session;
    await sendSignal(this.#session, id, request, async () => {
      home = await this.#homeOf(workflow);
      await startForDelivery(home, workflow, input, id);
      return home;
    });
    return new Run<Out>(home, id);
  }

  /** Takes a place in a named lease that all processes on the store share, or gives nothing if it is full. */
  async permit(name: string, options: PermitOptions): Promise<Permit | undefined> {
    this.#session.checkOpen();
    return tryPermit(this.#session.env.backend, name, options);
  }

  /** Stops working and disconnects. Unfinished runs stay in the store, for another node or the next start. */
  async close(options: CloseOptions = {}): Promise<void> {
    checkOptions("close()", options, CLOSE_OPTIONS);
    return this.#session.close(options.graceMs ?? 1000);
  }
}
