let due: (() => void)[] = [];

/**
 * Like `setImmediate`, but all callbacks run in one go. The NATS client writes to its socket after each turn, so
 * this lets the appends of many runs share one system call.
 */
export function soon(callback: () => void): void {
  if (due.push(callback) > 1) return;
  setImmediate(() => {
    const callbacks = due;
    due = [];
    for (const each of callbacks) each();
  });
}
