import { currentMessage, type Packed, type RunState, storageKey } from "#core";
import { type Cursor, requireRun } from "../store/run-store.ts";
import type { Session } from "./session.ts";
import { checkAnswer, closedQuestion, steer } from "./steer.ts";

/** Later than any `seq`, since a question that has its answer never opens again. */
const FOR_GOOD = Number.MAX_SAFE_INTEGER;

async function load(session: Session, id: string): Promise<Cursor & { state: RunState }> {
  session.checkOpen();
  const cursor = await session.env.store.load(storageKey(id));
  return { ...cursor, state: requireRun(cursor.state, id) };
}

/** Whether a keyed actor works for a run that has given the message up. That run's interrupt may still be on its way. */
async function hasLostCaller({ env }: Session, actor: RunState): Promise<boolean> {
  const { id = "", followed, replyTo } = currentMessage(actor)?.delivery ?? {};
  if (!followed || !replyTo || replyTo.domain !== undefined || actor.forkedFrom !== undefined) return false;
  const { state } = await env.store.load(storageKey(replyTo.run));
  return !state?.followers?.has(id);
}

/** Stores an answer with the run that asked, which for a question that a run only shows is the keyed actor behind it. */
export async function answerQuestion(session: Session, id: string, questionId: string, value: Packed): Promise<void> {
  const cursor = await load(session, id);
  const { state } = cursor;
  const shown = state.actorQuestions?.get(questionId);
  const actor = shown && state.followers?.get(shown.message)?.actor;
  if (!shown) await checkAnswer(session, state, questionId, value);
  if (await hasLostCaller(session, state)) throw closedQuestion(state, questionId);

  if (shown && actor !== undefined) await answerQuestion(session, actor, shown.id, value);
  // The actor says so too, but later, and whoever has answered must not be shown the question again.
  const [after, accepted] = await steer(
    session,
    id,
    cursor,
    shown
      ? { type: "question", message: shown.message, id: shown.id, seq: FOR_GOOD, answer: value }
      : { type: "answer", question: questionId, value },
  );
  await session.adopt(after);
  if (!accepted && !shown) throw closedQuestion(after, questionId);
}
