import { TroupeError } from "../errors.ts";
import { dequeue, emptyQueue, sizeOf } from "../queue.ts";
import type { Completion } from "../run/state.ts";
import type { Past } from "./protocol.ts";
import { SharedValues } from "./shared-values.ts";

/** A stored call that a handler is waiting for. */
export interface Operation {
  key: string;
  /** Does the work, or asks the coordinator for it. Not called if the outcome is already recorded. */
  start(): void;
  settle: (completion: Completion) => void;
  /** Whether it only waits on the coordinator, so that the handler could be put away meanwhile. */
  waiting: boolean;
  /** Whether a halt holds it back. */
  haltable: boolean;
  failures: number;
}

interface Spare {
  completion: Completion;
  index: number;
}

/**
 * Matches a handler's calls with their recorded outcomes. Outcomes are handed over one at a time in the recorded
 * order, live or replayed alike, and no new work starts until the handler has caught up with its past.
 */
export class Replay {
  /** How many completions have been taken from the queue. */
  seen = 0;
  halted = false;
  readonly #queue = emptyQueue<Completion>();
  readonly #queuedKeys = new Map<string, number>();
  readonly #spares = new Map<string, Spare>();
  readonly #pending = new Map<string, Operation>();
  /** Waits that an earlier turn opened, and those of them that this turn has not reached yet. */
  readonly #open: Set<string>;
  readonly #unreached: Set<string>;
  readonly #recorded: number;
  readonly #deferred = new Set<Operation>();
  /** Spares that the handler has asked for, the earliest last once sorted. */
  readonly #claimed: Spare[] = [];
  #claimedInOrder = true;
  #sharedValues: SharedValues | undefined;

  constructor(past: Past | undefined) {
    past?.completions.forEach((completion) => this.#enqueue(completion));
    this.#recorded = past?.completions.length ?? 0;
    this.#open = new Set(past?.waiting);
    this.#unreached = new Set(past?.waiting);
    // Only running the step around it reaches such a wait.
    for (const key of past?.nested ?? []) this.#unreached.delete(key);
  }

  get sharedValues(): SharedValues {
    return (this.#sharedValues ??= new SharedValues());
  }

  get catchingUp(): boolean {
    return this.seen < this.#recorded || this.#unreached.size > 0;
  }

  /** Whether nothing can happen until the coordinator says so. */
  get blocked(): boolean {
    return this.#idle((operation) => operation.waiting) && this.#deferred.size === 0;
  }

  /** Whether it awaits anything but steps, which may only be between two attempts. */
  get inWait(): boolean {
    for (const { haltable } of this.#pending.values()) if (!haltable) return true;
    return false;
  }

  /** Whether a halted handler has come to rest. */
  get resting(): boolean {
    return this.halted && this.#idle((operation) => operation.waiting || this.#deferred.has(operation));
  }

  /** Whether the handler waits for something while its past calls for something else. */
  get stuck(): boolean {
    return this.#pending.size > 0 && (this.catchingUp || sizeOf(this.#queue) > 0);
  }

  #idle(isIdle: (operation: Operation) => boolean): boolean {
    if (this.#pending.size === 0 || this.stuck) return false;
    for (const operation of this.#pending.values()) if (!isIdle(operation)) return false;
    return true;
  }

  receive(completion: Completion): void {
    this.#open.delete(completion.key);
    this.#enqueue(completion);
  }

  #enqueue(completion: Completion): void {
    if (completion.shared !== undefined) this.sharedValues.add(completion);
    this.#queue.items.push(completion);
    this.#queuedKeys.set(completion.key, (this.#queuedKeys.get(completion.key) ?? 0) + 1);
  }

  request(operation: Operation): void {
    const { key } = operation;
    this.#pending.set(key, operation);
    this.#unreached.delete(key);
    const spare = this.#spares.get(key);
    if (spare) this.#claimSpare(spare);
    else if (this.#open.has(key)) operation.waiting = true;
    else if (this.#queuedKeys.has(key)) return;
    else if (this.catchingUp || (this.halted && operation.haltable)) this.#deferred.add(operation);
    else operation.start();
  }

  /** Has an operation wait for one more outcome, without starting it again. */
  expect(operation: Operation): void {
    this.#pending.set(operation.key, operation);
    this.#spares.delete(operation.key);
  }

  /** Whether an earlier turn has made this call. */
  knows(key: string): boolean {
    return this.#open.has(key) || this.#queuedKeys.has(key) || this.#spares.has(key);
  }

  /** For an operation that ends without a record. */
  forget(key: string): void {
    this.#pending.delete(key);
  }

  /** Hands over the next outcome, or starts the work that was held back. Gives false if there was nothing to do. */
  advance(): boolean {
    const completion = this.#nextSpare() ?? this.#nextInOrder();
    const operation = completion && this.#pending.get(completion.key);
    if (operation) {
      this.#pending.delete(operation.key);
      if (completion.failures === undefined) operation.settle(completion);
      else this.request(Object.assign(operation, { failures: completion.failures, waiting: false }));
      return true;
    }
    if (completion) return true;
    if (this.catchingUp) return false;
    const held = [...this.#deferred];
    this.#deferred.clear();
    for (const each of held) this.request(each);
    return this.#deferred.size < held.length;
  }

  #nextInOrder(): Completion | undefined {
    while (this.#pending.size > 0) {
      const head = this.#queue.items[this.#queue.head];
      const wanted = head && this.#pending.has(head.key);
      if (!head || !(wanted || head.spare)) return undefined;

      dequeue(this.#queue);
      const left = (this.#queuedKeys.get(head.key) ?? 1) - 1;
      if (left > 0) this.#queuedKeys.set(head.key, left);
      else this.#queuedKeys.delete(head.key);
      const index = this.seen++;
      // A step inside a step is asked for again by each attempt of the outer one.
      if (!wanted || (head.spare && !head.failures)) this.#spares.set(head.key, { completion: head, index });
      if (wanted) return head;
    }
    return undefined;
  }

  #claimSpare(spare: Spare): void {
    if (spare.completion.failures) this.#spares.delete(spare.completion.key);
    this.#claimed.push(spare);
    this.#claimedInOrder = false;
  }

  #nextSpare(): Completion | undefined {
    if (!this.#claimedInOrder) this.#claimed.sort((a, b) => b.index - a.index);
    this.#claimedInOrder = true;
    return this.#claimed.pop()?.completion;
  }

  /** The error for a handler that has not made a call that its past holds, if there is such a call. */
  divergence(executor: string): TroupeError | undefined {
    const skipped = this.#queue.items
      .slice(this.#queue.head)
      .find(({ key, spare }) => !spare && !this.#pending.has(key));
    const [expected] = skipped ? [skipped.key] : this.#unreached;
    if (expected === undefined) return undefined;
    const [instead] = [...this.#deferred].map(({ key }) => key);
    return new TroupeError(
      "REPLAY_DIVERGED",
      `${JSON.stringify(executor)} took another path on replay: it made the call ${expected} before, and now ` +
        `${instead ? `makes ${instead}` : "does not"}. Clocks, randomness and outside reads must go through the context.`,
    );
  }
}
