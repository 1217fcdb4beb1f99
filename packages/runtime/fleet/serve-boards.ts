import { type Cancel, describeError, hasCode, type Requester } from "#core";
import type { Session } from "../client/session.ts";
import { endingOf } from "../client/run-watcher.ts";
import type { Domains } from "../domains/domains.ts";
import { borderSubjects } from "../domains/messages.ts";
import type { BoardLetters } from "./board-letters.ts";
import { FAR_WAIT_MS, type FarCall, type FarCallAnswer } from "./far-calls.ts";

/** Does for boards what they need of this store, which they may not use themselves. */
export function serveBoards(session: Session, domains: Domains, letters: BoardLetters): Cancel {
  const { exchange, seals, own } = domains;
  const self = { domain: own, node: session.env.id };

  async function call({ message, isPosted }: FarCall, board: string): Promise<FarCallAnswer | undefined> {
    try {
      const command = { ...message, replyTo: undefined, command: "" };
      const letter = await letters.admit(board, { run: message.actor, queue: "", command });
      if (typeof letter === "string" || letter.command.type !== "message") return undefined;
      const { command: _, ...admitted } = letter.command;
      return await session.callers.callFor(admitted, isPosted, FAR_WAIT_MS);
    } catch (error) {
      // The board asks again, perhaps of another node.
      if (hasCode(error, "STORE_UNAVAILABLE") || hasCode(error, "CLOSED")) return undefined;
      return { outcome: { error: { ...describeError(error), stack: undefined } }, isPosted };
    }
  }

  async function ending(requester: Requester, board: string): Promise<object | undefined> {
    if (!(await seals.fitsRequester(board, requester))) return undefined;
    // The run may be on another board, whose link is down. It is asked after again.
    return endingOf(session, requester).then(
      (ending) => ({ ending }),
      () => undefined,
    );
  }

  const cancels = [
    exchange.serve(borderSubjects.call(self), call),
    ...(domains.border.isHub ? [exchange.serve(borderSubjects.outcome(self), ending)] : []),
  ];
  return () => cancels.forEach((cancel) => cancel());
}
