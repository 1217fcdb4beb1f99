/**
 * The promises that a context gives can tell when they have lost a `Promise.race`. A race hands the same two functions
 * to the `then` of each member, so once one member has called them, the others are of no use to it any more.
 */

export interface PromiseWatcher {
  /** Whether it matters now which of the built-in combinators a promise is given to. Finding out takes a stack trace. */
  readonly tellsCombinators: boolean;
  /** A watched promise has joined the race that `settle` ends. What this gives is called if that promise wins. */
  raceBegan(settle: object): () => void;
  /** A promise has been awaited, or given a callback. */
  promiseWanted(): void;
}

type Callback = ((value: never) => unknown) | null | undefined;

interface Listener {
  onFulfilled: Callback;
  onRejected: Callback;
  /** What `then` returned. */
  next: WatchedPromise<unknown>;
  /** `other` is any other built-in function, such as that of an async function that returns the promise. */
  madeBy: "user" | "race" | "all" | "other";
}

/** The built-in functions that have settled their promise, and so do nothing if they are called again. */
const used = new WeakSet<object>();
const isUsed = ({ onFulfilled, onRejected }: Listener) =>
  Boolean((onFulfilled && used.has(onFulfilled)) || (onRejected && used.has(onRejected)));

const isBuiltIn = (callback: Callback): callback is NonNullable<Callback> =>
  typeof callback === "function" && callback.name === "" && String(callback).endsWith("{ [native code] }");

/** The frames above `callee`, with the async functions and combinators that wait for them. */
export function stackAbove(callee: (...args: never[]) => unknown, frames: number): string {
  const holder = { stack: "" };
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = frames;
  Error.captureStackTrace(holder, callee);
  Error.stackTraceLimit = stackTraceLimit;
  return String(holder.stack);
}

function combinatorOf(stack: string): Listener["madeBy"] {
  if (/\.(race|any) \(<anonymous>\)/.test(stack)) return "race";
  return /\.(all|allSettled) \(<anonymous>\)/.test(stack) ? "all" : "other";
}

const ignore = () => undefined;
/** While `then` runs: the class of the promise that it is to make. */
let species: unknown;
/** The promise whose `constructor` was read last. */
let lastRead: unknown;
let callbacksRunning = 0;

/** Whether a `then` callback of one of these promises is running. No stack trace shows what waits for such a branch. */
export const isInCallback = (): boolean => callbacksRunning > 0;

function counted(callback: Callback): Callback {
  if (typeof callback !== "function") return callback;
  return (value) => {
    callbacksRunning++;
    try {
      return callback(value);
    } finally {
      callbacksRunning--;
    }
  };
}

export class WatchedPromise<T> extends Promise<T> {
  #watcher: PromiseWatcher | undefined;
  #awaits = 0;
  #listeners: Listener[] | undefined;

  static {
    // `await` never calls `then` on a real promise, but it does read this. Giving `Promise` keeps it as quick as for any.
    void Object.defineProperty(this.prototype, "constructor", {
      get(this: object) {
        if (!species && #awaits in this) WatchedPromise.#noteAwait(this);
        return species ?? Promise;
      },
    });
  }

  static #noteAwait(promise: WatchedPromise<unknown>): void {
    promise.#awaits++;
    promise.#watcher?.promiseWanted();
    lastRead = promise;
  }

  /** Its rejection may be awaited late or never, and is no error of the process. */
  static watch<T>(watcher: PromiseWatcher, start: (self: WatchedPromise<unknown>) => Promise<T>): Promise<T> {
    let [resolve, reject]: [(value: T) => void, (error: unknown) => void] = [ignore, ignore];
    const promise = new WatchedPromise<T>((...settlers) => ([resolve, reject] = settlers));
    promise.#watcher = watcher;
    start(promise).then(resolve, (error: unknown) => {
      void promise.#derive(Promise, undefined, ignore);
      reject(error);
    });
    return promise;
  }

  #derive(type: unknown, onFulfilled: Callback, onRejected: Callback): Promise<unknown> {
    species = type;
    try {
      return super.then(onFulfilled as (value: T) => unknown, onRejected as (error: unknown) => unknown);
    } finally {
      species = undefined;
    }
  }

  override then<A = T, B = never>(
    onFulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    onRejected?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    const watcher = this.#watcher;
    let madeBy: Listener["madeBy"] = "user";
    if (isBuiltIn(onFulfilled)) {
      // A combinator reads `constructor` just before it calls this, which was no `await` after all.
      if (lastRead === this) this.#awaits--;
      // eslint-disable-next-line @typescript-eslint/unbound-method -- It only marks where the stack is cut.
      madeBy = watcher?.tellsCombinators ? combinatorOf(stackAbove(WatchedPromise.prototype.then, 1)) : "other";
    }
    lastRead = undefined;

    const won = madeBy === "race" && onFulfilled ? watcher?.raceBegan(onFulfilled) : undefined;
    const noting = (callback: Callback): Callback =>
      madeBy === "user" || !isBuiltIn(callback)
        ? counted(callback)
        : (value) => (used.add(callback), won?.(), callback(value));
    const next = this.#derive(WatchedPromise, noting(onFulfilled), noting(onRejected)) as WatchedPromise<A | B>;
    next.#watcher = watcher;
    (this.#listeners ??= []).push({ onFulfilled, onRejected, next, madeBy });
    watcher?.promiseWanted();
    return next;
  }

  get #untouched(): boolean {
    return this.#awaits === 0 && !this.#listeners;
  }

  /** A `catch` that leads nowhere only silences errors. */
  get #takers(): Listener[] {
    return this.#listeners?.filter(({ onFulfilled, next }) => onFulfilled || !next.#untouched) ?? [];
  }

  get #remainingTakers(): Listener[] {
    return this.#takers.filter((listener) => !isUsed(listener) && !listener.next.lost);
  }

  /** Whether all that ever wanted its value are races that are over. */
  get lost(): boolean {
    return this.#awaits === 0 && this.#takers.length > 0 && this.#remainingTakers.length === 0;
  }

  /** Whether its value goes somewhere that may have lost a race unseen, such as into an async function. */
  get mayBeLost(): boolean {
    return this.#leadsOutOfSight(true);
  }

  /** Whether a combinator that is still open has it. That combinator may itself have lost a race. */
  get isCombined(): boolean {
    return this.#remainingTakers.some(({ madeBy, next }) => madeBy === "race" || madeBy === "all" || next.isCombined);
  }

  /** Whether races are all that want it, and no promise of the context has won them. Another kind may have, unseen. */
  get isOnlyRaced(): boolean {
    const takers = this.#remainingTakers;
    return this.#awaits === 0 && takers.length > 0 && takers.every(({ madeBy }) => madeBy === "race");
  }

  #leadsOutOfSight(isFirst: boolean): boolean {
    if (this.#awaits > 0) return true;
    return this.#remainingTakers.some(
      ({ madeBy, next }) => madeBy === "other" || (madeBy === "race" && !isFirst) || next.#leadsOutOfSight(false),
    );
  }

  /**
   * Gives whether anyone wants the value. A race that another kind of promise has won shows only now: its function
   * ignores what it is given, where an open race would look for a `then` on it.
   */
  offer(value: () => unknown): boolean {
    if (!this.isOnlyRaced) return !this.lost;

    let taken = false;
    const copy = value();
    const probe = {
      get then() {
        taken = true;
        return (resolve: (value: unknown) => void) => resolve(copy);
      },
    };
    for (const { onFulfilled } of this.#remainingTakers) {
      onFulfilled?.(probe as never);
      if (onFulfilled) used.add(onFulfilled);
    }
    return taken;
  }
}
