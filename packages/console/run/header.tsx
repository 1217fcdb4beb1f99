import { useState } from "preact/hooks";
import type { Run, RunPage as Page } from "#server/shapes";
import { post, type Query, runPath, withQuery } from "../data/client.ts";
import { counted, dollars, duration, hasEnded, tokens, totalTokens } from "../data/format.ts";
import { link } from "../data/router.ts";
import { useAction } from "../data/use-action.ts";
import { useResource } from "../data/use-resource.ts";
import { EraseDialog } from "../forms/erase-dialog.tsx";
import { RetryDialog } from "../forms/retry-dialog.tsx";
import { ActionButton } from "../parts/action-button.tsx";
import { Dialog } from "../parts/dialog.tsx";
import { Icon } from "../parts/icon.tsx";
import { Figures, Heading, Problem, RunLink, StatusOf, When } from "../parts/page.tsx";
import { TagLinks } from "../parts/tag-links.tsx";

export function Header({ run }: { run: Run }) {
  const { id, workflow, version, status, forkedFrom, fork, createdAt, updatedAt, usage } = run;
  const action = useAction();
  const [dialog, setDialog] = useState<"cancel" | "retry" | "erase">();
  const close = () => setDialog(undefined);
  const actors = run.actor && "true";
  const listOf = (filter: Query) => link("runs", undefined, { ...filter, actors });
  const forks = useResource<Page>(withQuery("runs", { forkedFrom: id, actors, limit: 1 })).data?.total;
  const steer = async (verb: string) => void (await post(runPath(id, verb)));
  const [paused, ended, used] = [status === "paused", hasEnded(status), totalTokens(usage)];
  const toggle = paused ? "resume" : "pause";

  const facts = (
    <>
      <a href={listOf({ workflow })}>{version === undefined ? workflow : `${workflow} ${version}`}</a>
      <span>
        started <When time={createdAt} />
      </span>
      {forkedFrom !== undefined && (
        <span>
          forked from <RunLink id={forkedFrom} at={fork?.at} />
        </span>
      )}
      {forks ? <a href={listOf({ forkedFrom: id })}>{counted(forks, "fork")}</a> : undefined}
      {run.tags && (
        <span class="tag-list">
          <TagLinks tags={run.tags} to={(tag) => listOf({ tag })} />
        </span>
      )}
    </>
  );
  return (
    <>
      <Heading
        title={id}
        beside={
          <span role="status" aria-label="Status">
            <StatusOf run={run} />
          </span>
        }
        below={facts}
      >
        <Figures
          items={{
            Time: run.actor ? undefined : duration((ended ? updatedAt : Date.now()) - createdAt),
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
            <button class="button" onClick={() => setDialog("cancel")}>
              <Icon name="close" />
              Cancel
            </button>
          </>
        )}
        {status === "failed" && !run.pruned && (
          <button class="button primary" onClick={() => setDialog("retry")}>
            <Icon name="retry" />
            Retry
          </button>
        )}
        <button class="button square" aria-label="Erase" title="Erase" onClick={() => setDialog("erase")}>
          <Icon name="erase" />
        </button>
      </Heading>
      <Problem error={action.error} />
      {dialog === "retry" && <RetryDialog run={run} onClose={close} />}
      {dialog === "erase" && <EraseDialog run={run} onClose={close} />}
      {dialog === "cancel" && (
        <Dialog title="Cancel this run?" verb="Cancel the run" danger submit={() => steer("cancel")} onClose={close}>
          <p class="muted">Its work in flight is aborted, and it cannot be resumed. It can still be forked.</p>
        </Dialog>
      )}
    </>
  );
}
