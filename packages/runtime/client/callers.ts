import { setTimeout as delay } from "node:timers/promises";
import {
  actorFor,
  type ActorMessage,
  actorQueue,
  actorRunId,
  appliedCommand,
  type Cancel,
  checkDuration,
  checkName,
  checkOptions,
  choosePlace,
  conform,
  encodeRecord,
  ensure,
  type Executor,
  executorOfActor,
  fixedPlace,
  hasCode,
  isDefinition,
  isKeyed,
  isLasting,
  messagesIn,
  type OptionRules,
  type Outcome,
  outcomeOf,
  pack,
  type Packed,
  type Place,
  quote,
  reviveError,
  storageKey,
  TroupeError,
  unpack,
  workflowOfActor,
} from "#core";
import { SerialQueue } from "#io";
import { decodeCommand, newCommand } from "../cluster/commands.ts";
import type { Notice } from "../cluster/feed.ts";
import { callAbroad, type FarCallAnswer } from "../fleet/far-calls.ts";
import { randomId } from "../ids.ts";
import { ERASED_MESSAGE } from "../removal/farewell.ts";
import { inflate, spill } from "../store/large-values.ts";
import { findOutcomes } from "../store/outcomes.ts";
import { findReceipt } from "../store/receipts.ts";
import type { Cursor } from "../store/run-store.ts";
import { Outgoing } from "./outgoing.ts";
import type { Session } from "./session.ts";

export interface SendToActorOptions {
  /** Messages to one actor with the same id count once. */
  id?: string;
}

export interface CallActorOptions extends SendToActorOptions {
  /** Gives up waiting with `TIMEOUT`. The message is still handled. */
  timeoutMs?: number;
}

const SEND_TO_ACTOR_OPTIONS: OptionRules<SendToActorOptions> = { id: "string" };
const CALL_ACTOR_OPTIONS: OptionRules<CallActorOptions> = { ...SEND_TO_ACTOR_OPTIONS, timeoutMs: "number" };

interface Waiter {
  id: string;
  /** Whether the caller chose the id. */
  named: boolean;
  /** Whether it waits for the outcome, or only for the message to be in the actor's journal. */
  wantsOutcome: boolean;
  /** Whether the message is in the queue. */
  posted: boolean;
  /** The command that carries the message, and the incarnation of the actor that has said that it has that command. */
  command?: string;
  of?: string;
  /** How many polls have found it unknown to the actor; and whether it was then missing from the queue too. */
  misses?: number;
  isUnqueued?: boolean;
  resolve(outcome: Outcome): void;
  reject(error: unknown): void;
}

/** All in this process who wait on one keyed actor. They share one subscription and one reader. */
interface Audience {
  waiters: Map<string, Set<Waiter>>;
  /** It polls, and keeps the process alive only while there is a waiter. */
  timer: NodeJS.Timeout;
  unsubscribe: Cancel;
  cursor?: Cursor;
  /** The waiters that were there at the last poll. Only for those is the store read. */
  overdue: Set<Waiter>;
  polling: boolean;
}

const POLL_MS = 200;
/** If earlier messages to another domain have not left by now, its link is down. */
const LANE_MS = 10_000;

/** Reaches keyed actors from outside any run. */
export class Callers {
  readonly #audiences = new Map<string, Audience>();

  /** By actor, so that messages are posted in the order of the calls, however long each takes to prepare. */
  readonly #preparing = new SerialQueue();
  readonly #outgoing: Outgoing;

  constructor(private readonly session: Session) {
    this.#outgoing = new Outgoing(session.env.backend, session.links);
  }

  /** `key` takes the place of the one that the executor would read from the message. */
  async call(actor: Executor, message: unknown, options: CallActorOptions, key?: string): Promise<unknown> {
    checkOptions("call()", options, CALL_ACTOR_OPTIONS);
    const { error, result } = await this.#deliver(actor, message, options, true, key);
    if (error) throw reviveError(error);
    return result && unpack(result);
  }

  async send(actor: Executor, message: unknown, options: SendToActorOptions, key?: string): Promise<void> {
    checkOptions("send()", options, SEND_TO_ACTOR_OPTIONS);
    await this.#deliver(actor, message, options, false, key);
  }

  /** Interrupts a message that is still on its way to an actor which has had none, and so has no run to steer. */
  async interruptFirst(actor: Executor, actorId: string, id: string): Promise<void> {
    const { backend } = this.session.env;
    if (!backend.distributed) await this.session.ensureNode().registry.takeActor(actor);
    const bytes = encodeRecord(newCommand({ type: "interrupt", actor: actorId, message: id }));
    await backend.commands.post({ queue: actorQueue(actor.id), run: storageKey(actorId), bytes });
  }

  async #deliver(
    actor: Executor,
    message: unknown,
    options: CallActorOptions,
    wantsOutcome: boolean,
    key: string | undefined,
  ): Promise<Outcome> {
    const { session } = this;
    const { backend } = session.env;
    const { id = randomId(), timeoutMs } = options;
    session.checkOpen();
    if (!isDefinition(actor) || !isKeyed(actor))
      throw new TroupeError("INVALID_ARGUMENT", "Expected an executor with a key.");
    workflowOfActor(actor);
    checkName("A message's id", id);
    if (timeoutMs !== undefined) checkDuration("timeoutMs", timeoutMs);

    const value = pack(message, `message for ${quote(actor.id)}`);
    const { input } = actor.spec;
    const checking = input && conform(input, unpack(value), "INVALID_INPUT", `The message for ${quote(actor.id)}`);
    if (checking instanceof Promise) checking.catch(() => undefined);
    let actorId: string;
    let place: Place | undefined;
    try {
      place = choosePlace(actor.spec, message);
      actorId = key === undefined ? actorFor(actor, message) : actorRunId(actor.id, key);
    } catch (error) {
      // The schema says better what is wrong with the message.
      await checking;
      throw error;
    }

    const named = options.id === undefined ? {} : { named: true as const };
    const sent: ActorMessage = { type: "message", actor: actorId, id, ...named, value, sentAt: backend.clock.now() };
    if (place) sent.place = place;
    const { outcome } = await this.#preparing.runFor(actorId, async () => {
      await checking;
      return this.#route(actor, sent, wantsOutcome, timeoutMs);
    });
    return outcome;
  }

  /** Resolves once the message has its place in the order, in this domain or on its way to another. */
  async #route(
    actor: Executor,
    message: ActorMessage,
    wantsOutcome: boolean,
    timeoutMs: number | undefined,
  ): Promise<{ outcome: Promise<Outcome> }> {
    const { session } = this;
    const { backend, domains } = session.env;
    const place = message.place ?? fixedPlace(actor.spec.place);
    const rivalry = place && domains?.sends && (await domains.routes.rivalry(place, actor.id));
    if (rivalry) throw reviveError(rivalry);
    const run = storageKey(message.actor);
    if (!backend.distributed) await session.ensureNode().registry.takeActor(actor);

    const envelope = { run: message.actor, queue: actorQueue(actor.id), place };
    const parcel = await domains?.parcelFor(envelope, newCommand(message));
    if (parcel && domains && !wantsOutcome)
      return domains.outbox.add(parcel).then(() => ({ outcome: Promise.resolve({}) }));
    const domain = parcel && (await session.farDomainOf(place, quote(message.actor)));
    if (domains && domain !== undefined) {
      await this.#awaitEmptyLane(message.actor, timeoutMs);
      if (!domains.border.isHub) return { outcome: callAbroad(session, domains, place, message, timeoutMs) };
      return (await session.inDomain(domain)).callers.#route(actor, message, wantsOutcome, timeoutMs);
    }

    const stored = await spill(backend.blobs, run, message, randomId(8));
    return { outcome: this.#post(actor.id, stored, wantsOutcome, timeoutMs) };
  }

  /** Makes another domain's call, or with `isPosted` goes on waiting for it. It waits for no more than `waitMs`. */
  async callFor(message: ActorMessage, isPosted: boolean, waitMs: number): Promise<FarCallAnswer> {
    const [executor, run] = [executorOfActor(message.actor), storageKey(message.actor)];
    const { blobs } = this.session.env.backend;
    const posting = async (onCommand: (command: string) => void) => {
      if (!isPosted)
        await this.#outgoing.post(actorQueue(executor), run, await spill(blobs, run, message, randomId(8)), onCommand);
      isPosted = true;
    };
    try {
      return { outcome: await this.#post(executor, message, true, waitMs, posting), isPosted };
    } catch (error) {
      if (hasCode(error, "TIMEOUT")) return { isPosted };
      throw error;
    }
  }

  /** A call goes straight to another domain, and must not overtake what was sent there through the outbox. */
  async #awaitEmptyLane(actorId: string, timeoutMs = Infinity): Promise<void> {
    const { border } = this.session.env.backend;
    const deadline = performance.now() + Math.min(timeoutMs, LANE_MS);
    for (; await border?.outbox.next(storageKey(actorId), 0); await delay(POLL_MS)) {
      this.session.checkOpen();
      if (performance.now() < deadline) continue;
      const problem = `Earlier messages to ${quote(actorId)} still wait for its domain, so this call was not sent.`;
      throw new TroupeError(timeoutMs < LANE_MS ? "TIMEOUT" : "STORE_UNAVAILABLE", problem);
    }
  }

  async #post(
    executor: string,
    message: ActorMessage,
    wantsOutcome: boolean,
    timeoutMs: number | undefined,
    post = (onCommand: (command: string) => void) =>
      this.#outgoing.post(actorQueue(executor), storageKey(message.actor), message, onCommand),
  ): Promise<Outcome> {
    const { id, actor, named = false } = message;
    const run = storageKey(actor);
    let waiter!: Waiter;
    const heard = new Promise<Outcome>(
      (resolve, reject) => (waiter = { id, named, wantsOutcome, posted: false, resolve, reject }),
    );
    const leave = this.#join(run, executor, waiter);
    const timedOut = () =>
      waiter.reject(new TroupeError("TIMEOUT", `${quote(actor)} did not reply within ${timeoutMs} ms.`));
    const cancel = timeoutMs === undefined ? undefined : this.session.env.backend.clock.after(timeoutMs, timedOut);
    try {
      const posting = post((command) => (waiter.command = command)).then(
        () => (waiter.posted = true),
        (error: unknown) => waiter.reject(error),
      );
      const { error, result } = await heard;
      // Only this process knows an id that it made, so word of it shows that the command has arrived.
      if (!waiter.posted && !named && waiter.command) this.#outgoing.noteArrived(run, waiter.command);
      // A copy that is still on its way to the queue would come after an erase that the caller may make next.
      await posting;
      return { error, result: wantsOutcome && result ? await this.#fetch(run, id, result) : undefined };
    } finally {
      cancel?.();
      leave();
    }
  }

  /** A large result leaves the actor's objects with its history, soon after it has been copied to its receipt. */
  async #fetch(run: string, id: string, result: Packed): Promise<Packed | undefined> {
    const { backend, store } = this.session.env;
    try {
      return await inflate(backend.blobs, result);
    } catch (error) {
      const state = hasCode(error, "STORE_CORRUPT") && (await store.load(run)).state;
      const receipt = state && (await findReceipt(backend, state, { kind: "message", id }));
      if (!receipt) throw error;
      return receipt.outcome?.result;
    }
  }

  #join(run: string, executor: string, waiter: Waiter): Cancel {
    this.session.checkOpen();
    const audience = ensure(this.#audiences, run, (): Audience => {
      const unsubscribe = this.session.env.feed.subscribe(run, (notice) => {
        if (notice.type === "message" && notice.command) this.#outgoing.noteArrived(run, notice.command);
        hear(audience, notice);
      });
      const timer = setInterval(() => void this.#poll(run, executor, audience), POLL_MS);
      return {
        waiters: new Map(),
        overdue: new Set(),
        polling: false,
        timer,
        unsubscribe,
      };
    });
    const namesakes = ensure(audience.waiters, waiter.id, () => new Set());
    namesakes.add(waiter);
    audience.timer.ref();
    return () => {
      if (namesakes.delete(waiter) && namesakes.size === 0) audience.waiters.delete(waiter.id);
      if (audience.waiters.size > 0) return;
      audience.timer.unref();
      // In a cluster every server hears of a subscription, so it stays until the next poll, for the next call.
      if (!this.session.env.backend.distributed) this.#dismiss(run, audience);
    };
  }

  #dismiss(run: string, { timer, unsubscribe }: Audience): void {
    this.#audiences.delete(run);
    clearInterval(timer);
    unsubscribe();
  }

  /** A notice can be lost, and none comes from another process when embedded. */
  async #poll(run: string, executor: string, audience: Audience): Promise<void> {
    if (audience.waiters.size === 0) return this.#dismiss(run, audience);
    const { session } = this;
    const waiters = [...audience.waiters.values()].flatMap((namesakes) => [...namesakes]);
    const overdue = waiters.filter((waiter) => waiter.posted && (audience.overdue.has(waiter) || !waiter.wantsOutcome));
    audience.overdue = new Set(waiters);
    if (audience.polling || overdue.length === 0) return;

    audience.polling = true;
    try {
      const { store, backend } = session.env;
      const known = audience.cursor && (await store.catchUp(run, audience.cursor));
      const { state } = (audience.cursor = known?.state ? known : await store.load(run));
      const last = this.#outgoing.lastPosted(run);
      if (state && last && appliedCommand(state, last)) this.#outgoing.noteArrived(run, last);
      const ids = overdue.flatMap(({ id, wantsOutcome }) => (wantsOutcome ? id : []));
      const spilled = state && (await findOutcomes(backend, state, ids));
      const unknown: Waiter[] = [];
      const look = async (waiter: Waiter) => {
        const { id, named } = waiter;
        if (!state?.inbox) return void unknown.push(waiter);
        if (state.inbox.pending.has(id)) return hear(audience, { type: "message", id });
        const outcome =
          spilled?.get(id) ??
          outcomeOf(state, id) ??
          (named ? await findReceipt(backend, state, { kind: "message", id }) : undefined)?.outcome;
        if (outcome) hear(audience, { type: "message", id, outcome });
        else unknown.push(waiter);
      };
      await Promise.all(overdue.map(look));
      await this.#failErased(run, executor, unknown);
      // With no node to take it, a message is as far as it can get once it is queued.
      const senders = overdue.filter(({ wantsOutcome }) => !wantsOutcome);
      const hosted = async () =>
        (await session.nodes()).some(({ workflows }) =>
          workflows.some(({ name, keyed, signature }) =>
            state ? signature === state.signature : keyed && name === executor,
          ),
        );
      if (senders.length > 0 && !(await hosted())) for (const sender of senders) sender.resolve({});
    } catch (error) {
      if (isLasting(error)) hear(audience, { type: "failure", error });
    }
    audience.polling = false;
  }

  /** A message that has left the queue, and that its actor does not know after that, has been erased with the actor. */
  async #failErased(run: string, executor: string, unknown: Waiter[]): Promise<void> {
    const sought = new Map<string, Waiter[]>();
    for (const waiter of unknown) {
      if (waiter.isUnqueued) waiter.reject(new TroupeError("CANCELLED", ERASED_MESSAGE));
      // Ever less often, since a message may wait long for a node, and in a long queue.
      else if (Number.isInteger(Math.log2((waiter.misses = (waiter.misses ?? 0) + 1))))
        ensure(sought, waiter.id, () => []).push(waiter);
    }
    if (sought.size === 0) return;
    for await (const bytes of this.session.env.backend.commands.waiting(actorQueue(executor), run)) {
      const command = decodeCommand(bytes);
      if (command.type === "message") for (const { id } of messagesIn(command)) sought.delete(id);
      if (sought.size === 0) return;
    }
    for (const waiter of [...sought.values()].flat()) waiter.isUnqueued = true;
  }
}

function hear({ waiters }: Audience, notice: Notice): void {
  if (notice.type === "failure") {
    for (const namesakes of waiters.values()) for (const waiter of namesakes) waiter.reject(notice.error);
  } else if (notice.type === "message") {
    for (const waiter of waiters.get(notice.id) ?? []) {
      if (notice.command !== undefined && notice.command === waiter.command) waiter.of = notice.of;
      // After an erase the id is free again, while a notice of its first use may still be on its way.
      if (waiter.named && notice.of !== undefined && notice.of !== waiter.of) continue;
      if (notice.outcome || !waiter.wantsOutcome) waiter.resolve(notice.outcome ?? {});
    }
  }
}
