import type { TargetedKeyboardEvent } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Graph } from "#server/shapes";
import { placeWords, whole } from "../data/format.ts";
import { Icon } from "../parts/icon.tsx";
import { STATUS_NAMES } from "../parts/page.tsx";
import { useSize } from "../parts/use-size.ts";
import type { Activity } from "./activity.ts";
import { type Box, curveThrough, draw } from "./layout.ts";

const MARGIN = 48;
/** How much room the current member keeps around it, in a graph that scrolls. */
const IN_VIEW = 96;
const NARROW = 600;
const SMALLEST_ZOOM = 0.72;
const STEPS: Partial<Record<string, number>> = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

interface GraphProps {
  graph: Graph;
  activity: Map<string, Activity>;
  /** The member that the selected event is about. */
  current?: string;
  /** The member whose events alone the timeline shows. */
  chosen?: string;
  onChoose: (key: string | undefined) => void;
}

function captionOf({ member }: Box, activity: Activity | undefined): string {
  if (activity?.state === "skipped") return "Skipped";
  const where = activity?.nodes.size ? [...activity.nodes] : placeWords(member.place);
  return where.join(", ") || (activity ? STATUS_NAMES[activity.state] : member.keyed ? "Keyed actor" : "Not reached");
}

const shortly = (caption: string, nodes = new Set<string>()) =>
  nodes.size > 1 ? `${[...nodes][0]} +${nodes.size - 1}` : caption;

export function GraphView({ graph, activity, current, chosen, onChoose }: GraphProps) {
  const [frame, { width }] = useSize<HTMLDivElement>();
  const across = width >= NARROW;
  const measured = width > 0;
  const drawing = useMemo(() => (measured ? draw(graph, across) : undefined), [graph, across, measured]);
  // The graph is one stop for Tab, and the arrows move inside it.
  const [stop, setStop] = useState(0);

  useLayoutEffect(() => {
    const [view, member] = [frame.current, frame.current?.querySelector("[data-current]")];
    if (!view || !member) return;
    // Unlike scrollIntoView, this leaves the page where it is.
    const [outer, inner] = [view.getBoundingClientRect(), member.getBoundingClientRect()];
    const beyond = (start: "left" | "top", end: "right" | "bottom") =>
      Math.min(inner[start] - outer[start] - IN_VIEW, Math.max(0, inner[end] - outer[end] + IN_VIEW));
    view.scrollBy(beyond("left", "right"), beyond("top", "bottom"));
  }, [current, drawing]);

  function move(event: TargetedKeyboardEvent<HTMLDivElement>) {
    const step = STEPS[event.key];
    if (step === undefined) return;
    event.preventDefault();
    event.currentTarget.querySelectorAll("button")[stop + step]?.focus();
  }

  const member = (box: Box, index: number) => {
    const done = activity.get(box.key);
    const [state, caption] = [done?.state ?? "idle", captionOf(box, done)] as const;
    const { x: left, y: top, width, height } = box;
    return (
      <div
        key={box.key}
        class={`member ${state}`}
        data-open={box.open || undefined}
        data-current={box.key === current || undefined}
        style={{ left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` }}
      >
        <button
          tabIndex={index === stop ? 0 : -1}
          aria-label={`${box.member.id}: ${done ? state : "not reached"}${done?.nodes.size && state !== "skipped" ? ` on ${caption}` : ""}`}
          aria-pressed={box.key === chosen}
          title={`${box.member.id}\n${caption}`}
          onFocus={() => setStop(index)}
          onClick={() => onChoose(box.key === chosen ? undefined : box.key)}
        >
          <Icon name={state} />
          <strong>{box.member.id}</strong>
          {!box.open && <small>{shortly(caption, done?.nodes)}</small>}
        </button>
        {done && done.handled > 1 && <span class="times">×{whole(done.handled)}</span>}
      </div>
    );
  };

  return (
    <div class="graph" ref={frame} role="toolbar" aria-label="Graph" onKeyDown={move}>
      {drawing && (
        <div
          class="drawing"
          style={{
            width: `${drawing.width}px`,
            height: `${drawing.height}px`,
            zoom: String(Math.max(SMALLEST_ZOOM, Math.min(1, (width - MARGIN) / drawing.width))),
          }}
        >
          {drawing.boxes.map(member)}
          <svg aria-hidden="true">
            <marker id="arrow" viewBox="0 0 8 8" refX="7.5" refY="4" markerWidth="5" markerHeight="5" orient="auto">
              <path d="M0 0L8 4L0 8z" />
            </marker>
            {drawing.lines.map(({ from, to, kind, points }) => (
              <path
                key={`${from} ${to}`}
                class={`line line-${kind}`}
                data-reached={(activity.has(from) && activity.has(to)) || undefined}
                d={curveThrough(points)}
                marker-end="url(#arrow)"
              />
            ))}
          </svg>
        </div>
      )}
    </div>
  );
}
