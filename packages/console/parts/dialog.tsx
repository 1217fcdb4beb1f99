import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../data/use-action.ts";
import { Problems } from "../forms/problems.tsx";
import { ActionButton } from "./action-button.tsx";

interface DialogProps {
  title: string;
  /** The name of the button that submits it. */
  verb: string;
  danger?: boolean;
  submit: (form: FormData) => Promise<void>;
  onClose: () => void;
  children: ComponentChildren;
}

/** A modal form. It stays open, with the reason, if submitting fails. */
export function Dialog({ title, verb, danger, submit, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [action, titleId] = [useAction(), useId()];
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();

  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          const form = new FormData(event.currentTarget);
          action.run(() => submit(form).then(close));
        }}
      >
        <h2 id={titleId}>{title}</h2>
        <Problems thrown={action.thrown} error={action.error}>
          {children}
        </Problems>
        <div class="actions">
          <button type="button" class="button" onClick={close}>
            Close
          </button>
          <ActionButton class={`button ${danger ? "danger" : "primary"}`} does={verb} busy={action.busy}>
            {verb}
          </ActionButton>
        </div>
      </form>
    </dialog>
  );
}
