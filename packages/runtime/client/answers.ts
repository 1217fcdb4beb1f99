import {
  conform,
  conformToJsonSchema,
  currentMessage,
  ignoring,
  type JsonSchema,
  type Packed,
  quote,
  type RunState,
  storageKey,
  TroupeError,
  unpack,
  waitOf,
} from "#core";
import type { Session } from "./session.ts";

/** Later than any `seq`, since a question that has its answer never opens again. */
const FOR_GOOD = Number.MAX_SAFE_INTEGER;

function closedQuestion(state: RunState, questionId: string): TroupeError {
  const number = /^q([1-9]\d*)$/.exec(questionId)?.[1];
  const about = `${quote(String(questionId))} of run ${quote(state.id)}`;
  if (number !== undefined && Number(number) <= state.counts.questions) {
    return new TroupeError("ALREADY_ANSWERED", `Question ${about} has already been answered or withdrawn.`);
  }
  const open = [...state.questions.keys(), ...(state.actorQuestions?.keys() ?? [])];
  const hint = open.length > 0 ? `Open: ${open.slice(0, 10).join(", ")}.` : "It has no open question.";
  return new TroupeError("UNKNOWN_QUESTION", `There is no question ${about}. ${hint}`);
}

/** Throws unless the question is open and the value fits its schema. */
async function checkAnswer(session: Session, state: RunState, questionId: string, packed: Packed): Promise<void> {
  const value = unpack(packed);
  const asker = state.questions.get(questionId);
  const wait = asker && waitOf(state, asker);
  if (wait?.kind !== "question" || (wait.until ?? Infinity) <= session.env.backend.clock.now()) {
    throw closedQuestion(state, questionId);
  }
  const what = `The answer to ${questionId}`;
  const schema = asker && session.node?.worker.answerSchemas.find(storageKey(state.id), asker);
  if (schema) await conform(schema, value, "INVALID_ANSWER", what);
  else if (wait.schema) {
    await conformToJsonSchema(
      (await session.env.store.valueOf(wait.schema)) as JsonSchema,
      value,
      "INVALID_ANSWER",
      what,
    );
  }
}

/** Whether a keyed actor works for a run that has given the message up. That run's interrupt may still be on its way. */
async function hasLostCaller({ steering }: Session, actor: RunState): Promise<boolean> {
  const { id = "", followed, replyTo } = currentMessage(actor)?.delivery ?? {};
  if (!followed || !replyTo || replyTo.domain !== undefined) return false;
  const caller = await steering.read(replyTo.run).catch(ignoring("UNKNOWN_RUN"));
  return !caller?.followers?.has(id);
}

/** Throws what `answerQuestion` would for this value, and changes nothing. */
export async function tryAnswer(session: Session, id: string, questionId: string, value: Packed): Promise<void> {
  const state = await session.steering.read(id);
  const shown = state.actorQuestions?.get(questionId);
  const actor = shown && state.followers?.get(shown.message)?.actor;
  if (shown && actor !== undefined) return tryAnswer(session, actor, shown.id, value);
  return checkAnswer(session, state, questionId, value);
}

/** Stores an answer with the run that asked, which for a question that a run only shows is the keyed actor behind it. */
export async function answerQuestion(session: Session, id: string, questionId: string, value: Packed): Promise<void> {
  const state = await session.steering.read(id);
  const shown = state.actorQuestions?.get(questionId);
  const actor = shown && state.followers?.get(shown.message)?.actor;
  if (!shown) await checkAnswer(session, state, questionId, value);
  if (await hasLostCaller(session, state)) throw closedQuestion(state, questionId);

  if (shown && actor !== undefined) await answerQuestion(session, actor, shown.id, value);
  // The actor says so too, but later, and whoever has answered must not be shown the question again.
  const [after, accepted] = await session.steering.send(
    id,
    shown
      ? { type: "question", message: shown.message, id: shown.id, seq: FOR_GOOD, answer: value }
      : { type: "answer", question: questionId, value },
  );
  if (!accepted && !shown) throw closedQuestion(after, questionId);
}
