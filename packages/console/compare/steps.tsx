import { useState } from "preact/hooks";
import type { RunEvent, SentRequest } from "#server/shapes";
import { dialogueText, messagesIn, messageText, replyIn, settingsIn } from "../data/messages.ts";
import { link } from "../data/router.ts";
import { useStep } from "../data/use-step.ts";
import { Icon } from "../parts/icon.tsx";
import { Pending } from "../parts/page.tsx";
import { EventLine } from "../run/event-line.tsx";
import { withCauses } from "../run/failure.ts";
import { titleOf, wordingOf } from "../run/wording.ts";
import { differingIn } from "./pair.tsx";
import { AlignedRows, type Ids, type Row, type Side } from "./rows.tsx";

/** The first differences are the causes of the later ones. */
export const OPEN_AT_FIRST = 2;

export const promptPairs = (requests: (SentRequest | undefined)[]) => ({
  Prompt: requests.map((request) => request && dialogueText(messagesIn(request))),
  Tools: requests.map((request) => request?.tools),
  Settings: requests.map((request) => request && settingsIn(request)),
});

function outputOf(event: RunEvent | undefined): unknown {
  const reply = replyIn(event?.data);
  return reply ? messageText(reply) : event?.data;
}

function errorOf(event: RunEvent | undefined): string | undefined {
  const lines = withCauses(event?.error).map(({ code, message }) => `${code}: ${message}`);
  return lines.join("\nCaused by ") || undefined;
}

function Inside({ ids, row, name }: { ids: Ids; row: Row<RunEvent>; name: string }) {
  const sides = [useStep(ids.a, row.a?.seq), useStep(ids.b, row.b?.seq)];
  const error = sides.find((side) => side.error)?.error;
  if (error || sides.some(({ pending }) => pending)) return <Pending error={error} />;
  const [events, states] = [sides.map(({ event }) => event), sides.map(({ state }) => state)];
  const requests = states.map((state) => state?.request);
  const found = differingIn({
    ...promptPairs(requests),
    Arguments: states.map((state) => state?.args),
    [requests.some(Boolean) ? "Reply" : name]: events.map(outputOf),
    Error: events.map(errorOf),
  });
  const rest = found.length > 0 ? found : differingIn({ [name]: events.map((event) => event?.data) });
  const links = (["a", "b"] as const).map((side) => (
    <span key={side}>
      {row[side] && <a href={link("runs", ids[side], { at: row[side].seq })}>Open it in {side.toUpperCase()}</a>}
    </span>
  ));
  return (
    <>
      {rest}
      <div class="columns links">{links}</div>
    </>
  );
}

function StepRow({ ids, row, rank }: { ids: Ids; row: Row<RunEvent>; rank?: number }) {
  const [isOpen, setOpen] = useState(rank !== undefined && rank < OPEN_AT_FIRST);
  const either = (row.a ?? row.b) as RunEvent;
  const line = (side: Side) => {
    const event = row[side];
    if (!event) return <span class="event absent">Not in {side.toUpperCase()}</span>;
    return (
      <span class="event">
        <EventLine event={event} />
      </span>
    );
  };
  return (
    <section class="row" aria-label={titleOf(either)} data-differs={!row.same || undefined}>
      <button class="pair-line" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {line("a")}
        {line("b")}
        <Icon name="right" />
      </button>
      {isOpen && <Inside ids={ids} row={row} name={wordingOf(either).data} />}
    </section>
  );
}

export const Steps = ({ ids, revision }: { ids: Ids; revision: string }) => (
  <AlignedRows<RunEvent>
    title="Steps"
    listing={{
      path: "diff/steps",
      ids,
      revision,
      noun: "step",
      draw: (row, rank) => <StepRow ids={ids} row={row} rank={rank} />,
    }}
  />
);
