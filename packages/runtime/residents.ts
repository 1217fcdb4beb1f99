import {
  type Cancel,
  type Change,
  checkName,
  compareVersions,
  describePlace,
  entryTime,
  meets,
  messageOf,
  pack,
  PACKED_UNDEFINED,
  quote,
  residentRunId,
  type RunState,
  storageKey,
  TroupeError,
  withoutContext,
  type Workflow,
} from "#core";
import { backoffMs, SerialQueue } from "#io";
import { addressed, newCommand } from "./cluster/commands.ts";
import { BEATS_PER_LEASE } from "./environment.ts";
import { randomId } from "./ids.ts";
import type { Registry } from "./registry.ts";
import { erase, type Eraser } from "./removal/erase.ts";
import { loadOrFree } from "./removal/finish.ts";
import { type Cursor, emptyCursor } from "./store/run-store.ts";

const RESTART = { firstMs: 250, longestMs: 30_000 };

/** Keeps one run of a resident workflow alive for this node. */
class Resident {
  readonly #run: string;
  readonly #looks = new SerialQueue();
  readonly #unsubscribe: Cancel;
  #cursor: Cursor | undefined;
  /** Set while the run lies ended: the entry that ended it, and when it is due to start again. */
  #pause: { entries: number; until: number; cancel: Cancel } | undefined;
  #shortLives = 0;
  #startedAt = -Infinity;
  #mayLackWake = true;
  #lookIsDue = false;
  #stopped = false;

  constructor(
    private readonly node: Eraser,
    readonly id: string,
    public workflow: Workflow,
  ) {
    this.#run = storageKey(id);
    this.#unsubscribe = node.env.feed.subscribe(this.#run, ({ type }) => type === "status" && this.lookSoon());
  }

  /** A run that this node is driving has not ended. */
  lookSoon(): void {
    if (this.#lookIsDue || this.node.links.owns(this.#run)) return;
    this.#lookIsDue = true;
    withoutContext(() => this.look()).catch((error: unknown) => {
      if (!this.#stopped) this.node.env.logger().warn({ run: this.id }, `Cannot keep it alive: ${messageOf(error)}`);
    });
  }

  look(): Promise<void> {
    return this.#looks.run(async () => {
      this.#lookIsDue = false;
      if (this.#stopped) return;
      const { env } = this.node;
      const known = this.#cursor && (await env.store.reread(this.#run, this.#cursor));
      const cursor = (this.#cursor = known?.state ? known : await env.store.load(this.#run));
      const { state } = cursor;
      if (!state || state.pruned) return this.#begin(state);
      if (state.residentOn !== env.name) throw new Error(`${quote(this.id)} is the id of a run that is not resident.`);
      if (state.ending) return this.#restartInTime(cursor, state);
      if (this.#mayLackWake) await this.#wake(state);
    });
  }

  async #begin(tombstone: RunState | undefined): Promise<void> {
    const { env } = this.node;
    if (tombstone) await erase(this.node, { ids: [this.id] });
    await loadOrFree(env, this.id);
    await this.#start(emptyCursor(), {
      type: "started",
      id: this.id,
      seed: randomId(),
      shape: this.workflow.shape,
      input: PACKED_UNDEFINED,
      params: pack({}, "params"),
      residentOn: env.name,
    });
  }

  async #restartInTime(cursor: Cursor, { ending, entries, updatedAt }: RunState): Promise<void> {
    const { backend, logger } = this.node.env;
    const { clock } = backend;
    if (this.#pause?.entries !== entries) {
      if (updatedAt - this.#startedAt > RESTART.longestMs) this.#shortLives = 0;
      const delayMs = backoffMs(RESTART, this.#shortLives++);
      this.#pause?.cancel();
      this.#pause = { entries, until: clock.now() + delayMs, cancel: clock.after(delayMs, () => this.lookSoon()) };
      const how = ending?.status === "failed" ? `failed (${ending.error?.message})` : `is ${ending?.status}`;
      const level = ending?.status === "failed" ? "error" : "info";
      return logger()[level]({ run: this.id }, `The resident run ${how}, and starts again in ${delayMs} ms.`);
    }
    // A clock that has been set back must not make the pause longer.
    const leftMs = this.#pause.until - clock.now();
    if (leftMs <= 1 || leftMs > RESTART.longestMs)
      await this.#start(cursor, { type: "restarted", shape: this.workflow.shape });
  }

  /** If the append is refused, someone else has changed the run, and the next look sees how. */
  async #start(cursor: Cursor, change: Change): Promise<void> {
    const { store, backend } = this.node.env;
    const at = cursor.state ? entryTime(cursor.state, backend.clock) : backend.clock.now();
    this.#cursor = undefined;
    this.#mayLackWake = true;
    if (this.#stopped || !(await store.tryAppend(this.#run, cursor, { ...change, at })) || !cursor.state) return;
    this.#startedAt = at;
    await this.#wake(cursor.state);
  }

  async #wake(state: RunState): Promise<void> {
    if (!state.owner && state.counts.ready > 0)
      await this.node.env.backend.commands.post(addressed(state, newCommand({ type: "wake" })));
    this.#mayLackWake = false;
  }

  stop(): void {
    this.#stopped = true;
    this.#pause?.cancel();
    this.#unsubscribe();
  }
}

/** This node's resident runs. */
export class Residents {
  readonly #kept = new Map<string, Resident>();
  #beats = 0;

  constructor(
    private readonly node: Eraser,
    private readonly registry: Registry,
  ) {}

  /** Resolves once the workflow's run exists, if this node is to have one. It starts on the newest version hosted. */
  async keep(workflow: Workflow): Promise<void> {
    const { traits, logger, backend, ignoresPlaces } = this.node.env;
    const { name, shape } = workflow;
    if (!shape.resident) return;
    if (!ignoresPlaces && !meets(traits, shape.resident)) {
      const message = `The workflow is not resident here: it needs ${describePlace(shape.resident)}.`;
      return logger()[backend.distributed ? "info" : "warn"]({ workflow: name }, message);
    }
    if (this.node.env.isNameless) {
      const problem = `${quote(name)} is resident here, and its run is named after this node. Give open() a name.`;
      throw new TroupeError("INVALID_ARGUMENT", problem);
    }
    const id = residentRunId(name, traits.name);
    checkName("A resident run's id", id);
    const resident = this.#kept.get(id) ?? new Resident(this.node, id, workflow);
    this.#kept.set(id, resident);
    if (compareVersions(shape.version, resident.workflow.shape.version) >= 0) resident.workflow = workflow;
    await this.registry.takeResident(workflow);
    await resident.look();
  }

  /** A notice can be lost, and none comes of an erasure. */
  beat(): void {
    if (++this.#beats % BEATS_PER_LEASE === 0) for (const resident of this.#kept.values()) resident.lookSoon();
  }

  stop(): void {
    for (const resident of this.#kept.values()) resident.stop();
  }
}
