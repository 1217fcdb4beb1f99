import { ErrorCode, NatsError } from "nats";
import { messageOf, TroupeError } from "#core";

export const WRONG_LAST_SEQUENCE = 10071;
export const CONCURRENT_WRITE = 10164;
export const NO_MESSAGE = 10037;
export const NO_STREAM = 10059;
export const NO_CONSUMER = 10014;
export const NO_PEERS = 10005;
export const NOT_CLUSTERED = 10074;
export const NOT_ENABLED_FOR_ACCOUNT = 10039;
const NO_LEADER = 10008;

/** The account, the server or the stream has reached its limit of bytes, of consumers or of streams. */
const FULL = new Set([10002, 10023, 10026, 10027, 10028, 10047]);
/** A message, or its headers. */
const TOO_LARGE = new Set([10054, 10097]);
const STORE_FAILED = 10077;
const PURGE_FAILED = 10110;
/** Transient errors with the status 400: a server is down, or another client is writing or creating the same thing. */
const TRANSIENT = new Set([NO_PEERS, CONCURRENT_WRITE, 10013, 10058, 10148]);
/** Permanent errors with the status 500: a stream's settings are invalid, or ask a lone server for replicas. */
const INVALID_SETTINGS = new Set([10052, NOT_CLUSTERED]);

export const apiCodeOf = (error: unknown): number | undefined =>
  error instanceof NatsError ? error.api_error?.err_code : undefined;

export const reasonOf = (error: unknown): string =>
  (error instanceof NatsError && error.api_error?.description) || messageOf(error);

export const isNoResponders = (error: unknown): boolean => error instanceof NatsError && error.code === "503";

export const isTimeout = (error: unknown): boolean => error instanceof NatsError && error.code === "TIMEOUT";

const QUORUM = "If it is a cluster, it is choosing a leader or has lost its quorum: most of its servers must be up.";

function outageOf(cause: unknown): string {
  const reason = reasonOf(cause);
  if (apiCodeOf(cause) === NO_LEADER) return `(it has no leader). ${QUORUM}`;
  if (apiCodeOf(cause) === CONCURRENT_WRITE) return `(an earlier write is still not replicated). ${QUORUM}`;
  if (isNoResponders(cause)) return `(nothing is listening). ${QUORUM}`;
  if (isTimeout(cause)) return `(no answer in time). ${QUORUM}`;
  if (apiCodeOf(cause) === NO_PEERS) return `(${reason}). Creating a stream takes a live server for each replica.`;
  return `(${reason}).`;
}

/** The error for a request that would be refused again, however long one waited. */
function refusalOf(cause: NatsError): TroupeError | undefined {
  const code = apiCodeOf(cause) ?? 0;
  const reason = reasonOf(cause);
  const says = (expected: number, words: RegExp) => code === expected && words.test(reason);
  if (cause.isPermissionError()) {
    const problem = `NATS denies this user a subject that Troupe needs (${reason}).`;
    return new TroupeError("ACCESS_DENIED", problem, { cause });
  }
  if (TOO_LARGE.has(code) || says(STORE_FAILED, /too? large/) || cause.code === `${ErrorCode.MaxPayloadExceeded}`) {
    const problem = `NATS refuses a message of this size (${reason}). Raise the stream's max_msg_size, or give all servers the same max_payload.`;
    return new TroupeError("VALUE_TOO_LARGE", problem, { cause });
  }
  // A server that is down may be the one that has room.
  const noneHasRoom = says(NO_PEERS, /insufficient storage/) && !reason.includes("offline");
  if (FULL.has(code) || says(STORE_FAILED, /maximum|no space/) || noneHasRoom) {
    const problem = `JetStream has no room (${reason}). Prune, or raise its limits; nothing stored is lost.`;
    return new TroupeError("STORE_FULL", problem, { cause });
  }
  const badRequest = cause.api_error?.code === 400 && !TRANSIENT.has(code);
  if (badRequest || INVALID_SETTINGS.has(code) || says(PURGE_FAILED, /not permitted/)) {
    const problem = `JetStream refuses a request (${reason}). Check the settings of the account and of Troupe's streams.`;
    return new TroupeError("STORE_FAILED", problem, { cause });
  }
  return undefined;
}

/** Only `STORE_UNAVAILABLE` is worth a retry. */
export function storeError(cause: unknown): TroupeError {
  if (cause instanceof TroupeError) return cause;
  return (
    (cause instanceof NatsError ? refusalOf(cause) : undefined) ??
    new TroupeError("STORE_UNAVAILABLE", `JetStream is not available ${outageOf(cause)}`, { cause })
  );
}

/** Gives every failure a stable code. */
export async function guarded<T>(operation: Promise<T>): Promise<T> {
  try {
    return await operation;
  } catch (error) {
    throw storeError(error);
  }
}
