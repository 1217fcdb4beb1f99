import { useState } from "preact/hooks";
import type { History, Inspection, RunEvent } from "#server/shapes";
import { runPath } from "../data/client.ts";
import { decimal, dollars, moment, tokens } from "../data/format.ts";
import type { Stream } from "../data/use-events.ts";
import { type Resource, useResource } from "../data/use-resource.ts";
import { Icon } from "../parts/icon.tsx";
import { Figures, Problem } from "../parts/page.tsx";
import { Value } from "../parts/value.tsx";
import { Exchange } from "./exchange.tsx";
import { FailureNotice } from "./failure-notice.tsx";
import { wordingOf } from "./wording.ts";

const MOST_STREAMS = 4;

/** A stale value stays, dimmed, until its successor comes, so that the slider does not make the page jump. */
const valuePart = (name: string, value: unknown, stale: boolean) =>
  value !== undefined && (
    <section class="part" aria-label={name} aria-busy={stale}>
      <h3>{name}</h3>
      <Value value={value} />
    </section>
  );

const filled = (record: object | undefined) => (record && Object.keys(record).length > 0 ? record : undefined);

export function Streams({ streams }: { streams: Stream[] }) {
  const [most, setMost] = useState(MOST_STREAMS);
  return (
    <>
      {streams.slice(0, most).map(({ callId, executor, model, text }) => (
        <section key={callId} class="stream running" aria-label={`${executor} is writing`}>
          <h3>
            <Icon name="running" />
            {executor} is writing <span class="muted">{model}</span>
          </h3>
          <div>
            <p class="text">{text}</p>
          </div>
        </section>
      ))}
      {streams.length > most && (
        <button class="more" onClick={() => setMost(most * 4)}>
          {streams.length - most} more are writing
        </button>
      )}
    </>
  );
}

export function figuresOf({ at, node, until, usage = {} }: RunEvent) {
  const { inputTokens, outputTokens, totalTokens, costUsd, ...others } = usage;
  const split = inputTokens !== undefined || outputTokens !== undefined;
  return {
    Time: moment(at),
    Node: node,
    Until: until && moment(until),
    Tokens: split ? `${tokens(inputTokens)} in, ${tokens(outputTokens)} out` : totalTokens && tokens(totalTokens),
    Cost: costUsd === undefined ? undefined : dollars(costUsd),
    ...Object.fromEntries(
      Object.entries(others).map(([name, used]) => [name, used === null ? "unknown" : decimal(used)]),
    ),
  };
}

/** One event in full, with the run's state just after it. */
export function Detail({ runId, event, state }: { runId: string; event: RunEvent; state: Resource<Inspection> }) {
  const isCut = event.preview !== undefined && event.data === undefined;
  const whole = useResource<History>(isCut ? runPath(runId, `history?from=${event.seq}&limit=1`) : undefined);
  const waits = isCut && !whole.fresh;
  const data = isCut ? (waits ? event.preview : whole.data?.events[0]?.data) : event.data;
  const { input, states, shared, params } = state.data ?? {};
  // A prompt must never stand beside another step's reply, not even dimmed.
  const { request, args } = state.data?.seq === event.seq ? state.data : {};
  return (
    <>
      <Figures items={figuresOf(event)} />
      <Problem error={whole.error ?? state.error} />
      {event.error && <FailureNotice error={event.error} />}
      {event.reason && <p>{event.reason}</p>}
      {request && <Exchange key={event.seq} request={request} output={data} />}
      {valuePart("Arguments", args, false)}
      {(event.path ?? event.error?.executor) !== undefined && valuePart("Input", input, !state.fresh)}
      {!request && valuePart(wordingOf(event).data, data, waits)}
      {valuePart("State", filled(states), !state.fresh)}
      {valuePart("Shared state", filled(shared), !state.fresh)}
      {valuePart("Params", filled(params), !state.fresh)}
    </>
  );
}
