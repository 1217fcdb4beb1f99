import { assign, fromPromise, raise, setup } from "xstate";
import { messageOf } from "#core";

type Effects = Record<"createClient" | "subscribe" | "disconnect", () => Promise<void>> &
  Record<"goOnline" | "goOffline" | "destroy" | "reportRecovery", () => void> & {
    reportLoss: (reason: string) => void;
  };

type ConnectionEvent =
  | { type: "accepted" | "connected" | "recovered" | "slow" | "answered" }
  | { type: "failed" | "dropped" | "close"; error: unknown };

const types: { context?: { reason: string }; events?: ConnectionEvent } = {};

const DISCONNECT_MS = 250;

/** `network` follows the client, which reconnects by itself. `health` says whether the broker is worth waiting for. */
export const connectionMachine = ({ createClient, subscribe, disconnect, reportLoss, ...effects }: Effects) =>
  setup({
    types,
    actors: {
      createClient: fromPromise(createClient),
      subscribe: fromPromise(subscribe),
      disconnect: fromPromise(disconnect),
    },
    actions: {
      ...effects,
      fail: raise((_, error: string) => ({ type: "failed" as const, error })),
      keepReason: assign({ reason: ({ event }) => messageOf("error" in event && event.error) }),
      reportLoss: ({ context }) => reportLoss(context.reason),
    },
  }).createMachine({
    context: { reason: "" },
    type: "parallel",
    invoke: {
      src: "createClient",
      onError: { actions: { type: "fail", params: ({ event }) => messageOf(event.error) } },
    },
    states: {
      network: {
        initial: "offline",
        states: {
          offline: { on: { accepted: "online", close: "closed" } },
          online: {
            entry: "goOnline",
            exit: "goOffline",
            on: { dropped: "offline", close: "closing" },
            initial: "accepted",
            states: {
              // What the broker has kept for the session can come before the client says that it is connected.
              accepted: { on: { connected: { target: "subscribing", actions: raise({ type: "recovered" }) } } },
              subscribing: {
                tags: "connected",
                invoke: {
                  src: "subscribe",
                  onDone: "subscribed",
                  onError: { actions: { type: "fail", params: ({ event }) => refusalOf(event.error) } },
                },
              },
              subscribed: { tags: ["connected", "ready"] },
            },
          },
          closing: {
            invoke: { src: "disconnect", onDone: "closed", onError: "closed" },
            after: { [DISCONNECT_MS]: "closed" },
          },
          closed: { entry: "destroy" },
        },
      },
      health: {
        initial: "prompt",
        on: { close: ".closed" },
        states: {
          prompt: { on: { failed: "failing", dropped: "failing", slow: "slow" } },
          slow: { on: { failed: "failing", dropped: "failing", answered: "prompt", recovered: "prompt" } },
          // An outage is reported once. A drop keeps the reason of the error that came before it, which says more.
          failing: {
            tags: "unusable",
            entry: ["keepReason", "reportLoss"],
            on: { failed: { actions: "keepReason" }, recovered: { target: "prompt", actions: "reportRecovery" } },
          },
          closed: { tags: "unusable", entry: "keepReason" },
        },
      },
    },
  });

const refusalOf = (error: unknown) => `it refused a subscription: ${messageOf(error)}`;
