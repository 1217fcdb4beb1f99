import { type Definition, type Executor, findInCatalog, type WaitRef } from "#core";
import type { Links } from "../cluster/links.ts";
import type { Dispatch, FromWorker } from "../cluster/messages.ts";
import type { StallDetector } from "../cluster/stall-detector.ts";
import type { Environment } from "../environment.ts";
import type { Registry } from "../registry.ts";
import type { AnswerSchemas } from "./answer-schemas.ts";
import { HostedActor } from "./hosted-actor.ts";
import type { Invocation } from "./invocation.ts";
import type { Slots } from "./slots.ts";

/** An actor that has had no message for this many beats leaves memory. */
const IDLE_BEATS = 60;

export interface WorkerParts {
  env: Environment;
  links: Links;
  stalls: StallDetector;
  registry: Registry;
}

/** What a worker holds for one run: its invocations, and the actors that it has restored. */
export class RunWork {
  readonly invocations = new Map<number, Invocation>();
  /** The latest owner's. Messages from earlier ones are ignored. */
  epoch = 0;
  silentBeats = 0;
  readonly #actors = new Map<string, HostedActor>();

  constructor(
    readonly run: string,
    /** The run's incarnation. */
    readonly of: string,
    readonly env: Environment,
    readonly slots: Slots,
    readonly answerSchemas: AnswerSchemas,
    private readonly links: Links,
    private readonly onEmpty: () => void,
  ) {}

  get unused(): boolean {
    return this.invocations.size === 0 && this.silentBeats > IDLE_BEATS;
  }

  tellOwner(message: FromWorker): void {
    this.links.toOwner(this.run, Object.assign(message, { node: this.env.id, of: this.of, busy: this.slots.busy }));
  }

  /** The actor at this version, or nothing if it is not here and the dispatch does not hold its state. */
  actorFor(executor: Executor, { key, version, patches }: Dispatch["actor"]): HostedActor | undefined {
    if (!executor.spec.state) return HostedActor.stateless(executor);
    const cached = this.#actors.get(key);
    if (cached?.version === version) return cached;
    if (version > 0 && !patches) return undefined;
    cached?.dispose();
    const actor = new HostedActor(executor, version, patches ?? []);
    this.#actors.set(key, actor);
    return actor;
  }

  /** The caller's own object is preferred, since the catalog knows only the last of each name. */
  async guest({ task, key }: WaitRef, listedAs: string | undefined): Promise<Definition | undefined> {
    const listed = () => (listedAs === undefined ? undefined : findInCatalog(listedAs));
    return (await this.invocations.get(task)?.guest(key)) ?? listed();
  }

  forget(task: number, invocation: Invocation): void {
    if (this.invocations.get(task) === invocation) this.invocations.delete(task);
    if (this.invocations.size === 0) this.onEmpty();
  }

  heartbeat(rollCall?: true): void {
    const invocations = [...this.invocations.values()].map((each) => ({ seen: each.seen, ...each.claim }));
    if (invocations.length > 0 || rollCall) this.tellOwner({ type: "heartbeat", invocations, rollCall });
    for (const invocation of this.invocations.values()) invocation.resend();
  }

  beat(): void {
    this.silentBeats++;
    this.heartbeat();
    const inUse = new Set([...this.invocations.values()].map((each) => each.actorKey));
    this.#dropActors((actor, key) => !inUse.has(key) && ++actor.idleBeats > IDLE_BEATS);
  }

  /** Drops what may rest on entries that were never stored. */
  dropUnstored(): void {
    for (const invocation of this.invocations.values()) if (invocation.ahead) invocation.end();
    this.#dropActors((actor) => actor.executor.spec.pure === true);
  }

  release(): void {
    for (const invocation of this.invocations.values()) invocation.end();
    this.#dropActors(() => true);
  }

  #dropActors(matches: (actor: HostedActor, key: string) => boolean): void {
    for (const [key, actor] of this.#actors) {
      if (!matches(actor, key)) continue;
      actor.dispose();
      this.#actors.delete(key);
    }
  }
}
