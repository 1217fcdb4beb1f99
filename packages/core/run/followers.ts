import { ensure } from "../maps.ts";
import { currentMessage } from "./current-message.ts";
import type { QuestionNews } from "./entries.ts";
import { addLetter } from "./letters.ts";
import type { ActorQuestion, Envelope, Follower, RunState } from "./state.ts";
import type { Transition } from "./transition.ts";

/**
 * A keyed actor with `followsCaller` works on a message as a part of the run that sent it. That run shows the actor's
 * questions as its own, and interrupts the work when it no longer waits for the reply.
 */

/** In the actor: tells the caller that a question has opened or closed. A caller in another domain could not answer it. */
export function relayQuestion(step: Transition, news: Pick<QuestionNews, "id" | "asked" | "answer">): void {
  const delivery = currentMessage(step.state)?.delivery;
  if (!delivery?.followed || !delivery.replyTo || delivery.replyTo.domain !== undefined) return;
  const { run, queue } = delivery.replyTo;
  addLetter(step, { run, queue, request: { type: "question", message: delivery.id, seq: step.state.seq, ...news } });
}

function closeQuestion(step: Transition, follower: Follower, id: string, answer?: QuestionNews["answer"]): void {
  const heard = follower.questions?.get(id);
  const questionId = heard?.shownAs;
  if (!heard || questionId === undefined) return;
  heard.shownAs = undefined;
  step.state.actorQuestions?.delete(questionId);
  const { executor, path } = follower;
  step.event(answer ? "question.answered" : "question.withdrawn", undefined, {
    executor,
    path,
    questionId,
    data: answer,
  });
  relayQuestion(step, { id: questionId, answer });
}

/** In the caller. Letters keep no order, so each carries the actor's `seq`, and older news of a question is ignored. */
export function receiveQuestionNews(step: Transition, { message, id, seq, asked, answer }: QuestionNews): void {
  const { state } = step;
  const follower = state.followers?.get(message);
  if (!follower) return;
  const heard = ensure((follower.questions ??= new Map() as NonNullable<Follower["questions"]>), id, () => ({
    seq: 0,
  }));
  if (seq <= heard.seq) return;
  heard.seq = seq;
  if (!asked) return closeQuestion(step, follower, id, answer);
  if (heard.shownAs !== undefined) return;

  const questionId = (heard.shownAs = `q${++state.counts.questions}`);
  (state.actorQuestions ??= new Map<string, ActorQuestion>()).set(questionId, { message, id, ...asked });
  const { executor, path } = follower;
  const { question: data, problem: reason, until } = asked;
  step.event("question.asked", undefined, { executor, path, questionId, data, reason, until });
  relayQuestion(step, { id: questionId, asked });
}

/** Forgets a message that has its reply or is no longer wanted, and withdraws the questions that it left open. */
export function dropFollower(step: Transition, message: string): void {
  const { followers, givenUp } = step.state;
  const follower = followers?.get(message);
  if (!follower) return;
  for (const id of follower.questions?.keys() ?? []) closeQuestion(step, follower, id);
  followers?.delete(message);
  givenUp?.delete(message);
}

function interruptOf(message: string, { actor, queue, place }: Follower): Envelope {
  return { run: actor, queue, request: { type: "interrupt", actor, message }, ...(place && { place }) };
}

/** The next attempt of a handler sends the same message again, and takes up the actor's work where it is. */
function awaitsRetry({ unfinished }: RunState, message: string, { caller }: Follower): boolean {
  const kept = unfinished?.get(caller.task)?.get(caller.key)?.get(caller.index);
  return kept !== undefined && "message" in kept && kept.message === message;
}

/** Interrupts the messages whose calls have been given up for good. */
export function interruptGivenUp(step: Transition): void {
  const { state } = step;
  for (const message of state.givenUp ?? []) {
    const follower = state.followers?.get(message);
    if (!follower || awaitsRetry(state, message, follower)) continue;
    addLetter(step, interruptOf(message, follower));
    dropFollower(step, message);
  }
}

/** Those that the run has yet to post, and one for each message that a follower still works on. */
export function interruptsOf({ outbox, followers, lastLetters }: RunState): Envelope[] {
  const unposted = [...outbox.values()].filter(({ request }) => request.type === "interrupt");
  const due = [...(followers ?? [])].map(([message, follower]) => interruptOf(message, follower));
  return [...(lastLetters?.letters ?? []), ...unposted, ...due];
}

/** A run that has ended stores nothing more, so its last interrupts stay in its state, for whoever sees the end to post. */
export function leaveInterrupts(step: Transition): void {
  const { state } = step;
  const letters = interruptsOf({ ...state, lastLetters: undefined });
  for (const message of state.followers?.keys() ?? []) dropFollower(step, message);
  if (letters.length > 0) state.lastLetters = { letters, ticket: state.owner?.ticket };
}
