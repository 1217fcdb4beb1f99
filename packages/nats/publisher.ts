import { type ApiError, createInbox, ErrorCode, type Msg, type MsgHdrs, type NatsConnection, NatsError } from "nats";
import { isObject } from "#core";
import type { Denials } from "./denials.ts";
import { isTimeout, isNoResponders } from "./errors.ts";

const CHECKS_PER_TIMEOUT = 10;

interface Pending {
  subject: string;
  checks: number;
  resolve: (sequence: number) => void;
  reject: (error: unknown) => void;
}

function sequenceIn(answer: Msg): number {
  if (answer.data.length === 0 && answer.headers?.code === 503) throw NatsError.errorForCode(ErrorCode.NoResponders);
  const ack: unknown = JSON.parse(answer.string());
  const { error, seq } = (isObject(ack) ? ack : {}) as { error?: ApiError; seq?: unknown };
  if (error) throw Object.assign(new NatsError(error.description, String(error.code)), { api_error: error });
  if (typeof seq !== "number") throw NatsError.errorForCode(ErrorCode.JetStreamInvalidAck);
  return seq;
}

/**
 * Publishes to JetStream. The client's own `publish` makes a timer and an error with its
 * stack for every message, which is a fifth of a busy node's work.
 */
export class Publisher {
  readonly #inbox: string;
  readonly #pending = new Map<string, Pending>();
  #sent = 0;
  #listening = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly nats: NatsConnection,
    private readonly timeoutMs: number,
    denials: Denials,
    /** Finds out why a subject's stream did not answer. */
    private readonly explain: (subject: string, error: unknown) => Promise<Error>,
    inboxPrefix?: string,
  ) {
    this.#inbox = `${createInbox(inboxPrefix)}.`;
    void nats.closed().then(() => this.#fail(NatsError.errorForCode(ErrorCode.ConnectionClosed)));
    denials.listen((error, denied) => this.#fail(error, ({ subject }) => subject === denied));
  }

  /** Gives the message's sequence in its stream, once it is stored. */
  publish(subject: string, data: Uint8Array, headers?: MsgHdrs): Promise<number> {
    return new Promise((resolve, reject) => {
      if (!this.#listening) this.#listen();
      const reply = this.#inbox + ++this.#sent;
      this.nats.publish(subject, data, { reply, headers });
      this.#pending.set(reply, { subject, checks: 0, resolve, reject });
      this.#timer ??= setInterval(() => this.#expire(), this.timeoutMs / CHECKS_PER_TIMEOUT).unref();
    });
  }

  #listen(): void {
    const callback = (error: NatsError | null, answer: Msg) => {
      if (!error) return this.#settle(answer);
      // The server has refused the subscription, and so ended it.
      this.#listening = false;
      this.#fail(error);
    };
    this.nats.subscribe(`${this.#inbox}*`, { callback });
    this.#listening = true;
  }

  #settle(answer: Msg): void {
    const { subject } = answer;
    const pending = this.#pending.get(subject);
    this.#pending.delete(subject);
    try {
      pending?.resolve(sequenceIn(answer));
    } catch (error) {
      if (pending) this.#reject(pending, error);
    }
  }

  #reject({ subject, reject }: Pending, error: unknown): void {
    if (isNoResponders(error) || isTimeout(error)) void this.explain(subject, error).then(reject);
    else reject(error);
  }

  #fail(error: NatsError, matches: (pending: Pending) => boolean = () => true): void {
    for (const [reply, pending] of this.#pending) {
      if (matches(pending) && this.#pending.delete(reply)) this.#reject(pending, error);
    }
  }

  #expire(): void {
    this.#fail(NatsError.errorForCode(ErrorCode.Timeout), (pending) => ++pending.checks > CHECKS_PER_TIMEOUT);
    if (this.#pending.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
