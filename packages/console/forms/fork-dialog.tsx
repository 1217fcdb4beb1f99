import { useState } from "preact/hooks";
import type { Inspection, Run } from "#server/shapes";
import { messageOf, post, runPath } from "../data/client.ts";
import { isRecord } from "../data/format.ts";
import { go, link } from "../data/router.ts";
import { useResource } from "../data/use-resource.ts";
import { Dialog } from "../parts/dialog.tsx";
import { Icon } from "../parts/icon.tsx";
import { announce, focusOnce } from "../parts/page.tsx";
import { Fields, TextField } from "./fields.tsx";
import { fieldOf, schemaLike } from "./schema.ts";
import { looseValue } from "./text.ts";
import { textIn, valueOf } from "./values.ts";

type State = Pick<Inspection, "params" | "states" | "shared">;

interface PairsProps {
  name: string;
  /** What each pair's first part is called. */
  what: string;
  add: string;
  suggestions?: string[];
}

/** Names with values, as many as are added. */
function Pairs({ name, what, add, suggestions = [] }: PairsProps) {
  const [count, setCount] = useState(0);
  return (
    <>
      {Array.from({ length: count }, (_, index) => (
        <div key={index} class="pair">
          <input name={name} aria-label={what} placeholder={what} list={`${name}-list`} ref={focusOnce} />
          <input name={`${name}-value`} aria-label="Value" placeholder="JSON, or plain text" autocomplete="off" />
        </div>
      ))}
      <datalist id={`${name}-list`}>
        {suggestions.map((each) => (
          <option key={each} value={each} />
        ))}
      </datalist>
      <button type="button" class="more" onClick={() => setCount(count + 1)}>
        <Icon name="plus" />
        {add}
      </button>
    </>
  );
}

function pairsIn(form: FormData, name: string): [string, unknown][] {
  const [keys, values] = [form.getAll(name), form.getAll(`${name}-value`)] as string[][];
  return (keys ?? []).flatMap((key, index): [string, unknown][] => {
    try {
      return key.trim() ? [[key.trim(), looseValue(values?.[index] ?? "")]] : [];
    } catch (cause) {
      throw new Error(`The value of ${key} ${messageOf(cause)}`, { cause });
    }
  });
}

const statePaths = ({ states, shared }: State) =>
  Object.entries({ ...states, shared }).flatMap(([name, state]) =>
    isRecord(state) ? Object.keys(state).map((key) => `${name}.${key}`) : [name],
  );

interface ForkProps {
  runId: string;
  /** The event to fork at, and its name. */
  at: number;
  title: string;
  onClose: () => void;
}

export function ForkDialog(props: ForkProps) {
  const { data, error } = useResource<Inspection>(runPath(props.runId, `state?seq=${Math.max(1, props.at - 1)}`));
  // If that state is gone, forking says why.
  return data || error ? <ForkForm {...props} state={data ?? { params: {}, states: {}, shared: {} }} /> : null;
}

function ForkForm({ runId, at, title, state, onClose }: ForkProps & { state: State }) {
  const params = fieldOf(schemaLike(state.params), "Params");

  async function fork(form: FormData) {
    const edited = params.kind === "group" ? Object.entries(valueOf(params, form) ?? {}) : [];
    // What is left as it was is not sent, since JSON cannot carry every value back as it is stored.
    const changed = edited.filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(state.params[key]));
    const [given, set] = [[...changed, ...pairsIn(form, "param")], pairsIn(form, "set")];
    const { id } = await post<Run>(runPath(runId, "fork"), {
      at,
      id: textIn(form, "id") || undefined,
      params: given.length > 0 ? Object.fromEntries(given) : undefined,
      set: set.length > 0 ? Object.fromEntries(set) : undefined,
      actors: form.has("actors"),
      devices: form.has("devices"),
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
      <fieldset class="section">
        <legend>The fork</legend>
        <TextField label="Id" name="id" hint="A random one" />
        <div class="options">
          <label class="option">
            <input type="checkbox" name="actors" />
            May change keyed actors
          </label>
          <label class="option">
            <input type="checkbox" name="devices" />
            May drive devices
          </label>
        </div>
      </fieldset>
    </Dialog>
  );
}
