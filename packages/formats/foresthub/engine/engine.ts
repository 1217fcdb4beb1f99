import { randomBytes } from "node:crypto";
import { assign, createActor, fromPromise, setup } from "xstate";
import { digest, messageOf, quote, TroupeError, type Workflow } from "#core";
import { statusIfAny, thisNode, type Troupe } from "#host";
import { SerialQueue } from "#io";
import type { Run } from "#runtime";
import { splitSecrets } from "../read/secrets.ts";
import {
  type Environment,
  programOf,
  report,
  type RunnerState,
  Session,
  sessions,
  type Sessions,
  type Value,
} from "../run/index.ts";
import { callOn } from "./call.ts";
import { DeploymentDevices } from "./deployment-devices.ts";
import type { DeploymentFile, DeploymentRecord } from "./deployment-file.ts";
import {
  type Deployment,
  type DeploymentBuilder,
  readDeployment,
  type Reading,
  toDeployment,
  workflowFor,
} from "./deployment.ts";
import { otherOwnerOf } from "./other-owner.ts";
import { routesOf } from "./routes.ts";
import { type Built, type Deployed, swap } from "./swap.ts";

export interface EngineStatus {
  status: "running" | "idle" | "paused";
  /** The last error of a ForestHub node, or why the workflow has ended or could not start. */
  lastError?: { message: string; code: string; node?: string; at?: number };
  /** How many events each trigger has lost. */
  dropped?: Record<string, number>;
}

export interface EngineParts {
  troupe: Troupe;
  environment: Environment;
  file: DeploymentFile;
  builder: DeploymentBuilder | undefined;
  /** Ends what was started beside the engine. */
  onClose(): Promise<void>;
}

type BootError = EngineStatus["lastError"];

const types: {
  context?: { deployed?: Deployed; bootError?: BootError };
  events?: { type: "started" | "stopped" | "bootFailed"; deployed?: Deployed; bootError?: BootError };
} = {};

/** What the engine has deployed. `untilEnd` resolves when that deployment's run has ended. */
const engineMachine = (untilEnd: (deployed: Deployed) => Promise<void>) =>
  setup({
    types,
    actors: { untilEnd: fromPromise<void, Deployed>(({ input }) => untilEnd(input)) },
    actions: { keep: assign(({ event: { deployed, bootError } }) => ({ deployed, bootError })) },
  }).createMachine({
    context: {},
    initial: "idle",
    on: { started: { target: ".running", actions: "keep" }, stopped: { target: ".idle", actions: "keep" } },
    states: {
      idle: { on: { bootFailed: { actions: "keep" } } },
      // The wait fails only when the node closes, and the next engine then carries on with the run.
      running: {
        invoke: { src: "untilEnd", input: ({ context }) => context.deployed as Deployed, onDone: "ended", onError: {} },
      },
      ended: {},
    },
  });

/** Runs one deployment at a time on a node, and carries on with it after a restart. */
export class Engine {
  readonly troupe: Troupe;
  readonly #parts: EngineParts;
  readonly #sessions: Sessions;
  readonly #devices: DeploymentDevices;
  readonly #closed = new AbortController();
  readonly #queue = new SerialQueue();
  readonly #actor = createActor(engineMachine((deployed) => this.#untilEnd(deployed))).start();
  /** What the file holds, which is more than `#deployed` if that could not be started. */
  #remembered: DeploymentRecord | undefined;
  /** The last deployment to go. Its code is kept until the next goes, for the commands that are still on their way to it. */
  #retired: string | undefined;
  #bootFingerprint: string | undefined;
  #booted: Promise<void> | undefined;

  private constructor(parts: EngineParts) {
    this.#parts = parts;
    this.troupe = parts.troupe;
    this.#sessions = parts.troupe.service(sessions);
    this.#devices = new DeploymentDevices(parts.troupe);
  }

  get #deployed(): Deployed | undefined {
    return this.#actor.getSnapshot().context.deployed;
  }

  /** The deployed workflow's run, also once it has ended by itself. */
  get run(): Run | undefined {
    return this.#deployed && this.troupe.run(this.#deployed.record.id);
  }

  isRunning(): boolean {
    return this.#actor.getSnapshot().matches("running");
  }

  /**
   * Checks a workflow with no side effect, and then swaps it in. If anything is wrong, this throws and the old one runs
   * on. The first argument may be a whole deployment.
   */
  async deploy(
    workflow: Deployment | string | object,
    mapping?: string | object,
    resources?: string | object,
  ): Promise<Run> {
    const deployment = { ...toDeployment(workflow), ...(mapping && { mapping }), ...(resources && { resources }) };
    return this.#inTurn(async () => this.#swap(await readDeployment(deployment), false));
  }

  /** Resolves once the workflow has ended, its outputs are safe, and it is forgotten. */
  stop(): Promise<void> {
    return this.#inTurn(async () => {
      const id = this.#remembered?.id;
      if (id === undefined || (await this.#otherOwner()) !== undefined) return;
      // The outputs do not wait for a store that may be out of reach.
      await Promise.all([this.#cancel(id), this.#sessions.stop(id)]);
      await this.#parts.file.remove(id);
      this.#remembered = undefined;
      this.#actor.send({ type: "stopped" });
      this.#report("info", "The workflow has been stopped.", { run: id });
    });
  }

  async status(): Promise<EngineStatus> {
    await this.#booted;
    const { run } = this;
    const { bootError } = this.#actor.getSnapshot().context;
    if (!run) return { status: "idle", ...(bootError && { lastError: bootError }) };
    const isOurs = this.#deployed && programOf(this.#deployed.workflow);
    const [{ status, error }, state] = await Promise.all([run.status(), isOurs && run.state<RunnerState>()]);
    const lastError = error ? { code: error.code, message: error.message, node: error.executor } : state?.lastError;
    return {
      status: status === "running" || status === "waiting" ? "running" : status === "paused" ? status : "idle",
      ...(lastError && { lastError }),
      ...(state && state.dropped.size > 0 && { dropped: Object.fromEntries(state.dropped) }),
    };
  }

  /** Calls a function of the deployed workflow, by its id or name, beside its passes. Values go by uid. */
  async call(name: string, values: Record<string, unknown> = {}): Promise<Record<string, Value>> {
    const { workflow, record } = this.#deployed ?? {};
    const program = workflow && programOf(workflow);
    if (!program) throw new TroupeError("INVALID_ARGUMENT", "No ForestHub workflow is deployed.");
    return callOn(this.troupe, program, name, values, record?.id);
  }

  /** Takes no more requests, and closes the node if it opened it. The next engine on this folder carries on. */
  async close(): Promise<void> {
    if (this.#closed.signal.aborted) return;
    this.#closed.abort(new TroupeError("CLOSED", "This engine has been closed."));
    await this.#queue.settled();
    await this.#parts.onClose();
  }

  /** Boots an engine. Requests that come meanwhile wait until it has booted. */
  static async start(parts: EngineParts, given: Deployment | undefined): Promise<Engine> {
    const engine = new Engine(parts);
    if (parts.troupe.http) engine.#serve();
    await (engine.#booted = engine.#inTurn(() => engine.#boot(given)));
    return engine;
  }

  /** Serves the routes, except for any whose path a webhook has taken already. */
  #serve(): void {
    const { secret } = this.#parts.environment;
    for (const route of routesOf(this, secret)) {
      try {
        this.troupe.serve(route, this.#closed.signal);
      } catch (error) {
        if (secret) this.#sessions.log.warn(messageOf(error));
      }
    }
  }

  /** Carries on with what is remembered, unless the boot files are new or have changed. */
  async #boot(given: Deployment | undefined): Promise<void> {
    const record = (this.#remembered = await this.#parts.file.read());
    const reading = given && (await readDeployment(given));
    if (reading) {
      const { secrets, resources, ...rest } = reading.documents;
      this.#bootFingerprint = digest(JSON.stringify([rest, splitSecrets(resources).plain]));
    }
    if ((await this.#otherOwner()) !== undefined && !reading) return;

    const status = record && (await statusIfAny(this.troupe.run(record.id)))?.status;
    const isLive = record && status !== "cancelled" && status !== "failed";
    if (reading && !(isLive && record.boot?.fingerprint === this.#bootFingerprint))
      return void (await this.#swap(reading, true));
    if (!isLive) return;
    if (reading && record.boot?.isSource) return this.#resume(record, reading, status === undefined);
    try {
      await this.#resume(record, await readDeployment(record.documents), status === undefined);
    } catch (error) {
      // The node stays up, or nothing could ever be deployed in its place.
      const message = `The remembered workflow cannot start: ${messageOf(error)}`;
      const code = error instanceof TroupeError ? error.code : "UNEXPECTED";
      this.#actor.send({ type: "bootFailed", bootError: { code, message } });
      this.#report("error", message, { run: record.id });
    }
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#queue.run(() => (this.#closed.signal.throwIfAborted(), work()));
  }

  #report(level: "info" | "error", message: string, fields: Record<string, unknown>): void {
    report(this.#parts, this.#sessions.log, level, message, fields);
  }

  async #cancel(id: string | undefined): Promise<void> {
    if (id === undefined) return;
    if (await statusIfAny(this.troupe.run(id))) await this.troupe.run(id).cancel();
    if (this.#retired && this.#retired !== id) await this.troupe.service(thisNode).unhost(this.#retired);
    this.#retired = id;
  }

  async #otherOwner(): Promise<number | undefined> {
    if (!this.#deployed) this.#remembered = await this.#parts.file.read();
    return otherOwnerOf(this.troupe, this.#remembered);
  }

  async #refuseOtherOwner(): Promise<void> {
    const pid = await this.#otherOwner();
    if (pid === undefined) return;
    throw new TroupeError(
      "ID_CONFLICT",
      `The process ${pid} runs this folder's deployment. Give each node its own --name.`,
    );
  }

  async #build(reading: Reading, id: string): Promise<Built> {
    const { troupe, environment, builder } = this.#parts;
    const workflow = await workflowFor(troupe, environment, reading, id, builder);
    const program = programOf(workflow);
    if (program) await this.#devices.add(program.resources.manifest);
    return { workflow, session: program && new Session(id, program, this.#sessions.services) };
  }

  async #resume(record: DeploymentRecord, reading: Reading, fresh: boolean): Promise<void> {
    await this.#refuseOtherOwner();
    const { workflow, session } = await this.#build({ ...reading, accepted: true }, record.id);
    if (session) await this.#sessions.pin(session, fresh);
    const mine = { ...record, documents: reading.documents, pid: process.pid };
    await this.#parts.file.write(mine);
    await this.#start(mine, workflow);
    await this.troupe.run(record.id).resume();
  }

  async #swap(reading: Reading, isSource: boolean): Promise<Run> {
    await this.#refuseOtherOwner();
    const id = `deployment-${randomBytes(6).toString("hex")}`;
    const [replaces, fingerprint] = [this.#remembered?.id, this.#bootFingerprint];
    const boot = fingerprint === undefined ? undefined : { fingerprint, isSource };
    const record: DeploymentRecord = { id, documents: reading.documents, replaces, boot, pid: process.pid };
    const change = { old: this.#deployed, record, build: () => this.#build(reading, id) };
    const workflow = await swap({ ...this.#parts, devices: this.#devices }, change);
    const run = await this.#start(record, workflow);
    this.#report("info", `The workflow has been deployed as run ${quote(id)}.`, { run: id });
    return run;
  }

  async #start(record: DeploymentRecord, workflow: Workflow): Promise<Run> {
    this.#remembered = record;
    await this.#cancel(record.replaces);
    await this.troupe.host(workflow);
    const run = await this.troupe.start(workflow as Workflow<undefined>, undefined, { id: record.id });
    this.#actor.send({ type: "started", deployed: { record, workflow, run } });
    return run;
  }

  async #untilEnd({ run }: Deployed): Promise<void> {
    const { status } = await run.result();
    // A workflow that has done its work keeps its outputs as it set them.
    if (status !== "done") await this.#sessions.stop(run.id);
  }
}
