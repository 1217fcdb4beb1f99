import { useRef } from "preact/hooks";
import type { Run } from "#server/shapes";
import { duration, whole } from "../data/format.ts";

type Counts = NonNullable<Run["progress"]>[string];

/** A shorter look says little about the pace. */
const LEAST_WATCHED_MS = 3000;

export function Bar({ name, counts: { done, failed, total } }: { name: string; counts: Counts }) {
  const share = (count: number) => ({ width: `${(100 * count) / Math.max(1, total)}%` });
  return (
    <span class="bar" role="progressbar" aria-label={name} aria-valuemax={total} aria-valuenow={done + failed}>
      <span class="done" style={share(done)} />
      {failed > 0 && <span class="failed" style={share(failed)} />}
    </span>
  );
}

/** At the pace that this page has seen. */
function useTimeLeft({ done, failed, total }: Counts, isRunning: boolean): number | undefined {
  const [now, settled] = [performance.now(), done + failed];
  const first = useRef({ now, settled });
  if (!isRunning || settled < first.current.settled) first.current = { now, settled };
  const [watched, gained] = [now - first.current.now, settled - first.current.settled];
  return watched > LEAST_WATCHED_MS && gained > 0 && settled < total
    ? Math.ceil(((total - settled) * watched) / gained / 1000) * 1000
    : undefined;
}

function Batch({ name, counts, isRunning }: { name: string; counts: Counts; isRunning: boolean }) {
  const left = useTimeLeft(counts, isRunning);
  return (
    <div class="batch">
      <strong>{name}</strong>
      <Bar name={name} counts={counts} />
      <span>
        {whole(counts.done)} of {whole(counts.total)} done
        {counts.failed > 0 && <span class="failed toned">, {whole(counts.failed)} failed</span>}
        {left !== undefined && <span class="muted">, about {duration(left)} left</span>}
      </span>
    </div>
  );
}

/** The batches that have items left or failed. */
export const unfinishedIn = ({ progress = {} }: Pick<Run, "progress">): [string, Counts][] =>
  Object.entries(progress).filter(([, { done, total }]) => done < total);

export function Progress({ run }: { run: Run }) {
  // A bar that went away at its end would move the page under the reader.
  const seen = useRef(new Set<string>()).current;
  for (const [name] of unfinishedIn(run)) seen.add(name);
  const batches = Object.entries(run.progress ?? {}).filter(([name]) => seen.has(name));
  if (batches.length === 0) return null;
  return (
    <section class="card batches" aria-label="Progress">
      {batches.map(([name, counts]) => (
        <Batch key={name} name={name} counts={counts} isRunning={run.status === "running"} />
      ))}
    </section>
  );
}
