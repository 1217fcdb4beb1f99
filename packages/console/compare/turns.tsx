import { useState } from "preact/hooks";
import type { Message } from "#server/shapes";
import { inline } from "../data/format.ts";
import { contentText, dialogueText, messageText } from "../data/messages.ts";
import { useStep } from "../data/use-step.ts";
import { Icon } from "../parts/icon.tsx";
import { Pending } from "../parts/page.tsx";
import { differingIn, Pair } from "./pair.tsx";
import { AlignedRows, type Ids, type Row } from "./rows.tsx";
import { OPEN_AT_FIRST, promptPairs } from "./steps.tsx";

type Turn = Message[];

const questionOf = (turn: Turn | undefined) => turn?.[0] && contentText(turn[0].content);

function answerOf(turn: Turn | undefined): string | undefined {
  if (!turn) return undefined;
  const [question, ...answer] = turn;
  const text = answer.length === 1 && answer[0] ? messageText(answer[0]) : dialogueText(answer);
  const ending = question?.failed ? "(The turn failed.)" : answer.at(-1)?.stopped ? "(It was stopped.)" : "";
  return [text, ending].filter(Boolean).join("\n\n");
}

/** The turn's first call, whose prompt has nothing yet that the two did differently in this turn. */
const firstCallIn = (turn: Turn | undefined) => turn?.find(({ role }) => role === "assistant")?.seq;

function Inside({ ids, row: { a, b } }: { ids: Ids; row: Row<Turn> }) {
  const calls = [firstCallIn(a), firstCallIn(b)];
  const [first, second] = calls.includes(undefined) ? [] : calls;
  const sides = [useStep(ids.a, first), useStep(ids.b, second)];
  const error = sides.find((side) => side.error)?.error;
  return (
    <>
      {differingIn({ Message: [a, b].map(questionOf) })}
      {error || sides.some(({ pending }) => pending) ? (
        <Pending error={error} />
      ) : (
        differingIn(promptPairs(sides.map(({ state }) => state?.request)))
      )}
      <Pair name="Reply" a={answerOf(a)} b={answerOf(b)} />
    </>
  );
}

function TurnRow({ ids, row, rank }: { ids: Ids; row: Row<Turn>; rank?: number }) {
  const isInBoth = row.a && row.b;
  const [isOpen, setOpen] = useState(isInBoth !== undefined && rank !== undefined && rank < OPEN_AT_FIRST);
  const question = inline(questionOf(row.a ?? row.b));
  return (
    <section class="row" aria-label={question} data-differs={!row.same || undefined}>
      <button class="turn-line" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <span class="muted">{row.index + 1}</span>
        <strong>{question}</strong>
        {!isInBoth && <span class="tag">Only in {row.a ? "A" : "B"}</span>}
        <Icon name="right" />
      </button>
      {isOpen && <Inside ids={ids} row={row} />}
    </section>
  );
}

export const Turns = ({ ids, revision }: { ids: Ids; revision: string }) => (
  <AlignedRows<Turn>
    title="Turns"
    listing={{
      path: "diff/turns",
      ids,
      revision,
      noun: "turn",
      draw: (row, rank) => <TurnRow ids={ids} row={row} rank={rank} />,
    }}
  />
);
