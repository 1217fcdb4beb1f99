import { constants } from "node:os";

/** `npx` and `npm run` pass on the Ctrl-C that the terminal has already sent, so one press can arrive twice. */
const ECHO_MS = 100;

let firstAt: number | undefined;

export const isInterrupted = (): boolean => firstAt !== undefined;

/** Resolves at the first SIGINT or SIGTERM, to the exit code that shells give it. A second one exits at once. */
export function interruption(): Promise<number> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM"] as const) {
      const exitCode = 128 + constants.signals[signal];
      process.on(signal, () => {
        if (performance.now() - (firstAt ??= performance.now()) > ECHO_MS) process.exit(exitCode);
        resolve(exitCode);
      });
    }
  });
}
