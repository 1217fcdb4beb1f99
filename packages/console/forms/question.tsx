import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Answer, Wait } from "#server/shapes";
import { hasCode, post, runPath, withQuery } from "../data/client.ts";
import { isRecord } from "../data/format.ts";
import type { Kept } from "../data/use-kept.ts";
import { useResource } from "../data/use-resource.ts";
import { Icon } from "../parts/icon.tsx";
import { focusMain, When } from "../parts/page.tsx";
import { Value } from "../parts/value.tsx";
import { AnswerForm } from "./answer-form.tsx";
import { type Attempt, Outcome } from "./outcome.tsx";
import { typesIn } from "./values.ts";

const HEADLINES = ["question", "prompt", "title", "message", "text"];
const TOO_LATE = ["ALREADY_ANSWERED", "RUN_ENDED", "RUN_PRUNED", "UNKNOWN_QUESTION", "UNKNOWN_RUN"];

export type Asked = Wait & { runId: string; runCreatedAt: number; workflow?: string; question?: unknown };

/** A run's id is free again once it is erased, and its successor's questions are others. */
export const keyOfQuestion = ({ questionId, runCreatedAt, runId }: Asked): string =>
  `${questionId} ${runCreatedAt} ${runId}`;

/** A question is text or any other value. Of an object, the field that reads as the question goes first. */
function split(question: unknown): { headline: string; rest?: unknown } {
  if (typeof question === "string") return { headline: question };
  if (!isRecord(question)) return { headline: "A run needs an answer", rest: question };
  const key = HEADLINES.find((each) => typeof question[each] === "string");
  const rest = Object.entries(question).filter(([each]) => each !== key);
  return {
    headline: key === undefined ? "A run needs an answer" : String(question[key]),
    rest: rest.length > 0 ? Object.fromEntries(rest) : undefined,
  };
}

interface QuestionProps {
  kept: Kept<Asked>;
  /** Says where it comes from. */
  children?: ComponentChildren;
}

/** A question with its form. When it closes, it stays and says how. */
export function Question({ kept, children }: QuestionProps) {
  const { item: wait, listed } = kept;
  const { runId, runCreatedAt, questionId, question, problem, until } = wait;
  const [attempt, setAttempt] = useState<Attempt>();
  const [isSettled, setSettled] = useState(false);
  const isInDoubt = attempt ? !attempt.stored : !listed;
  const [isErased, setErased] = useState(false);
  const { data, error, code } = useResource<Answer>(
    (isInDoubt || problem) && !isErased ? withQuery(runPath(runId, "answer"), { questionId, runCreatedAt }) : undefined,
    { revision: `${listed} ${isInDoubt}`, everyMs: isInDoubt && !isSettled ? 3000 : undefined },
  );
  useEffect(() => void (code === "UNKNOWN_RUN" && setErased(true)), [code]);
  const stored: Answer | undefined = isErased ? { status: "gone" } : data;
  const hasClosed = stored !== undefined && stored.status !== "open";
  useEffect(() => setSettled(hasClosed), [hasClosed]);

  // The form is drawn once, with the answer that was refused.
  const first = useRef<{ refused?: Answer["refused"] }>(undefined);
  if (!problem || stored || error) first.current ??= { refused: stored?.refused };
  const refused = first.current?.refused;
  useEffect(() => refused && kept.replace(keyOfQuestion({ ...wait, questionId: refused.questionId })), [refused]);
  if (!first.current) return null;

  async function send(value: unknown) {
    try {
      await post(runPath(runId, "answer"), { questionId, runCreatedAt, value, types: typesIn(value) });
      setAttempt({ value, stored: true });
    } catch (error) {
      if (!hasCode(error, ...TOO_LATE)) throw error;
      kept.pin();
      setAttempt({ value, stored: false });
    }
    focusMain();
  }

  const isOver = attempt !== undefined || (hasClosed && !listed);
  // A question that has lost a race may be asked again, under the same id.
  const dismiss = listed && !attempt?.stored && stored?.status === "open" ? () => setAttempt(undefined) : kept.drop;
  const outcome = isOver && <Outcome attempt={attempt} stored={stored} until={until} onDismiss={dismiss} />;
  const { headline, rest } = split(question);
  return (
    <article class="card question" aria-label={`Question ${questionId} of ${runId}`}>
      <div class="asked">
        <p class="facts">
          <span class={`${isOver ? "idle" : "waiting"} toned`}>
            <Icon name="question" />
            {wait.path} {isOver ? "asked" : problem ? "asks again" : "asks"}
          </span>
          {children}
          {until !== undefined && !isOver && (
            <span>
              {until > Date.now() ? "times" : "timed"} out <When time={until} />
            </span>
          )}
        </p>
        <h2>{headline}</h2>
        {rest !== undefined && <Value value={rest} />}
      </div>
      <AnswerForm wait={wait} question={question} refused={refused?.value} send={send} outcome={outcome} />
    </article>
  );
}
