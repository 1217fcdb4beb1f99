import type { TargetedKeyboardEvent } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { RunEvent } from "#server/shapes";
import { duration } from "../data/format.ts";
import { useSize } from "../parts/use-size.ts";
import { EventLine } from "./event-line.tsx";

const ROW = 52;
const SPARE_ROWS = 6;

interface TimelineProps {
  events: RunEvent[];
  startedAt: number;
  selected: number;
  /** Changes when the user selects or filters. Until then, the list stays where they have scrolled it. */
  view: string;
  onSelect: (seq: number) => void;
  /** Enter was pressed on an event. */
  onOpen: () => void;
}

/** Draws only the rows in view, so the length of a run does not matter. */
export function Timeline({ events, startedAt, selected, view, onSelect, onOpen }: TimelineProps) {
  const [list, { height }] = useSize<HTMLDivElement>();
  const [top, setTop] = useState(0);
  const index = events.findLastIndex(({ seq }) => seq <= selected);

  const placed = useRef({ view, index, scrollTop: 0 });
  useLayoutEffect(() => {
    const element = list.current;
    if (!element) return;
    const { scrollTop, clientHeight } = element;
    const last = placed.current;
    placed.current = { ...last, view, index };
    // Whoever scrolls back to the selected event follows it again.
    const isInSight = (last.index + 1) * ROW <= scrollTop + clientHeight + 1 && last.index * ROW >= scrollTop;
    if (view === last.view && scrollTop !== last.scrollTop && !isInSight) return void (placed.current.scrollTop = NaN);

    const nearest = Math.min(index * ROW, Math.max(scrollTop, (index + 1) * ROW - clientHeight));
    // After a jump, what came before and after is wanted too.
    element.scrollTop = Math.abs(nearest - scrollTop) > 2 * ROW ? (index + 0.5) * ROW - clientHeight / 2 : nearest;
    setTop((placed.current.scrollTop = element.scrollTop));
  }, [index, height, view]);

  function move(event: TargetedKeyboardEvent<HTMLDivElement>) {
    if (event.key === "Enter") return onOpen();
    const page = Math.floor(height / ROW);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[
      event.key
    ];
    if (step === undefined) return;
    event.preventDefault();
    const target = events[Math.max(0, Math.min(events.length - 1, index + step))];
    if (target) onSelect(target.seq);
  }

  const first = Math.max(0, Math.floor(top / ROW) - SPARE_ROWS);
  const rows = events.slice(first, first + Math.ceil(height / ROW) + 2 * SPARE_ROWS);
  return (
    <div
      class="timeline"
      ref={list}
      role="listbox"
      tabIndex={0}
      aria-label="Events"
      aria-activedescendant={`event-${selected}`}
      onScroll={(event) => setTop(event.currentTarget.scrollTop)}
      onKeyDown={move}
    >
      <div style={{ height: `${events.length * ROW}px`, paddingTop: `${first * ROW}px` }}>
        {rows.map((event, offset) => (
          <div
            key={event.seq}
            id={`event-${event.seq}`}
            class="event"
            role="option"
            aria-selected={event.seq === selected}
            aria-posinset={first + offset + 1}
            aria-setsize={events.length}
            data-later={event.seq > selected || undefined}
            onClick={() => onSelect(event.seq)}
          >
            <EventLine event={event} time={`+${duration(event.at - startedAt)}`} />
          </div>
        ))}
      </div>
      {events.length === 0 && <p class="loading">No event matches.</p>}
    </div>
  );
}
