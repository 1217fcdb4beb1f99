import { TroupeError } from "../errors.ts";
import { quote } from "../names.ts";
import type { Action, WaitRequest } from "../run/entries.ts";
import type { Completion } from "../run/state.ts";
import { unpack } from "../values/codec.ts";
import { LeftBehind } from "./left-behind.ts";
import type { Operation, Replay } from "./replay.ts";
import { isInCallback, type PromiseWatcher, stackAbove, type WatchedPromise } from "./watched-promise.ts";

interface OpenWait {
  operation: Operation;
  promise: WatchedPromise<unknown>;
  /** Its name, if it is a `receive`. */
  signal: string | undefined;
  isQuestion: boolean;
  /** How many outcomes the handler had been given when it made the call. */
  madeAt: number;
  phase: "open" | "withdrawing" | "withdrawn";
  /** A signal that came when nobody wanted it. It is kept from the handler, so that it can be given back. */
  held?: Completion;
  /** Once a suspect has had its signal: its own key, and those of the calls that followed from it. */
  ledTo?: Set<string>;
  deliver(completion: Completion): void;
}

/** Enough to reach a `Promise.all` that waits for a branch of the handler. */
const BRANCH_FRAMES = 50;

const isInBranch = (): boolean =>
  isInCallback() || /\basync Promise\.all(Settled)? /.test(stackAbove(stackAbove, BRANCH_FRAMES));

/**
 * A turn's signals, questions and sleeps. One that has lost a race is withdrawn when the handler next waits or ends,
 * and not sooner, since the handler may keep its promise for another race. If it is awaited even later, it opens again.
 */
export class Races implements PromiseWatcher {
  readonly #waits = new Set<OpenWait>();
  /** The signals that an async function or a combinator was still awaiting when a race that began with it was won. */
  #suspects: OpenWait[] = [];
  readonly #leftBehind = new LeftBehind<OpenWait>();
  /** How many of each race's members are the context's promises. */
  #membersInSight: WeakMap<object, number> | undefined;
  /** The call whose outcome the handler was given last. */
  #latest = "";

  constructor(
    private readonly replay: Replay,
    private readonly scheduleTick: () => void,
  ) {}

  get tellsCombinators(): boolean {
    for (const { signal, isQuestion } of this.#waits) if (signal !== undefined || isQuestion) return true;
    return this.#suspects.length > 0;
  }

  raceBegan(race: object): () => void {
    const inSight = (this.#membersInSight ??= new WeakMap());
    inSight.set(race, (inSight.get(race) ?? 0) + 1);
    // An earlier suspect may have been kept for this race.
    this.#leftBehind.takeBack();
    const fresh = [...this.#waits].filter(({ signal, madeAt }) => signal !== undefined && madeAt === this.replay.seen);
    const rivals = [...this.#suspects.splice(0), ...fresh];
    return () => {
      for (const wait of rivals) {
        if (!this.#waits.has(wait) || !(wait.promise.mayBeLost || wait.promise.isCombined)) continue;
        this.#suspects.push(wait);
        if (inSight.get(race) === 1) this.#leftBehind.beaten(wait);
      }
    };
  }

  called(key: string): void {
    for (const { ledTo } of this.#suspects) if (ledTo?.has(this.#latest)) ledTo.add(key);
    this.#leftBehind.called(key, this.#latest, isInBranch);
  }

  settled(key: string): void {
    this.#latest = key;
    this.#leftBehind.ended(key);
  }

  #isLost(wait: OpenWait): boolean {
    return wait.promise.lost || this.#leftBehind.waits.has(wait);
  }

  promiseWanted(): void {
    if (this.#waits.size > 0) this.scheduleTick();
  }

  /** Refuses a `receive` whose signal an earlier one may take to no purpose. A recorded one has been allowed before. */
  checkReceive(executor: string, key: string, name: string): void {
    const isEarlier = ({ signal, madeAt }: OpenWait) => signal === name && madeAt < this.replay.seen;
    const open = [...this.#waits].find((wait) => isEarlier(wait) && wait.phase === "open" && wait.promise.mayBeLost);
    this.#suspects = this.#suspects.filter((wait) => !isEarlier(wait) || !this.#isCleared(wait));
    const suspect = this.#suspects.find(isEarlier);
    const earlier = suspect ?? open;
    if (!earlier || this.replay.knows(key)) return;
    if (!suspect && isInBranch()) return;
    throw new TroupeError(
      "AMBIGUOUS_WAIT",
      `${quote(executor)} waits for the signal ${quote(name)} again, but its earlier ${earlier.operation.key} may have lost ` +
        "a race and still take that signal. Give Promise.race the promise of ctx.receive itself, or use timeoutMs. " +
        "To wait for two signals, join the branches with Promise.all.",
    );
  }

  /** Refuses a question beside an earlier one whose answer may have nowhere to go. */
  checkAsk(executor: string, key: string): void {
    const earlier = [...this.#waits].find(
      ({ isQuestion, madeAt, phase, promise }) =>
        isQuestion && madeAt < this.replay.seen && phase === "open" && promise.isOnlyRaced,
    );
    if (!earlier || this.replay.knows(key) || isInBranch()) return;
    throw new TroupeError(
      "AMBIGUOUS_WAIT",
      `${quote(executor)} asks another question, but its earlier ${earlier.operation.key} may have lost a race, and an answer to ` +
        "that would be lost. Give Promise.race only the promises of the context, or use timeoutMs.",
    );
  }

  /** A suspect swallows nothing if it has since lost in plain sight, or if the handler has come here by way of its signal. */
  #isCleared(wait: OpenWait): boolean {
    return wait.ledTo ? wait.ledTo.has(this.#latest) : wait.promise.lost;
  }

  track(operation: Operation, request: WaitRequest, promise: WatchedPromise<unknown>): void {
    const signal = request.kind === "signal" ? request.name : undefined;
    const deliver = operation.settle;
    const wait: OpenWait = {
      operation,
      promise,
      signal,
      isQuestion: request.kind === "question",
      madeAt: this.replay.seen,
      phase: "open",
      deliver,
    };
    this.#waits.add(wait);
    operation.settle = (completion) => this.#settle(wait, completion);
  }

  #settle(wait: OpenWait, completion: Completion): void {
    const { operation, promise } = wait;
    const value = wait.signal === undefined ? undefined : completion.value;
    if (completion.withdrawn) {
      this.#leftBehind.ended(operation.key);
      wait.phase = "withdrawn";
      wait.held = undefined;
      operation.waiting = false;
    } else if (value && wait.phase === "withdrawing") {
      // The coordinator gives this signal back, and says so next.
      this.replay.expect(operation);
    } else if (value && (this.#leftBehind.waits.has(wait) || !promise.offer(() => unpack(value)))) {
      wait.held = completion;
      operation.waiting = true;
      this.replay.expect(operation);
    } else {
      this.#waits.delete(wait);
      if (value) wait.ledTo = new Set([operation.key]);
      else this.#suspects = this.#suspects.filter((suspect) => suspect !== wait);
      wait.deliver(completion);
    }
  }

  /** Sees to a loser that the handler wants again. Gives false if there is none. */
  takeUpWanted(): boolean {
    if (this.#leftBehind.isIdle) this.#leftBehind.takeBack();
    for (const wait of this.#waits) {
      const { held, operation } = wait;
      if ((!held && wait.phase !== "withdrawn") || this.#isLost(wait)) continue;
      if (held) {
        wait.held = undefined;
        this.replay.forget(operation.key);
        this.#settle(wait, held);
      } else {
        wait.phase = "open";
        this.replay.request(operation);
      }
      return true;
    }
    return false;
  }

  /** For a replay that cannot go on: its past may have calls that followed from such a signal. Gives false if there is none. */
  takeUpLeftBehind(): boolean {
    if (this.#leftBehind.waits.size === 0 || !this.replay.stuck) return false;
    this.#leftBehind.takeBack();
    return true;
  }

  /** Each withdrawal goes ahead of the new waits among `actions`, so that they get the signal that it gives back. */
  withdrawLosers(actions: Action[]): void {
    if (this.#waits.size === 0 || this.replay.catchingUp) return;
    if (!this.replay.blocked && !actions.some(({ type }) => type === "wait")) return;
    const awaited = actions.flatMap((each) => (each.type === "wait" && each.request.kind === "signal" ? each.key : []));
    const newest = [...this.#waits].filter(({ operation }) => awaited.includes(operation.key));
    // One that may have lost unseen opens again behind a newer one, so that the newer gets the first signal.
    const standsInTheWay = ({ signal, madeAt, promise }: OpenWait) =>
      newest.some((newer) => newer.signal === signal && newer.madeAt > madeAt) && promise.isOnlyRaced;
    for (const wait of this.#waits)
      if (wait.phase === "open" && (this.#isLost(wait) || standsInTheWay(wait))) this.#withdraw(wait, actions);
  }

  /** As the handler ends. A signal may have reached one of its open waits without the turn having heard of it. */
  giveBackSignals(actions: Action[]): void {
    for (const wait of this.#waits)
      if (wait.signal !== undefined && wait.phase === "open") this.#withdraw(wait, actions);
  }

  /** Later waits come to stand before earlier ones, so that their signals are given back in the right order. */
  #withdraw(wait: OpenWait, actions: Action[]): void {
    const { key } = wait.operation;
    wait.phase = "withdrawing";
    wait.held = undefined;
    wait.operation.waiting = false;
    const opened = actions.findLastIndex((action) => action.type === "wait" && action.key === key);
    actions.splice(opened + 1, 0, { type: "withdraw", key });
  }
}
