import { useState } from "preact/hooks";
import type { Run } from "#server/shapes";
import { post, runPath } from "../data/client.ts";
import { amend } from "../data/router.ts";
import { Dialog } from "../parts/dialog.tsx";
import { budgetField, budgetIn, checkRoomIn, spentBudgetOf } from "./budget.ts";
import { Fields } from "./fields.tsx";

export function RetryDialog({ onClose, ...props }: { run: Run; onClose: () => void }) {
  const [run] = useState(props.run);
  const field = budgetField(run);

  async function retry(form: FormData) {
    const budget = budgetIn(field, form);
    checkRoomIn(field, budget, run);
    await post(runPath(run.id, "retry"), { budget });
    amend({ at: undefined });
  }

  return (
    <Dialog title="Retry this run" verb="Retry the run" submit={retry} onClose={onClose}>
      <p class="muted">
        It goes on from what failed, with today's code. Finished steps are kept, and are not paid for again.
      </p>
      <fieldset class="section">
        <legend>Budget</legend>
        <p class="muted">
          {spentBudgetOf(run) === undefined
            ? "A limit that you leave empty stays as it is."
            : `${run.error?.message} Raise that limit, or the run fails again.`}
        </p>
        <Fields field={field} />
      </fieldset>
    </Dialog>
  );
}
