import { incarnationOf, messageOf, withoutContext } from "#core";
import type { Dispatch, Instruction, Origin } from "../cluster/messages.ts";
import { BEATS_PER_LEASE, type Environment } from "../environment.ts";
import { RunMap } from "../run-map.ts";
import { AnswerSchemas } from "./answer-schemas.ts";
import { Invocation } from "./invocation.ts";
import { RunWork, type WorkerParts } from "./run-work.ts";
import type { Slots } from "./slots.ts";

/** Runs the handlers that coordinators send to this node. */
export class Worker {
  readonly answerSchemas = new AnswerSchemas();
  /** By run and incarnation, so that nothing of an erased run is taken for that of a later one with its id. */
  readonly #runs = new RunMap<RunWork>();
  #draining = false;
  #onDrained: (() => void) | undefined;
  private readonly env: Environment;

  constructor(
    private readonly parts: WorkerParts,
    private readonly slots: Slots,
  ) {
    this.env = parts.env;
  }

  /** Whatever led to an instruction, such as a request that started the run, the handler must not see its context. */
  receive(origin: Origin, message: Instruction, direct: boolean): void {
    withoutContext(() => this.#follow(origin, message, direct));
  }

  #follow({ run, of, epoch }: Origin, message: Instruction, direct: boolean): void {
    const { type } = message;
    if (!direct && (type === "dispatch" || type === "complete") && this.parts.stalls.isStalled) return;
    const opens = type === "dispatch" || type === "roll-call" || type === "complete";
    const work = this.#runs.get(run + of) ?? (opens ? this.#runs.set(run + of, this.#open(run, of)) : undefined);
    if (!work || epoch < work.epoch) return;
    work.epoch = epoch;
    work.silentBeats = 0;

    if (message.type === "dispatch") return this.#accept(work, message);
    if (message.type === "roll-call") return work.heartbeat(true);
    if (message.type === "release") return this.#release(work);
    if (message.type === "heard" || message.type === "applied") return;

    const { task, lease } = message;
    const invocation = work.invocations.get(task);
    if (invocation?.lease !== lease) {
      if (message.type === "complete") work.tellOwner({ type: "refuse", task, lease, reason: "unknown" });
    } else if (message.type === "complete") invocation.complete(message.index, message.completion, message.secretMarks);
    else if (message.type === "stored") invocation.stored(message.number);
    else if (message.type === "abort") invocation.end();
    else invocation.signal({ type: message.type });
  }

  #open(run: string, of: string): RunWork {
    return new RunWork(run, of, this.env, this.slots, this.answerSchemas, this.parts.links, () => this.#checkDrained());
  }

  #accept(work: RunWork, dispatch: Dispatch): void {
    const { task, lease } = dispatch;
    const root = this.parts.registry.codeFor(work.run, dispatch.signature);
    const earlier = work.invocations.get(task);
    // A dispatch that comes twice, or after a later one, must not start the handler again.
    if (earlier && earlier.lease >= lease) return;
    earlier?.end();
    if (!root || this.#draining || !this.slots.tryTake()) {
      return work.tellOwner({ type: "refuse", task, lease, reason: "full" });
    }
    const invocation = new Invocation(work, dispatch, root);
    work.invocations.set(task, invocation);
    invocation.start().catch((error: unknown) => {
      // Without a word to the owner, which hands the task out again when the lease has lapsed.
      this.env
        .logger()
        .error({ run: dispatch.runId, executor: dispatch.executor }, `Cannot start: ${messageOf(error)}`);
      invocation.end();
    });
  }

  #release(work: RunWork): void {
    work.release();
    this.#runs.delete(work.run + work.of);
  }

  disowned({ run, of }: Origin): void {
    withoutContext(() => this.#runs.get(run + of)?.dropUnstored());
  }

  beat(): void {
    for (const work of this.#runs.values()) {
      work.beat();
      if (work.unused) this.#release(work);
      else if (work.invocations.size > 0 && work.silentBeats % (2 * BEATS_PER_LEASE) === 0)
        void this.#checkOrphan(work);
    }
  }

  /** No owner answers. If none is due to, the work is for nothing. */
  async #checkOrphan(work: RunWork): Promise<void> {
    try {
      const { state } = await this.env.store.load(work.run);
      const isOwned = state?.owner && incarnationOf(state) === work.of;
      if (!isOwned && work.silentBeats > BEATS_PER_LEASE) this.#release(work);
    } catch {
      // The store is out of reach too. The work may yet be wanted.
    }
  }

  /** Takes nothing new. Resolves when every handler has ended or come to a step's end, and that is stored. */
  drain(): Promise<void> {
    this.#draining = true;
    for (const work of this.#runs.values()) for (const each of work.invocations.values()) each.signal({ type: "halt" });
    return new Promise((resolve) => {
      this.#onDrained = resolve;
      this.#checkDrained();
    });
  }

  #checkDrained(): void {
    if (this.#onDrained && [...this.#runs.values()].every((work) => work.invocations.size === 0)) this.#onDrained();
  }

  stop(): void {
    this.#draining = true;
    for (const work of this.#runs.values()) {
      for (const invocation of work.invocations.values()) invocation.giveUp("yielded");
      this.#release(work);
    }
  }
}
