import type { ComponentChildren } from "preact";
import { useId, useRef, useState } from "preact/hooks";
import { isRecord } from "../data/format.ts";
import { Icon } from "../parts/icon.tsx";
import { type Described, MOST_RADIOS, Select, TextControl, Ticks } from "./controls.tsx";
import { useProblem } from "./problems.tsx";
import { type Field, isSame } from "./schema.ts";
import { isOptional } from "./values.ts";

type Of<Kind extends Field["kind"]> = Field & { kind: Kind };

const HINTS: Partial<Record<Field["kind"], string>> = {
  lines: "One on each line.",
  json: "As JSON.",
  loose: "JSON, or plain text.",
  moment: "In your own time zone.",
};

/** What stands around any control: its label, and below it its problem and its help. */
function useFrame(field: Field) {
  const [id, problem] = [useId(), useProblem(field.name)];
  const help = [field.help, HINTS[field.kind]].filter(Boolean).join(" ");
  const described: Described = {
    "aria-describedby": `${id}-problem ${id}-help`,
    "aria-invalid": problem !== undefined,
  };
  const label = (
    <>
      {field.label}
      {isOptional(field) && <span class="optional"> optional</span>}
    </>
  );
  const notes = (
    <>
      {problem && (
        <small id={`${id}-problem`} class="failed toned" role="alert">
          {problem}
        </small>
      )}
      {help && <small id={`${id}-help`}>{help}</small>}
    </>
  );
  return { id, described, label, notes };
}

function Typed({ field }: { field: Field }) {
  const { id, described, label, notes } = useFrame(field);
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <TextControl field={field} id={id} {...described} />
      {notes}
    </div>
  );
}

function Picked(props: Parameters<typeof Ticks>[0]) {
  const { field, names } = props;
  const { id, described, label, notes } = useFrame(field);
  return field.kind === "choices" || names.length <= MOST_RADIOS ? (
    <fieldset class="field" {...described}>
      <legend>{label}</legend>
      <Ticks {...props} />
      {notes}
    </fieldset>
  ) : (
    <div class="field">
      <label for={id}>{label}</label>
      <Select {...props} id={id} {...described} />
      {notes}
    </div>
  );
}

/** One that is optional is sent only while its box is ticked, which typing in it does. */
function Group({ field, nested }: { field: Of<"group">; nested?: boolean }) {
  const { described, label, notes } = useFrame(field);
  const box = useRef<HTMLInputElement>(null);
  const inner = field.fields.map((each) => <Fields key={each.name} field={each} nested />);
  if (!nested && !isOptional(field))
    return (
      <>
        {inner}
        {nested === false && notes}
      </>
    );
  return (
    <fieldset class="group" {...described}>
      <legend>
        {isOptional(field) ? (
          <label>
            <input ref={box} type="checkbox" name={field.name} defaultChecked={isRecord(field.initial)} />
            <span>{label}</span>
          </label>
        ) : (
          label
        )}
      </legend>
      {notes}
      <div class="inner" onInput={() => box.current && (box.current.checked = true)}>
        {inner}
      </div>
    </fieldset>
  );
}

/** The branches that are not chosen stay in the form, so that trying another loses nothing. */
function Union({ field }: { field: Of<"union"> }) {
  const [chosen, choose] = useState(field.chosen);
  const names = field.branches.map(({ label }) => label);
  return (
    <div class="union">
      <Picked field={field} names={names} picked={field.chosen < 0 ? [] : [field.chosen]} onPick={choose} />
      {field.branches.map(
        (branch, index) =>
          branch.kind !== "fixed" && (
            <fieldset key={index} class="group" hidden={index !== chosen} disabled={index !== chosen}>
              <Fields field={{ ...branch, label: field.label }} nested={false} />
            </fieldset>
          ),
      )}
    </div>
  );
}

function List({ field }: { field: Of<"list"> }) {
  const { described, label, notes } = useFrame(field);
  const [rows, setRows] = useState(() => (Array.isArray(field.initial) ? [...field.initial.keys()] : []));
  const nextId = useRef(rows.length);
  return (
    <fieldset class="group" {...described}>
      <legend>{label}</legend>
      {notes}
      {rows.map((id, index) => (
        <div key={id} class="row">
          <input type="hidden" name={field.name} value={id} />
          <Fields field={{ ...field.row(id), label: `Item ${index + 1}` }} nested />
          <button
            type="button"
            class="button quiet square"
            aria-label={`Remove item ${index + 1} of ${field.label}`}
            onClick={(event) => event.detail < 2 && setRows(rows.filter((each) => each !== id))}
          >
            <Icon name="close" />
          </button>
        </div>
      ))}
      <button type="button" class="more" onClick={() => setRows([...rows, nextId.current++])}>
        <Icon name="plus" />
        Add to {field.label}
      </button>
    </fieldset>
  );
}

/** `nested` is false for a union's branch, and absent for a form's own field. */
export function Fields({ field, nested }: { field: Field; nested?: boolean }): ComponentChildren {
  switch (field.kind) {
    case "fixed":
      return null;
    case "group":
      return <Group field={field} nested={nested} />;
    case "union":
      return <Union field={field} />;
    case "list":
      return <List field={field} />;
    case "choice":
    case "choices": {
      const given: unknown[] =
        field.kind === "choices" && Array.isArray(field.initial) ? field.initial : [field.initial];
      const picked = field.options.flatMap(({ value }, index) =>
        given.some((each) => isSame(each, value)) ? index : [],
      );
      return <Picked field={field} names={field.options.map(({ name }) => name)} picked={picked} />;
    }
    default:
      return <Typed field={field} />;
  }
}

export const TextField = ({ label, name, hint }: { label: string; name: string; hint?: string }) => (
  <label class="field">
    {label}
    <input name={name} placeholder={hint} autocomplete="off" spellcheck={false} />
  </label>
);
