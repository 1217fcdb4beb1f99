import { useSize } from "./use-size.ts";

export interface Mark {
  /** What is written on it. */
  sign: string;
  name: string;
  /** Written beside it, where there is room. */
  label: string;
  href?: string;
  x: number;
  y: number;
  /** The single runs of which it is the mean, or the ends of its interval. */
  others: { x: number; y: number }[];
}

interface Axis {
  name: string;
  format: (value: number) => string;
}

const HEIGHT = 320;
const LABEL = { gap: 14, perLetter: 6.2 };
const MARGIN = { left: 52, right: 40, top: 32, bottom: 48 };

/** Round values that reach a little past the least and the most of these. */
function ticksFor(values: number[], wanted: number): number[] {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const span = most - least || Math.abs(most) || 1;
  const power = 10 ** Math.floor(Math.log10(span / wanted));
  const step = power * ([1, 2, 5].find((each) => each * power >= span / wanted) ?? 10);
  const first = Math.max(Math.floor((least - span / 20) / step), least < 0 ? -Infinity : 0);
  const last = Math.ceil((most + span / 20) / step);
  return Array.from({ length: last - first + 1 }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

function scaleOf(ticks: number[], from: number, to: number): (value: number) => number {
  const [least = 0, most = 1] = [ticks[0], ticks.at(-1)];
  return (value) => from + ((value - least) / (most - least)) * (to - from);
}

/** The marks that no other beats on both counts, the cheapest first. */
function frontierOf(marks: Mark[]): Mark[] {
  const frontier: Mark[] = [];
  for (const mark of marks.toSorted((a, b) => a.x - b.x || b.y - a.y)) {
    const last = frontier.at(-1);
    if (!last || mark.y > last.y || (mark.x === last.x && mark.y === last.y)) frontier.push(mark);
  }
  return frontier;
}

export function Scatter({ marks, across, up }: { marks: Mark[]; across: Axis; up: Axis }) {
  const [frame, { width }] = useSize<HTMLDivElement>();
  const all = marks.flatMap((mark) => [mark, ...mark.others]);
  const [xs, ys] = [all.map(({ x }) => x), all.map(({ y }) => y)];
  const [columns, rows] = [ticksFor(xs, width < 600 ? 2 : 7), ticksFor(ys, 5)];
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const [x, y] = [scaleOf(columns, MARGIN.left, right), scaleOf(rows, bottom, MARGIN.top)];
  const frontier = frontierOf(marks);
  const hasRoom = (mark: Mark) => {
    const reach = LABEL.gap + mark.label.length * LABEL.perLetter;
    const isInTheWay = (other: Mark) => {
      const [dx, dy] = [x(other.x) - x(mark.x), y(other.y) - y(mark.y)];
      return other !== mark && dx >= 0 && dx < reach + LABEL.gap && dy > -LABEL.gap / 2 && dy < 2 * LABEL.gap;
    };
    return x(mark.x) + reach < width && !marks.some(isInTheWay);
  };

  return (
    <div class="scatter" ref={frame}>
      {width > 0 && (
        <svg width={width} height={HEIGHT} role="group" aria-label={`${up.name} against ${across.name.toLowerCase()}`}>
          <g aria-hidden="true">
            {rows.map((tick) => (
              <g key={tick} transform={`translate(0 ${y(tick)})`}>
                <line class="rule" x1={MARGIN.left} x2={right} />
                <text x={MARGIN.left - 10} dy="0.35em" text-anchor="end">
                  {up.format(tick)}
                </text>
              </g>
            ))}
            {columns.map((tick) => (
              <text key={tick} x={x(tick)} y={bottom + 18} text-anchor="middle">
                {across.format(tick)}
              </text>
            ))}
            <text class="axis" x={16} y={16}>
              {up.name}
            </text>
            <text class="axis" x={right} y={HEIGHT - 10} text-anchor="end">
              {across.name}
            </text>
            <polyline class="frontier" points={frontier.map((mark) => `${x(mark.x)},${y(mark.y)}`).join(" ")} />
            {marks.flatMap(({ others, ...mean }, at) =>
              others.map((repeat, index) => (
                <g key={`${at} ${index}`} class="repeat">
                  <line x1={x(mean.x)} y1={y(mean.y)} x2={x(repeat.x)} y2={y(repeat.y)} />
                  <circle cx={x(repeat.x)} cy={y(repeat.y)} r={3} />
                </g>
              )),
            )}
            {marks.filter(hasRoom).map((mark, at) => (
              <text key={at} x={x(mark.x) + LABEL.gap} y={y(mark.y) + LABEL.gap}>
                {mark.label}
              </text>
            ))}
          </g>
          {marks.toReversed().map((mark, at) => (
            <a key={at} href={mark.href} class={frontier.includes(mark) ? "spot best" : "spot"}>
              <title>{`${mark.name}: ${up.format(mark.y)} for ${across.format(mark.x)}`}</title>
              <circle cx={x(mark.x)} cy={y(mark.y)} r={11} />
              <text x={x(mark.x)} y={y(mark.y)} dy="0.35em" text-anchor="middle" aria-hidden="true">
                {mark.sign}
              </text>
            </a>
          ))}
        </svg>
      )}
    </div>
  );
}
