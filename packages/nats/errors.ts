import { NatsError } from "nats";
import { messageOf, TroupeError } from "#core";

export const WRONG_LAST_SEQUENCE = 10071;
export const NO_MESSAGE = 10037;
export const NO_STREAM = 10059;

/** The account, the server or the stream has reached its limit. */
const FULL = new Set([10002, 10023, 10028, 10047]);
const STORE_FAILED = 10077;

export const apiCodeOf = (error: unknown): number | undefined =>
  error instanceof NatsError ? error.api_error?.err_code : undefined;

export function storeError(cause: unknown): TroupeError {
  if (cause instanceof TroupeError) return cause;
  const code = apiCodeOf(cause) ?? 0;
  const reason = (cause instanceof NatsError && cause.api_error?.description) || messageOf(cause);
  if (FULL.has(code) || (code === STORE_FAILED && /maximum|no space/.test(reason))) {
    return new TroupeError(
      "STORE_FULL",
      `JetStream has no room (${reason}). Raise its limits; nothing stored is lost.`,
      { cause },
    );
  }
  const explained = reason === "503" ? "nothing is listening" : reason === "TIMEOUT" ? "no answer in time" : reason;
  return new TroupeError("STORE_UNAVAILABLE", `JetStream is not available (${explained}).`, { cause });
}

/** Gives every failure a stable code. */
export async function guarded<T>(operation: Promise<T>): Promise<T> {
  try {
    return await operation;
  } catch (error) {
    throw storeError(error);
  }
}
