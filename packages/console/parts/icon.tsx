const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";

/** Strokes on a grid of 16. */
const PATHS = {
  running: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25",
  waiting: `${RING}M8 4.75V8l2.25 1.5`,
  paused: `${RING}M6.5 5.75v4.5M9.5 5.75v4.5`,
  done: `${RING}M5.4 8.2l1.8 1.8l3.4-3.8`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  cancelled: `${RING}M3.7 12.3l8.6-8.6`,
  skipped: `${RING}M5.5 8h5`,
  idle: RING,
  question: `${RING}M6.3 6.4a1.75 1.75 0 1 1 2.5 1.6c-.5.25-.8.55-.8 1.1M8 11.2v.01`,
  step: "M3.5 8.5l3 3l6-7",
  dot: "M8 6.5a1.5 1.5 0 1 0 0 3a1.5 1.5 0 0 0 0-3",
  retry: "M13 8a5 5 0 1 1-1.6-3.7L13 5.75M13 2.75v3h-3",
  arrow: "M3 8h10M9 4l4 4l-4 4",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8L6 12.5",
  play: "M5 3.25v9.5L12.5 8z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  close: "M4 4l8 8M12 4l-8 8",
  erase: "M2.75 4.25h10.5M6.25 4.25v-1.5h3.5v1.5M4 4.25l.6 9h6.8l.6-9M6.75 7v3.75M9.25 7v3.75",
  unfold: "M5 5.75l3-3l3 3M5 10.25l3 3l3-3",
  plus: "M8 3v10M3 8h10",
  fork: "M4.5 2v12M4.5 11c0-4.5 7-1.5 7-6M11.5 2a1.5 1.5 0 1 0 0 3a1.5 1.5 0 0 0 0-3",
  compare:
    "M3.5 2.75h9a1.25 1.25 0 0 1 1.25 1.25v8a1.25 1.25 0 0 1-1.25 1.25h-9A1.25 1.25 0 0 1 2.25 12V4A1.25 1.25 0 0 1 3.5 2.75M8 2.75v10.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5l3.25 3.25",
  signal: "M9 1.75L3.5 9H8l-1 5.25L12.5 7H8z",
  runs: "M1.75 8h2.75l2-5l3 10l2-5h2.75",
  inbox: "M2 9l2-5.75h8L14 9v3.75H2zM2 9h3.25l1 1.5h3.5l1-1.5H14",
  sweeps: "M2.5 2.5v11h11M6 10v.01M8.5 6.5v.01M11 8.5v.01M12.5 4v.01",
  nodes: "M2.5 2.75h11v4.25h-11zM2.5 9h11v4.25h-11zM5 4.9v.01M5 11.1v.01",
  fleet: "M6 2h4v3.5H6zM1.75 10.5h4V14h-4zM10.25 10.5h4V14h-4zM8 5.5V8M3.75 10.5V8h8.5v2.5",
  device: "M4.5 4.5h7v7h-7zM6.5 2v2.5M9.5 2v2.5M6.5 11.5V14M9.5 11.5V14M2 6.5h2.5M2 9.5h2.5M11.5 6.5H14M11.5 9.5H14",
  theme: `${RING}M8 1.75v12.5M8 5.5l3-2.75M8 9l5.25-4.5M8 12.5l6-5`,
};

export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
