import { type RunStatus, TroupeError } from "#troupe";
import { hasEnded, messageOf } from "#troupe/internal";
import { EXIT } from "./exit-codes.ts";
import type { Output } from "./print/output.ts";

export function exitCodeOf(status: RunStatus): number {
  if (status === "done") return EXIT.done;
  return hasEnded(status) ? EXIT.failed : EXIT.unfinished;
}

export const hasCode = (error: unknown, ...codes: string[]): error is TroupeError =>
  error instanceof TroupeError && codes.includes(error.code);

/** Gives the exit code. Only an error that nobody foresaw is shown with its stack. */
export function reportError(output: Output, error: unknown): number {
  const refused = error instanceof TroupeError;
  const [code, message] = [refused ? error.code : "UNEXPECTED", messageOf(error)];
  output.note(`${code}: ${(!refused && error instanceof Error && error.stack) || message}`);
  output.result({ error: { code, message } }, () => "");
  return refused ? EXIT.refused : EXIT.failed;
}
