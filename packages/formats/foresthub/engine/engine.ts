import { randomBytes } from "node:crypto";
import { digest, messageOf, quote, TroupeError, type Workflow } from "#core";
import { statusIfAny, thisNode, type Troupe } from "#host";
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
  type EdgeBuilder,
  readDeployment,
  type Reading,
  toDeployment,
  workflowFor,
} from "./deployment.ts";
import { otherOwnerOf } from "./other-owner.ts";
import { routesOf } from "./routes.ts";

export interface EdgeStatus {
  status: "running" | "idle" | "paused";
  /** The last error of a node, or why the workflow has ended or could not start. */
  lastError?: { message: string; code: string; node?: string; at?: number };
  /** How many events each trigger has lost. */
  dropped?: Record<string, number>;
}

export interface EngineParts {
  troupe: Troupe;
  environment: Environment;
  file: DeploymentFile;
  builder: EdgeBuilder | undefined;
  /** Ends what was started beside the engine. */
  onClose(): Promise<void>;
}

interface Deployed {
  entry: DeploymentRecord;
  workflow: Workflow;
  ended: boolean;
}

/** Runs one deployment at a time on a node, and carries on with it after a restart. */
export class EdgeEngine {
  readonly troupe: Troupe;
  readonly #parts: EngineParts;
  readonly #sessions: Sessions;
  readonly #brought: DeploymentDevices;
  readonly #closed = new AbortController();
  #deployed: Deployed | undefined;
  /** What the file holds, which is more than `#deployed` if that could not be started. */
  #remembered: DeploymentRecord | undefined;
  /** The last deployment to go. Its code is kept until the next goes, for the commands that are still on their way to it. */
  #retired: string | undefined;
  #bootFingerprint: string | undefined;
  #bootError: EdgeStatus["lastError"];
  #booted: Promise<void> | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  private constructor(parts: EngineParts) {
    this.#parts = parts;
    this.troupe = parts.troupe;
    this.#sessions = parts.troupe.service(sessions);
    this.#brought = new DeploymentDevices(parts.troupe);
  }

  /** The deployed workflow's run, also once it has ended by itself. */
  get run(): Run | undefined {
    return this.#deployed && this.troupe.run(this.#deployed.entry.id);
  }

  isRunning(): boolean {
    return this.#deployed?.ended === false;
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
      if (id === undefined || (await this.#rival()) !== undefined) return;
      // The outputs do not wait for a store that may be out of reach.
      await Promise.all([this.#cancel(id), this.#sessions.stop(id)]);
      await this.#parts.file.remove(id);
      this.#deployed = this.#remembered = this.#bootError = undefined;
      this.#tell("info", "The workflow has been stopped.", { run: id });
    });
  }

  async status(): Promise<EdgeStatus> {
    await this.#booted;
    const { run } = this;
    if (!run) return { status: "idle", ...(this.#bootError && { lastError: this.#bootError }) };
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
    const { workflow, entry } = this.#deployed ?? {};
    const program = workflow && programOf(workflow);
    if (!program) throw new TroupeError("INVALID_ARGUMENT", "No ForestHub workflow is deployed.");
    return callOn(this.troupe, program, name, values, entry?.id);
  }

  /** Takes no more orders, and closes the node if it opened it. The next engine on this folder carries on. */
  async close(): Promise<void> {
    if (this.#closed.signal.aborted) return;
    this.#closed.abort(new TroupeError("CLOSED", "This engine has been closed."));
    await this.#turn;
    await this.#parts.onClose();
  }

  /** Requests that come meanwhile wait for it. */
  static async start(parts: EngineParts, given: Deployment | undefined): Promise<EdgeEngine> {
    const engine = new EdgeEngine(parts);
    if (parts.troupe.http) engine.#serve();
    await (engine.#booted = engine.#inTurn(() => engine.#boot(given)));
    return engine;
  }

  /** A path that a webhook has taken stays that one's. */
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
    const entry = (this.#remembered = await this.#parts.file.read());
    const reading = given && (await readDeployment(given));
    if (reading) {
      const { secrets, resources, ...rest } = reading.documents;
      this.#bootFingerprint = digest(JSON.stringify([rest, splitSecrets(resources).plain]));
    }
    if ((await this.#rival()) !== undefined && !reading) return;

    const status = entry && (await statusIfAny(this.troupe.run(entry.id)))?.status;
    const isLive = entry && status !== "cancelled" && status !== "failed";
    if (reading && !(isLive && entry.boot?.fingerprint === this.#bootFingerprint))
      return void (await this.#swap(reading, true));
    if (!isLive) return;
    if (reading && entry.boot?.isSource) return this.#carryOn(entry, reading, status === undefined);
    try {
      await this.#carryOn(entry, await readDeployment(entry.documents), status === undefined);
    } catch (error) {
      // The node stays up, or nothing could ever be deployed in its place.
      const message = `The remembered workflow cannot start: ${messageOf(error)}`;
      this.#bootError = { code: error instanceof TroupeError ? error.code : "UNEXPECTED", message };
      this.#tell("error", message, { run: entry.id });
    }
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#turn.then(() => (this.#closed.signal.throwIfAborted(), work()));
    this.#turn = done.catch(() => undefined);
    return done;
  }

  #tell(level: "info" | "error", message: string, fields: Record<string, unknown>): void {
    report(this.#parts, this.#sessions.log, level, message, fields);
  }

  async #cancel(id: string | undefined): Promise<void> {
    if (id === undefined) return;
    if (await statusIfAny(this.troupe.run(id))) await this.troupe.run(id).cancel();
    if (this.#retired && this.#retired !== id) await this.troupe.service(thisNode).unhost(this.#retired);
    this.#retired = id;
  }

  async #rival(): Promise<number | undefined> {
    if (!this.#deployed) this.#remembered = await this.#parts.file.read();
    return otherOwnerOf(this.troupe, this.#remembered);
  }

  async #refuseRival(): Promise<void> {
    const pid = await this.#rival();
    if (pid === undefined) return;
    throw new TroupeError(
      "ID_CONFLICT",
      `The process ${pid} runs this folder's deployment. Give each node its own --name.`,
    );
  }

  #build(reading: Reading, id: string): Promise<Workflow> {
    const { troupe, environment, builder } = this.#parts;
    return workflowFor(troupe, environment, reading, id, builder);
  }

  /** Nothing for a workflow that some other builder has made. */
  async #sessionFor(id: string, workflow: Workflow): Promise<Session | undefined> {
    const program = programOf(workflow);
    if (program) await this.#brought.add(program.resources.manifest);
    return program && new Session(id, program, this.#sessions.services);
  }

  async #carryOn(entry: DeploymentRecord, reading: Reading, fresh: boolean): Promise<void> {
    await this.#refuseRival();
    const workflow = await this.#build({ ...reading, accepted: true }, entry.id);
    const session = await this.#sessionFor(entry.id, workflow);
    if (session) await this.#sessions.pin(session, fresh);
    const mine = { ...entry, documents: reading.documents, pid: process.pid };
    await this.#parts.file.write(mine);
    await this.#start(mine, workflow);
    await this.troupe.run(entry.id).resume();
  }

  async #swap(reading: Reading, isSource: boolean): Promise<Run> {
    await this.#refuseRival();
    const id = `deployment-${randomBytes(6).toString("hex")}`;
    const [old, replaces, fingerprint] = [this.#deployed, this.#remembered?.id, this.#bootFingerprint];
    const boot = fingerprint === undefined ? undefined : { fingerprint, isSource };
    const entry: DeploymentRecord = { id, documents: reading.documents, replaces, boot, pid: process.pid };
    const restoreDevices = this.#brought.withdraw();
    let workflow: Workflow, session: Session | undefined;
    // One that has failed or was cancelled holds nothing, and its outputs must stay safe.
    const wasOpen = old !== undefined && this.#sessions.holds(old.entry.id);
    let isDisturbed = false;
    try {
      workflow = await this.#build(reading, id);
      session = await this.#sessionFor(id, workflow);
      await session?.check({}, replaces);
      isDisturbed = true;
      if (old) await this.troupe.run(old.entry.id).pause();
      if (old) await this.#sessions.stop(old.entry.id);
      if (session) await this.#sessions.pin(session, true);
      await this.#parts.file.write(entry);
    } catch (error) {
      if (isDisturbed) await this.#sessions.stop(id);
      await session?.close(false);
      restoreDevices();
      if (old && isDisturbed) await this.#bringBack(old, wasOpen);
      throw error;
    }
    const run = await this.#start(entry, workflow);
    this.#tell("info", `The workflow has been deployed as run ${quote(id)}.`, { run: id });
    return run;
  }

  /** Only a device that fails as it is opened gets this far. */
  async #bringBack({ entry: { id }, workflow }: Deployed, wasOpen: boolean): Promise<void> {
    const program = wasOpen && !this.#sessions.holds(id) && programOf(workflow);
    if (program) await this.#sessions.pin(new Session(id, program, this.#sessions.services), false);
    await this.troupe.run(id).resume();
  }

  async #start(entry: DeploymentRecord, workflow: Workflow): Promise<Run> {
    this.#remembered = entry;
    await this.#cancel(entry.replaces);
    await this.troupe.host(workflow);
    const run = await this.troupe.start(workflow as Workflow<undefined>, undefined, { id: entry.id });
    const deployed = (this.#deployed = { entry, workflow, ended: false as boolean });
    this.#bootError = undefined;
    const noteEnd = async () => {
      const { status } = await run.result();
      // A workflow that has done its work keeps its outputs as it set them.
      if (status !== "done") await this.#sessions.stop(entry.id);
      deployed.ended = true;
    };
    // It fails only when the node closes.
    noteEnd().catch(() => undefined);
    return run;
  }
}
