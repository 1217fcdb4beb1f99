/** A value that is a promise only if a user's function made it one. Most do not, and a message then waits for no tick. */
export type Eventual<T> = T | Promise<T>;

export function andThen<T, Next>(value: Eventual<T>, then: (value: T) => Eventual<Next>): Eventual<Next> {
  return value instanceof Promise ? value.then(then) : then(value);
}

/** For what a user's function returns: another library's promise becomes a native one. */
export function toEventual(value: unknown): Eventual<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === "function"
    ? Promise.resolve(value)
    : value;
}

/** Converts the items one after another. */
export function mapInTurn<T, Result>(
  items: readonly T[],
  convert: (item: T) => Eventual<Result>,
  results: Result[] = [],
): Eventual<Result[]> {
  while (results.length < items.length) {
    const result = convert(items[results.length] as T);
    if (result instanceof Promise)
      return result.then((late) => (results.push(late), mapInTurn(items, convert, results)));
    results.push(result);
  }
  return results;
}

const ignore = () => undefined;

/** Keeps a rejection that the handler awaits only later, or never, from bringing down the process. */
export function tolerated<T>(promise: Promise<T>): Promise<T> {
  promise.catch(ignore);
  return promise;
}
