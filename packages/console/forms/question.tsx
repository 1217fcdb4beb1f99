import type { ComponentChildren } from "preact";
import type { Wait } from "#server/shapes";
import { post, runPath } from "../data/client.ts";
import { isRecord } from "../data/format.ts";
import { useAction } from "../data/use-action.ts";
import { Icon } from "../parts/icon.tsx";
import { announce, focusMain, Problem, When } from "../parts/page.tsx";
import { Value } from "../parts/value.tsx";
import { Fields, optionName } from "./fields.tsx";
import { fieldOf, valueOf } from "./schema.ts";

const MOST_BUTTONS = 4;
const HEADLINES = ["question", "prompt", "title", "message", "text"];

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
  runId: string;
  wait: Wait;
  question: unknown;
  /** Says where it comes from. */
  children?: ComponentChildren;
}

export function Question({ runId, wait, question, children }: QuestionProps) {
  const action = useAction();
  // An approval also takes an object, but most are answered with yes or no.
  const isApproval = String(wait.schema?.type) === "boolean,object";
  const field = fieldOf(isApproval ? { type: "boolean" } : wait.schema, "Answer");
  const { headline, rest } = split(question);
  const buttons = field.kind === "choice" && field.options.length <= MOST_BUTTONS ? field.options : undefined;

  const answer = (read: () => unknown) =>
    action.run(async () => {
      await post(runPath(runId, "answer"), { questionId: wait.questionId, value: read() });
      announce("The answer is stored.");
      focusMain();
    });

  return (
    <form
      class="card question"
      aria-label={`Question ${wait.questionId} of ${runId}`}
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget);
        answer(() => valueOf(field, form));
      }}
    >
      <div class="asked">
        <p class="facts">
          <span class="waiting toned">
            <Icon name="question" />
            {wait.path} asks
          </span>
          {children}
          {wait.until !== undefined && (
            <span>
              times out <When time={wait.until} />
            </span>
          )}
        </p>
        <h2>{headline}</h2>
        {rest !== undefined && <Value value={rest} />}
      </div>
      <div class="answer">
        {!buttons && <Fields field={field} />}
        {buttons && field.help && <small>{field.help}</small>}
        <Problem error={action.error ?? wait.problem} />
        <div class="actions">
          {buttons?.map((option, index) => (
            <button
              key={index}
              type="button"
              class={option === true ? "button primary" : "button"}
              onClick={() => answer(() => option)}
            >
              {optionName(option)}
            </button>
          )) ?? (
            <button class="button primary" aria-busy={action.busy}>
              Send answer
            </button>
          )}
        </div>
      </div>
    </form>
  );
}
