import { fault } from "../errors.ts";
import type { Scope, Task } from "./state.ts";

/** How a message on an edge with `keep: "latest"` takes the place of the one before it. */

export const SUPERSEDED = fault("SUPERSEDED", "A newer message took its place.");

/** The same edge on two boards is two senders, and neither takes the other's place. */
export const slotOf = ({ message, node, at, delivery }: Task) =>
  [message?.latest, delivery?.replyTo?.domain, node, at].join("\n");

export function forgetLatest(scope: Scope, task: Task): void {
  if (scope.latest?.get(slotOf(task)) === task.id) scope.latest.delete(slotOf(task));
}
