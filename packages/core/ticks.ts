let due: (() => void)[] = [];

/**
 * Like `setImmediate`, but all callbacks run in one go, together with those that they add. So the appends of many runs
 * share one commit, or one write to a socket.
 */
export function soon(callback: () => void): void {
  if (due.push(callback) > 1) return;
  setImmediate(() => {
    try {
      for (const each of due) each();
    } finally {
      due = [];
    }
  });
}

const RESOLVED = Promise.resolve();

/** Like `queueMicrotask`, without the async resource that Node makes for each of those. */
export function microtask(callback: () => unknown): void {
  void RESOLVED.then(callback);
}
