import { type ComponentChildren, createContext } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { Problem } from "../parts/page.tsx";
import { FormError } from "./values.ts";

const ByField = createContext<ReadonlyMap<string, string> | undefined>(undefined);

export const useProblem = (name: string): string | undefined => useContext(ByField)?.get(name);

interface ProblemsProps {
  thrown: unknown;
  /** The same as a sentence. */
  error?: string;
  /** Takes the focus to the first field that has a problem. */
  focus?: boolean;
  children: ComponentChildren;
}

/** Shows each of a form's problems at its field, and the others below the fields. */
export function Problems({ thrown, error, focus = true, children }: ProblemsProps) {
  const end = useRef<HTMLSpanElement>(null);
  const ofForm = thrown instanceof FormError ? thrown : undefined;
  useLayoutEffect(() => {
    const first = "[aria-invalid=true]:not(fieldset), [aria-invalid=true] :is(input, select, textarea)";
    // The fields are drawn just after this.
    if (ofForm && focus) queueMicrotask(() => end.current?.closest("form")?.querySelector<HTMLElement>(first)?.focus());
  }, [ofForm]);
  return (
    <ByField.Provider value={ofForm?.byField}>
      {children}
      <Problem error={ofForm ? ofForm.rest : error} />
      <span ref={end} hidden />
    </ByField.Provider>
  );
}
