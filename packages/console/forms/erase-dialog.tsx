import { useEffect, useState } from "preact/hooks";
import type { Erased, Run, RunPage } from "#server/shapes";
import { get, post, withQuery } from "../data/client.ts";
import { counted, inline, messageOf } from "../data/format.ts";
import { go, link } from "../data/router.ts";
import { Dialog } from "../parts/dialog.tsx";
import { announce, Problem } from "../parts/page.tsx";

const FOR_GOOD = "Work in flight is aborted, and all that was stored is removed. This cannot be undone.";

/** Reads once, so that what is erased is what the dialog has named. */
function useOnce(read: () => Promise<string[]>): { ids?: string[]; error?: string } {
  const [found, setFound] = useState({});
  useEffect(() => {
    read().then(
      (ids) => setFound({ ids }),
      (error: unknown) => setFound({ error: messageOf(error) }),
    );
  }, []);
  return found;
}

async function erase(ids: string[]): Promise<void> {
  const { erased } = await post<Erased>("erase", { ids });
  announce(
    erased.length === 1 ? `${inline(erased[0], 60)} is erased.` : `${counted(erased.length, "run")} are erased.`,
  );
}

/** A run's forks, and theirs. */
async function forksOf({ id, actor }: Run): Promise<string[]> {
  const family = [id];
  for (const forkedFrom of family) {
    let cursor: string | undefined;
    do {
      const page = await get<RunPage>(withQuery("runs", { forkedFrom, actors: actor && "true", limit: 1000, cursor }));
      family.push(...page.runs.map((run) => run.id));
      cursor = page.next;
    } while (cursor !== undefined);
  }
  return family.slice(1);
}

export function EraseDialog({ run, onClose }: { run: Run; onClose: () => void }) {
  const { ids: forks, error } = useOnce(() => forksOf(run));
  const noun = run.conversation ? "conversation" : run.actor ? "actor" : "run";
  async function submit(form: FormData) {
    await erase([run.id, ...(form.has("forks") ? (forks ?? []) : [])]);
    go(link("runs", undefined, { actors: run.actor && "true" }));
  }
  if (!forks && !error) return null;
  return (
    <Dialog title={`Erase this ${noun}?`} verb={`Erase the ${noun}`} danger submit={submit} onClose={onClose}>
      <p class="muted">{FOR_GOOD}</p>
      {forks && forks.length > 0 && (
        <div class="field">
          <label class="option">
            <input type="checkbox" name="forks" />
            Also erase its {counted(forks.length, "fork")}
          </label>
          <small>It stays for as long as a fork needs it: {inline(forks.join(", "))}</small>
        </div>
      )}
      <Problem error={error} />
    </Dialog>
  );
}

/** `tags` are `NAME=VALUE`. */
export function EraseTaggedDialog({ tags, onClose }: { tags: string[]; onClose: () => void }) {
  const byName = Object.fromEntries(tags.map((tag) => tag.split(/=(.*)/s, 2) as [string, string]));
  const { ids, error } = useOnce(async () => (await post<Erased>("erase", { tags: byName, dryRun: true })).erased);
  if (!ids && !error) return null;
  return (
    <Dialog
      title={`Erase all that has ${tags.join(" and ")}?`}
      verb={`Erase ${counted(ids?.length ?? 0, "run")}`}
      danger
      submit={async () => (ids?.length ? erase(ids) : undefined)}
      onClose={onClose}
    >
      <p class="muted">
        This takes runs, conversations and other keyed actors, whatever the list's other filters are. {FOR_GOOD}
      </p>
      {ids && <p class="value">{ids.length > 0 ? inline(ids.join(", "), 600) : "Nothing has these tags."}</p>}
      <Problem error={error} />
    </Dialog>
  );
}
