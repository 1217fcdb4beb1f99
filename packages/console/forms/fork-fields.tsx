import { useState } from "preact/hooks";
import { messageOf } from "../data/format.ts";
import { Icon } from "../parts/icon.tsx";
import { focusOnce } from "../parts/page.tsx";
import { looseValue } from "./text.ts";

/** What the forms for a run's fork and for a conversation's have in common. */

interface PairsProps {
  name: string;
  /** What each pair's first part is called. */
  what: string;
  add: string;
  suggestions?: string[];
}

/** Names with values, as many as are added. */
export function Pairs({ name, what, add, suggestions = [] }: PairsProps) {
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

export function pairsIn(form: FormData, name: string): [string, unknown][] {
  const [keys, values] = [form.getAll(name), form.getAll(`${name}-value`)] as string[][];
  return (keys ?? []).flatMap((key, index): [string, unknown][] => {
    try {
      return key.trim() ? [[key.trim(), looseValue(values?.[index] ?? "")]] : [];
    } catch (cause) {
      throw new Error(`The value of ${key} ${messageOf(cause)}`, { cause });
    }
  });
}

export const Permissions = () => (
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
);

export const permissionsIn = (form: FormData) => ({ actors: form.has("actors"), devices: form.has("devices") });
