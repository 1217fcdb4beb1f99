import type { Inspection, Run } from "#server/shapes";
import { post, runPath } from "../data/client.ts";
import { isRecord } from "../data/format.ts";
import { go, link } from "../data/router.ts";
import { useResource } from "../data/use-resource.ts";
import { Dialog } from "../parts/dialog.tsx";
import { announce } from "../parts/page.tsx";
import { budgetField, budgetIn, spentBudgetOf } from "./budget.ts";
import { Fields, TextField } from "./fields.tsx";
import { Pairs, pairsIn, Permissions, permissionsIn } from "./fork-fields.tsx";
import { fieldOf, schemaLike } from "./schema.ts";
import { textIn, valueOf } from "./values.ts";

type State = Pick<Inspection, "params" | "states" | "shared">;

const statePaths = ({ states, shared }: State) =>
  Object.entries({ ...states, shared }).flatMap(([name, state]) =>
    isRecord(state) ? Object.keys(state).map((key) => `${name}.${key}`) : [name],
  );

interface ForkProps {
  run: Run;
  /** The event to fork at, and its name. */
  at: number;
  title: string;
  onClose: () => void;
}

export function ForkDialog(props: ForkProps) {
  const { data, error } = useResource<Inspection>(runPath(props.run.id, `state?seq=${Math.max(1, props.at - 1)}`));
  // If that state is gone, forking says why.
  return data || error ? <ForkForm {...props} state={data ?? { params: {}, states: {}, shared: {} }} /> : null;
}

function ForkForm({ run, at, title, state, onClose }: ForkProps & { state: State }) {
  const params = fieldOf(schemaLike(state.params), "Params");
  const budget = spentBudgetOf(run) === undefined ? undefined : budgetField(run);

  async function fork(form: FormData) {
    const edited = params.kind === "group" ? Object.entries(valueOf(params, form) ?? {}) : [];
    // What is left as it was is not sent, since JSON cannot carry every value back as it is stored.
    const changed = edited.filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(state.params[key]));
    const [given, set] = [[...changed, ...pairsIn(form, "param")], pairsIn(form, "set")];
    const { id } = await post<Run>(runPath(run.id, "fork"), {
      at,
      id: textIn(form, "id") || undefined,
      params: given.length > 0 ? Object.fromEntries(given) : undefined,
      set: set.length > 0 ? Object.fromEntries(set) : undefined,
      budget: budget && budgetIn(budget, form),
      ...permissionsIn(form),
    });
    announce(`Forked as ${id}.`);
    go(link("runs", id));
  }

  return (
    <Dialog title={`Fork before event ${at}`} verb="Fork" submit={fork} onClose={onClose}>
      <p class="muted">
        The fork shares all that came before <strong>{title}</strong>, and runs from there. This run does not change.
      </p>
      <fieldset class="section">
        <legend>Params</legend>
        {params.kind === "group" && <Fields field={params} />}
        <Pairs name="param" what="Name" add="Add a param" />
      </fieldset>
      <fieldset class="section">
        <legend>State</legend>
        <Pairs name="set" what="Path" add="Change a value" suggestions={statePaths(state)} />
      </fieldset>
      {budget && (
        <fieldset class="section">
          <legend>Budget</legend>
          <Fields field={budget} />
        </fieldset>
      )}
      <fieldset class="section">
        <legend>The fork</legend>
        <TextField label="Id" name="id" hint="A random one" />
        <Permissions />
      </fieldset>
    </Dialog>
  );
}
