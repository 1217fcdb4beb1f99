import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Message, Run, RunEvent, Transcript } from "#server/shapes";
import { runPath, withQuery } from "../data/client.ts";
import { amend, useAddress } from "../data/router.ts";
import type { Feed } from "../data/use-events.ts";
import { useResource } from "../data/use-resource.ts";
import { useStep } from "../data/use-step.ts";
import { Icon } from "../parts/icon.tsx";
import { MessageView } from "../parts/message.tsx";
import { Card, Figures, Pending, StatusPill, When } from "../parts/page.tsx";
import { figuresOf, Streams } from "../run/detail.tsx";
import { Exchange } from "../run/exchange.tsx";
import { FailureNotice } from "../run/failure-notice.tsx";
import { originOf } from "../run/failure.ts";
import { failedTurnsIn } from "./failed-turns.ts";
import { ConversationForkDialog } from "./fork-dialog.tsx";

const PAGE_SIZE = 200;

export function ViewTabs({ showsHistory }: { showsHistory: boolean }) {
  return (
    <div class="tabs views" role="group" aria-label="View">
      <button aria-pressed={!showsHistory} onClick={() => amend({ view: undefined, at: undefined })}>
        Transcript
      </button>
      <button aria-pressed={showsHistory} onClick={() => amend({ view: "history" })}>
        History
      </button>
    </div>
  );
}

function Call({ runId, seq }: { runId: string; seq: number }) {
  const { event, state, error } = useStep(runId, seq);
  if (!event || !state) return <Pending error={error} />;
  return (
    <>
      <Figures items={figuresOf(event)} />
      {event.error && <FailureNotice error={event.error} />}
      {state.request ? (
        <Exchange request={state.request} output={event.data} />
      ) : (
        <p class="muted">This step has no stored prompt.</p>
      )}
    </>
  );
}

function Standing({ message: { role, turn, failed, stopped }, queued }: { message: Message; queued: string[] }) {
  if (failed) return <StatusPill status="failed" />;
  if (stopped) return <StatusPill status="cancelled">Stopped</StatusPill>;
  return role === "user" && queued.includes(turn) ? <StatusPill status="waiting">Queued</StatusPill> : null;
}

/** A keyed agent's transcript, beside what its model was sent for one of the replies. */
export function Conversation({ run, feed: { events, streams }, at }: { run: Run; feed: Feed; at?: number }) {
  const { before } = useAddress().query;
  // One more than is shown tells whether there are earlier ones.
  const path = withQuery(runPath(run.id, "messages"), { limit: PAGE_SIZE + 1, before });
  const { data, error } = useResource<Transcript>(path, { revision: run.seq });
  const [forking, setForking] = useState<Message>();
  const call = useRef<HTMLDivElement>(null);
  const list = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => list.current?.scrollTo(0, 0), [before]);
  const failed = useMemo(() => failedTurnsIn(events, run.workflow), [events]);
  if (!data) return <Pending error={error} />;

  const messages = data.messages.slice(-PAGE_SIZE);
  const replies = messages.filter(({ role }) => role === "assistant");
  const latest = before === undefined ? failed.latest : undefined;
  const selected = at ?? (latest ? originOf(events, latest).seq : replies.at(-1)?.seq);
  const unfinished = [data.turn, ...data.queued];
  const hasEnded = ({ turn }: Message) => !unfinished.includes(turn);
  // The last message of a turn stands for it.
  const endsTurn = (index: number) => (messages[index + 1]?.role ?? "user") === "user";

  function select(seq: number) {
    amend({ at: seq });
    call.current?.scrollIntoView({ block: "nearest" });
  }

  const why = (failure: RunEvent | undefined) =>
    failure?.error && (
      <div>
        <FailureNotice error={failure.error} brief />
        <div class="actions">
          <button class="more" onClick={() => select(originOf(events, failure).seq)}>
            <Icon name="search" />
            See what failed
          </button>
        </div>
      </div>
    );

  const row = (message: Message, index: number) => {
    const { id, turn, seq, at } = message;
    const failure = message.failed ? failed.byTurn.get(turn) : undefined;
    const aside = (
      <>
        <When time={at} />
        <Standing message={message} queued={data.queued} />
      </>
    );
    return (
      <li key={id} data-role={message.role} aria-current={seq !== undefined && seq === selected}>
        <MessageView message={message} aside={aside} />
        <div class="actions">
          {seq !== undefined && (
            <button class="more" onClick={() => select(seq)}>
              <Icon name="search" />
              See the prompt
            </button>
          )}
          {endsTurn(index) && hasEnded(message) && (
            <button class="more" onClick={() => setForking(message)}>
              <Icon name="fork" />
              Fork this turn
            </button>
          )}
        </div>
        {failure !== latest && why(failure)}
      </li>
    );
  };

  return (
    <>
      <div class="columns conversation">
        <Card title="Transcript">
          <div class="transcript" ref={list} tabIndex={0} role="group" aria-label="Messages">
            <div>
              {data.messages.length > PAGE_SIZE && (
                <button class="more" onClick={() => amend({ before: messages[0]?.id, at: undefined })}>
                  Earlier messages
                </button>
              )}
              <ol>{messages.map(row)}</ol>
              {why(latest)}
              {before === undefined ? (
                <Streams streams={streams} />
              ) : (
                <button class="more" onClick={() => amend({ before: undefined, at: undefined })}>
                  Go to the latest messages
                </button>
              )}
            </div>
          </div>
        </Card>
        <Card title="What the model was sent">
          <div class="detail" ref={call} tabIndex={0} role="group" aria-label="Model call">
            {selected === undefined ? (
              <p class="muted">
                {replies.length === 0
                  ? "The model has not replied yet."
                  : "This reply's prompt is not in this run's history. It has been pruned, or is in the original's."}
              </p>
            ) : (
              <Call runId={run.id} seq={selected} />
            )}
          </div>
        </Card>
      </div>
      {forking && (
        <ConversationForkDialog
          runId={run.id}
          at={forking.id}
          seq={forking.seq ?? events.findLast(({ step, path }) => step === "model" && path === run.workflow)?.seq}
          instructions={data.instructions}
          onClose={() => setForking(undefined)}
        />
      )}
    </>
  );
}
