import { useEffect, useMemo, useState } from "preact/hooks";
import type { Graph, Run, RunPage as Page } from "#server/shapes";
import { post, runPath, withQuery } from "../data/client.ts";
import { counted, dollars, duration, hasEnded, hasJustChanged, tokens, totalTokens } from "../data/format.ts";
import { link } from "../data/router.ts";
import { useAction } from "../data/use-action.ts";
import { useEvents } from "../data/use-events.ts";
import { useResource } from "../data/use-resource.ts";
import { ActionButton } from "../parts/action-button.tsx";
import { Dialog } from "../parts/dialog.tsx";
import { Icon } from "../parts/icon.tsx";
import { Card, Empty, Figures, Heading, Pending, Problem, RunLink, RunPill, When } from "../parts/page.tsx";
import { Value } from "../parts/value.tsx";
import { FailureNotice } from "./detail.tsx";
import { Edits } from "./edits.tsx";
import { History } from "./history.tsx";
import { Waits } from "./waits.tsx";

function Header({ run }: { run: Run }) {
  const { id, workflow, version, status, forkedFrom, fork, createdAt, updatedAt, usage } = run;
  const action = useAction();
  const [cancelling, setCancelling] = useState(false);
  const forks = useResource<Page>(withQuery("runs", { forkedFrom: id, limit: 1 })).data?.total;
  const steer = async (verb: string) => void (await post(runPath(id, verb)));
  const [paused, ended, used] = [status === "paused", hasEnded(status), totalTokens(usage)];
  const toggle = paused ? "resume" : "pause";

  const facts = (
    <>
      <a href={link("runs", undefined, { workflow })}>{version === undefined ? workflow : `${workflow} ${version}`}</a>
      <span>
        started <When time={createdAt} />
      </span>
      {forkedFrom !== undefined && (
        <span>
          forked from <RunLink id={forkedFrom} at={fork?.at} />
        </span>
      )}
      {forks ? <a href={link("runs", undefined, { forkedFrom: id })}>{counted(forks, "fork")}</a> : undefined}
    </>
  );
  return (
    <>
      <Heading
        title={id}
        beside={
          <span role="status" aria-label="Status">
            <RunPill
              status={status}
              asks={run.questions.length > 0}
              needsNode={run.waiting.some(({ kind }) => kind === "node")}
            />
          </span>
        }
        below={facts}
      >
        <Figures
          items={{
            Time: duration((ended ? updatedAt : Date.now()) - createdAt),
            Tokens: used === undefined ? undefined : tokens(used),
            Cost: usage.costUsd === undefined ? undefined : dollars(usage.costUsd),
          }}
        />
        {forkedFrom !== undefined && (
          <a class="button" href={link("compare", undefined, { a: forkedFrom, b: id })}>
            <Icon name="compare" />
            Compare with the original
          </a>
        )}
        {!ended && (
          <>
            <ActionButton does={toggle} onClick={() => action.run(() => steer(toggle))}>
              <Icon name={paused ? "play" : "pause"} />
              {paused ? "Resume" : "Pause"}
            </ActionButton>
            <button class="button" onClick={() => setCancelling(true)}>
              <Icon name="close" />
              Cancel
            </button>
          </>
        )}
      </Heading>
      <Problem error={action.error} />
      {cancelling && (
        <Dialog
          title="Cancel this run?"
          verb="Cancel the run"
          danger
          submit={() => steer("cancel")}
          onClose={() => setCancelling(false)}
        >
          <p class="muted">Its work in flight is aborted, and it cannot be resumed. It can still be forked.</p>
        </Dialog>
      )}
    </>
  );
}

export function RunPage({ id, at }: { id: string; at?: number }) {
  const [isOver, setOver] = useState(false);
  const feed = useEvents(id);
  const revision = feed.events.length;
  const { data, error } = useResource<Run>(runPath(id), { everyMs: isOver ? undefined : 1000, revision });
  useEffect(() => setOver(data !== undefined && hasEnded(data.status)), [data?.status]);
  const migrations = useMemo(() => feed.events.filter(({ type }) => type === "run.migrated").length, [feed.events]);
  const graph = useResource<Graph>(data && runPath(id, "graph"), { revision: migrations });
  // It is the same object for as long as it says the same, so that it is not laid out again.
  const shape = useMemo(() => graph.data, [JSON.stringify(graph.data)]);

  if (!data) return <Pending error={error} />;
  const run = hasJustChanged(data) ? { ...data, waiting: data.waiting.filter(({ kind }) => kind !== "node") } : data;
  return (
    <>
      <Header run={run} />
      {run.error && run.status !== "cancelled" && <FailureNotice error={run.error} />}
      <Waits run={run} />
      <Edits runId={id} revision={run.seq} />
      {run.pruned ? (
        <Empty icon="cancelled" title="This run has been pruned">
          Only its status is left.
        </Empty>
      ) : !shape || (feed.events.length === 0 && !run.actor) ? (
        <Pending error={graph.error} />
      ) : (
        feed.events.length > 0 && <History run={run} graph={shape} feed={feed} at={at} />
      )}
      {run.outputs.length > 0 && (
        <Card title={run.outputs.length > 1 ? counted(run.outputs.length, "output") : "Output"}>
          <div class="padded">
            <Value value={run.outputs.length > 1 ? run.outputs : run.output} />
          </div>
        </Card>
      )}
    </>
  );
}
