import type { RunEvent } from "#server/shapes";
import { isRecord } from "../data/format.ts";

/** A transcript says that a turn failed, and only the history says why. */
export interface FailedTurns {
  /** The event with which each failed, by the turn's id. */
  byTurn: Map<string, RunEvent>;
  /** Set if the last turn to end has failed. A reply that was to be made anew leaves no other trace. */
  latest?: RunEvent;
}

export function failedTurnsIn(events: RunEvent[], agent: string): FailedTurns {
  const found: FailedTurns = { byTurn: new Map() };
  let turn: string | undefined;
  for (const event of events) {
    const { type, path, name, data } = event;
    if (path !== agent) continue;
    if (type === "custom" && name === "conversation" && isRecord(data) && typeof data.turn === "string") {
      [turn, found.latest] = [data.turn, undefined];
    } else if (type === "executor.failed" || type === "executor.completed") {
      found.latest = type === "executor.failed" ? event : undefined;
      if (found.latest && turn !== undefined) found.byTurn.set(turn, event);
      turn = undefined;
    }
  }
  return found;
}
