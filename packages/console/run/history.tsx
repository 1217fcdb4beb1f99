import { useMemo, useRef, useState } from "preact/hooks";
import type { Graph, Inspection, Run, RunEvent } from "#server/shapes";
import { Charts } from "../chart/charts.tsx";
import { runPath } from "../data/client.ts";
import { hasEnded, whole } from "../data/format.ts";
import { amend, useAddress } from "../data/router.ts";
import type { Feed } from "../data/use-events.ts";
import { useResource } from "../data/use-resource.ts";
import { ForkDialog } from "../forms/fork-dialog.tsx";
import { Icon } from "../parts/icon.tsx";
import { Card } from "../parts/page.tsx";
import { activityOf, locatorFor } from "./activity.ts";
import { Detail, Streams } from "./detail.tsx";
import { originOf, traceFailure } from "./failure.ts";
import { GraphView } from "./graph-view.tsx";
import { idOf, keyOf } from "./layout.ts";
import { Timeline } from "./timeline.tsx";
import { gistOf, titleOf } from "./wording.ts";

interface SliderProps {
  first: number;
  last: number;
  selected: RunEvent;
  live: boolean;
  onSelect: (seq: number) => void;
}

function Slider({ first, last, selected, live, onSelect }: SliderProps) {
  const { seq } = selected;
  const passed = last > first ? (100 * (seq - first)) / (last - first) : 100;
  return (
    <div class="slider">
      <input
        type="range"
        aria-label="History"
        aria-valuetext={`Event ${seq}: ${titleOf(selected)}`}
        min={first}
        max={last}
        value={seq}
        style={{ "--passed": `${passed}%` }}
        onInput={(event) => onSelect(event.currentTarget.valueAsNumber)}
      />
      <output aria-live="off">
        {whole(seq)} <span class="muted">of {whole(last)}</span>
      </output>
      <button class="button" aria-disabled={!live && seq === last} onClick={() => onSelect(last)}>
        {live && seq === last && <span class="pulse" />}
        {live ? "Live" : "Latest"}
      </button>
    </div>
  );
}

interface HistoryProps {
  run: Run;
  graph: Graph;
  /** It has at least one event. */
  feed: Feed;
  /** The selected event. Without it, the view follows the run, and stops where a failure began. */
  at?: number;
}

/** The graph, the timeline and one event's detail, all at the same point of a run. */
export function History({ run, graph, feed: { events, streams }, at }: HistoryProps) {
  const runId = run.id;
  const [first, last] = [events[0] as RunEvent, events.at(-1) as RunEvent];
  const ending = events.find(({ seq, type }) => type === "run.failed" && seq >= (at ?? last.seq));
  const failure = useMemo(() => ending && traceFailure(events, graph, ending), [ending, graph]);
  const wanted = at ?? failure?.origin.seq ?? Infinity;
  const index = Math.max(
    0,
    events.findLastIndex(({ seq }) => seq <= wanted),
  );
  const selected = events[index] as RunEvent;
  const [selections, setSelections] = useState(0);
  function select(seq: number) {
    amend({ at: seq === last.seq && last.type !== "run.failed" ? undefined : seq });
    setSelections(selections + 1);
  }

  const state = useResource<Inspection>(runPath(runId, `state?seq=${selected.seq}`));
  const locate = useMemo(() => locatorFor(graph), [graph]);
  // While a run goes on, the state that was read last is always a little behind.
  const known = state.fresh || wanted === Infinity ? state.data : undefined;
  const stranded = selected === last ? run.waiting.flatMap(({ kind, path }) => (kind === "node" ? path : [])) : [];
  const failing = failure && failure.origin.seq <= selected.seq ? failure.paths : [];
  const activity = useMemo(
    () => activityOf(events.slice(0, index + 1), known ?? {}, { stranded, failing }, locate),
    [selected, known, stranded.join("\n"), failure, locate],
  );

  const { executor, q: search = "" } = useAddress().query;
  const member = executor === undefined ? undefined : keyOf("", executor);
  const setMember = (key: string | undefined) => amend({ executor: key?.slice(keyOf("", "").length) });
  const listed = useMemo(() => {
    const words = search.trim().toLowerCase();
    const isOf = ({ path, executor }: RunEvent) =>
      member === undefined || locate(path ?? executor ?? "").includes(member);
    const says = (event: RunEvent) => !words || `${titleOf(event)} ${gistOf(event)}`.toLowerCase().includes(words);
    return events.filter((event) => isOf(event) && says(event));
  }, [events, member, search, locate]);

  function choose(key: string | undefined) {
    setMember(key);
    const latest = key && events.findLast(({ path }) => path !== undefined && locate(path).includes(key));
    if (latest) select(latest.seq);
  }

  const [forking, setForking] = useState<RunEvent>();
  const detail = useRef<HTMLDivElement>(null);

  return (
    <>
      <div class="card">
        <GraphView
          graph={graph}
          activity={activity}
          current={locate(selected.path ?? "").at(-1)}
          chosen={member}
          onChoose={choose}
        />
        <Slider first={first.seq} last={last.seq} selected={selected} live={!hasEnded(run.status)} onSelect={select} />
      </div>
      <Charts state={state.data} event={selected} />
      <div class="columns history">
        <Card
          title="Timeline"
          tools={
            <>
              {member !== undefined && (
                <button class="button chip" title="Show every executor's events" onClick={() => setMember(undefined)}>
                  <span>{idOf(member)}</span>
                  <Icon name="close" />
                </button>
              )}
              <label class="search">
                <Icon name="search" />
                <input
                  type="search"
                  aria-label="Filter events"
                  placeholder="Filter"
                  value={search}
                  onInput={(event) => amend({ q: event.currentTarget.value })}
                />
              </label>
            </>
          }
        >
          <Timeline
            events={listed}
            startedAt={first.at}
            selected={selected.seq}
            view={JSON.stringify([at, selections, member, search])}
            onSelect={select}
            onOpen={() => detail.current?.focus()}
          />
        </Card>
        <Card
          title={titleOf(selected)}
          tools={
            !run.actor && (
              // A fork that began after the step which failed would share that failure, and only repeat it.
              <button class="button" onClick={() => setForking(originOf(events, selected))}>
                <Icon name="fork" />
                Fork from here
              </button>
            )
          }
        >
          <div class="detail" ref={detail} tabIndex={0} role="group" aria-label="Event">
            {selected === last && <Streams streams={streams} />}
            <Detail runId={runId} event={selected} state={state} />
          </div>
        </Card>
      </div>
      {forking && (
        <ForkDialog run={run} at={forking.seq} title={titleOf(forking)} onClose={() => setForking(undefined)} />
      )}
    </>
  );
}
