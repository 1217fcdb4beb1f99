import { useState } from "preact/hooks";
import type { Run, Workflows } from "#server/shapes";
import { post } from "../data/client.ts";
import { go, link } from "../data/router.ts";
import { Dialog } from "../parts/dialog.tsx";
import { Fields, TextField } from "./fields.tsx";
import { refusedAt } from "./refusals.ts";
import { fieldOf } from "./schema.ts";
import { textIn, typesIn, valueOf } from "./values.ts";

const PARAMS = fieldOf({ type: "object" }, "Params", false);

export function StartDialog({ onClose, ...props }: Workflows & { onClose: () => void }) {
  // The server may restart with others, and the form must stay that of the one which was chosen.
  const [workflows] = useState(props.workflows);
  const [index, setIndex] = useState(0);
  const chosen = workflows[index];
  const input = fieldOf(chosen?.input, "Input", chosen?.input !== undefined);

  async function start(form: FormData) {
    const value = valueOf(input, form);
    const { id } = await post<Run>("runs", {
      workflow: chosen?.name,
      version: chosen?.version,
      input: value,
      types: typesIn(value),
      params: valueOf(PARAMS, form),
      id: textIn(form, "id") || undefined,
    }).catch(refusedAt(input, form));
    go(link("runs", id));
  }

  return (
    <Dialog title="Start a run" verb="Start" submit={start} onClose={onClose}>
      <label class="field">
        Workflow
        <select onChange={(event) => setIndex(event.currentTarget.selectedIndex)}>
          {workflows.map(({ name, version }, each) => (
            <option key={each}>{version === undefined ? name : `${name} ${version}`}</option>
          ))}
        </select>
      </label>
      <Fields key={index} field={input} />
      <Fields field={PARAMS} />
      <TextField label="Id" name="id" hint="A random one" />
    </Dialog>
  );
}
