import { setTimeout as delay } from "node:timers/promises";
import { type ActorMessage, executorOfActor, type Outcome, type Place, quote, TroupeError } from "#core";
import type { Session } from "../client/session.ts";
import type { Domains } from "../domains/domains.ts";
import { borderSubjects, type Found } from "../domains/messages.ts";

/** A board may not use the hub's store, so it has one of the hub's nodes make its calls to keyed actors there. */

export interface FarCall {
  message: ActorMessage;
  /** Set once the message is known to be stored there, so that it is only waited for. */
  isPosted: boolean;
}

/** Has no outcome if the actor is still at work. */
export interface FarCallAnswer {
  outcome?: Outcome;
  isPosted: boolean;
}

/** The node answers after this long, whether or not the actor has replied. */
export const FAR_WAIT_MS = 3000;
const ANSWER_MS = 2 * FAR_WAIT_MS;
/** A larger message gets more time, as if the link carried this many bytes a millisecond. */
const SLOWEST_LINK = 10;
/** If no node there has taken the message by now, the link is down. */
const UNREACHED_MS = 10_000;

export async function callAbroad(
  session: Session,
  { routes, exchange }: Domains,
  place: Place | undefined,
  message: ActorMessage,
  timeoutMs: number | undefined,
): Promise<Outcome> {
  const startedAt = performance.now();
  const size = message.value instanceof Uint8Array ? message.value.length : 0;
  const stop = new AbortController();

  async function keepAsking(): Promise<Outcome> {
    const call: FarCall = { message, isPosted: false };
    let wasSent = false;
    for (let node: Found | undefined, round = 0; !stop.signal.aborted; round++) {
      session.checkOpen();
      node ??= await routes.seek({ place, executor: executorOfActor(message.actor) });
      if (stop.signal.aborted) break;
      // An answer may be large too, and its size is not known, so each try waits longer.
      const limitMs = ANSWER_MS * (call.isPosted || wasSent ? Math.min(1 + round, 10) : 1) + size / SLOWEST_LINK;
      const answer = node && (await exchange.ask<FarCallAnswer>(borderSubjects.call(node), call, limitMs));
      if (answer?.outcome) return answer.outcome;
      if (node && !message.named) call.message = { ...message, firstSentAt: message.sentAt };
      wasSent ||= node !== undefined;
      if (answer) [call.isPosted, round] = [answer.isPosted, 0];
      else node = undefined;
      if (!call.isPosted && timeoutMs === undefined && performance.now() - startedAt > UNREACHED_MS) {
        const fate = wasSent ? "The call may have arrived." : "The call was not sent.";
        throw new TroupeError("STORE_UNAVAILABLE", `No node that hosts ${quote(message.actor)} is in reach. ${fate}`);
      }
    }
    return {};
  }

  const timedOut = async (ms: number): Promise<never> => {
    await delay(ms, undefined, { signal: stop.signal });
    throw new TroupeError("TIMEOUT", `${quote(message.actor)} did not reply within ${ms} ms.`);
  };
  try {
    return await Promise.race([keepAsking(), ...(timeoutMs === undefined ? [] : [timedOut(timeoutMs)])]);
  } finally {
    stop.abort();
  }
}
