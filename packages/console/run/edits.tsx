import { useRef, useState } from "preact/hooks";
import type { Edits as EditList, Status } from "#server/shapes";
import { post, runPath } from "../data/client.ts";
import { useAction } from "../data/use-action.ts";
import { useResource } from "../data/use-resource.ts";
import { ActionButton } from "../parts/action-button.tsx";
import { Patch } from "../parts/diff.tsx";
import { announce, Card, focusMain, Notice, Problem, RunLink, StatusPill } from "../parts/page.tsx";

type Edit = EditList["edits"][number];

const LOOKS: Record<Edit["status"], [Status, string]> = {
  pending: ["waiting", "Pending"],
  applied: ["done", "Applied"],
  rejected: ["cancelled", "Rejected"],
  conflict: ["failed", "Conflict"],
};
const KINDS: Record<Edit["kind"], string> = { create: "new file", modify: "changed", delete: "deleted" };

const isOpen = ({ status }: Edit) => status === "pending" || status === "conflict";
const nameOf = ({ id, version }: Edit) => `${id}@${version}`;

function Change({ edit: { kind, diff } }: { edit: Edit }) {
  if (diff.includes("\n@@ ")) return <Patch patch={diff} />;
  const binary = {
    create: "A binary file is created. Its content cannot be shown.",
    modify: "This binary file changes. Its content cannot be shown.",
    delete: "A binary file is deleted. Its content cannot be shown.",
  };
  const withoutLines = {
    create: "An empty file is created.",
    modify: "The text stays the same, and its encoding changes.",
    delete: "An empty file is deleted.",
  };
  return <p class="padded muted">{(diff.startsWith("Binary files ") ? binary : withoutLines)[kind]}</p>;
}

interface EditsProps {
  runId: string;
  /** Says whose they are. */
  linked?: boolean;
  /** They are read again when this changes. */
  revision: unknown;
}

/** A run's staged edits, if it has any. A diff is never swapped while it is read, and only what is shown is settled. */
export function Edits({ runId, linked, revision }: EditsProps) {
  const path = runPath(runId, "edits");
  const { data, error } = useResource<EditList>(path, { revision });
  const action = useAction();
  const [, redraw] = useState({});
  const shown = useRef(new Map<string, Edit>()).current;
  const unfolded = useRef(new Set<string>()).current;

  const edits = data?.edits ?? [];
  for (const edit of edits) {
    if (!isOpen(edit) || (shown.get(edit.id) ?? edit).version === edit.version) shown.set(edit.id, edit);
    if (isOpen(edit)) unfolded.add(edit.id);
  }
  if (edits.length === 0) return linked && !data ? <Problem error={error} /> : null;
  const isCurrent = (edit: Edit) => shown.get(edit.id) === edit;

  const settle = (verb: "apply" | "reject", names: string[]) =>
    action.run(async () => {
      const after = await post<EditList>(path, { [verb]: names });
      const conflict = after.edits.some((edit) => edit.status === "conflict" && names.includes(nameOf(edit)));
      announce(
        conflict ? "A file has changed meanwhile, and was left alone." : verb === "apply" ? "Applied." : "Rejected.",
      );
      focusMain();
    });
  function buttons(chosen: Edit[], what: string, suffix = "") {
    const names = chosen.map(nameOf);
    const does = names.join();
    return (
      <span class="actions">
        <ActionButton label={`Reject ${what}`} does={does} onClick={() => settle("reject", names)}>
          Reject{suffix}
        </ActionButton>
        <ActionButton
          class={suffix ? "button primary" : "button"}
          label={`Apply ${what}`}
          does={does}
          onClick={() => settle("apply", names)}
        >
          Apply{suffix}
        </ActionButton>
      </span>
    );
  }
  const open = edits.filter(isOpen);

  return (
    <Card
      title="Staged edits"
      aside={
        linked && (
          <>
            {" "}
            in <RunLink id={runId} />
          </>
        )
      }
      tools={open.length > 1 && open.every(isCurrent) && buttons(open, "all", " all")}
    >
      <Problem error={action.error} />
      {edits.map((edit) => {
        const seen = shown.get(edit.id) ?? edit;
        return (
          <article key={edit.id} class="edit" aria-label={edit.path}>
            <details open={unfolded.has(edit.id)}>
              <summary>
                <code>{edit.path}</code>
                <span class="muted wide">{KINDS[seen.kind]}</span>
                <StatusPill status={LOOKS[edit.status][0]}>{LOOKS[edit.status][1]}</StatusPill>
              </summary>
              <Change edit={seen} />
            </details>
            {isOpen(edit) && isCurrent(edit) && buttons([edit], edit.path)}
            {!isCurrent(edit) && (
              <Notice tone="waiting">
                The run has changed this file again, so this diff is out of date.{" "}
                <button class="more" onClick={() => redraw(shown.set(edit.id, edit) && {})}>
                  Show the new version
                </button>
              </Notice>
            )}
          </article>
        );
      })}
    </Card>
  );
}
