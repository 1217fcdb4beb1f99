import { useEffect, useMemo, useState } from "preact/hooks";
import type { Graph, Run } from "#server/shapes";
import { Conversation, ViewTabs } from "../conversation/conversation.tsx";
import { runPath } from "../data/client.ts";
import { counted, hasEnded, hasJustChanged } from "../data/format.ts";
import { link, useAddress } from "../data/router.ts";
import { useEvents } from "../data/use-events.ts";
import { useResource } from "../data/use-resource.ts";
import { Card, Empty, Pending } from "../parts/page.tsx";
import { Value } from "../parts/value.tsx";
import { Edits } from "./edits.tsx";
import { FailureNotice } from "./failure-notice.tsx";
import { Header } from "./header.tsx";
import { History } from "./history.tsx";
import { Progress } from "./progress.tsx";
import { Waits } from "./waits.tsx";

export function RunPage({ id, at }: { id: string; at?: number }) {
  const [isOver, setOver] = useState(false);
  const feed = useEvents(id);
  const revision = feed.events.length;
  const { view } = useAddress().query;
  const { data, error, code } = useResource<Run>(runPath(id), { everyMs: isOver ? undefined : 1000, revision });
  useEffect(() => setOver(data !== undefined && hasEnded(data.status)), [data?.status]);
  const migrations = useMemo(() => feed.events.filter(({ type }) => type === "run.migrated").length, [feed.events]);
  const graph = useResource<Graph>(data && runPath(id, "graph"), { revision: migrations });
  // It is the same object for as long as it says the same, so that it is not laid out again.
  const shape = useMemo(() => graph.data, [JSON.stringify(graph.data)]);

  if (code === "UNKNOWN_RUN") {
    return (
      <Empty icon="search" title={data ? "This run has been erased" : "There is no such run"}>
        <a href={link("runs")}>See the runs</a>
      </Empty>
    );
  }
  if (!data) return <Pending error={error} />;
  const run = hasJustChanged(data) ? { ...data, waiting: data.waiting.filter(({ kind }) => kind !== "node") } : data;
  return (
    <>
      <Header run={run} />
      {run.error && run.status !== "cancelled" && (
        <FailureNotice error={run.error} brief={run.status === "failed" && !run.pruned} />
      )}
      <Progress run={run} />
      <Waits run={run} />
      <Edits runId={id} revision={run.seq} />
      {run.conversation && <ViewTabs showsHistory={view === "history"} />}
      {run.pruned ? (
        <Empty icon="cancelled" title="This run has been pruned">
          Only its status is left.
        </Empty>
      ) : run.conversation && view !== "history" ? (
        <Conversation run={run} feed={feed} at={at} />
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
