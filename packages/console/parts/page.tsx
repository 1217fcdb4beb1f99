import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { Run, Status } from "#server/shapes";
import { Cell } from "../data/cell.ts";
import { moment, relative } from "../data/format.ts";
import { link } from "../data/router.ts";
import { Icon, type IconName } from "./icon.tsx";

/** The pieces that every page is made of. */

interface Parent {
  children?: ComponentChildren;
}

const TOAST_MS = 4000;
const toast = new Cell<{ text: string } | undefined>(undefined);

export function announce(text: string): void {
  const shown = { text };
  toast.set(shown);
  setTimeout(() => toast.value === shown && toast.set(undefined), TOAST_MS);
}

export function Toast() {
  const shown = toast.use();
  return <div role="status">{shown && <p class="toast">{shown.text}</p>}</div>;
}

/** Gives the keyboard a place to go on from, when what had the focus goes away. */
export const focusMain = (): void => document.querySelector("main")?.focus({ preventScroll: true });

/** A `ref` that gives an element the focus when it appears. */
export const focusOnce = (element: HTMLElement | null): void => queueMicrotask(() => element?.focus());

interface HeadingProps extends Parent {
  title: string;
  beside?: ComponentChildren;
  below?: ComponentChildren;
}

export function Heading({ title, beside, below, children }: HeadingProps) {
  useEffect(() => void (document.title = `${title} · Troupe`), [title]);
  return (
    <div class="heading">
      <div class="heading-text">
        <div class="heading-line">
          <h1>{title}</h1>
          {beside}
        </div>
        {below && <p class="facts">{below}</p>}
      </div>
      {children && <div class="actions">{children}</div>}
    </div>
  );
}

interface CardProps extends Parent {
  title: string;
  /** Follows the title. */
  aside?: ComponentChildren;
  tools?: ComponentChildren;
}

export const Card = ({ title, aside, tools, children }: CardProps) => (
  <section class="card" aria-label={title}>
    <header>
      <h2>
        {title}
        {aside}
      </h2>
      {tools}
    </header>
    {children}
  </section>
);

export const Empty = ({ icon, title, children }: Parent & { icon: IconName; title: string }) => (
  <div class="empty">
    <Icon name={icon} />
    <h2>{title}</h2>
    <p>{children}</p>
  </div>
);

export const Notice = ({ tone, children }: Parent & { tone: Status }) => (
  <div class={`notice ${tone}`} role={tone === "failed" ? "alert" : undefined}>
    <Icon name={tone} />
    <div>{children}</div>
  </div>
);

export const Problem = ({ error }: { error?: string }) => (error ? <Notice tone="failed">{error}</Notice> : null);

/** Stands where data will be, or says why it will not. */
export const Pending = ({ error }: { error?: string }) =>
  error ? <Problem error={error} /> : <p class="loading">Loading…</p>;

export const STATUS_NAMES: Record<Status, string> = {
  running: "Running",
  waiting: "Waiting",
  paused: "Paused",
  done: "Done",
  failed: "Failed",
  cancelled: "Cancelled",
};

export const StatusPill = ({ status, children }: Parent & { status: Status }) => (
  <span class={`pill ${status}`}>
    <Icon name={status} />
    {children || STATUS_NAMES[status]}
  </span>
);

interface RunPillProps {
  status: Status;
  asks: boolean;
  needsNode: boolean;
  /** A keyed actor that has no message in hand. */
  idle?: boolean;
}

/** Says what a run lacks, where its status alone would not. */
export function RunPill({ status, asks, needsNode, idle }: RunPillProps) {
  if (idle) {
    return (
      <span class="pill idle">
        <Icon name="idle" />
        Idle
      </span>
    );
  }
  const isStranded = needsNode && (status === "running" || status === "waiting");
  const lack = isStranded ? "Needs a node" : status === "waiting" && asks && "Needs answer";
  return <StatusPill status={lack ? "waiting" : status}>{lack}</StatusPill>;
}

export const isIdle = ({ actor, status, waiting }: Run): boolean =>
  actor === true && status === "waiting" && waiting.length === 0;

export const StatusOf = ({ run }: { run: Run }) => (
  <RunPill
    status={run.status}
    asks={run.questions.length > 0}
    needsNode={run.waiting.some(({ kind }) => kind === "node")}
    idle={isIdle(run)}
  />
);

export const Tags = ({ words }: { words: readonly string[] }) => (
  <span class="tags">
    {words.map((word) => (
      <span key={word} class="tag">
        {word}
      </span>
    ))}
  </span>
);

export const When = ({ time }: { time: number }) => <time title={moment(time)}>{relative(time)}</time>;

export const RunLink = ({ id, at }: { id: string; at?: number }) => (
  <a class="run-link" href={link("runs", id, { at })}>
    {id}
  </a>
);

/** Named figures in a row. One without a value is left out. */
export const Figures = ({ items }: { items: Record<string, ComponentChildren> }) => (
  <dl class="figures">
    {Object.entries(items).map(
      ([name, value]) =>
        value !== undefined && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);
