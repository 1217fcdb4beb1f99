import type { ErrorInfo } from "../errors.ts";
import { currentMessage } from "./current-message.ts";
import type { FailedMessage, RunState, Task } from "./state.ts";

/**
 * A keyed actor's message that fails commits no state, and its handler may not even get to run again, as after a
 * timeout. So the events that it asked to have kept stay in the inbox, until a later handler has committed.
 */

/** A caller's retry sends the same message again, which takes the place of the one that failed. */
function othersThan(task: Task | undefined, failed: FailedMessage[] = []): FailedMessage[] {
  const seed = task?.delivery?.stepSeed;
  return seed === undefined ? failed : failed.filter(({ stepSeed }) => stepSeed !== seed);
}

/** The messages that have failed since the last one that did not, oldest first. */
export const failedMessagesOf = (state: RunState): FailedMessage[] =>
  othersThan(currentMessage(state), state.inbox?.failed);

/** Only the message that was being handled has kept events, so the list never changes under a handler. */
export function updateFailedMessages({ inbox }: RunState, task: Task, error: ErrorInfo | undefined): void {
  if (!inbox || !task.delivery) return;
  const [{ id, stepSeed }, kept] = [task.delivery, task.log?.kept];
  if (!error) delete inbox.failed;
  else if (kept)
    inbox.failed = [...othersThan(task, inbox.failed), { id, code: error.code, kept, ...(stepSeed && { stepSeed }) }];
}
