import type { Sweep } from "#server/shapes";
import { inline, whole } from "../data/format.ts";
import { link } from "../data/router.ts";
import { Notice, RunLink, StatusPill } from "../parts/page.tsx";

const totalOf = ({ variants, repeat, cases = 1 }: Sweep) => variants.length * repeat * cases;

export function SweepPill({ sweep }: { sweep: Sweep }) {
  const count = (kind: "failed" | "unscored") => sweep.variants.reduce((sum, variant) => sum + variant[kind], 0);
  const [total, failed] = [totalOf(sweep), count("failed")];
  const of = (some: number) => `${whole(some)} of ${whole(total)}`;
  switch (sweep.status) {
    case "done":
      return <StatusPill status="done" />;
    case "running":
      return <StatusPill status="running">{of(sweep.settled)}</StatusPill>;
    case "waiting":
      return <StatusPill status="waiting">Waiting at {of(sweep.settled)}</StatusPill>;
    case "stopped":
      return <StatusPill status="paused">Stopped at {of(sweep.settled)}</StatusPill>;
    case "failed": {
      const trouble = failed > 0 ? `${of(failed)} failed` : `${of(count("unscored"))} not scored`;
      return <StatusPill status="failed">{failed < total && trouble}</StatusPill>;
    }
  }
}

/** What keeps the sweep from being done, or its figures from being trusted. */
export function Notices({ sweep: { status, problems, unvaried, vary } }: { sweep: Sweep }) {
  return (
    <>
      {status === "stopped" && (
        <Notice tone="paused">No process is working on this sweep. Give the same command again to resume it.</Notice>
      )}
      {status === "waiting" && (
        <Notice tone="waiting">
          Some of its runs are paused, or wait for a signal or <a href={link("inbox")}>an answer</a>. After that, give
          the same command again.
        </Notice>
      )}
      {problems.length > 0 && (
        <Notice tone="failed">
          {problems.map(({ id, error }) => (
            <p key={id}>
              <RunLink id={id} /> {inline(error, 300)}
            </p>
          ))}
        </Notice>
      )}
      {unvaried && (
        <Notice tone="waiting">
          No run read {Object.keys(vary).join(" or ")}, so the variants are the same. Check the name.
        </Notice>
      )}
    </>
  );
}
