import type { ComponentChildren } from "preact";
import { amend, useAddress } from "../data/router.ts";
import { Icon } from "./icon.tsx";

export interface Paging {
  cursor?: string;
  /** The cursors of the pages after the first, up to this one. */
  trail: string[];
  setTrail: (trail: string[]) => void;
}

/** Keeps a list's page in the address, under this name. Whoever changes the list's filters must clear it. */
export function usePaging(name = "page"): Paging {
  const trail = useAddress().query[name]?.split(".") ?? [];
  return { cursor: trail.at(-1), trail, setTrail: (trail) => amend({ [name]: trail.join(".") }) };
}

interface PagerProps {
  paging: Paging;
  next: string | undefined;
  /** What the list holds, on a page that has several. */
  of?: string;
  children?: ComponentChildren;
}

/** Its buttons keep the focus at either end, so they are not `disabled`. */
export function Pager({ paging: { trail, cursor, setTrail }, next, of = "", children }: PagerProps) {
  return (
    <div class="pager">
      <span>{children}</span>
      {(trail.length > 0 || next !== undefined) && (
        <div class="actions">
          <button class="button" aria-disabled={trail.length === 0} onClick={() => setTrail(trail.slice(0, -1))}>
            <Icon name="left" />
            Newer {of}
          </button>
          <button
            class="button"
            aria-disabled={next === undefined}
            onClick={() => next !== undefined && next !== cursor && setTrail([...trail, next])}
          >
            Older {of}
            <Icon name="right" />
          </button>
        </div>
      )}
    </div>
  );
}

/** For a later page that has nothing left on it. */
export const ToFirstPage = ({ paging }: { paging: Paging }) => (
  <button class="more" onClick={() => paging.setTrail([])}>
    Go to the first page
  </button>
);
