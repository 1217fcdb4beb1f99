import { useMemo } from "preact/hooks";
import type { Chart, Inspection, RunEvent } from "#server/shapes";
import { isRecord, whole } from "../data/format.ts";
import { Card } from "../parts/page.tsx";
import { useSize } from "../parts/use-size.ts";
import { curveThrough } from "../run/layout.ts";
import { drawChart, type StateBox } from "./layout.ts";

const MARGIN = 48;
const SMALLEST_ZOOM = 0.72;

/** The innermost active states of one of XState's values, each as its path. */
function activeIn(value: unknown): string[][] {
  if (typeof value === "string") return [[value]];
  return Object.entries(isRecord(value) ? value : {}).flatMap(([name, rest]) => {
    const below = activeIn(rest);
    return below.length > 0 ? below.map((path) => [name, ...path]) : [[name]];
  });
}

const leadsTo = (outer: string[], inner: string[]) => outer.every((name, depth) => inner[depth] === name);

const placed = ({ x, y, width, height }: Pick<StateBox, "x" | "y" | "width" | "height">) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`,
});

function StateView({ box, active }: { box: StateBox; active: string[][] }) {
  const { state, notes, inside, arrows } = box;
  const name = state.path.at(-1);
  const isActive = name !== undefined && active.some((path) => leadsTo(state.path, path));
  return (
    <div
      class={`chart-state chart-${state.type}`}
      role="group"
      aria-label={name === undefined ? undefined : state.path.join(".")}
      aria-current={isActive || undefined}
      style={placed(box)}
    >
      {name !== undefined && <strong>{name}</strong>}
      {notes.map((note) => (
        <small key={note}>{note}</small>
      ))}
      <svg aria-hidden="true">
        {arrows.map(({ labels, points }, at) => (
          <g key={at}>
            {labels.length === 0 && <circle cx={points[0]?.x} cy={points[0]?.y} r="4" />}
            <path class="line" d={curveThrough(points)} marker-end="url(#chart-arrow)" />
          </g>
        ))}
      </svg>
      {inside.map((each) => (
        <StateView key={each.state.path.at(-1)} box={each} active={active} />
      ))}
      {arrows.map((arrow, at) => (
        <div key={at} class="chart-label" style={arrow.labels.length > 0 ? placed(arrow) : undefined}>
          {arrow.labels.map((label) => (
            <small key={label}>{label}</small>
          ))}
        </div>
      ))}
    </div>
  );
}

function ChartView({ chart, active }: { chart: Chart; active: string[][] }) {
  const [frame, { width }] = useSize<HTMLDivElement>();
  const room = width - MARGIN;
  // Each reading of the run's state brings a new copy of the chart.
  const [across, down] = useMemo(() => [drawChart(chart, true), drawChart(chart, false)], [JSON.stringify(chart)]);
  const root = across.width * SMALLEST_ZOOM <= room || across.width <= down.width ? across : down;
  const zoom = String(Math.max(SMALLEST_ZOOM, Math.min(1, room / root.width)));
  return (
    <div class="graph chart" ref={frame} tabIndex={0} role="group" aria-label="States">
      {width > 0 && (
        <div class="drawing" style={{ width: `${root.width}px`, height: `${root.height}px`, zoom }}>
          <svg aria-hidden="true">
            <marker
              id="chart-arrow"
              viewBox="0 0 8 8"
              refX="7.5"
              refY="4"
              markerWidth="5"
              markerHeight="5"
              orient="auto"
            >
              <path d="M0 0L8 4L0 8z" />
            </marker>
          </svg>
          <StateView box={root} active={active} />
        </div>
      )}
    </div>
  );
}

function captionOf(chart: Chart, active: string[][], hasBegun: boolean): string {
  const lacked = active.find((path) => !chart.states.some((state) => leadsTo(path, state.path)));
  if (lacked) return `In ${lacked.join(".")}, which this chart lacks`;
  return hasBegun ? active.map((path) => path.join(".")).join(", ") : "Not begun";
}

/** The run's statecharts as they were just after an event, with their active states lit. */
export function Charts({ state, event }: { state: Inspection | undefined; event: RunEvent }) {
  return (
    <>
      {state?.charts?.map(({ chart, paths }) => {
        // Of the instances of one chart, as under a forEach, it shows the one that the event is about.
        const path = paths.find((each) => each === event.path) ?? paths[0] ?? "";
        // One message can cause several transitions, and the stored state has only the last.
        const isOwn = event.type === "machine.transition" && event.path === path && isRecord(event.data);
        const stored = state.states[path];
        const value = isOwn ? (event.data as { to?: unknown }).to : isRecord(stored) ? stored.value : undefined;
        const active = activeIn(value);
        const version = chart.version === undefined ? "" : `, version ${chart.version}`;
        const among = paths.length > 1 ? `, one of ${whole(paths.length)}` : "";
        const caption = <span class="muted chart-caption">{captionOf(chart, active, value !== undefined)}</span>;
        return (
          <Card key={paths[0]} title={`The chart of ${path}${version}${among}`} tools={caption}>
            <ChartView chart={chart} active={active} />
          </Card>
        );
      })}
    </>
  );
}
