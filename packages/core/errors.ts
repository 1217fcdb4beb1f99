import { Scrubber } from "./secrets/scrub.ts";

/** Stable codes; `docs/errors.md` says what each means. */
export type ErrorCode =
  | "ACTION_REFUSED"
  | "ADDRESS_UNAVAILABLE"
  | "ACCESS_DENIED"
  | "ADDRESS_REFUSED"
  | "ALREADY_ANSWERED"
  | "ALREADY_HANDLED"
  | "NOT_FAILED"
  | "AMBIGUOUS_PLACE"
  | "AMBIGUOUS_WAIT"
  | "BROKER_UNAVAILABLE"
  | "BUDGET_EXCEEDED"
  | "CANCELLED"
  | "CLOSED"
  | "CLOUD_DISABLED"
  | "COMMAND_FAILED"
  | "COMPUTE_FAILED"
  | "CONTEXT_OVERFLOW"
  | "CRASH_LOOP"
  | "DEADLOCK"
  | "DELIVERY_UNCERTAIN"
  | "DEVICE_BUSY"
  | "DEVICE_UNAVAILABLE"
  | "EDIT_CHANGED"
  | "EDIT_FAILED"
  | "EXECUTOR_FAILED"
  | "FILE_EXISTS"
  | "EXPIRED"
  | "FILE_NOT_FOUND"
  | "CHAT_FORBIDDEN"
  | "FORK_FORBIDDEN"
  | "GRAPH_CHANGED"
  | "HOME_UNKNOWN"
  | "HTTP_FAILED"
  | "ID_CONFLICT"
  | "INSIDE_STEP"
  | "INTERRUPTED"
  | "INVALID_ANSWER"
  | "INVALID_ARGUMENT"
  | "INVALID_BACKUP"
  | "INVALID_EXPORT"
  | "INVALID_FILE"
  | "INVALID_GRAPH"
  | "INVALID_INPUT"
  | "INVALID_MODULE"
  | "INVALID_OUTPUT"
  | "INVALID_ROUTE"
  | "ITEMS_FAILED"
  | "JOIN_STUCK"
  | "LOCAL_DISABLED"
  | "MAX_MESSAGES"
  | "MAX_TURNS"
  | "MCP_UNAVAILABLE"
  | "MISSING_CREDENTIAL"
  | "MISSING_SECRET"
  | "MODEL_FAILED"
  | "MODEL_RATE_LIMITED"
  | "MODEL_REFUSED"
  | "MODEL_REJECTED"
  | "MODEL_TRUNCATED"
  | "MODEL_UNAUTHORIZED"
  | "MODEL_UNAVAILABLE"
  | "NODE_OFFLINE"
  | "NO_JETSTREAM"
  | "OUTBOX_FULL"
  | "OUTPUT_TOO_LARGE"
  | "OUTSIDE_WORKSPACE"
  | "OUT_OF_MEMORY"
  | "QUEUE_FULL"
  | "REPLAY_DIVERGED"
  | "RESTORE_UNFINISHED"
  | "REVIEW_REJECTED"
  | "REVIEW_SUPPRESSED"
  | "REVIEW_UNAVAILABLE"
  | "RUN_ENDED"
  | "RUN_IN_USE"
  | "SERVER_TOO_OLD"
  | "RUN_PRUNED"
  | "SERVER_UNREACHABLE"
  | "SHARED_TYPE"
  | "STORE_CORRUPT"
  | "STORE_FAILED"
  | "STORE_FULL"
  | "STORE_IN_USE"
  | "STORE_NOT_EMPTY"
  | "STORE_TOO_NEW"
  | "STORE_UNAVAILABLE"
  | "SUPERSEDED"
  | "TIMEOUT"
  | "TLS_FAILED"
  | "TOOL_DENIED"
  | "TOOL_FAILED"
  | "TOKEN_REQUIRED"
  | "UNKNOWN_ADAPTER"
  | "UNKNOWN_DEVICE"
  | "UNKNOWN_DOMAIN"
  | "UNKNOWN_MODEL"
  | "UNKNOWN_QUESTION"
  | "UNKNOWN_RUN"
  | "UNKNOWN_SWEEP"
  | "UNKNOWN_TOOL"
  | "UNKNOWN_WORKFLOW"
  | "UNSTORABLE_VALUE"
  | "VALIDATION_FAILED"
  | "VALUE_TOO_LARGE";

const BRAND = Symbol.for("troupe.error");

/** Every error that Troupe raises. A failed run's error keeps the `code` of what its executor threw, if it had one. */
export class TroupeError extends Error {
  override name = "TroupeError";

  constructor(
    readonly code: ErrorCode | (string & {}),
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Throw this to fail at once, whatever attempts are left. */
export class NonRetryableError extends Error {
  override name = "NonRetryableError";

  /** Marks the class across copies of the package, where `instanceof` fails. */
  get [BRAND](): true {
    return true;
  }
}

/** An error as it is stored. */
export interface ErrorInfo {
  code: string;
  message: string;
  name: string;
  stack?: string;
  /** The executor that first threw it. */
  executor?: string;
  /** False when another attempt cannot help. */
  retryable?: false;
  /** The error's own text, number and boolean fields, such as an HTTP `status`. */
  details?: Record<string, string | number | boolean>;
  cause?: ErrorInfo;
}

const MAX_TEXT = 16_384;
const UNREADABLE = "Something that cannot be read was thrown.";
const MAX_CAUSES = 16;
const MAX_DETAILS = 100;
/** Those that are stored in their own right, and those that MessagePack's encoder would take for instructions. */
const NO_DETAILS = new Set([
  "code",
  "message",
  "name",
  "stack",
  "executor",
  "cause",
  "__proto__",
  "constructor",
  "toJSON",
]);

/** Faults in the code or its data, which every attempt would meet again. */
const PERMANENT = new Set<string>([
  "ADDRESS_REFUSED",
  "ALREADY_HANDLED",
  "AMBIGUOUS_WAIT",
  "BUDGET_EXCEEDED",
  "CLOUD_DISABLED",
  "CONTEXT_OVERFLOW",
  "DELIVERY_UNCERTAIN",
  "FORK_FORBIDDEN",
  "INSIDE_STEP",
  "INVALID_ARGUMENT",
  "INVALID_INPUT",
  "INVALID_ROUTE",
  "LOCAL_DISABLED",
  "MAX_TURNS",
  "MISSING_CREDENTIAL",
  "MODEL_REFUSED",
  "MODEL_REJECTED",
  "MODEL_TRUNCATED",
  "MODEL_UNAUTHORIZED",
  "REPLAY_DIVERGED",
  "REVIEW_REJECTED",
  "REVIEW_SUPPRESSED",
  "REVIEW_UNAVAILABLE",
  "UNKNOWN_MODEL",
  "UNSTORABLE_VALUE",
  "VALIDATION_FAILED",
  "VALUE_TOO_LARGE",
] satisfies ErrorCode[]);

const clip = (text: string) => text.slice(0, MAX_TEXT).toWellFormed();

/** More is read than is kept, since a secret that was cut in two would not be recognised. */
const readable = (text: string) => text.slice(0, 2 * MAX_TEXT);

/** What was thrown may be a proxy, or have getters that throw in turn. */
function safely<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const fieldOf = (thrown: unknown, name: PropertyKey): unknown =>
  safely(() => (thrown as Record<PropertyKey, unknown>)[name]);

export function messageOf(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return safely(() => String(thrown)) ?? UNREADABLE;
  const message = fieldOf(thrown, "message");
  return typeof message === "string" ? message : (safely(() => JSON.stringify(thrown)) ?? UNREADABLE);
}

/** What was thrown, and then each `cause` of the one before. */
export function chainOf(thrown: unknown): unknown[] {
  const chain = [thrown];
  for (;;) {
    const last = chain.at(-1);
    // An AggregateError, as from a host with several addresses, has its reasons in a list.
    const cause = fieldOf(last, "cause") ?? fieldOf(fieldOf(last, "errors"), 0);
    if (cause === undefined || cause === null || chain.includes(cause) || chain.length > MAX_CAUSES) return chain;
    chain.push(cause);
  }
}

function detailsOf(thrown: object, scrubber: Scrubber): ErrorInfo["details"] {
  const isList = safely(() => Array.isArray(thrown) || ArrayBuffer.isView(thrown));
  let details: ErrorInfo["details"];
  for (const key of (isList ? undefined : safely(() => Object.keys(thrown).slice(0, MAX_DETAILS))) ?? []) {
    const value = fieldOf(thrown, key);
    if (NO_DETAILS.has(key) && !(key === "code" && typeof value === "number")) continue;
    if (typeof value !== "string" && typeof value !== "number" && typeof value !== "boolean") continue;
    const clean = scrubber.field(key, typeof value === "string" ? readable(value) : value) as typeof value;
    (details ??= {})[clip(key)] = typeof clean === "string" ? clip(clean) : clean;
  }
  return details;
}

function describeOne(thrown: unknown, scrubber: Scrubber): ErrorInfo {
  const clean = (text: string) => clip(scrubber.text(readable(text)));
  const info: ErrorInfo = { code: "EXECUTOR_FAILED", message: clean(messageOf(thrown)), name: "Error" };
  if (typeof thrown !== "object" || thrown === null) return info;

  const [code, name, stack, executor] = ["code", "name", "stack", "executor"].map((key) => fieldOf(thrown, key));
  if (typeof code === "string") info.code = clip(code);
  if (typeof name === "string") info.name = clip(name);
  if (typeof stack === "string" && info.name !== "TroupeError") info.stack = clean(stack);
  if (typeof executor === "string") info.executor = clip(executor);
  if (fieldOf(thrown, BRAND) === true || (info.name === "TroupeError" && PERMANENT.has(info.code)))
    info.retryable = false;
  const details = detailsOf(thrown, scrubber);
  return details ? { ...info, details } : info;
}

/** Leaves out secrets. Never throws, whatever it is given. */
export function describeError(thrown: unknown): ErrorInfo {
  const scrubber = new Scrubber();
  return chainOf(thrown)
    .map((each) => describeOne(each, scrubber))
    .reduceRight((cause, info) => ({ ...info, cause }));
}

const BUILT_IN = new Map([TypeError, RangeError, SyntaxError, ReferenceError].map((type) => [type.name, type]));

/** Makes a stored error throwable. A handler sees this form the first time too, so that replay is no different. */
export function reviveError({ code, message, name, stack, executor, retryable, details, cause }: ErrorInfo): Error {
  const Type = retryable === false ? NonRetryableError : (BUILT_IN.get(name) ?? Error);
  const options = cause && { cause: reviveError(cause) };
  const error = name === "TroupeError" ? new TroupeError(code, message, options) : new Type(message, options);
  if (error.name !== name) error.name = name;
  if (stack) error.stack = stack;
  if (retryable === false && error instanceof TroupeError) Object.defineProperty(error, BRAND, { value: true });
  return Object.assign(error, code === "EXECUTOR_FAILED" ? {} : { code }, executor ? { executor } : {}, details);
}

/** A fault that the kernel finds, in stored form. */
export function fault(code: ErrorCode, message: string): ErrorInfo {
  return { code, message, name: "TroupeError" };
}

export const interruptedError = (executor: string): TroupeError =>
  new TroupeError("INTERRUPTED", `The work of ${JSON.stringify(executor)} on this message was interrupted.`);

export function hasCode(thrown: unknown, ...codes: ErrorCode[]): boolean {
  return thrown instanceof TroupeError && codes.some((code) => code === thrown.code);
}

/** For `catch`: turns an error with one of these codes into nothing. */
export function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

/** Whether it is a failure of the store that waiting will not mend, so that those who await a run should hear of it. */
export const isLasting = (thrown: unknown): thrown is TroupeError =>
  thrown instanceof TroupeError && thrown.code !== "STORE_UNAVAILABLE";

export const closedError = (): TroupeError => new TroupeError("CLOSED", "This troupe has been closed.");
