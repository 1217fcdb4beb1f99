import type { TargetedKeyboardEvent } from "preact";
import type { Field } from "./schema.ts";
import { initialText } from "./text.ts";
import { isOptional } from "./values.ts";

/** Controls carry no constraints. The browser would word those itself, and stop what the schema may well take. */

export const MOST_RADIOS = 5;

export interface Described {
  "aria-describedby": string;
  "aria-invalid": boolean;
}

/** Enter makes a new line, and with Ctrl or ⌘ it submits. */
function submitOnEnter(event: TargetedKeyboardEvent<HTMLTextAreaElement>): void {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.form?.requestSubmit();
}

export function TextControl({ field, ...described }: { field: Field; id: string } & Described) {
  const { kind, name, schema } = field;
  const shared = { ...described, name, defaultValue: initialText(field), "aria-required": !isOptional(field) };
  if (kind === "number") return <input {...shared} type="number" step="any" />;
  if (kind === "bigint") return <input {...shared} type="text" inputMode="numeric" autocomplete="off" />;
  if (kind === "moment") {
    return <input {...shared} type="datetime-local" step={/T.*:.*:/.test(shared.defaultValue) ? "any" : undefined} />;
  }
  if (kind === "text" && schema.format === "date") return <input {...shared} type="date" />;
  if (kind === "text" && schema.format === "email") return <input {...shared} type="email" />;
  return <textarea {...shared} rows={1} class={kind} spellcheck={kind === "text"} onKeyDown={submitOnEnter} />;
}

interface OptionsProps {
  field: Field;
  names: string[];
  /** The indexes that are picked at first. */
  picked: number[];
  onPick?: (index: number) => void;
}

const NONE = "Not set";

export function Select({ field, names, picked, onPick, ...described }: OptionsProps & Described & { id: string }) {
  return (
    <select {...described} name={field.name} onChange={(event) => onPick?.(event.currentTarget.selectedIndex - 1)}>
      <option value="">{isOptional(field) ? NONE : "Choose…"}</option>
      {names.map((name, index) => (
        <option key={index} value={index} selected={picked.includes(index)}>
          {name}
        </option>
      ))}
    </select>
  );
}

/** Checkboxes, or radio buttons. Those cannot be unticked, so an optional choice has one more. */
export function Ticks({ field, names, picked, onPick }: OptionsProps) {
  const many = field.kind === "choices";
  const tick = (name: string, index: number) => (
    <label key={index} class="option">
      <input
        type={many ? "checkbox" : "radio"}
        name={field.name}
        value={index < 0 ? "" : index}
        defaultChecked={index < 0 ? picked.length === 0 : picked.includes(index)}
        onChange={() => onPick?.(index)}
      />
      {name}
    </label>
  );
  return (
    <div class="options">
      {names.map(tick)}
      {!many && isOptional(field) && tick(NONE, -1)}
    </div>
  );
}
