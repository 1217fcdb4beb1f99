import {
  type ActorMemory,
  andThen,
  type CallTarget,
  catalogName,
  type Completion,
  type Definition,
  ensure,
  type Eventual,
  type Findings,
  hasCode,
  isPlaced,
  type JsonSchema,
  ownAttempt,
  quote,
  type Report,
  runInline,
  type Schema,
  shapeOfMember,
  TroupeError,
  type TurnControl,
  type TurnHost,
  type TurnOutput,
  type TurnSignal,
  type Workflow,
} from "#core";
import { type Claim, type Dispatch, epochOf, needsBlobs, type Refusal } from "../cluster/messages.ts";
import { randomId } from "../ids.ts";
import { eraseStrays } from "../removal/finish.ts";
import { hasBlobRefs, hasLargeValues, inflate, spill } from "../store/large-values.ts";
import { persist } from "../store/persist.ts";
import { type ActiveTime, timeTurn } from "./active-time.ts";
import { disposeOf, type HostedActor } from "./hosted-actor.ts";
import { LiveEvents } from "./live-events.ts";
import { asMember, graphAt } from "./members.ts";
import { asExecutor } from "./proxy.ts";
import { routeReport, type Sender } from "./routing.ts";
import type { RunWork } from "./run-work.ts";

interface Guest {
  found: Promise<Definition | undefined>;
  find: (guest?: Definition) => void;
}

const lost = (id: string) => new TroupeError("CANCELLED", `The work of ${quote(id)} was cancelled or moved.`);

/** One task in this worker's hands: it runs the handler's turn, and sees each of its reports into the journal. */
export class Invocation implements TurnHost {
  readonly clock;
  readonly identity;
  readonly interceptors;
  readonly logger;
  readonly services;
  /** How many completions have arrived. */
  seen: number;

  #sender: Sender | undefined;
  #turn: TurnControl | undefined;
  #hosted: { actor: HostedActor; memory: ActorMemory } | undefined;
  #time: ActiveTime | undefined;
  #holdsSlot = true;
  #over = false;

  readonly #inbox: TurnSignal[] = [];
  #delivering = true;
  readonly #outbox: Report[] = [];
  #sent: { number: number; report: Report; routed: Report } | undefined;
  #reports = 0;
  #live: LiveEvents | undefined;
  #guests: Map<string, Guest> | undefined;

  constructor(
    private readonly work: RunWork,
    private dispatch: Dispatch,
    private readonly root: Workflow,
  ) {
    ({ interceptors: this.interceptors, logger: this.logger, services: this.services } = work.env);
    this.clock = work.env.backend.clock;
    this.identity = work.env.traits;
    this.seen = dispatch.past?.completions.length ?? 0;
  }

  get claim(): Claim {
    const { task, lease, attempt, basis } = this.dispatch;
    return { task, lease, attempt, basis };
  }

  get lease(): number {
    return this.dispatch.lease;
  }

  get actorKey(): string {
    return this.dispatch.actor.key;
  }

  get ahead(): boolean {
    return this.dispatch.ahead === true;
  }

  /** Repeats a store operation for as long as this invocation matters. */
  async #persist<T>(operation: () => T | Promise<T>): Promise<T | undefined> {
    const done = await persist(
      this.work.env,
      this.work.run,
      () => !this.#over,
      async () => operation(),
    );
    return this.#over ? undefined : done?.value;
  }

  /**
   * Gives nothing if the invocation is over. A value that the run no longer refers to has been trimmed, and is no sign of
   * damage: the task has moved on, or its owner hands it out again when the lease has lapsed.
   */
  #inflate<T extends object>(structure: T): Promise<T | undefined> {
    const { env, run } = this.work;
    return this.#persist(async () => {
      try {
        return await inflate(env.backend.blobs, structure);
      } catch (error) {
        if (!hasCode(error, "STORE_CORRUPT") || (await env.store.refersToAll(run, structure))) throw error;
        return void this.end();
      }
    });
  }

  async start(): Promise<void> {
    const { env } = this.work;
    if (needsBlobs(this.dispatch)) this.dispatch = (await this.#inflate(this.dispatch)) ?? this.dispatch;
    const { dispatch } = this;
    const { code, guestOf, listed, called, message } = dispatch;
    const attempt = ownAttempt(dispatch);

    const graph = graphAt(code.host ? await this.work.guest(code.host, listed?.graph) : this.root, code.path);
    const definition = guestOf ? await this.work.guest(guestOf, listed?.guest) : graph?.members.get(dispatch.executor);
    if (this.#over) return;
    if (!definition || !graph) return this.giveUp("host");

    const executor = asExecutor(definition, dispatch);
    const actor = this.work.actorFor(executor, dispatch.actor);
    if (!actor) return this.giveUp("state");
    this.#sender = { executor, graph, guest: guestOf !== undefined, called, attempt, message };
    actor.deliver((memory) => {
      this.#hosted = { actor, memory };
      this.#turn = (executor.spec.cpu ? env.runOnThread : runInline)(executor, dispatch, memory, this);
    });
    this.#delivering = false;
    if (this.#inbox.length > 0) void this.#deliver();
  }

  complete(index: number, completion: Completion, secretMarks: string[] | undefined): void {
    if (index !== this.seen) return;
    this.seen++;
    this.signal({ type: "complete", completion, ...(secretMarks && { secretMarks }) });
  }

  signal(signal: TurnSignal): void {
    this.#inbox.push(signal);
    if (!this.#delivering) void this.#deliver();
  }

  /** In order, although a completion may have to wait for its value or for a slot. */
  async #deliver(): Promise<void> {
    this.#delivering = true;
    for (let signal = this.#inbox.shift(); signal && this.#turn; signal = this.#inbox.shift()) {
      const next = signal;
      if (next.type === "complete") {
        if (hasBlobRefs(next)) signal = await this.#inflate(next);
        if (!this.#holdsSlot) await this.#wake();
      }
      if (signal) this.#turn?.signal(signal);
    }
    this.#delivering = false;
  }

  async #wake(): Promise<void> {
    await this.work.slots.take();
    if (!this.#turn) return this.work.slots.give();
    this.#holdsSlot = true;
    this.#time?.resume();
  }

  #rest(): void {
    this.#time?.suspend();
    if (!this.#holdsSlot) return;
    this.#holdsSlot = false;
    this.work.slots.give();
  }

  output(output: TurnOutput): void {
    if (!this.#turn || !this.#sender) return;
    const { executor } = this.#sender;
    switch (output.type) {
      case "began":
        this.#time = timeTurn(executor, this.#turn, this);
        return;
      case "live":
        return (this.#live ??= new LiveEvents(this.work.env, this.work.run, this.dispatch)).send(output);
      case "spending":
        return this.work.tellOwner({ ...output, task: this.dispatch.task, lease: this.lease });
      case "yielded":
        return this.giveUp("yielded", output);
      case "progress":
        if (output.blockedAt === this.seen) this.#rest();
        break;
      default:
        this.#endTurn();
    }
    if (this.#outbox.push(output) === 1) this.#sendNext();
  }

  #endTurn(): void {
    this.#turn = undefined;
    this.#rest();
  }

  #sendNext(): void {
    const first = this.#outbox[0];
    if (first && this.#sender) void andThen(routeReport(this.#sender, first), (routed) => this.#spillAndSend(routed));
  }

  #spillAndSend(routed: Report): Eventual<void> {
    if (routed.type === "failed") {
      this.#turn?.abort(lost(this.dispatch.executor));
      this.#endTurn();
    }
    if (!hasLargeValues(routed)) return this.#send(routed, routed);
    const { env, run } = this.work;
    const spilling = this.#persist(async () => {
      const report = await spill(env.backend.blobs, run, routed, this.#salt());
      // The run may have been erased meanwhile.
      if (this.#over) await eraseStrays(env, run);
      return report;
    });
    return spilling.then((report) => report && this.#send(report, routed));
  }

  #send(report: Report, routed: Report): void {
    if (this.#over) return;
    this.#sent = { number: ++this.#reports, report, routed };
    this.resend();
  }

  /** Pruning removes a value that no record needs. No later report may count on finding that very object. */
  #salt(): string {
    if (this.root.shape.keyed ?? this.root.shape.endless) return randomId(8);
    const epoch = epochOf(this.lease);
    return epoch === 1 ? "" : String(epoch);
  }

  /** The report goes to the run, not to one owner, and is repeated until some owner has stored it. */
  resend(): void {
    if (!this.#sent) return;
    const { number, report } = this.#sent;
    const { task, lease, attempt, basis } = this.dispatch;
    this.work.tellOwner({ type: "report", number, report, name: this.work.env.name, task, lease, attempt, basis });
  }

  /** At once rather than in a later tick, since the actor's next message may be right behind. */
  stored(number: number): void {
    if (this.#sent?.number !== number) return;
    const { routed } = this.#sent;
    this.#sent = undefined;
    this.#outbox.shift();
    this.#live?.stored(routed);
    if (routed.type === "progress") {
      this.signal({ type: "stored" });
      return this.#sendNext();
    }
    if (routed.type === "completed" && this.#hosted && this.#sender?.executor.spec.state) {
      this.#hosted.actor.commit(routed.patches, this.#hosted.memory);
      this.#hosted = undefined;
    }
    this.end();
  }

  giveUp(reason: Refusal, { found, refusal }: { found?: Findings; refusal?: string } = {}): void {
    this.end();
    this.work.tellOwner({
      type: "refuse",
      task: this.dispatch.task,
      lease: this.lease,
      reason,
      ...(found && { found }),
      ...(refusal !== undefined && { refusal }),
    });
  }

  end(): void {
    if (this.#over) return;
    this.#over = true;
    const turn = this.#turn;
    this.#endTurn();
    turn?.abort(lost(this.dispatch.executor));
    if (this.#sender) disposeOf(this.#sender.executor, this.#hosted?.memory);
    this.#live?.end();
    this.#guests?.forEach(({ find }) => find());
    this.work.forget(this.dispatch.task, this);
  }

  locate(target: Definition, key: string): CallTarget {
    const member = asMember(target, this.#sender?.graph, this.root);
    if (member) return member;
    this.#guestOf(key).find(target);
    const shape = shapeOfMember(target);
    return { in: "guest", shape, ...(isPlaced(shape) && { listedAs: catalogName(target) }) };
  }

  /** The target of one of this handler's calls, once replay has reached that call. */
  guest(key: string): Promise<Definition | undefined> {
    return this.#guestOf(key).found;
  }

  #guestOf(key: string): Guest {
    return ensure((this.#guests ??= new Map<string, Guest>()), key, () => {
      let find!: (guest?: Definition) => void;
      return { found: new Promise<Definition | undefined>((resolve) => (find = resolve)), find };
    });
  }

  expectAnswer(key: string, schema: Schema | JsonSchema): void {
    this.work.answerSchemas.remember(this.work.run, { task: this.dispatch.task, key }, schema);
  }
}
