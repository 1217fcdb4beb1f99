import type { ComponentChildren, TargetedMouseEvent } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { announce } from "./page.tsx";
import { hold, isMeant, watch } from "./steady.ts";

interface ActionButtonProps {
  /** Names what a click does, if that can change while the button stays. */
  does?: string;
  /** Without it, the button submits its form. */
  onClick?: () => void;
  class?: string;
  label?: string;
  busy?: boolean;
  children: ComponentChildren;
}

/** The button for anything that cannot be taken back. It acts only once it has stood still where the user can see it. */
export function ActionButton({ does, onClick, label, busy, children, ...props }: ActionButtonProps) {
  const button = useRef<HTMLButtonElement>(null);
  const meaning = useRef(does);
  useLayoutEffect(() => (button.current ? watch(button.current) : undefined), []);
  useLayoutEffect(() => {
    if (button.current && meaning.current !== does) hold(button.current, true);
    meaning.current = does;
  }, [does]);

  function click(event: TargetedMouseEvent<HTMLButtonElement>) {
    if (isMeant(event.currentTarget, event)) return onClick?.();
    event.preventDefault();
    if (event.detail < 2) announce("The page had just changed there, so nothing was done.");
  }

  return (
    <button
      ref={button}
      type={onClick ? "button" : "submit"}
      class={`${props.class ?? "button"} acts`}
      aria-label={label}
      aria-busy={busy}
      onClick={click}
    >
      {children}
    </button>
  );
}
