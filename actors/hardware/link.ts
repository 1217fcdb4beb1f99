import { assign, createActor, fromPromise, setup, waitFor } from "xstate";
import { hasCode, messageOf, quote, TroupeError } from "#core";
import { backoffMs, SerialQueue } from "#io";
import type { Activity } from "./activity.ts";
import type { Connection } from "./driver.ts";

const RETRY = { firstMs: 100, longestMs: 5000 };
/** The wait for a lost device must not keep the process alive. */
const clock = {
  setTimeout: (fire: () => void, ms: number) => setTimeout(fire, ms).unref(),
  clearTimeout: (timer: NodeJS.Timeout) => clearTimeout(timer),
};

type LinkEvent =
  { type: "needed" | "worked" | "close" } | { type: "opened"; output: Connection } | { type: "lost"; error: unknown };

const types: { context?: { connection?: Connection; cause?: unknown; failures: number }; events?: LinkEvent } = {};

function linkMachine(activity: Activity, connect: () => Promise<Connection>, retry: () => void) {
  const name = quote(activity.name);
  return setup({
    types,
    actors: {
      connect: fromPromise(connect),
      disconnect: fromPromise<void, Connection | undefined>(async ({ input }) => input?.close()),
    },
    actions: {
      keepConnection: assign({ connection: ({ event }) => ("output" in event ? event.output : undefined) }),
      keepCause: assign({ cause: ({ event }) => "error" in event && event.error }),
      countLoss: ({ context: { cause } }) =>
        activity.problems.count("lost", `${name} is lost, and will be reopened: ${messageOf(cause)}`),
      reportDown: ({ context }) => activity.health(messageOf(context.cause)),
      reportUp: () => (activity.health(undefined), activity.log.info(`${name} is open again.`)),
    },
    delays: { backoff: ({ context }) => backoffMs(RETRY, context.failures) },
  }).createMachine({
    context: { failures: 0 },
    initial: "unopened",
    on: { close: ".closed" },
    states: {
      unopened: { on: { opened: { target: "up", actions: "keepConnection" } } },
      up: { id: "up", entry: assign({ failures: 0 }), on: { lost: { target: "down", actions: "keepCause" } } },
      down: {
        entry: "countLoss",
        initial: "disconnecting",
        states: {
          disconnecting: {
            tags: "busy",
            entry: "reportDown",
            invoke: { src: "disconnect", input: (at) => at.context.connection, onDone: "waiting", onError: "waiting" },
            exit: assign({ connection: undefined }),
          },
          waiting: {
            after: { backoff: { actions: retry } },
            on: { needed: { target: "reopening", actions: assign({ failures: (at) => at.context.failures + 1 }) } },
          },
          reopening: {
            tags: "busy",
            invoke: {
              src: "connect",
              onDone: { target: "reopened", actions: "keepConnection" },
              onError: { target: "waiting", actions: ["keepCause", "reportDown"] },
            },
          },
          // A broken device may open and then fail again, so it counts as down until it has done some work.
          reopened: {
            after: { backoff: { actions: retry } },
            on: {
              worked: { target: "#up", actions: "reportUp" },
              lost: { target: "disconnecting", actions: "keepCause" },
            },
          },
        },
      },
      closed: { entry: assign({ connection: undefined }) },
    },
  });
}

/** Keeps one line's connection open: it does one thing at a time, and opens another when the device is lost. */
export class Link<Open extends Connection> {
  readonly #queue = new SerialQueue();
  readonly #actor;

  constructor(
    private readonly activity: Activity,
    private readonly connect: (lost: (cause: unknown) => void) => Promise<Open>,
  ) {
    const retry = (): void => void this.use(() => undefined).catch(() => undefined);
    this.#actor = createActor(linkMachine(activity, this.#connect, retry), { clock }).start();
  }

  get connection(): Open | undefined {
    const state = this.#actor.getSnapshot();
    return state.hasTag("busy") ? undefined : (state.context.connection as Open | undefined);
  }

  /** The first failure is the caller's to report: it is more likely a mistake than a loose cable. */
  async open(): Promise<void> {
    const open = async () => this.#actor.send({ type: "opened", output: await this.#connect() });
    await this.#queue.run(open).catch((cause: unknown) => {
      throw new TroupeError("DEVICE_UNAVAILABLE", `Cannot open ${quote(this.activity.name)}: ${messageOf(cause)}`);
    });
  }

  /** Throws `DEVICE_UNAVAILABLE` if the device is lost, and cannot be reopened now. */
  use<T>(work: (connection: Open) => T | Promise<T>): Promise<T> {
    return this.#queue.run(async () => {
      const name = quote(this.activity.name);
      const { value, context } = await this.#send({ type: "needed" });
      if (value === "closed" || value === "unopened") throw new TroupeError("CLOSED", `${name} has been released.`);
      try {
        if (!this.connection) throw context.cause;
        const result = await work(this.connection);
        this.#actor.send({ type: "worked" });
        return result;
      } catch (error) {
        if (hasCode(error, "INVALID_ARGUMENT", "INVALID_INPUT", "CANCELLED")) throw error;
        await this.#send({ type: "lost", error });
        throw new TroupeError("DEVICE_UNAVAILABLE", `${name} is out of reach: ${messageOf(error)}`);
      }
    });
  }

  /** Runs in turn with the other work, whether or not the device is there. */
  between(work: () => void): Promise<void> {
    return this.#queue.run(work);
  }

  close(): Promise<void> {
    return this.#queue.run(async () => {
      const { connection, activity } = this;
      this.#actor.send({ type: "close" });
      await connection?.close().catch((error: unknown) => {
        activity.log.warn(`${quote(activity.name)} did not close: ${messageOf(error)}`);
      });
    });
  }

  /** Resolves once the event's opening or closing has ended, so that the next piece of work finds the link at rest. */
  #send(event: LinkEvent) {
    this.#actor.send(event);
    return waitFor(this.#actor, (state) => !state.hasTag("busy"));
  }

  readonly #connect = async (): Promise<Open> => {
    let connection: Open | undefined = undefined;
    // A loss waits for its turn, so that one during the opening is seen once that has ended.
    const lose = async (error: unknown) => connection === this.connection && this.#send({ type: "lost", error });
    return (connection = await this.connect((error) => void this.#queue.run(() => connection && lose(error))));
  };
}
